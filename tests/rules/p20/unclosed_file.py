import csv
import json
import os
import subprocess


def read_inline(path):
    open(path)  #! unclosed-file
    path.open().read()  #! unclosed-file
    any(os.scandir(path))  #! unclosed-file
    list(os.scandir(path))
    open(path, "w").close()
    subprocess.call(["make"], stdout=open(os.devnull, "w"))  #! unclosed-file
    return json.load(open(path))  #! unclosed-file


def return_before_close(path):
    file = open(path)  #! unclosed-file
    if file.closed:
        return None
    file.close()


def raise_before_close(path, parse):
    file = open(path)  #! unclosed-file
    parse(file)
    file.close()


def close_in_finally(path):
    file = None
    try:
        file = open(path)
        return file.read()
    finally:
        if file:
            file.close()


def close_in_handler(path, parse):
    try:
        file = open(path)
    except OSError:
        return
    try:
        parse(file)
    except ValueError:
        file.close()
        raise
    file.close()


def close_through_alias(path):
    file = open(path)
    alias = file
    with alias:
        return alias.read()


def transfer_ownership(path, stack, response_class):
    stack.enter_context(open(os.devnull))
    yield response_class(open(path))
    yield csv.reader(open(path))


class Journal:
    def __init__(self, path):
        self.entries = open(path, "a")  #! unclosed-file
        self.index = open(path, "a")

    def close(self):
        self.index.close()
