"""`upkeep trust`."""

from pathlib import Path

import click

from ..host.git import Git
from ..host.paths import escape_path
from ..host.trust import grant_trust, revoke_trust
from ..plugin.consent import CONFTEST
from .output import print_line


@click.command("trust")
@click.option("--revoke", is_flag=True, help="stop trusting this clone")
def set_trust(revoke: bool) -> None:
    """Let the `upkeep` command run this clone's .upkeep/conftest.py, on any branch and after any change."""
    git = Git(Path.cwd())
    root = escape_path(str(git.root))
    if revoke:
        revoke_trust(git)
        print_line(f"{root} is not trusted.")
    else:
        grant_trust(git)
        print_line(f"Trusted {root}: upkeep runs its {CONFTEST} on any branch. Undo with `upkeep trust --revoke`.")
