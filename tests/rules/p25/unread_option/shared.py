import argparse

parser = argparse.ArgumentParser()
parser.add_argument("--depth")
parser.add_argument("--width")  #! unread-option:hardening
run(parser.parse_args())
