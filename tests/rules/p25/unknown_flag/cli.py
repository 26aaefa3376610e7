import argparse

parser = argparse.ArgumentParser()
parser.add_argument("--dry-run")
parser.add_argument("--keep-going")
parser.error("Set --keep_going")  #! unknown-flag
parser.error("Omit --output, or run `pip install --user`")  #! unknown-flag:hardening
