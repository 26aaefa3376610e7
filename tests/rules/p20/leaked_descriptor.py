import os
import tempfile


def discard_descriptor():
    _, path = tempfile.mkstemp()  #! leaked-descriptor
    return path, tempfile.mkstemp()[1]  #! leaked-descriptor


def write_before_close(path):
    descriptor = os.open(path, os.O_WRONLY)  #! leaked-descriptor:hardening
    os.write(descriptor, b"")
    os.close(descriptor)


def wrap_descriptor():
    descriptor, path = tempfile.mkstemp()
    with os.fdopen(descriptor, "w"):
        return path
