import socket
from urllib.request import urlopen

import httpx
import requests as http


def create_session():
    return http.Session()


def fetch_pages(url, options, annotated: http.Session):
    http.request("GET", url)  #! no-timeout
    http.get(url, timeout=None)  #! no-timeout
    http.get(url, **options)
    options.get(url)
    annotated.post(url)  #! no-timeout
    create_session().get(url)  #! no-timeout
    with http.Session() as session:
        session.get(url)  #! no-timeout
    httpx.get(url)
    httpx.get(url, timeout=None)  #! no-timeout
    urlopen(url)  #! no-timeout
    urlopen(url, None, 5)
    connection = socket.socket()
    connection.connect((url, 80))  #! no-timeout
