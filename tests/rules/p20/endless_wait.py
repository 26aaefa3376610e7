import time


def wait_for_file(path, deadline):
    while not path.exists():  #! endless-wait
        time.sleep(1)
    while not path.exists() and time.monotonic() < deadline:
        time.sleep(1)
