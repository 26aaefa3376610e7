"""`upkeep secret`: keys and tokens in the system keyring."""

import os
import sys

import click

from ..errors import UsageError
from ..host import credential_store
from ..host.credential_store import CREDENTIAL_VARIABLES

MAX_SECRET_LENGTH = 100_000

# The backup identity is excluded: replacing or deleting it would make every backup unreadable.
_EDITABLE_NAMES = [name for name in CREDENTIAL_VARIABLES if name != "backup-identity"]
_name_argument = click.argument("name", type=click.Choice(_EDITABLE_NAMES))


@click.group("secret")
def secret_group() -> None:
    """Store keys and tokens in the system keyring. An environment variable takes precedence over the keyring."""


@secret_group.command("set")
@_name_argument
def set_secret(name: str) -> None:
    """Store a secret, read from a prompt or from standard input."""
    value = click.prompt(name, hide_input=True) if sys.stdin.isatty() else sys.stdin.read(MAX_SECRET_LENGTH)
    word_count = len(value.split())
    if word_count == 0 or (word_count > 1 and name != "notify"):  # `notify` is a list of URLs
        raise UsageError("A secret must be one word, with no whitespace. Paste only the key itself.")
    credential_store.store_credential(name, value.strip())
    click.echo(f"Stored {name}.")


@secret_group.command("list")
def list_secrets() -> None:
    """Show which secrets are set, and where. Values are never printed."""
    keyring_error = ""
    for name, variable in CREDENTIAL_VARIABLES.items():
        source = f"not set ({variable})"
        try:
            if os.environ.get(variable):
                source = f"set in {variable}"
            elif credential_store.read_keyring(name):
                source = "in the keyring"
        except credential_store.KeyringUnavailableError as error:
            keyring_error = str(error)
        click.echo(f"{name:20} {source}")
    if keyring_error:
        click.echo(keyring_error, err=True)


@secret_group.command("delete")
@_name_argument
def delete_secret(name: str) -> None:
    """Remove a secret from the keyring."""
    if not credential_store.read_keyring(name):
        raise UsageError(f"The keyring has no {name}. `upkeep secret list` shows the stored secrets.")
    credential_store.delete_credential(name)
    click.echo(f"Deleted {name}.")
