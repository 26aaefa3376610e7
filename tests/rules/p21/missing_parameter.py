def copy(source, target, force):
    """Copy a file.

    Args:
        source: The original.
        target: The copy.  #! missing-parameter
    """


def move(source, target, force):
    """Move a file, replacing the target if `force` is true.

    Args:
        source: The original.
        target: The new path.
    """
