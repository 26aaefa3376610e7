import ssl

import jwt
import requests


def fetch_page(url, insecure):
    requests.get("https://example.org", verify=False)  #! certificate-unchecked:defect
    session = requests.Session()
    session.verify = False  #! certificate-unchecked
    session.get(url, verify=False)  #! certificate-unchecked
    ssl.create_default_context().verify_mode = ssl.CERT_NONE  #! certificate-unchecked
    requests.get("https://localhost:8443", verify=False)
    jwt.decode(url, verify=False)
    if insecure:
        requests.get(url, verify=False)
