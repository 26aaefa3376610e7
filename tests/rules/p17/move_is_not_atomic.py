import os
import shutil
import tempfile


def move_across_file_systems(path):
    with tempfile.NamedTemporaryFile(delete=False) as file:  #! move-is-not-atomic
        file.write(b"")
    os.replace(file.name, path)


def move_before_close(path, new_path):
    with open(new_path, "w") as file:
        file.write("")
        os.replace(new_path, path)  #! move-is-not-atomic


def move_or_copy(path, new_path):
    try:
        os.replace(new_path, path)
    except OSError:
        shutil.copyfile(new_path, path)  #! move-is-not-atomic
