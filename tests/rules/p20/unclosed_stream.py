import requests


def fetch_page(url):
    probe = requests.get(url, stream=True)  #! unclosed-stream
    response = requests.get(url, stream=True)
    return probe.ok and response.json()
