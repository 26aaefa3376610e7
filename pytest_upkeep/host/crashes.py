"""Unexpected exceptions: the traceback goes to a private log, and the user gets one line."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
lazy import traceback
lazy from pathlib import Path

from ..errors import UpkeepError, format_os_error
lazy from ..directories import get_user_state_directory
lazy from . import credential_store, secret_detection
lazy from .paths import compute_digest, create_private_directory, write_atomically

MAX_LOG_COUNT = 20
MIN_SECRET_LENGTH = 8


def report_crash(error: BaseException) -> str:
    """Log the traceback of `error`, and return a line that names the log. The line omits the exception's text."""
    summary = f"Unexpected internal error ({type(error).__name__})."
    try:
        log_path = _write_log("".join(traceback.format_exception(error)))
    except (OSError, UpkeepError) as log_error:
        return f"{summary} Its log could not be written: {log_error}"
    return f"{summary} Please report it, with the log {log_path}"


def print_crash(error: BaseException) -> None:
    print(f"upkeep: {report_crash(error)}", file=sys.stderr)


def describe_error(error: BaseException) -> str:
    """Return the message for any exception. An unexpected one is logged."""
    if isinstance(error, UpkeepError):
        return str(error)
    if isinstance(error, OSError):
        return format_os_error(error)
    return report_crash(error)


@contextmanager
def report_background_crashes() -> Iterator[None]:
    """Print one line for an exception that ends a thread or that is raised in a finalizer."""

    def handle_exception(arguments: threading.ExceptHookArgs | sys.UnraisableHookArgs) -> None:
        if isinstance(arguments.exc_value, Exception):
            print_crash(arguments.exc_value)

    original_hooks = threading.excepthook, sys.unraisablehook
    threading.excepthook = sys.unraisablehook = handle_exception
    try:
        yield
    finally:
        threading.excepthook, sys.unraisablehook = original_hooks


def _write_log(text: str) -> Path:
    for variable in credential_store.CREDENTIAL_VARIABLES.values():
        for value in os.environ.get(variable, "").split():
            if len(value) >= MIN_SECRET_LENGTH:
                text = text.replace(value, "XXXX")
    text = secret_detection.mask_secrets(text)
    directory = create_private_directory(get_user_state_directory() / "crashes")
    for expired_log in sorted(directory.glob("*.log"))[: -(MAX_LOG_COUNT - 1)]:
        expired_log.unlink(missing_ok=True)
    date = time.strftime("%Y%m%d", time.gmtime())
    log_path = directory / f"{date}-{compute_digest(text)[:8]}.log"  # an identical crash overwrites its log
    write_atomically(log_path, text.encode(errors="backslashreplace"), 0o600)
    return log_path
