import requests


def send_request(method, url):
    response = method(url, json={})  #! no-timeout
    response.raise_for_status()


def ping_server(url):
    send_request(requests.post, url)


def synchronize_records(client, queue, url):
    client.post(url, timeout=5)
    client.get(url)  #! no-timeout
    queue.put(url, timeout=5)
    queue.get()
