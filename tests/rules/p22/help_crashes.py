import argparse

parser = argparse.ArgumentParser()
parser.add_argument("-q", help="10% of rows")  #! help-crashes
parser.add_argument("-a", help="100%% of rows (%(default)s)")
