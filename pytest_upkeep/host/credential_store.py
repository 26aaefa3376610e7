"""Named credentials, read from the environment or the system keyring."""

import os
import queue
import threading
from collections.abc import Callable
from functools import partial

lazy import keyring

from ..errors import UpkeepError

KEYRING_SERVICE = "pytest-upkeep"
NO_KEYRING_REASON = "none is installed"
KEYRING_TIMEOUT = 3  # seconds; a locked keyring may block indefinitely on a prompt that is not visible
INTERACTIVE_KEYRING_TIMEOUT = 60  # the user may be typing the keyring's password

# The environment variable that overrides each credential.
CREDENTIAL_VARIABLES = {
    "openai": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "claude-subscription": "CLAUDE_CODE_OAUTH_TOKEN",
    "github": "GITHUB_TOKEN",
    "notify": "UPKEEP_NOTIFY_URLS",
    "webhook": "UPKEEP_WEBHOOK_SECRET",
    "page": "UPKEEP_PAGE_TOKEN",
    "telegram": "UPKEEP_TELEGRAM_TOKEN",
    "feishu": "UPKEEP_FEISHU_SECRET",
    "transcription": "UPKEEP_TRANSCRIPTION_KEY",
    "backup-identity": "UPKEEP_BACKUP_IDENTITY",
}


class KeyringUnavailableError(UpkeepError):
    """The keyring is missing, locked or broken."""


_failure = ""  # why the keyring is unavailable; once set, this process does not call it again


def _build_unavailable_error() -> KeyringUnavailableError:
    action = "Use" if _failure == NO_KEYRING_REASON else "Unlock it, or use"
    return KeyringUnavailableError(
        f"The keyring is unavailable: {_failure}. {action} the variables in `upkeep secret list`."
    )


def _call_keyring[T](operation: Callable[[], T]) -> T:
    """Return the result of `operation`, which runs in a daemon thread so that it can time out."""
    global _failure
    if _failure:
        raise _build_unavailable_error()
    results: queue.SimpleQueue[T | Exception] = queue.SimpleQueue()

    def run_operation() -> None:
        try:
            results.put(operation())
        except Exception as error:  # each keyring backend has its own exception types
            results.put(error)

    threading.Thread(target=run_operation, daemon=True).start()
    timeout = INTERACTIVE_KEYRING_TIMEOUT if os.isatty(0) else KEYRING_TIMEOUT
    try:
        result = results.get(timeout=timeout)
    except queue.Empty:
        _failure = f"it timed out after {timeout} s"
    else:
        if not isinstance(result, Exception):
            return result
        _failure = NO_KEYRING_REASON if type(result).__name__ == "NoKeyringError" else f"it raised {result!r}"
    raise _build_unavailable_error()


def read_keyring(name: str) -> str:
    """Return the keyring's value for `name`, or "" if it has none. May raise `KeyringUnavailableError`."""
    return _call_keyring(partial(keyring.get_password, KEYRING_SERVICE, name)) or ""


def get_credential(name: str) -> str:
    """Return the credential `name` from the environment, else from the keyring, else ""."""
    try:
        return os.environ.get(CREDENTIAL_VARIABLES[name], "").strip() or read_keyring(name)
    except KeyringUnavailableError:
        return ""


def format_credential_hint(name: str) -> str:
    """Return a sentence that explains how to provide the missing credential `name`."""
    variable = CREDENTIAL_VARIABLES[name]
    if _failure:
        return f"Set {variable}; the keyring is unavailable ({_failure})."
    return f"Run `upkeep secret set {name}`, or set {variable}."


def store_credential(name: str, value: str) -> None:
    """Store `value` in the keyring under `name`, and verify it by reading it back."""
    _call_keyring(partial(keyring.set_password, KEYRING_SERVICE, name, value))
    if read_keyring(name) != value:
        variable = CREDENTIAL_VARIABLES[name]
        raise KeyringUnavailableError(f"The keyring did not store the secret. Set {variable} instead.")


def delete_credential(name: str) -> None:
    _call_keyring(partial(keyring.delete_password, KEYRING_SERVICE, name))
