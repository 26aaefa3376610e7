import json
import os


def rewrite_document(path):
    with open(path, "r+") as file:
        state = json.load(file)
        file.seek(0)  #! old-tail-survives
        json.dump(state, file)


def rewrite_and_truncate(path):
    with open(path, "r+") as file:
        file.seek(0)
        file.write("")
        file.truncate()


def write_bytes(path, data):
    os.write(os.open(path, os.O_WRONLY | os.O_CREAT), data)  #! old-tail-survives:hardening
