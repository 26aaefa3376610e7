import os


def remove_files(path):
    if os.path.exists(path):  #! check-then-remove
        os.remove(path)
    if path.is_file():
        path.unlink(missing_ok=True)
