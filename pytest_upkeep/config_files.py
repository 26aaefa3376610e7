"""Reading and validating user-written files. Each error states the location and how to fix it."""

import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from .errors import UsageError, suggest_close_match

MAX_FILE_BYTES = 1_000_000


class TomlTable(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """The base class for a table in a user-written TOML file."""


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """Return the content of the UTF-8 file `path`. Raise `UsageError` if it is unreadable or exceeds `limit` bytes."""
    size_error = UsageError(f"{path.name} is larger than {limit:,} bytes. Shorten it.")
    try:
        with path.open(encoding="utf-8-sig") as file:
            if path.stat().st_size > limit:
                raise size_error
            text = file.read(limit + 1)  # a symlink to a device has size 0 and may never reach EOF
    except UnicodeDecodeError:
        raise UsageError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    if len(text) > limit:
        raise size_error
    return text


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path.name} is not valid TOML: {error}. Fix that line.") from None
    except RecursionError:
        raise UsageError(f"{path.name} is nested too deeply. Flatten it.") from None


def validate_config[T](data: object, expected_type: type[T], origin: str) -> T:
    """Convert `data` to `expected_type`. Raise a `UsageError` that names `origin`, the key and its valid values."""
    try:
        return msgspec.convert(data, expected_type, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(_format_validation_error(error, expected_type, origin)) from None


def _format_validation_error(error: msgspec.ValidationError, expected_type: type, origin: str) -> str:
    cause, _, key_path = str(error).partition(" - at `$")
    key_path = key_path.strip(".`")
    valid_keys, choices_by_key = _collect_keys_and_choices(expected_type)

    if unknown_key := re.search(r"unknown field `(.*)`", cause, re.DOTALL):
        location = f"{origin}, {key_path}" if key_path else origin
        hint = suggest_close_match(unknown_key[1].lower(), valid_keys) or " Remove it."
        return f"Unknown key {unknown_key[1]!r} in {location}.{hint}"

    key = re.split(r"\W(?<!-)", key_path.removesuffix("[...]"))[-1]
    choices = choices_by_key.get(key)
    hint = f"Use one of: {', '.join(choices)}." if choices else "Correct it."
    subject = f"Bad value for {key_path}" if key_path else "Bad value"
    return f"{subject} in {origin}: {cause}. {hint}"


def _collect_keys_and_choices(expected_type: type) -> tuple[set[str], dict[str, list[str]]]:
    """Return every key in `expected_type`, at any depth, and the valid values of each key with a `Literal` type."""
    keys: set[str] = set()
    choices_by_key: dict[str, list[str]] = {}
    queue = [("", msgspec.inspect.type_info(expected_type))]
    for key, node in queue:
        keys.add(key)
        if isinstance(node, msgspec.inspect.LiteralType):
            choices_by_key[key] = [str(value) for value in node.values if value]
        queue += [(field.encode_name, field.type) for field in getattr(node, "fields", ())]
        queue += [(key, getattr(node, name)) for name in ("item_type", "value_type") if hasattr(node, name)]
    return keys, choices_by_key
