"""Supervised work needs a validation command that can start, or --no-check."""

import pytest
from fakes.agents import read_transcripts, write_agent_script
from support import CLEAN

from pytest_upkeep.airlock.sandbox.validation_runner import ValidationRunner
from pytest_upkeep.workflows.serve import server, workers
from pytest_upkeep.workflows.serve.job_queue import QueuedJob

AGENT = """
def plan(): return {"summary": "Triple it.", "steps": [{"title": "First"}, {"title": "Second"}]}
def edit(): return replace("2 *", "3 *", "app.py") or {"summary": "Tripled."}
"""
FILES = {
    "app.py": CLEAN,
    "goals.toml": '[[goals]]\ntitle = "First"\nchecks = ["true"]\n[[goals]]\ntitle = "Second"\n',
    "plan.toml": '[[slices]]\ntitle = "First"\nchecks = ["true"]\n[[slices]]\ntitle = "Second"\n',
}
COMMANDS = [
    ("run", "Triple it"),
    ("run", "Triple it", "--planner=record"),
    ("janitor",),
    ("build", "Triple it"),
    ("build", "--plan=plan.toml"),
    ("goals", "goals.toml"),
]


@pytest.fixture
def run_command(repo, tmp_path):
    repo.commit(FILES)
    return lambda *arguments: repo.run_in_process(
        *arguments, "--backend=command", f"--command={write_agent_script(tmp_path, AGENT)}"
    )


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_missing_or_unusable_check_makes_no_model_call(repo, run_command, command):
    without_check = run_command(*command)
    assert without_check.exit_code == 4 and "--check CMD" in without_check.err and "--no-check" in without_check.err
    with_unusable_check = run_command(*command, "--check=no-such-program")
    assert with_unusable_check.exit_code == 1 and "cannot start its program" in with_unusable_check.text
    assert read_transcripts(repo) == []
    assert repo.run_in_process(command[0], "--resume", "--check=true").exit_code == 0


@pytest.mark.parametrize(("expected_value", "expected_code"), [(3, 0), (2, 1)])
def test_discovered_test_command_validates_the_work(repo, run_command, expected_value, expected_code):
    test = f"from app import double\n\n\ndef test_double():\n    assert double(1) == {expected_value}\n"
    repo.commit({"test_app.py": test})
    result = run_command("run", "Triple it")
    assert result.exit_code == expected_code, result.text
    assert "discovered test command `python -m pytest -q`" in result.text


def test_no_check_is_reported_and_persists_on_resume(repo, run_command):
    repo.commit({"upkeep.toml": 'check = ["false"]\n'})
    for result in (run_command("run", "Triple it", "--no-check"), repo.run_in_process("run", "--resume")):
        assert result.exit_code == 0 and "git merge" not in result.text
        assert "No command validated this work" in result.text
    assert "No command validated this work" in repo.run_in_process("status").text
    assert run_command("run", "Triple it", "--no-check", "--check=true").exit_code == 4


def test_check_given_on_resume_replaces_no_check(repo, run_command):
    assert run_command("run", "Triple it", "--no-check", "--max-tokens=1").exit_code == 1
    result = repo.run_in_process("run", "--resume", "--max-tokens=1000000", "--check=false")
    assert result.exit_code == 1 and "`false` exited 1" in result.text


def test_janitor_needs_passing_checks(repo, run_command):
    result = run_command("janitor", "--check=false")
    assert result.exit_code == 1 and "fails before any change" in result.text
    assert read_transcripts(repo) == []


def test_stages_share_one_check_of_the_unpatched_tree(run_command, monkeypatch):
    checked_sources, run_check = [], ValidationRunner.run_check

    def record_source(runner, tree, command):
        checked_sources.append((tree / "app.py").read_text())
        return run_check(runner, tree, command)

    monkeypatch.setattr(ValidationRunner, "run_check", record_source)
    assert run_command("build", "Triple it", "--check=true").exit_code == 0
    assert checked_sources.count(CLEAN) == 1


@pytest.mark.parametrize(("serve_flags", "expected_code"), [((), 4), (("--no-check",), 0)])
def test_chat_run_uses_the_servers_flags(repo, run_command, monkeypatch, serve_flags, expected_code):
    server_options = []
    monkeypatch.setattr(server, "run_server", lambda repositories, flags, options, *_: server_options.append(options))
    assert run_command("serve", *serve_flags).exit_code == 0
    job = QueuedJob(str(repo.root), "run", "Triple it", "Telegram", "7", "7")
    result = repo.run_in_process(*workers.build_job_arguments(job, None, server_options[0]))
    assert result.exit_code == expected_code, result.text
