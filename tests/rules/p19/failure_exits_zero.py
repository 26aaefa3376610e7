import argparse
import logging
import sys

parser = argparse.ArgumentParser()
parser.add_argument("path")


def main(state):
    if state.is_missing:
        print("Error: no input")
        sys.exit()  #! failure-exits-zero
    if state.is_locked:
        logging.error("The input is locked")
        return  #! failure-exits-zero:hardening
    if state.is_invalid:
        parser.error("Invalid path")
        return
    if state.is_empty:
        print("Could not find work, nothing to do")
        sys.exit()
    try:
        state.run()
    except KeyboardInterrupt:
        logging.error("Interrupted")
        sys.exit(0)
    if state.has_failed:
        logging.error("No output")  #! failure-exits-zero:hardening
