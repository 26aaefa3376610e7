"""Data that release e51ae28 wrote still opens. The age identity in the data directory protects nothing else."""

import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from support import Repo

from pytest_upkeep.host.notifications.outbox import get_outbox_path
from pytest_upkeep.host.paths import compute_digest
from pytest_upkeep.workflows.serve.job_queue import JobQueue

DATA = Path(__file__).parent / "data/release_e51ae28"
FIX_RUN = "20270107-142811-ed3fd9"
FIXED_FINDING = "9346742f65"
ORIGINAL_CONTENT = "import os\n\nprint(1)\n"


@pytest.fixture
def project(repo):
    shutil.copytree(DATA / "project", repo.root, dirs_exist_ok=True)
    return repo.commit()


@pytest.fixture
def install_vault(tmp_path, monkeypatch):
    """Return a function that installs the backups as those of a checkout at `root`."""
    monkeypatch.setenv("UPKEEP_VAULT", str(tmp_path / "vault"))
    monkeypatch.setenv("UPKEEP_IDENTITY", str(DATA / "identity.txt"))
    return lambda root: shutil.copytree(DATA / "vault", tmp_path / "vault" / compute_digest(str(root))[:16])


def install_state(repo):
    shutil.copytree(DATA / "state", repo.root / ".git/upkeep")


def assert_history_is_present(repo):
    assert FIX_RUN in repo.run_in_process("ledger", "runs").text
    history = repo.run_in_process("ledger", "history", "app.py").text
    assert f"new {FIXED_FINDING}" in history
    assert f"fixed {FIXED_FINDING}" in history


def test_baseline_findings_are_still_accepted(project):
    result = project.audit("--strict", "client.py", "report.py")
    assert (result.exit_code, "2 accepted" in result.text) == (0, True)


def test_ledger_keeps_its_history_and_detects_a_regression(project):
    install_state(project)
    assert_history_is_present(project)
    project.write({"app.py": ORIGINAL_CONTENT})
    assert "p30/came-back" in project.audit().text


def test_export_is_imported(project):
    assert project.run_in_process("ledger", "import", DATA / "export.json").exit_code == 0
    assert_history_is_present(project)


@pytest.mark.parametrize("is_moved", [False, True])
def test_backup_is_restored(project, install_vault, tmp_path, is_moved):
    install_state(project)
    install_vault(project.root)
    if is_moved:
        project = Repo(project.root.rename(tmp_path / "moved"))
    fixed_content = project.read("app.py")
    assert project.run_in_process("restore", "--last").exit_code == 0
    assert project.read("app.py") == ORIGINAL_CONTENT
    assert not [node_id for node_id in project.record_audit() if "p30" in node_id]
    assert project.run_in_process("restore", "--last").exit_code == 0
    assert project.read("app.py") == fixed_content


def test_backup_of_an_earlier_repository_at_the_same_path_needs_its_run_id(project, install_vault):
    install_vault(project.root)
    result = project.run_in_process("restore", "--last")
    assert (result.exit_code, FIX_RUN in result.err) == (4, True)
    assert project.run_in_process("restore", "--run", FIX_RUN).exit_code == 0
    assert project.read("app.py") == ORIGINAL_CONTENT


def test_backup_is_not_offered_to_another_worktree(project, install_vault, tmp_path):
    install_state(project)
    install_vault(project.root)
    project.git("worktree", "add", "-q", tmp_path / "worktree")
    assert "no backups" in Repo(tmp_path / "worktree").run_in_process("restore", "--last").text


def test_goal_file_and_interrupted_supervised_run_are_shown(project):
    install_state(project)
    assert "Write the notes pending" in project.run_in_process("goals", "--list").text
    (run_directory,) = (DATA / "state/supervised").glob("*/")
    assert run_directory.name in project.run_in_process("status", "--json").out


def test_outbox_message_is_listed(project):
    get_outbox_path().parent.mkdir(parents=True)
    shutil.copy(DATA / "outbox.sqlite", get_outbox_path())
    with closing(sqlite3.connect(get_outbox_path())) as database, database:
        database.execute("UPDATE messages SET at = ?", [time.time()])  # messages expire
    assert "1 new finding" in project.run_in_process("notify", "list").text


def test_server_queue_keeps_its_job(tmp_path):
    with closing(JobQueue(shutil.copy(DATA / "queue.sqlite", tmp_path / "queue.sqlite"))) as queue:
        assert [(job.command, job.argument, job.state) for job in queue.list_jobs(10)] == [("review", "12", "waiting")]
        assert queue.has_seen("comment 7")
