"""The built-in gates, which every run checks."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..errors import UpkeepError
from ..host.locks import LockHeldError
from ..records import Gate
from ..settings import Settings
from .findings import baseline
from .run_state import RunState
from .workspace import Workspace


def check_built_in_gates(workspace: Workspace) -> Iterator[Gate]:
    # Without a repository or readable settings there is no workspace, and the run has already stopped with exit 4.
    yield Gate("repository", True, f"{workspace.root} at {workspace.git.head[:10] or 'no commit yet'}.")
    entry_count = len(baseline.load_baseline(workspace.configuration.root).list_entries())
    yield Gate("settings", True, f"Valid, with {entry_count:,} accepted or dismissed in the baseline.")
    yield _check_disk_space(workspace.settings, workspace.run_state.directory)
    yield _check_ledger(workspace.settings, workspace.run_state)
    yield _check_writer_lock(workspace.settings, workspace.run_state)


def _check_disk_space(settings: Settings, state_directory: Path) -> Gate:
    existing_directory = next(path for path in (state_directory, *state_directory.parents) if path.exists())
    directories = (existing_directory, Path(tempfile.gettempdir()))
    free_mb, directory = min((shutil.disk_usage(path).free // 2**20, path) for path in directories)
    if free_mb >= settings.min_free_mb:
        return Gate("disk", True, f"{free_mb:,} MB free.")
    detail = f"{directory} has {free_mb:,} MB free, and min-free-mb is {settings.min_free_mb:,}."
    return Gate("disk", False, detail, "Free some space, or lower it with UPKEEP_MIN_FREE_MB.")


def _check_ledger(settings: Settings, run_state: RunState) -> Gate:
    ledger = run_state.ledger
    if run_state.ledger_error:
        return Gate("ledger", not settings.require_ledger, run_state.ledger_error)
    return Gate("ledger", True, str(ledger.path or "In memory, for this dry run."))


def _check_writer_lock(settings: Settings, run_state: RunState) -> Gate:
    try:
        run_state.acquire_lock(settings.lock_wait)
    except LockHeldError as error:
        return Gate("writer", False, str(error), "Wait for it to end, or wait longer with UPKEEP_LOCK_WAIT=SECONDS.")
    except (UpkeepError, OSError) as error:
        return Gate("writer", False, str(error), "Or choose another directory with --upkeep-state.")
    return Gate("writer", True, "No other run is writing.")
