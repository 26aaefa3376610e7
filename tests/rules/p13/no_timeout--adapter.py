import requests
from transport import DeadlineAdapter

session = requests.Session()
session.mount("https://", DeadlineAdapter())


def fetch_page(url):
    session.get(url)
    requests.get(url)  #! no-timeout
