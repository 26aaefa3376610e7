def save(row):
    """Save a row.

    Returns:
        The new id.  #! returns-nothing
    """
    print(row)


def count_rows():
    """Count the rows.

    :returns: The row count.
    """
    raise NotImplementedError
