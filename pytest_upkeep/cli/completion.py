"""`upkeep completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command("completion")
@click.argument("shell", type=click.Choice(SHELLS))
@click.pass_context
def print_completion_script(context: click.Context, shell: str) -> None:
    """Print the completion script for a shell.

    \b
    bash, zsh:  eval "$(upkeep completion bash)"
    fish:       upkeep completion fish | source
    """
    click.echo(SHELLS[shell](context.find_root().command, {}, "upkeep", "_UPKEEP_COMPLETE").source())
