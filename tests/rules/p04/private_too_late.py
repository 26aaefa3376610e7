import os
import stat


def save_key(path, key):
    with open(path, "w") as stream:  #! private-too-late
        stream.write(key)
    os.chmod(path, stat.S_IRUSR | stat.S_IWUSR)


def save_script(path, script):
    path.write_text(script)
    path.chmod(0o755)
