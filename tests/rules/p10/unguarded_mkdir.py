import os
import shutil
import tempfile


def create_directory(path, block_size):
    os.makedirs(path)  #! unguarded-mkdir
    (path / "blocks").mkdir(exist_ok=False)  #! unguarded-mkdir
    return block_size


def recreate_directory(path):
    shutil.rmtree(path)
    os.mkdir(os.path.join(path, "output"))


def create_temporary_directory():
    with tempfile.TemporaryDirectory() as parent:
        os.mkdir(f"{parent}/output")
