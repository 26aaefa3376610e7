def fetch_traits():
    return "maps"


def get_maps_url():
    return "/maps"
