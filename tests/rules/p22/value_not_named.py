def open_store(mode, size):
    if not isinstance(size, int):
        raise TypeError("Expected an int")  #! value-not-named
    if size not in (1, 2):
        raise ValueError(f"Invalid size: {size}")
    if mode == "read":
        return size
    else:
        raise ValueError("Unsupported mode")  #! value-not-named
