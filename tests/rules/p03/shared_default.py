def add_tag(name, tags=[]):  #! shared-default
    tags.append(name)


def get_size(key, sizes={}):  #! shared-default:hardening
    sizes[key] = len(key)


def copy_tags(name, tags=[]):
    tags = list(tags)
    tags.append(name)
