"""Backups follow their checkout, and a restore is not a regression."""

import shutil

import pytest
from support import Repo

UNUSED_IMPORT = "import os\n\nprint(1)\n"


@pytest.fixture
def fixed_repo(repo):
    repo.commit({"app.py": UNUSED_IMPORT})
    assert repo.audit("--fix").exit_code == 0
    return repo


def test_backups_follow_a_move_and_are_not_shared(fixed_repo, tmp_path):
    moved = Repo(fixed_repo.root.rename(tmp_path / "moved"))
    replacement = Repo.create(fixed_repo.root).commit({"app.py": moved.read("app.py")})
    assert "no backups" in replacement.run_in_process("restore", "--last").text
    shutil.rmtree(moved.root / ".git/upkeep")
    assert moved.run_in_process("restore", "--last").exit_code == 0
    assert moved.read("app.py") == UNUSED_IMPORT

    shutil.copytree(moved.root, tmp_path / "copy")
    moved.git("clone", "-q", ".", tmp_path / "clone")
    moved.git("worktree", "add", "-q", tmp_path / "worktree")
    for name in ("copy", "clone", "worktree"):
        assert "no backups" in Repo(tmp_path / name).run_in_process("restore", "--last").text


def test_restore_reopens_a_finding_and_a_later_regression_is_reported(fixed_repo):
    fixed_content = fixed_repo.read("app.py")

    def get_failing_passes():
        return {verdict.pass_id for verdict in fixed_repo.record_audit().values() if verdict.outcome == "failed"}

    assert get_failing_passes() == set()
    fixed_repo.run_in_process("restore", "--last")
    assert get_failing_passes() == {"p05"}
    fixed_repo.write({"app.py": fixed_content})
    assert get_failing_passes() == set()
    fixed_repo.write({"app.py": UNUSED_IMPORT})
    assert get_failing_passes() == {"p05", "p30"}


def test_undoing_a_restore_closes_the_finding_again(fixed_repo):
    fixed_repo.record_audit()
    fixed_repo.run_in_process("restore", "--last")
    fixed_repo.run_in_process("restore", "--last")
    fixed_repo.record_audit()
    assert [finding.state for finding in fixed_repo.get_recorded_findings("p05/unused-import")] == ["fixed"]
