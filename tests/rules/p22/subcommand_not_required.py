import argparse

parser = argparse.ArgumentParser()
commands = parser.add_subparsers(dest="name")  #! subcommand-not-required
commands.add_parser("show").set_defaults(handler=print)
arguments = parser.parse_args()
arguments.handler(arguments)
