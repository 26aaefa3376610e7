"""The service fixtures govern every command, and each is evaluated once."""

import pytest
from fakes.agents import build_agent_env, write_agent_script
from support import CLEAN

CONFTEST = ".upkeep/conftest.py"
HEADER = """
import dataclasses, pytest
from pathlib import Path
from msgspec import structs
from pytest_upkeep.api import BackendError, BackupStore, Gate, Ledger
OUTPUT = Path({output!r})
"""
CLOSED_GATE = """
@pytest.fixture{arguments}
def upkeep_gates(upkeep_gates):
    return [*upkeep_gates, Gate("freeze", False, "The release is frozen.")]
"""
UNUSED_IMPORT = "import os\n\nprint(1)\n"


@pytest.fixture
def install_conftest(repo, tmp_path):
    def install(source, files=None):
        repo.commit({"app.py": CLEAN, CONFTEST: HEADER.format(output=str(tmp_path)) + source} | (files or {}))
        assert repo.run_in_process("trust").exit_code == 0

    return install


@pytest.mark.parametrize("arguments", ["", "(scope='session')"])
@pytest.mark.parametrize("command", ["audit", "doctor", "accept", "run Refactor --check=true"])
def test_closed_gate_stops_each_command(repo, tmp_path, install_conftest, command, arguments):
    install_conftest(CLOSED_GATE.format(arguments=arguments))
    result = repo.upkeep(*command.split(), env=build_agent_env(write_agent_script(tmp_path)))
    assert result.exit_code == 1
    assert "The release is frozen." in result.text
    assert repo.git("branch", "--format=%(refname:short)").split() == ["main"]
    assert not list(repo.root.glob(".git/upkeep/logs/*/*.txt"))


def test_workflow_uses_the_airlock_override(repo, tmp_path, install_conftest):
    install_conftest("""
@pytest.fixture(scope="session")
def upkeep_airlock(upkeep_airlock):
    def refuse_request(request, tree):
        raise BackendError(f"No {request.role} calls today.")

    upkeep_airlock.send_request = refuse_request
    return upkeep_airlock
""")
    env = build_agent_env(write_agent_script(tmp_path))
    result = repo.upkeep("run", "Refactor", "--check=true", env=env)
    assert result.exit_code == 1
    assert "calls today." in result.text


def test_restore_finds_backups_in_the_overriding_store(repo, tmp_path, install_conftest):
    override = """
@pytest.fixture(scope="session")
def upkeep_backup():
    from pytest_upkeep.settings import Settings

    return BackupStore(Path.cwd(), Settings(vault=str(OUTPUT / "backups")))
"""
    install_conftest(override, {"tool.py": UNUSED_IMPORT})
    assert repo.audit("--fix", "tool.py").exit_code == 0
    assert repo.read("tool.py") != UNUSED_IMPORT
    assert list(tmp_path.glob("backups/**/*.age"))
    assert repo.upkeep("restore", "--last").exit_code == 0
    assert repo.read("tool.py") == UNUSED_IMPORT


def test_status_reads_the_overriding_ledger(repo, tmp_path, install_conftest):
    override = """
@pytest.fixture(scope="session")
def upkeep_ledger():
    ledger = Ledger(OUTPUT / "shared.sqlite")
    yield ledger
    ledger.close()
"""
    install_conftest(override, {"tool.py": UNUSED_IMPORT})
    assert repo.audit("tool.py").exit_code == 1
    assert not (repo.root / ".git/upkeep/ledger.sqlite").exists()
    assert repo.upkeep("status", "--json").json()["failing"] == 1
    assert "p05/unused-import" in repo.upkeep("ledger", "findings").text


def test_session_override_is_set_up_and_torn_down_once(repo, tmp_path, install_conftest):
    install_conftest("""
@pytest.fixture(scope="session")
def upkeep_gates(upkeep_gates):
    with open(OUTPUT / "events", "a") as events:
        events.write("setup ")
        yield upkeep_gates
        events.write("teardown ")
""")
    assert repo.audit("app.py").exit_code == 0
    assert (tmp_path / "events").read_text().split() == ["setup", "teardown"]


def test_override_that_raises_names_its_line(repo, install_conftest):
    install_conftest("@pytest.fixture\ndef upkeep_gates():\n    1 / 0\n")
    result = repo.audit()
    assert result.exit_code == 4
    assert "line 9, raised ZeroDivisionError" in result.text


def test_setup_show_lists_the_fixtures(repo):
    result = repo.commit({"app.py": CLEAN}).pytest("--setup-show", "-k", "p03")
    for line in ("SETUP S upkeep_gates", "SETUP S upkeep_ledger", "SETUP M upkeep_target"):
        assert line in result.text
