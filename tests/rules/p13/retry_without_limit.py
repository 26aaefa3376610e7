import requests


def fetch_page(url):
    try:
        return requests.get(url)
    except OSError:
        return fetch_page(url)  #! retry-without-limit


def fetch_page_twice(url, is_retry=False):
    try:
        return requests.get(url)
    except OSError:
        if is_retry:
            raise
        return fetch_page_twice(url, True)
