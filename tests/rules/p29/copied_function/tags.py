def list_tags(line, count):  #! copied-function
    tags = line.split(",")
    tags.sort(key=len)
    if not tags:
        return []
    return tags[:count]
