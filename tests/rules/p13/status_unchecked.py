import httpx
import requests


def notify_webhooks(url):
    requests.post(url)  #! status-unchecked
    checked = requests.get(url)
    checked.raise_for_status()
    unchecked = requests.get(url)  #! status-unchecked
    print(checked.text, unchecked.text)
    return requests.get(url)


async def fetch_document(url):
    async with httpx.AsyncClient() as client:
        response = await client.get(url)  #! status-unchecked
        return response.json()
