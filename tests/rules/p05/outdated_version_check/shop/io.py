import sys

if sys.version_info < (3, 10):
    raise RuntimeError("Python 3.10 is required")
if sys.version_info >= (3, 9):  #! outdated-version-check
    print("new")
if sys.version_info >= (3, 11):
    print("newer")
