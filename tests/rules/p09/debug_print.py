import sys


def normalize(word):
    print(word)  #! debug-print
    print(word, file=sys.stderr)
    return word.lower()


def greet(name):
    print(f"{name=}")  #! debug-print
    print(f"Hello, {name}")
