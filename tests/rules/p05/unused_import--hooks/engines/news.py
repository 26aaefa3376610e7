def fetch_traits():
    return "news"


def get_news_url():
    return "/news"
