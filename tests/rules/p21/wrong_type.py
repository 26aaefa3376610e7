def encode(text: str, limit: int) -> bytes:
    """Encode text.

    :param bytes text: The input.  #! wrong-type
    :param int limit: The maximum length.
    :rtype: str  #! wrong-type
    """


def total(prices: list[int]):
    """Add prices.

    :param tuple prices: The prices.  #! wrong-type:hardening
    """
