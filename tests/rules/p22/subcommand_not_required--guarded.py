import argparse

parser = argparse.ArgumentParser()
commands = parser.add_subparsers(dest="name")
commands.add_parser("show").set_defaults(handler=print)
arguments = parser.parse_args()
if not arguments.name:
    parser.error("A command is required")
arguments.handler(arguments)
