import contextlib
import os


def create_directories(path, other):
    if not os.path.isdir(path):  #! check-then-create
        os.makedirs(path)
    if other and not other.exists():  #! check-then-create
        other.mkdir(parents=True)
    if not path.exists():
        with contextlib.suppress(OSError):
            path.mkdir()
    if not path.exists():
        path.mkdir(exist_ok=True)


def create_after_guard_clause(path):
    if path.exists():  #! check-then-create
        return
    os.mkdir(str(path))
