"""The clones whose `.upkeep/conftest.py` the user has allowed to run.

A record in the user's data directory names the work tree's path and a random clone ID that is kept in `.git`.
Repository content cannot create the record, and a different clone at the same path lacks the ID.
"""

import os
from pathlib import Path

from ..directories import get_user_data_directory
from .git import Git
from .paths import compute_digest, create_private_directory, write_atomically

CLONE_ID_FILE = "upkeep-clone-id"
CLONE_ID_BYTES = 16


def is_trusted(git: Git) -> bool:
    record = _get_record_path(git)
    return record.is_file() and record.read_bytes() == _read_clone_id(git)


def grant_trust(git: Git) -> None:
    clone_id = _read_clone_id(git)  # the work trees of one clone share it
    if not clone_id:
        clone_id = os.urandom(CLONE_ID_BYTES).hex().encode()
        write_atomically(git.common_directory / CLONE_ID_FILE, clone_id, 0o600)
    record = _get_record_path(git)
    create_private_directory(record.parent)
    write_atomically(record, clone_id, 0o600)


def revoke_trust(git: Git) -> None:
    _get_record_path(git).unlink(missing_ok=True)


def _get_record_path(git: Git) -> Path:
    return get_user_data_directory() / "trusted" / compute_digest(os.fsencode(git.root))


def _read_clone_id(git: Git) -> bytes | None:
    path = git.common_directory / CLONE_ID_FILE
    if not path.is_file() or path.stat().st_size != 2 * CLONE_ID_BYTES:
        return None
    return path.read_bytes()
