def load_settings(path):
    try:
        return path.read_text()
    except FileNotFoundError:
        raise LookupError(path) from None
    except OSError:
        raise ValueError(path)  #! cause-lost
