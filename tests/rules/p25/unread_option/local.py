import argparse

parser = argparse.ArgumentParser()
parser.add_argument("--jobs")
parser.add_argument("--fast")  #! unread-option
parser.add_argument("--old", help="Deprecated")
args = parser.parse_args()
print(args.jobs)
