def fetch_traits():
    return "web"


def get_web_url():
    return "/web"
