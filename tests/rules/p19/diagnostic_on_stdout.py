import sys

import click


def load_rows(path, output):
    print("Warning: no rows")  #! diagnostic-on-stdout
    print("Errors: 3")
    print("Error: no rows", file=output)
    click.echo("Error: no rows", err=True)
    sys.stdout.write("[ERROR] no rows")  #! diagnostic-on-stdout
    if not path:
        print("Cannot read the file")  #! diagnostic-on-stdout
        raise SystemExit(1)
