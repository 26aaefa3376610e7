def get_label(item):
    name = item["name"]  #! key-checked-too-late
    if "name" in item:
        return name


def group_items(items):
    return {item["name"]: item for item in items if "name" in item}


def get_parent_label(item):
    print(item["name"])
    item = item["parent"]
    return "name" in item
