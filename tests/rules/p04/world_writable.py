import os
import stat


def set_modes(path):
    os.chmod(path, 0o777)  #! world-writable
    path.chmod(mode=stat.S_IRWXU | stat.S_IWOTH)  #! world-writable
    os.chmod(path, 0o1777)
    os.chmod(path, path.stat().st_mode & ~stat.S_IWOTH)
