"""Hangs, signals and errors during a review, and their handling by the next run."""

import os
import shutil
import signal
import subprocess
import uuid

import pytest
from fakes.agents import build_agent_env, find_process_ids, read_transcripts, wait_until, write_agent_script
from support import SCRIPTS_DIRECTORY

from pytest_upkeep.airlock import client
from pytest_upkeep.host.log import MAX_RUN_DIRECTORIES, RunLog

FILES = {f"{name}.py": f"def {name}(x):\n    return x + 1\n" for name in "abc"}
LOG_PATH = ".git/upkeep/logs/upkeep.log"


@pytest.fixture
def hanging_agent(tmp_path):
    """Return an agent that hangs on b.py while the file `hang` exists, and a marker in its detached child's argv."""
    marker = uuid.uuid4().hex
    body = f"""
        import subprocess
        def review():
            if target == "b.py" and Path("hang").exists():
                subprocess.Popen(["sh", "-c", "sleep 300; : {marker}"], start_new_session=True)
                time.sleep(300)
            return results()
    """
    return body, marker


def start_audit(repo, env, *args):
    return subprocess.Popen(
        [SCRIPTS_DIRECTORY / "upkeep", "audit", "-v", *args],
        cwd=repo.root,
        env=os.environ | env,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background job ignores it
    )


@pytest.mark.parametrize(
    ("limit", "expected_message", "call_count"),
    [({"timeout": 1.5}, "timed out after 1.5 s", 1), ({"idle_timeout": 1}, "stalled", 2)],
)
def test_hung_call_is_terminated_with_its_descendants(
    repo, run_review, hanging_agent, monkeypatch, limit, expected_message, call_count
):
    monkeypatch.setattr(client, "HEARTBEAT_SECONDS", 0.3)
    repo.commit({"b.py": FILES["b.py"], "hang": ""})
    run = run_review(hanging_agent[0], **limit)
    assert (run.outcomes, run.call_count, run.spend.dollars) == (
        ["error"],
        call_count,
        None,
    ) and expected_message in run.reasons
    assert "still running" in repo.read(LOG_PATH)
    wait_until(lambda: not find_process_ids(hanging_agent[1]), 5)


def test_unbounded_output_terminates_the_call(repo, run_review):
    repo.commit({"a.py": FILES["a.py"]})
    assert "exceeded the output size limit" in run_review("def review():\n    while True: print('.' * 10**6)").reasons


@pytest.mark.parametrize(
    ("signal_number", "args", "sandbox"),
    [
        (signal.SIGKILL, (), "bubblewrap"),
        (signal.SIGKILL, (), "srt"),
        (signal.SIGKILL, ("-n1",), "bubblewrap"),
        (signal.SIGINT, (), "bubblewrap"),
        (signal.SIGINT, ("-n1",), "bubblewrap"),
    ],
    ids=["killed", "killed-srt", "killed-controller", "interrupted", "interrupted-controller"],
)
def test_no_child_outlives_the_host_and_next_run_resumes(
    repo, run_review, tmp_path, hanging_agent, signal_number, args, sandbox
):
    if sandbox == "srt" and not shutil.which("srt"):
        pytest.skip("srt is not on PATH")
    body, marker = hanging_agent
    repo.commit(FILES | {"hang": ""})
    with start_audit(
        repo, build_agent_env(write_agent_script(tmp_path, body)) | {"UPKEEP_SANDBOX": sandbox}, "-k", "p03", *args
    ) as host:
        try:
            wait_until(lambda: find_process_ids(marker))
        finally:
            host.send_signal(signal_number)
        stdout = host.communicate(timeout=30)[0]
    wait_until(lambda: not find_process_ids(marker), 10)
    assert ("Postmortem" in stdout) == (signal_number == signal.SIGINT)
    (repo.root / "hang").unlink()
    repo.commit({"0.py": "x = 1\n"})
    run = run_review(body, budget=1)
    outcomes = {path: verdict.outcome for path, verdict in run.verdicts_by_path.items()}
    assert (outcomes, run.call_count) == ({"0.py": "skipped", "a.py": "passed", "b.py": "passed", "c.py": "skipped"}, 1)
    assert "was interrupted while reviewing b.py; this run retried it first" in run.notices
    (postmortem,) = repo.root.glob(".git/upkeep/logs/*/postmortem.txt")
    assert "review b.py with command/default: started" in postmortem.read_text()


def test_killed_worker_fails_one_file_without_repeating_its_call(repo, tmp_path, hanging_agent):
    body, marker = hanging_agent
    pid_conftest = f"""
        import os
        def pytest_runtest_setup(item): open(f'{tmp_path}/{{item.path.name}}.pid', 'w').write(str(os.getpid()))
    """
    repo.commit(FILES | {"hang": "", ".upkeep/conftest.py": pid_conftest})
    with start_audit(
        repo,
        build_agent_env(write_agent_script(tmp_path, body)),
        "-k",
        "p01 or p03",
        "-n1",
        "--upkeep-concurrency=1",
        *FILES,
    ) as host:
        try:
            wait_until(lambda: find_process_ids(marker))
            os.kill(int((tmp_path / "b.py.pid").read_text()), signal.SIGKILL)
            stdout = host.communicate(timeout=90)[0]
        finally:
            host.kill()
    assert host.returncode == 1 and "2 errors" in stdout and "PASSED c.py::upkeep[p03" in stdout
    assert not find_process_ids(marker) and repo.read(LOG_PATH).count("review b.py with command/default: started") == 1
    assert "the next run retries it" in " ".join(stdout.split())


def test_failed_review_stays_pending_and_loses_priority_after_three_attempts(repo, run_review):
    repo.commit(FILES)
    agent = "def review(): return sys.exit('agent error') if target == 'a.py' else results()"
    assert "failed while reviewing a.py; the next run retries it" in run_review(agent, budget=1).notices
    (postmortem,) = repo.root.glob(".git/upkeep/logs/*/postmortem.txt")
    assert "agent error" in postmortem.read_text()
    assert "a.py; it is still pending" in run_review(agent, budget=0).notices
    run_review(agent, max_minutes=0)
    for _ in range(3):
        run_review(agent, budget=1)
    assert [text.split()[1] for text in read_transcripts(repo)] == ["a.py", "a.py", "a.py", "b.py"]
    repo.git("rm", "a.py")
    assert "a.py" not in run_review(agent).notices


def test_logs_are_private_masked_and_pruned(tmp_path):
    token = "ghp_" + "k3Jq9ZpL0vB7" * 3
    for index in range(MAX_RUN_DIRECTORIES + 5):
        log = RunLog(tmp_path / "state", f"run-{index:02}")
        log.write(f"{token}\nforged line")
        transcript_path = log.save_document("0001-review.txt", token)
        log.close()
    assert token not in transcript_path.read_text() + log.path.read_text()
    assert all(" run-" in line for line in log.path.read_text().splitlines())
    assert [path.stat().st_mode & 0o077 for path in (transcript_path, log.path.parent)] == [0, 0]
    assert not (log.path.parent / "run-03").exists() and transcript_path.exists()
