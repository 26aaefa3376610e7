"""The ledger's size, transactions, entry versions and crash safety."""

import signal
import subprocess
import sys
from contextlib import closing

import pytest
from msgspec import Struct
from support import NO_TIMEOUT, P13

from pytest_upkeep.audit.pass_registry import PassRegistry, load_built_in_passes
from pytest_upkeep.audit.run_record import record_run
from pytest_upkeep.audit.runner import Audit
from pytest_upkeep.audit.workspace import open_workspace
from pytest_upkeep.errors import UpkeepError
from pytest_upkeep.host.ledger.store import Ledger

# Runs an audit, and kills it at the start of the Nth write statement that contains the SQL fragment.
KILLED_AUDIT_SCRIPT = """
import os, sqlite3, sys
from pytest_upkeep.cli.main import main

fragment = sys.argv[1]
remaining_count = int(sys.argv[2])
original_connect = sqlite3.connect

def count_statement(statement):
    global remaining_count
    remaining_count -= fragment in statement and not statement.startswith("SELECT")
    if not remaining_count:
        os.kill(os.getpid(), 9)

def connect_with_trace(*args, **kwargs):
    connection = original_connect(*args, **kwargs)
    connection.set_trace_callback(count_statement)
    return connection

sqlite3.connect = connect_with_trace
main(["audit"])
"""


def test_kill_at_any_stage_leaves_a_consistent_ledger_and_no_lock(repo):
    repo.commit({f"m{number}.py": NO_TIMEOUT.replace("fetch", f"fetch{number}") for number in range(3)})
    for stage in (("CREATE TABLE", 3), ("INTO facts", 2), ("INTO verdicts", 9), ("INTO findings", 2), ("INTO runs", 1)):
        argv = [sys.executable, "-c", KILLED_AUDIT_SCRIPT, *map(str, stage)]
        result = subprocess.run(argv, cwd=repo.root, capture_output=True)
        assert result.returncode == -signal.SIGKILL, stage
        with open_workspace(repo.root, {"lock-wait": 0}) as workspace:
            workspace.run_state.acquire_lock(workspace.settings.lock_wait)
            assert workspace.run_state.require_ledger().execute_sql("PRAGMA integrity_check") == [("ok",)]
            verdict_keys = workspace.run_state.ledger.get_verdict_keys("checks")
        failed_items = [item for item, (_, outcome) in verdict_keys.items() if outcome == "failed"]
        assert len(repo.get_recorded_findings()) == sum(label.startswith("p13") for _, label in failed_items), stage
    assert [verdict.outcome for node_id, verdict in repo.record_audit().items() if P13 in node_id] == ["failed"] * 3
    assert len(repo.get_recorded_findings()) == 3


def test_idle_runs_do_not_grow_the_ledger(repo):
    repo.commit({"app.py": NO_TIMEOUT})
    for _ in range(3):
        repo.record_audit()
    ledger_path = repo.root / ".git/upkeep/ledger.sqlite"
    initial_size = ledger_path.stat().st_size
    with open_workspace(repo.root) as workspace:
        run_state = workspace.run_state
        # The passes that call git would only slow the test down.
        passes = [audit_pass for audit_pass in load_built_in_passes() if audit_pass.id == "p13"]
        audit = Audit(workspace, PassRegistry(passes, workspace.settings))
        audit.record_verdicts(audit.select_items())
        for number in range(1000):
            run_state.run_id = f"run-{number}"
            run_state.started += 1
            audit.resolve_findings()
            verdicts = audit.select_items()
            has_changes = audit.record_verdicts(verdicts) | audit.close_obsolete_findings()
            record_run(workspace.git, run_state, verdicts, idle=not has_changes)
        assert [run.id for run in run_state.ledger.list_runs()][2:] == ["run-999"]
    assert ledger_path.stat().st_size <= initial_size + 4096


@pytest.fixture
def ledger(tmp_path):
    with closing(Ledger(tmp_path / "ledger.sqlite")) as ledger:
        yield ledger


def test_failed_transaction_is_rolled_back(ledger):
    with pytest.raises(ZeroDivisionError), ledger.transaction():
        ledger.save_entry("note", "first", 1)
        ledger.save_entry("note", "second", 1 // 0)
    assert ledger.get_entries("note", int) == {}


def test_entry_with_a_newer_version_is_rejected(ledger):
    class Cursor(Struct):
        version: int

    ledger.save_entry("cursor", "old", Cursor(1))
    ledger.save_entry("cursor", "new", Cursor(2))
    assert ledger.get_entry("cursor", "old", Cursor) == Cursor(1)
    expected = "cursor record has format 2, newer than the supported format 1"
    with pytest.raises(UpkeepError, match=expected):
        ledger.get_entry("cursor", "new", Cursor)
    with pytest.raises(UpkeepError, match=expected):
        ledger.get_entries("cursor", Cursor)
