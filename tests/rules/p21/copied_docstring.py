def get_min():
    """Return the min value."""


def get_max():
    """Return the min value."""  #! copied-docstring
