"""`upkeep restore`: reverts the changes of a repair from its backups."""

import math
import os
import stat
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from ..audit.findings.tracker import reopen_restored_findings
from ..audit.run_state import RunState
from ..audit.workspace import Workspace
from ..errors import UpkeepError, UsageError
from ..host.backup_store import Backup, BackupStore, compute_content_digest, get_timestamp_ns
from ..host.git import Git
from ..host.legacy_backups import list_all_backups
from ..host.paths import escape_path, resolve_path
from ..repair import patch_application
from ..repair.patch import Change, format_masked_diff
from ..report.rich_output import render_diff
from ..text_formatting import format_count
from .options import with_workspace
from .output import format_timestamp, print_line, print_table
from .services import resolve_backup_store

MISSING_KEY_HINT = "Unlock the keyring, or pass the key with --identity."


@click.command("restore")
@click.argument("files", nargs=-1, type=click.Path())
@click.option("--last", is_flag=True, help="the latest run that changed files")
@click.option("--run", "run_id", metavar="ID", help="the run with this id, or a unique substring of it")
@click.option("--list", "list_only", is_flag=True, help="only list the backups")
@click.option("--diff", "diff_only", is_flag=True, help="only show what restoring would change")
@with_workspace("identity")
def restore_files(
    workspace: Workspace, files: Sequence[str], last: bool, run_id: str | None, list_only: bool, diff_only: bool
) -> None:
    """Restore FILES, or all the files of a run, to their state before that run. With no arguments, list the backups.

    Overwritten content is backed up first, so `upkeep restore --last` also undoes a restore.
    """
    if last and run_id:
        raise UsageError("--last and --run are mutually exclusive.")
    store = resolve_backup_store(workspace)
    available, unreadable_names = _find_backups(store, workspace.git, workspace.run_state, run_id)
    paths = {_to_repository_path(workspace.root, file) for file in files}
    if missing_paths := paths - _get_paths(available):
        raise UsageError(f"There is no backup of {min(missing_paths)}. `upkeep restore` lists them.")
    selected = [backup for backup in available if not paths or backup.path in paths]
    if last or run_id:
        selected = _filter_by_run(selected, run_id)

    if list_only or not (files or last or run_id):
        if diff_only:
            raise UsageError("--diff requires FILES, --last or --run, and cannot be combined with --list.")
        _print_backups(selected, store)
        return
    if missing_paths := paths - _get_paths(selected):
        remedy = "`upkeep restore` lists the backups."
        raise UsageError(f"Run {selected[0].run_id} did not change {min(missing_paths)}. {remedy}")
    if not run_id:
        _require_latest(selected, unreadable_names, by_file=bool(paths))
    selected_run_ids = {backup.run_id for backup in selected}
    unrestored_paths = {backup.path for backup in available if backup.run_id in selected_run_ids} - _get_paths(selected)
    _restore_backups(workspace, store, selected, unrestored_paths, diff_only=diff_only or workspace.settings.dry_run)


def _find_backups(
    store: BackupStore, git: Git, run_state: RunState, run_id: str | None
) -> tuple[list[Backup], list[str]]:
    """Return the restorable backups and the names of unreadable ones, and warn about those that are omitted.

    Backups that may belong to another repository are included only with a `run_id`.
    """
    run_rows = run_state.ledger.execute_sql("SELECT id FROM runs") if run_state.has_ledger else []
    listing = list_all_backups(store, git, {recorded_id for (recorded_id,) in run_rows})
    backups = list(listing.owned)
    if run_id:
        backups += listing.unattributed
        backups += [backup for backup in listing.foreign if backup.run_id == run_id]
    elif listing.unattributed:
        other_runs = ", ".join(dict.fromkeys(backup.run_id for backup in listing.unattributed))
        click.echo(f"Runs that may belong to another repository, and need --run: {other_runs}", err=True)
    if listing.unreadable:
        click.echo(f"{format_count(len(listing.unreadable), 'backup')} cannot be read. {MISSING_KEY_HINT}", err=True)
    return backups, listing.unreadable


def _get_paths(backups: Sequence[Backup]) -> set[str]:
    return {backup.path for backup in backups}


def _to_repository_path(root: Path, file: str) -> str:
    """Return `file` relative to `root`. Symlinks are resolved only in the part of the path that leads to `root`."""
    path = Path(os.path.abspath(file))
    root_alias = next((directory for directory in path.parents if directory.resolve() == root), root)
    return escape_path(os.path.relpath(path, root_alias))


