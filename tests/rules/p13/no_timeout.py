import requests


def fetch_page(url):
    response = requests.get(url)  #! no-timeout
    return response.text


def fetch_page_with_timeout(url):
    return requests.get(url, timeout=5)
