def list_names(text, limit):
    rows = text.split(",")
    rows.sort(key=len)
    if not rows:
        return []
    return rows[:limit]


def list_tags(line, count):  #! cloned-code
    tags = line.split(",")
    tags.sort(key=len)
    if not tags:
        return []
    return tags[:count]


def list_paths(text, limit):
    rows = text.split(":")
    rows.sort(key=len)
    if not rows:
        return []
    return rows[:limit]
