import time

import requests


def fetch_page(url):
    for _ in range(3):
        try:
            return requests.get(url)  #! retry-without-pause
        except OSError:
            continue
    while True:
        try:
            return requests.get(url)
        except OSError:
            time.sleep(1)


def fetch_first_page(url):
    for index in range(3):
        try:
            return requests.get(f"{url}/{index}")
        except OSError:
            continue
