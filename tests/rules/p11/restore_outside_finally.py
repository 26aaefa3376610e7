import os
import sys


def redirect_output(stream, run):
    previous = sys.stdout
    sys.stdout = stream  #! restore-outside-finally
    run()
    sys.stdout = previous


def change_directory(path, run):
    previous = os.getcwd()
    os.chdir(path)
    try:
        run()
    finally:
        os.chdir(previous)
