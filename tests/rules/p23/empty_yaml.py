from yaml import safe_load


def read_port(file):
    settings = safe_load(file)
    return settings.get("port")  #! empty-yaml


def read_host(file):
    settings = safe_load(file)
    if not settings:
        settings = {}
    return settings.get("host")
