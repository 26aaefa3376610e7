import ctypes

from errors import ParseError


class Overflow(ValueError):
    pass


def check_size(size):
    if size > 9:
        Overflow(size)  #! error-not-raised
    elif size < 0:
        ParseError(size)  #! error-not-raised:hardening
    elif size == 1:
        ctypes.windll.kernel32.SetLastError(0)
    else:
        raise Overflow(size)
