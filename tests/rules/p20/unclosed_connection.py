import socket
import sqlite3
from contextlib import closing

from requests import Session


def fetch_page(url):
    session = Session()  #! unclosed-connection
    return session.get(url).text


def create_session():
    session = Session()
    session.headers.clear()
    return session


def count_rows(path):
    with sqlite3.connect(path) as first:  #! unclosed-connection
        first.execute("VACUUM")
    with closing(sqlite3.connect(path)) as second:
        second.execute("VACUUM")


def connect_socket(address):
    client = socket.socket()
    client.connect(address)  #! unclosed-connection
    return client
