def move(source, target):
    """Move a file.

    :param source: The original.
    :type source: str
    :param source: The new path.  #! repeated-parameter
    """
