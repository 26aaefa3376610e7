"""A patch changes all of its files or none, even after an error or a kill."""

import errno
import sys
from pathlib import Path

import pytest

from pytest_upkeep.audit.workspace import open_workspace
from pytest_upkeep.errors import UpkeepError
from pytest_upkeep.host.locks import LockHeldError
from pytest_upkeep.repair import patch_application

NEW_FILES = {"a.txt": None, "new/file.txt": b"new", "b.txt": b"b1", "c.txt": b"c1"}

# Applies a patch, and kills itself after writing the path in its first argument.
KILL_AFTER_WRITE = """
import os, signal, sys
from pathlib import Path
from pytest_upkeep.audit.workspace import open_workspace
from pytest_upkeep.host.backup_store import BackupStore
from pytest_upkeep.repair import patch_application
from pytest_upkeep.repair.patch import Change

write_change = patch_application.write_change

def write_and_kill(root, change):
    write_change(root, change)
    if change.path == sys.argv[1]:
        os.kill(os.getpid(), signal.SIGKILL)

patch_application.write_change = write_and_kill
workspace = open_workspace(Path.cwd())
backup_store = BackupStore(workspace.root, workspace.settings)
patch = tuple(Change(f"{name}.txt", f"{name}0".encode(), f"{name}1".encode()) for name in "abc")
patch_application.apply_to_work_tree(workspace.settings, workspace.root, workspace.run_state, backup_store, patch)
"""


@pytest.fixture(autouse=True)
def commit_files(repo):
    repo.commit({f"{name}.txt": f"{name}0" for name in "abc"})


def read_files(repo):
    return [repo.read(f"{name}.txt") for name in "abc"]


def call_before_write(monkeypatch, path, action):
    write_change = patch_application.write_change

    def call_and_write(root, change):
        if change.path == path:
            action()
        write_change(root, change)

    monkeypatch.setattr(patch_application, "write_change", call_and_write)


def test_recovery_after_200_random_kills(repo):
    result = repo.run(sys.executable, Path(__file__).with_name("kill_harness.py"), "200")
    counts = result.json()
    assert counts["backup"] + counts["apply"] == 200 and min(counts["backup"], counts["apply"]) >= 80, counts
    assert counts["partly-applied"] >= 20, "too few kills occurred between the first write and the last"


def test_next_audit_rolls_back_a_partial_patch_but_not_a_user_edit(repo):
    assert repo.run(sys.executable, "-c", KILL_AFTER_WRITE, "b.txt").exit_code == -9
    assert read_files(repo) == ["a1", "b1", "c0"]
    result = repo.write({"b.txt": "mine"}).audit()
    assert result.exit_code == 0 and "Its changes are rolled back" in result.text
    assert read_files(repo) == ["a0", "mine", "c0"]


def test_patch_killed_after_its_last_write_is_preserved_and_restorable(repo):
    repo.run(sys.executable, "-c", KILL_AFTER_WRITE, "c.txt")
    assert "Its changes are preserved" in repo.run_in_process("doctor").text and read_files(repo) == ["a1", "b1", "c1"]
    assert repo.run_in_process("restore", "--last").exit_code == 0 and read_files(repo) == ["a0", "b0", "c0"]


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_failed_write_rolls_back_the_other_files(repo, apply_files, monkeypatch, error):
    def raise_error():
        raise error

    (repo.root / "a.txt").chmod(0o600)
    call_before_write(monkeypatch, "c.txt", raise_error)
    with pytest.raises(UpkeepError if isinstance(error, OSError) else KeyboardInterrupt):
        apply_files(NEW_FILES)
    assert repo.git("status", "--porcelain") == "" and (repo.root / "a.txt").stat().st_mode & 0o777 == 0o600
    assert not (repo.root / "new").exists()
    assert not (repo.root / ".git/upkeep" / patch_application.JOURNAL_FILE_NAME).exists()


def test_concurrent_edit_aborts_the_patch_and_is_preserved(repo, apply_files, monkeypatch):
    call_before_write(monkeypatch, "b.txt", lambda: repo.write({"c.txt": "mine"}))
    with pytest.raises(patch_application.PatchConflictError):
        apply_files(NEW_FILES)
    assert read_files(repo) == ["a0", "b0", "mine"]


def test_nothing_is_applied_without_the_lock_or_in_a_dry_run(repo, apply_files):
    with open_workspace(repo.root) as other_workspace, pytest.raises(LockHeldError):
        other_workspace.run_state.acquire_lock(other_workspace.settings.lock_wait)
        apply_files(NEW_FILES, **{"lock-wait": 0})
    with pytest.raises(UpkeepError, match="dry run"):
        apply_files(NEW_FILES, **{"dry-run": True})
    assert repo.git("status", "--porcelain") == ""


def test_corrupt_journal_closes_a_gate_with_a_remedy(repo):
    result = repo.write({".git/upkeep/landing.json": "{"}).run_in_process("doctor", "--json")
    assert result.exit_code == 1 and "upkeep restore --last" in result.text
