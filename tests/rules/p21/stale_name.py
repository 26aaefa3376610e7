# Filled by `_load_rows`.  #! stale-name
ROWS = []


# Unlike `_write_rows`, it needs no lock.
def _read_rows(): ...


def _write_rows(): ...
