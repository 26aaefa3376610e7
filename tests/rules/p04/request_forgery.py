import sys
from urllib.parse import urlparse
from urllib.request import Request, urlopen

import httpx
import requests
from flask import request

BASE_URL = "https://api.example.org"


async def fetch_preview():
    url = request.json["url"]
    requests.get(url)  #! request-forgery
    urlopen(Request(url))  #! request-forgery
    async with httpx.AsyncClient() as client:
        await client.post(url=url)  #! request-forgery
    requests.get(f"{BASE_URL}/items/{url}")
    requests.get(BASE_URL, params={"url": url})
    requests.get(sys.argv[1])


def fetch_listed_host():
    url = request.json["url"]
    parts = urlparse(url)
    if parts.hostname not in ("example.org",):
        return None
    return requests.get(url)
