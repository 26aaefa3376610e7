def _fetch(url, retries, _context):  #! unused-parameter
    return get(url)


def _handle_signal(number, frame):
    print(number)


_fetch("home", 3, None)
register(_handle_signal)
