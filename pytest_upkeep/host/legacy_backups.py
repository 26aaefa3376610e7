"""Attribution of backups in vault directories that are named by the digest of a checkout's path.

That layout does not identify the checkout, which may have moved or been replaced. The ledger's run ids do.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from .backup_store import Backup, BackupStore, get_timestamp_ns
from .git import Git
from .paths import compute_digest


class BackupListing(NamedTuple):
    owned: list[Backup]  # oldest first
    unattributed: list[Backup]  # made at a path that this checkout has or had, possibly by another repository
    unreadable: list[str]
    foreign: list[Backup]  # made at other paths


def list_all_backups(backup_store: BackupStore, git: Git, run_ids: set[str]) -> BackupListing:
    """List the backups of both layouts. `run_ids` are the runs in the checkout's ledger."""
    owned, unreadable = backup_store.list_backups()
    listing = BackupListing(owned, [], unreadable, [])
    checkout_name = _get_directory_name(git.root)
    worktree_names = {_get_directory_name(root) for root in _list_worktrees(git)}  # they share one ledger
    for directory in sorted(backup_store.directory.parent.glob("[0-9a-f]" * 16)):
        backups, unreadable_names = backup_store.list_backups_in(directory)
        recorded = {backup.name: backup for backup in backups if backup.run_id in run_ids}
        if directory.name != checkout_name and (not recorded or directory.name in worktree_names):
            listing.foreign.extend(backups)
            continue
        listing.unreadable.extend(unreadable_names)
        if directory.name == checkout_name:
            creation_time = _get_creation_time(git)
            recorded |= {backup.name: backup for backup in backups if backup.created_at >= creation_time}
        _partition_backups(backups, recorded, listing)
    listing.owned.sort(key=lambda backup: get_timestamp_ns(backup.name))
    return listing


def _partition_backups(backups: Sequence[Backup], recorded: Mapping[str, Backup], listing: BackupListing) -> None:
    """Add each of `backups` to `listing` as owned or unattributed.

    A restore is not in the ledger. It is recognized by having written the content of an earlier backup.
    """
    contents = set()
    for backup in backups:
        if backup.name in recorded or (backup.path, backup.replacement_digest) in contents:
            listing.owned.append(backup)
            contents.add((backup.path, backup.digest))
        else:
            listing.unattributed.append(backup)


def _get_directory_name(root: Path) -> str:
    return compute_digest(str(root))[:16]


def _list_worktrees(git: Git) -> list[Path]:
    lines = git.text("worktree", "list", "--porcelain").splitlines()
    return [Path(line.removeprefix("worktree ")) for line in lines if line.startswith("worktree ")]


def _get_creation_time(git: Git) -> float:
    """Return the oldest mtime in the git directory. Entries such as `description` rarely change after `git init`."""
    return min(entry.lstat().st_mtime for entry in git.common_directory.iterdir())
