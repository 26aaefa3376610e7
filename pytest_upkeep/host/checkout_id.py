"""An identifier that follows a checkout when it is moved, and that no clone, copy or other worktree shares."""

import os
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from .locks import acquire_lock
from .paths import compute_digest, fsync_directory, write_atomically

FILE_NAME = "upkeep-checkout.json"  # outside the state directory, which users may delete


class _CheckoutRecord(Struct, frozen=True):
    id: Annotated[str, Meta(pattern="^[0-9a-f]{32}$")]
    git_directory: bytes


def _read_record(git_directory: Path) -> _CheckoutRecord | None:
    try:
        return msgspec.json.decode((git_directory / FILE_NAME).read_bytes(), type=_CheckoutRecord)
    except OSError, msgspec.DecodeError:
        return None


def get_checkout_id(git_directory: Path) -> str:
    """Return the identifier stored in `git_directory`, creating it on first use."""
    location = os.fsencode(git_directory)
    record = _read_record(git_directory)
    if record and record.git_directory == location:
        return record.id
    if not os.access(git_directory, os.W_OK):
        return record.id if record else compute_digest(location)
    with acquire_lock(git_directory / f"{FILE_NAME}.lock", timeout=30):
        record = _read_record(git_directory)
        checkout_id = record.id if record and not _is_copy(record, git_directory) else os.urandom(16).hex()
        write_atomically(git_directory / FILE_NAME, msgspec.json.encode(_CheckoutRecord(checkout_id, location)))
        fsync_directory(git_directory)
    return checkout_id


def _is_copy(record: _CheckoutRecord, git_directory: Path) -> bool:
    original = Path(os.fsdecode(record.git_directory))
    return _read_record(original) == record and not original.samefile(git_directory)
