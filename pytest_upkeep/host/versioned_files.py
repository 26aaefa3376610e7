"""JSON records and SQLite databases that store a format version. Opening a newer format is an error."""

import sqlite3
from pathlib import Path
from typing import Any

import msgspec

from ..errors import UpkeepError, check_format_version
from .paths import create_private_directory, reject_symlink, write_atomically


class _VersionedRecord(msgspec.Struct):
    version: int
    record: msgspec.Raw = msgspec.Raw()  # a newer format may omit it


def write_record(path: Path, record: object, version: int) -> None:
    """Write `record` and its format `version` to the owner-only JSON file `path`."""
    create_private_directory(path.parent)
    write_atomically(path, msgspec.json.encode({"version": version, "record": record}), 0o600)


def read_record[T](path: Path, record_type: type[T], version: int, remediation: str) -> T:
    """Return the record in `path`, whose format must not exceed `version`. A read error ends with `remediation`."""
    try:
        envelope = msgspec.json.decode(path.read_bytes(), type=_VersionedRecord)
        check_format_version(str(path), envelope.version, version)
        return msgspec.json.decode(envelope.record, type=record_type)
    except (OSError, msgspec.DecodeError) as error:
        raise UpkeepError(f"Cannot read {path}: {error}. {remediation}") from None


def open_database(
    path: Path | None,
    pragmas: str,
    schema: str,
    version: int,
    error_type: type[UpkeepError] = UpkeepError,
    **connect_options: Any,
) -> sqlite3.Connection:
    """Connect to the database at `path`, or to an in-memory one if `path` is None.

    A new database gets `schema` and `version` in one transaction. A newer version raises `error_type`.
    """
    connection: sqlite3.Connection = sqlite3.connect(reject_symlink(path) if path else ":memory:", **connect_options)
    try:
        (stored_version,) = connection.execute("PRAGMA user_version").fetchone()
        check_format_version(str(path), stored_version, version, error_type)
        connection.executescript(pragmas)
        if not stored_version:
            connection.executescript(f"BEGIN IMMEDIATE; {schema} PRAGMA user_version = {version}; COMMIT;")
    except sqlite3.Error, UpkeepError:
        connection.close()
        raise
    return connection
