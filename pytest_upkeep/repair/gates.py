"""The gates of a run that may change the checkout: recovery from a killed run, and backups."""

from collections.abc import Iterator
from pathlib import Path

from ..audit.run_state import RunState
from ..errors import UpkeepError
from ..host.backup_store import BackupStore
from ..host.paths import reject_symlink
from ..records import Gate
from ..settings import Settings
from .patch_application import check_recovery_gate


def check_repair_gates(settings: Settings, run_state: RunState, backup_store: BackupStore) -> Iterator[Gate]:
    if run_state.may_change_checkout:
        yield from check_recovery_gate(run_state)
    if settings.fix:
        yield _check_backup_gate(settings, run_state.directory, backup_store)


def _check_backup_gate(settings: Settings, state_directory: Path, backup_store: BackupStore) -> Gate:
    try:
        for name in ("", "copies", "patches"):
            reject_symlink(state_directory / name)
        if settings.land != "tree":
            return Gate("backup", True, f"None is needed, since repairs go to a {settings.land}.")
        if not settings.dry_run:
            backup_store.initialize()
    except UpkeepError as error:
        return Gate("backup", False, str(error))
    return Gate("backup", True, f"Encrypted, in {backup_store.directory}.")
