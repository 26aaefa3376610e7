"""File locks. The kernel releases a lock when its process exits, so no lock is ever stale."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

lazy import filelock

from ..errors import UpkeepError
from .paths import create_private_directory, reject_symlink


class LockHeldError(UpkeepError):
    """Another process holds the lock."""


@contextmanager
def acquire_lock(path: Path, timeout: float = 0) -> Iterator[None]:
    """Hold an exclusive lock on `path`. Raise `LockHeldError` if it is not free within `timeout` seconds."""
    lock = filelock.FileLock(reject_symlink(path), mode=0o600)
    try:
        lock.acquire(timeout=timeout)
    except filelock.Timeout:
        raise LockHeldError(f"Another upkeep run holds {path}.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def acquire_free_directory(parent_directory: Path, prefix: str) -> Iterator[Path]:
    """Lock and yield the first unlocked directory `prefix`-N in `parent_directory`, with its previous contents."""
    with ExitStack() as stack:
        for index in count():
            directory = create_private_directory(parent_directory / f"{prefix}-{index}")
            with suppress(LockHeldError):
                stack.enter_context(acquire_lock(directory / "lock"))
                break
        yield directory


def is_lock_held(path: Path) -> bool:
    """Return whether a process holds the lock `path`. The probe is a shared lock, so probes do not conflict."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
