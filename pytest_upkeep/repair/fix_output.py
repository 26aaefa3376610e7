"""Deliver the validated repairs of `--upkeep-fix` to the destination in the `land` setting, and record them."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..audit.run_state import RunState
from ..host.backup_store import BackupStore, compute_content_digest
from ..host.git import Git
from ..records import REPAIR_ENTRY_KIND, Finding, RepairRecord
from ..settings import Settings
from ..text_formatting import format_count
from . import patch_application
from .patch import Patch


class FileRepair(NamedTuple):
    """The repair of one file's findings."""

    path: str
    findings: tuple[Finding, ...]
    patch: Patch
    summary: str

    @property
    def rules(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(finding.rule for finding in self.findings))


def combine_patches(repairs: Sequence[FileRepair]) -> Patch:
    return tuple(change for repair in repairs for change in repair.patch)


def save_patch(root: Path, run_state: RunState, patch: Patch) -> str:
    """Write `patch` to a file, and return the command that applies it."""
    patch_file = patch_application.write_patch_file(run_state, patch)
    # In a subdirectory, `git apply` would skip the files outside it.
    options = [] if Path.cwd() == root else ["-C", str(root)]
    return shlex.join(["git", *options, "apply", str(patch_file)])


def deliver_repairs(
    settings: Settings, git: Git, run_state: RunState, backup_store: BackupStore, repairs: Sequence[FileRepair]
) -> str:
    """Write `repairs` to a patch file, a branch or the work tree. Return the notice for the user."""
    patch = combine_patches(repairs)
    if settings.land == "patch":
        return f"Validated repairs are ready: {save_patch(git.root, run_state, patch)}"
    if settings.land == "branch":
        return _commit_to_branch(git, f"upkeep/fix-{run_state.run_id}", repairs)
    patch_application.apply_to_work_tree(settings, git.root, run_state, backup_store, patch)
    for repair in repairs:
        record = _build_record(git.root, repair)
        run_state.ledger.save_entry(REPAIR_ENTRY_KIND, f"{run_state.run_id} {repair.path}", record)
    return f"Changed {format_count(len(patch), 'file')}. To undo: upkeep restore --last"


def _build_record(root: Path, repair: FileRepair) -> RepairRecord:
    digest = compute_content_digest(patch_application.read_current_content(root, repair.path))
    reproducer_paths = tuple(
        change.path for change in repair.patch if any(finding.id in change.path for finding in repair.findings)
    )
    return RepairRecord(repair.path, digest, repair.rules, repair.summary, reproducer_paths)


def _commit_to_branch(git: Git, branch: str, repairs: Sequence[FileRepair]) -> str:
    """Create `branch` with one commit per repair. Return the notice for the user."""
    commit = git.head
    for repair in repairs:
        message = f"Fix {', '.join(repair.rules)} in {repair.path}\n\n{repair.summary}\n"
        commit = patch_application.create_commit(git, commit, repair.patch, message)
    git.text("branch", branch, commit)
    notice = "Validated repairs are on a branch."
    if git.text("status", "--porcelain"):
        notice += " They were validated together with your uncommitted changes, which are not on the branch."
    return f"{notice} Next: git merge {branch}"
