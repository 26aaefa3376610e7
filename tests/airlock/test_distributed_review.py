"""Reviews as pytest items: on workers, on other machines, and under a client's fixtures."""

import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
from fakes.agents import build_agent_env, read_transcripts, write_agent_script
from support import CLEAN, NO_TIMEOUT, Repo

SSHD = shutil.which("sshd", path="/usr/sbin")
FILES = {"a.py": CLEAN, "b c.py": NO_TIMEOUT, "d/e.py": "def half(x):\n    return x // 2\n", "f.py": "x = 1\n"}
AGENT = """
    def review():
        if target == "f.py": sys.exit("agent error")
        return results(finding("//")) if "e.py" in target else results()
"""
CUSTOM_BACKEND = """
import json

class CustomBackend:
    name, has_tools = "custom", False
    def identity(self): return "1"
    def check(self, *, probe): return "always here"
    def ask(self, call):
        if call.role == "verify":
            return json.dumps({"results": [{"finding": 0, "verdict": "confirmed"}]})
        claim = {"line": 5, "quote": "2 *", "severity": "high", "message": "Custom finding."}
        return json.dumps({"results": [{"pass": "p03", "outcome": "findings", "findings": [claim]}]})

def pytest_upkeep_backend(choice):
    return CustomBackend() if choice.name == "custom" else None
"""
OTHER_VERSION = """
import os
from pytest_upkeep.plugin import execution_plan

if "OTHER_VERSION" in os.environ:  # only on the controller, since ssh passes no variables
    execution_plan.compute_reviewer_digest = lambda: "other"
"""
OVERRIDES = """
import dataclasses, pytest
from pytest_upkeep.api import Gate

@pytest.fixture(scope="module")
def upkeep_target(upkeep_target):
    if upkeep_target.path == "f.py":
        pytest.skip("frozen")
    return upkeep_target

@pytest.fixture
def upkeep_gates(upkeep_gates, upkeep_target):
    return [*upkeep_gates, Gate("embargo", upkeep_target.path != "b c.py", "Under embargo.")]

@pytest.fixture(scope="session")
def upkeep_airlock(upkeep_airlock):
    send = upkeep_airlock.send_request
    upkeep_airlock.send_request = lambda request, tree: send(dataclasses.replace(request, prompt="Our way."), tree)
    return upkeep_airlock

@pytest.fixture(scope="session")
def upkeep_ledger(upkeep_ledger):
    save = upkeep_ledger.save_verdicts

    def count_reviews(run_id, verdicts):
        verdicts = list(verdicts)
        open(RECORD_PATH, "a").write("+" * sum(verdict.evidence == "review" for verdict in verdicts))
        save(run_id, verdicts)

    upkeep_ledger.save_verdicts = count_reviews
    return upkeep_ledger
"""


