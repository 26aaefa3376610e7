def _parse(text):  #! used-only-by-tests
    return text


def _format(text):
    return text


print(_format(""))
