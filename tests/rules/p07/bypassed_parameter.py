def fetch(url, *, timeout=30):
    return get(url, timeout=30)  #! bypassed-parameter


def probe(url, timeout=30):
    return get(url, timeout=1)  #! bypassed-parameter:hardening


def retry(url, timeout=30):
    return get(url, timeout=1) or get(url, timeout=timeout)
