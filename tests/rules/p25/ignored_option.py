import click


@click.option("--force")  #! ignored-option
@click.option("--remote")
@click.option("--old", hidden=True)
def push(force, remote, old):
    send(remote)