@contextmanager
def start_socket_server(directory):
    """Start execnet's socket server on loopback in `directory`, and yield its `--tx` specification."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    argv = [sys.executable, "-um", "execnet.script.socketserver", address]
    with subprocess.Popen(argv, cwd=directory, stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            yield f"socket={address}"
        finally:
            server.kill()


def configure_ssh_server(directory, checkout):
    """Configure an sshd that ssh starts through a pipe, with keys in `directory`. Return its `--tx` value."""
    directory.mkdir()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", directory / "key"], check=True)
    (directory / "server").write_text(
        f"HostKey {directory}/key\nAuthorizedKeysFile {directory}/key.pub\nStrictModes no\nPermitUserRC no\n"
        f"SetEnv HOME={directory}\n"
    )
    (directory / "client").write_text(
        f"ProxyCommand {SSHD} -i -f {directory}/server\nIdentityFile {directory}/key\nIdentityAgent none\n"
        f"BatchMode yes\nUserKnownHostsFile {directory}/known\nStrictHostKeyChecking accept-new\n"
    )
    return f"ssh=there//ssh_config={directory}/client//python={sys.executable}//chdir={checkout}"


def test_two_workers_match_a_serial_run(repo, tmp_path):
    repo.commit(FILES)
    env, runs = build_agent_env(write_agent_script(tmp_path, AGENT)), []
    for worker_count in "02":
        output_directory = tmp_path / worker_count
        result = repo.pytest(
            "-v",
            "-n",
            worker_count,
            f"--upkeep-state={output_directory}/state",
            f"--upkeep-report={output_directory}",
            env=env,
        )
        fingerprints = re.findall(r'"partialFingerprints":\s*{[^}]*}', (output_directory / "upkeep.sarif").read_text())
        runs.append(
            (
                result.exit_code,
                result.outcomes,
                sorted(fingerprints),
                len(list(output_directory.glob("state/logs/*/0*"))),
            )
        )
    assert runs[0] == runs[1]
    assert set(runs[0][1].values()) == {"passed", "failed", "error"} and runs[0][2] and runs[0][3] == 5
    assert repo.git("status", "--porcelain", "--ignored") == ""


def test_remote_worker_reviews_its_own_checkout_and_is_rejected_if_it_differs(repo, tmp_path):
    repo.commit(FILES)
    repo.git("clone", "-q", ".", str(tmp_path / "remote"))
    remote_repo, env = Repo(tmp_path / "remote"), build_agent_env(write_agent_script(tmp_path, AGENT))
    remote_repo.write({"f.py": "x = 2\n"})
    with start_socket_server(remote_repo.root) as spec:
        rejected = repo.audit("-v", "-k", "p03", "a.py", "d", "--tx", spec, env=env)
    assert set(rejected.item_outcomes.values()) == {"error"} and "differ, such as f.py" in rejected.text
    assert read_transcripts(repo) == []
    remote_repo.git("checkout", "f.py")
    with start_socket_server(remote_repo.root) as spec:
        result = repo.audit("-v", "-k", "p03", "a.py", "d", "--tx", spec, env=env)
    assert result.item_outcomes == {"a.py::upkeep[p03-deep-dive]": "passed", "d/e.py::upkeep[p03-deep-dive]": "failed"}
    assert list(remote_repo.root.glob(".git/upkeep/copies/*/tree/a.py")) and not list(
        remote_repo.root.glob(".git/upkeep/ledger*")
    )
    assert remote_repo.git("status", "--porcelain", "--ignored") == ""
    assert len(read_transcripts(repo)) == 3 and len(repo.get_recorded_findings("p03/review")) == 1


def test_unreachable_worker_is_reported(repo, tmp_path):
    result = repo.commit(FILES).audit(
        "--tx", "popen//python=/bin/false", env=build_agent_env(write_agent_script(tmp_path, AGENT))
    )
    assert (result.exit_code, "A worker cannot be reached" in result.text) == (4, True)


@pytest.mark.skipif(not SSHD or not (os.getuid() or os.path.isdir("/run/sshd")), reason="sshd cannot run here")
def test_ssh_worker_requires_the_same_pytest_upkeep(repo, tmp_path):
    repo.commit(FILES | {".upkeep/conftest.py": OTHER_VERSION})
    repo.git("clone", "-q", ".", str(tmp_path / "remote"))
    args = ("-v", "-k", "p03", "d", "--tx", configure_ssh_server(tmp_path / "ssh", tmp_path / "remote"))
    env = build_agent_env(write_agent_script(tmp_path, AGENT))
    rejected = repo.audit(*args, env=env | {"OTHER_VERSION": "1"})
    assert set(rejected.item_outcomes.values()) == {"error"} and "Install the same version" in rejected.text
    assert repo.audit(*args, env=env).item_outcomes == {"d/e.py::upkeep[p03-deep-dive]": "failed"}


def test_merged_shards_keep_completed_and_deferred_reviews(repo, run_review, tmp_path):
    repo.commit({f"m{index}.py": f"def half{index}(x):\n    return x // 2\n" for index in range(5)})
    agent, states = "def review(): return results(finding('//'))", [f"{tmp_path}/{part}" for part in "12"]
    runs = [run_review(agent, budget=1, shard=f"{state[-1]}/2", state=state) for state in states]
    assert repo.run_in_process("ledger", "import", *states).exit_code == 0
    assert sorted(runs[0].outcomes + runs[1].outcomes) == ["failed"] * 2 + ["skipped"] * 3
    assert "2 failed, 3 skipped" in repo.run_in_process("ledger", "report", tmp_path / "report").text
    assert "4 model calls" in (tmp_path / "report/summary.md").read_text()
    assert run_review(agent, budget="all").call_count == 2 * 3


def test_remote_worker_without_a_checkout_is_rejected(repo, tmp_path):
    repo.commit({"a.py": CLEAN})
    (tmp_path / "empty").mkdir()
    result = repo.audit(
        "-v", "-k", "p03", "--tx", f"popen//chdir={tmp_path}/empty", env=build_agent_env(write_agent_script(tmp_path))
    )
    assert result.exit_code and "passed" not in result.item_outcomes.values() and "git repository" in result.text


def test_client_overrides_the_fixtures(repo, tmp_path):
    repo.commit(FILES | {".upkeep/conftest.py": f"RECORD_PATH = '{tmp_path}/recorded'\n{OVERRIDES}"})
    result = repo.audit("-v", "-k", "p03", "-n1", *FILES, env=build_agent_env(write_agent_script(tmp_path)))
    outcomes = {node_id.partition("::")[0]: outcome for node_id, outcome in result.item_outcomes.items()}
    assert outcomes == {"a.py": "passed", "b c.py": "error", "d/e.py": "passed", "f.py": "skipped"}
    assert ["Our way." in text for text in read_transcripts(repo)] == [True, True]
    assert (tmp_path / "recorded").read_text() == "++"


def test_client_adds_a_backend(repo):
    repo.commit({"a.py": CLEAN, ".upkeep/conftest.py": CUSTOM_BACKEND})
    result = repo.audit("-k", "p03", "a.py", "--upkeep-backend=custom")
    assert result.exit_code == 1 and "Custom finding." in result.text
    assert "upkeep audit 'a.py::upkeep[p03-deep-dive]' --backend=custom" in result.text
    assert "Did you mean 'codex'?" in repo.audit("--upkeep-backend=codx").text