def _filter_by_run(backups: Sequence[Backup], partial_id: str | None) -> list[Backup]:
    """Return the backups of the one run whose id contains `partial_id`, or of the latest run if that is None."""
    if not partial_id:
        if not backups:
            raise UsageError("There are no backups, so there is nothing to undo.")
        return [backup for backup in backups if backup.run_id == backups[-1].run_id]
    matches = [backup for backup in backups if partial_id in backup.run_id]
    run_count = len({backup.run_id for backup in matches})
    if run_count == 0:
        raise UsageError(f"There are no backups from run {partial_id}. `upkeep restore` lists the runs.")
    if run_count > 1:
        raise UsageError(f"{run_count} runs match {partial_id}. Pass more of the id; `upkeep restore` lists them.")
    return matches


def _require_latest(selected: Sequence[Backup], unreadable_names: Sequence[str], *, by_file: bool) -> None:
    """Raise `UpkeepError` if an unreadable backup may be newer than those `selected`; with `by_file`, per file."""
    # A backup's name is STORE_DIRECTORY/FILE_DIRECTORY/TIMESTAMP.
    latest_by_directory = {Path(backup.name).parent: get_timestamp_ns(backup.name) for backup in selected}
    latest_names = {backup.path: backup.name for backup in selected}.values()
    for name in unreadable_names:
        cutoff: float = get_timestamp_ns(selected[0].name)
        if by_file:
            file_directory = Path(name).parent
            # Each store directory has its own salt, so a name in another one may belong to any file.
            other_timestamps = [
                get_timestamp_ns(latest_name)
                for latest_name in latest_names
                if Path(latest_name).parent.parent != file_directory.parent
            ]
            cutoff = min([latest_by_directory.get(file_directory, math.inf), *other_timestamps])
        if get_timestamp_ns(name) > cutoff:
            raise UpkeepError("The latest backup may be among those, so nothing was restored. Select a run with --run.")


def _restore_backups(
    workspace: Workspace, store: BackupStore, backups: Sequence[Backup], unrestored_paths: set[str], *, diff_only: bool
) -> None:
    """Revert each file in `backups` to its state before the latest run that changed it.

    `unrestored_paths` are the other files that those runs changed.
    """
    settings, root, run_state = workspace.settings, workspace.root, workspace.run_state
    if not diff_only:
        run_state.acquire_lock(settings.lock_wait)
        if run_state.may_change_checkout and (notice := patch_application.recover_from_journal(run_state)):
            print_line(notice)
    latest = {backup.path: backup for backup in backups}
    # A run may change a file twice; its first backup has the original content.
    originals = {backup.path: backup for backup in reversed(backups) if backup.run_id == latest[backup.path].run_id}
    changes = (_build_reverse_change(root, store, originals[path]) for path in sorted(originals))
    patch = tuple(change for change in changes if change)
    if not patch:
        print_line("Nothing to restore: the files already match their backups.")
        return
    if diff_only:
        click.echo(render_diff(format_masked_diff(patch), colour=sys.stdout.isatty()), nl=False)
        return
    patch_application.apply_to_work_tree(settings, root, run_state, store, patch)
    if run_state.has_ledger:
        restored = [originals[change.path] for change in patch]
        reopen_restored_findings(run_state.ledger, run_state.run_id, restored, unrestored_paths)
    for change in patch:
        print_line(_describe_change(change, latest[change.path]))


def _describe_change(change: Change, latest_backup: Backup) -> str:
    message = f"{'Removed' if change.after is None else 'Restored'} {change.path}."
    if change.before is not None and compute_content_digest(change.before) != latest_backup.replacement_digest:
        message += " Your later edits are backed up: `upkeep restore --last` restores them."
    return message


def _build_reverse_change(root: Path, store: BackupStore, backup: Backup) -> Change | None:
    """Return the change that restores `backup`, or None if the file's content and executable bit already match."""
    current_content = patch_application.read_current_content(root, backup.path)
    backup_content = store.read_backup(backup)
    is_executable = current_content is not None and bool(resolve_path(root, backup.path).stat().st_mode & stat.S_IXUSR)
    is_backup_executable = bool(backup.mode & stat.S_IXUSR)
    if current_content == backup_content and is_executable == is_backup_executable:
        return None
    return Change(backup.path, current_content, backup_content, is_executable, is_backup_executable, backup.mode)


def _print_backups(backups: Sequence[Backup], store: BackupStore) -> None:
    if not backups:
        print_line(f"There are no backups to show in {store.directory}")
        return
    rows = []
    for backup in backups:
        file_name = f"{backup.name}.age" if backup.digest else "(new file)"
        rows.append((backup.run_id, format_timestamp(backup.created_at), backup.path, file_name))
    print_table(("Run", "Time", "File", "Backup"), rows)
    print_line(f"Vault: {store.directory}")
