"""Expected failures, which are reported as a message without a traceback."""

import os
from collections.abc import Iterable
lazy from difflib import get_close_matches
lazy from importlib.util import find_spec


class UpkeepError(Exception):
    """An expected failure. The message states the cause and how to fix it."""


class UsageError(UpkeepError):
    """The command line, a setting or a user-written file is invalid. The exit code is 4."""


class NotCheckedError(Exception):
    """A file cannot be analysed. The passes that need it are skipped, with this message as the reason."""


def format_os_error(error: OSError) -> str:
    """Return the message for an `error` that no more specific handler has reported."""
    has_filename = isinstance(error.filename, str | bytes | os.PathLike)
    filename = os.fsdecode(error.filename) if has_filename else "a file"
    return f"Cannot use {filename}: {error.strerror or error}. Check it and run again."


def check_format_version(
    subject: str, version: object, supported_version: int, error_type: type[UpkeepError] = UpkeepError
) -> None:
    """Raise `error_type` if `version`, the format version of `subject`, is greater than `supported_version`."""
    if isinstance(version, int) and version > supported_version:
        raise error_type(
            f"{subject} has format {version}, newer than the supported format {supported_version}. "
            "Upgrade pytest-upkeep."
        )


def suggest_close_match(name: str, choices: Iterable[str], min_similarity: float = 0.6) -> str:
    """Return a sentence that suggests the closest of `choices` to `name`, or "" if none is close."""
    matches = get_close_matches(name, list(choices), n=1, cutoff=min_similarity)
    return f" Did you mean {matches[0]!r}?" if matches else ""


def require_extra(extra: str, *modules: str) -> None:
    """Raise `UsageError` unless `modules`, which `extra` provides, are installed. Does not import them."""
    missing_modules = [module for module in modules if not find_spec(module)]
    if missing_modules:
        names = " and ".join(missing_modules)
        raise UsageError(f"This feature requires {names}. Run `pip install 'pytest-upkeep[{extra}]'`.")
