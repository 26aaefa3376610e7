"""The gates, and audits with an unusable ledger."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from support import NO_TIMEOUT, P13, SCRIPTS_DIRECTORY, WITH_TIMEOUT

from pytest_upkeep.audit.workspace import open_workspace


def test_closed_gate_is_an_error_with_its_remedy_and_nothing_is_audited(repo):
    result = repo.write({"app.py": WITH_TIMEOUT}).pytest("-v", env={"UPKEEP_MIN_FREE_MB": str(10**12)})
    assert (result.exit_code, result.item_outcomes, result.outcomes[".::upkeep[gate-disk]"]) == (1, {}, "error")
    assert "Free some space" in result.text


def test_existing_empty_state_directory_is_ignored_by_git(repo):
    (repo.root / "cache").mkdir()
    repo.record_audit(state=str(repo.root / "cache"))
    assert repo.git("status", "--porcelain") == ""


def test_unbounded_settings_file_is_rejected(repo):
    (repo.root / "upkeep.toml").symlink_to("/dev/zero")
    assert "upkeep.toml is larger than" in repo.run_in_process("status").err


def test_second_writer_closes_the_writer_gate(repo):
    with open_workspace(repo.root) as other_workspace:
        other_workspace.run_state.acquire_lock(other_workspace.settings.lock_wait)
        result = repo.pytest("-v", env={"UPKEEP_LOCK_WAIT": "0"})
        assert repo.run_in_process("status").exit_code == 0
    assert result.exit_code == 1 and result.outcomes[".::upkeep[gate-writer]"] == "error"
    assert repo.run_in_process("doctor").exit_code == 0


def overwrite_with_garbage(file):
    file.write_bytes(b"rubbish" * 1000)


def overwrite_after_first_page(file):
    data = file.read_bytes()
    file.write_bytes(data[:4096] + b"\xff" * (len(data) - 4096))


def build_sql_mutation(sql):
    def execute_script(file):
        with closing(sqlite3.connect(file)) as database:
            database.executescript(sql)

    return execute_script


def replace_with_symlink(file):
    file.rename(file.with_name("elsewhere"))
    file.symlink_to("elsewhere")


@pytest.mark.parametrize(
    ("corrupt_ledger", "expected_message"),
    [
        (overwrite_with_garbage, "Move it aside"),
        (overwrite_after_first_page, "Move it aside"),
        (build_sql_mutation("UPDATE findings SET finding = x'00'"), "Move it aside"),
        (build_sql_mutation("UPDATE runs SET summary = x'00'"), "Move it aside"),
        (build_sql_mutation("PRAGMA user_version = 99"), "Upgrade pytest-upkeep"),
        (replace_with_symlink, "symbolic link"),
    ],
)
def test_unusable_ledger_warns_once_and_the_audit_continues(repo, corrupt_ledger, expected_message):
    repo.write({"app.py": NO_TIMEOUT}).record_audit()
    corrupt_ledger(repo.root / ".git/upkeep/ledger.sqlite")
    result = repo.pytest("-v", "-k", "p13")
    assert result.item_outcomes == {f"app.py{P13}": "failed"}
    assert result.text.count("This run is not recorded") == 1 and expected_message in result.text
    doctor, export = repo.run_in_process("doctor"), repo.run_in_process("ledger", "export")
    assert (
        (doctor.exit_code, export.exit_code) == (0, 1)
        and expected_message in doctor.text
        and expected_message in export.err
    )


def test_corrupt_scan_cache_is_rebuilt(repo):
    repo.write({"app.py": NO_TIMEOUT}).record_audit()
    build_sql_mutation("UPDATE scans SET scan = x'c1'")(repo.root / ".git/upkeep/ledger.sqlite")
    assert repo.record_audit()[f"app.py{P13}"].outcome == "failed"
    build_sql_mutation("UPDATE facts SET facts = x'c1'")(repo.root / ".git/upkeep/ledger.sqlite")
    assert repo.write({"new.py": NO_TIMEOUT}).record_audit()[f"app.py{P13}"].outcome == "failed"


def test_unavailable_ledger_closes_the_gate_if_required(repo):
    repo.write({"app.py": WITH_TIMEOUT, "upkeep.toml": "require-ledger = true\n"})
    result = repo.pytest("-v", "--upkeep-state=app.py/state")
    assert (result.exit_code, result.item_outcomes, result.outcomes[".::upkeep[gate-ledger]"]) == (1, {}, "error")


def test_read_only_checkout_is_audited(repo):
    repo.commit({"app.py": WITH_TIMEOUT})
    read_only = ("bwrap", "--dev-bind", "/", "/", "--ro-bind", repo.root, repo.root)
    if not shutil.which("bwrap") or repo.run(*read_only, "true").exit_code:
        pytest.skip("needs bubblewrap")
    result = repo.run(*read_only, SCRIPTS_DIRECTORY / "pytest", "--upkeep", "-v", "-k", "p13", "-p", "no:cacheprovider")
    assert (result.exit_code, result.item_outcomes) == (0, {f"app.py{P13}": "passed"})
    assert "Cannot keep a ledger" in result.text


def test_write_failure_during_the_checks_is_an_internal_error(repo):
    repo.commit({"app.py": WITH_TIMEOUT + "# A long remark.\n" * 500})
    result = repo.run(
        "sh", "-c", 'ulimit -f 2; PYTHONDONTWRITEBYTECODE=1 exec "$0" audit', SCRIPTS_DIRECTORY / "upkeep"
    )
    assert (result.exit_code, "File too large" in result.text) == (3, True)
