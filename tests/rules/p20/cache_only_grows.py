PAGES = {}  #! cache-only-grows
HANDLERS = {}


def get_page(url, fetch):
    if url not in PAGES:
        PAGES[url] = fetch(url)
    return PAGES[url]


def register_handler(name, handler):
    HANDLERS[name] = handler
