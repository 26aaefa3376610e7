import atexit
import os
import shutil
import tempfile
from pathlib import Path


def never_remove(build):
    directory = Path(tempfile.mkdtemp())  #! temp-left-behind
    build(directory / "output")


def remove_on_success(build):
    with tempfile.NamedTemporaryFile(delete=False) as file:  #! temp-left-behind
        build(file)
    os.unlink(file.name)


def remove_in_finally(build):
    directory = tempfile.mkdtemp()
    try:
        build(directory)
    finally:
        shutil.rmtree(directory)


def transfer_ownership():
    atexit.register(shutil.rmtree, tempfile.mkdtemp())
    directory = tempfile.mkdtemp()
    return os.path.join(directory, "output")


def remove_converted_path(convert):
    directory = convert(tempfile.mkdtemp())
    shutil.rmtree(directory)
