"""Controlling a run from another process: status, tell, ask, stop, and resuming after a kill."""

import json
import os
import subprocess
from contextlib import contextmanager

import pytest
from fakes.agents import build_agent_env, read_transcripts, wait_until, write_agent_script
from support import SCRIPTS_DIRECTORY, Repo

from pytest_upkeep.host.git import Git
from pytest_upkeep.workflows.supervised import control
from pytest_upkeep.workflows.supervised.journal import RunDirectory

AGENT = """
def hang():
    time.sleep(60)

def plan():
    if "question" in prompt:
        return {"summary": f"The count is {Path('count.txt').read_text()}."}
    return {"summary": "Count.", "next_objective": "" if "finished: Count on" in prompt else "Count on"}

def edit():
    with open("count.txt", "a") as file:
        file.write("x")
    return {"summary": "Added one."}
"""
PARTIAL_EDIT = """
complete_edit = edit
def edit():
    if "Carry on" not in prompt:
        Path("partial.txt").touch()
        hang()
    return complete_edit()
"""


@contextmanager
def start_run(repo, command, *flags):
    argv = [SCRIPTS_DIRECTORY / "upkeep", "run", "Count", "--check=true", *flags]
    with subprocess.Popen(
        argv, cwd=repo.root, env=os.environ | build_agent_env(command), stdout=subprocess.DEVNULL
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def state_directory(repo):
    return repo.root / ".git/upkeep"


def read_log(repo):
    return repo.read(".git/upkeep/logs/upkeep.log")


def count_calls(repo, role):
    return sum(f" {role} " in line and line.endswith(": started") for line in read_log(repo).splitlines())


def wait_for_call(repo, role):
    wait_until(lambda: (repo.root / ".git/upkeep/logs/upkeep.log").exists() and count_calls(repo, role))


def wait_for_partial_edit(repo):
    wait_until(lambda: any(repo.root.glob(".git/upkeep/copies/*/tree/partial.txt")))


def read_branch_files(repo, state_directory):
    branch = control.get_run_status(state_directory).branch
    return {name: repo.git("show", f"{branch}:{name}") for name in repo.git("ls-tree", "--name-only", branch).split()}


def test_tell_interrupts_the_agent_and_reaches_the_judge(repo, state_directory, tmp_path):
    with start_run(repo, write_agent_script(tmp_path, AGENT + PARTIAL_EDIT)) as process:
        wait_for_partial_edit(repo)
        status = repo.run_in_process("status").text
        assert "run, running" in status and "Stage objective-1" in status
        concurrent_run = repo.upkeep("janitor", env=build_agent_env("true") | {"UPKEEP_LOCK_WAIT": "0"})
        assert concurrent_run.exit_code == 1 and "Another upkeep run" in concurrent_run.text
        assert repo.run_in_process("tell", "Carry on").exit_code == 0
        assert process.wait(30) == 0
    assert read_branch_files(repo, state_directory) == {"count.txt": "x"}
    assert "Carry on" in read_transcripts(repo, "judge")[0]
    assert repo.run_in_process("tell", "More").exit_code == repo.run_in_process("stop").exit_code == 1


def test_kill_during_an_edit_repeats_no_stage_and_discards_the_partial_edit(repo, state_directory, tmp_path):
    with start_run(repo, write_agent_script(tmp_path, AGENT + PARTIAL_EDIT), "--planner=record"):
        wait_for_partial_edit(repo)
    assert control.get_run_status(state_directory).state == "killed"
    assert repo.run_in_process("run", "--resume", "--planner=auto").exit_code == 4
    assert "when you resume" in repo.run_in_process("tell", "Carry on").out
    assert repo.run_in_process("run", "Count", "--resume", "--planner=record").exit_code == 0
    assert (read_branch_files(repo, state_directory), count_calls(repo, "plan")) == ({"count.txt": "x"}, 2)


@pytest.mark.parametrize("final_state", ["stopped", "killed"])
def test_unjudged_edit_is_visible_to_ask_and_not_repeated_on_resume(repo, state_directory, tmp_path, final_state):
    with start_run(repo, write_agent_script(tmp_path, AGENT + "def judge(): hang()")) as process:
        wait_for_call(repo, "judge")
        if final_state == "stopped":
            assert repo.run_in_process("ask", "How far?").out == "The count is x.\n"
            assert repo.run_in_process("stop").exit_code == 0 and process.wait(30) == 1
            judge_log = read_log(repo).rpartition(" judge ")[2]
            assert "ended after" in judge_log and " 0 tokens" not in judge_log
    assert control.get_run_status(state_directory).state == final_state
    write_agent_script(tmp_path, AGENT)
    assert repo.run_in_process("run", "--resume").exit_code == 0
    assert (read_branch_files(repo, state_directory), count_calls(repo, "edit")) == ({"count.txt": "x"}, 1)


def test_waiting_run_starts_an_accepted_proposal(repo, state_directory, tmp_path):
    with start_run(repo, write_agent_script(tmp_path, AGENT), "--planner=record", "--wait=60") as process:
        wait_until(lambda: control.get_proposal(state_directory))
        assert (
            control.get_plan(state_directory).summary,
            control.get_last_review(state_directory).verdict,
        ) == ("Count.", "done")
        control.accept_proposal(state_directory)
        assert process.wait(30) == 0
    assert (read_branch_files(repo, state_directory), control.get_proposal(state_directory)) == (
        {"count.txt": "xx"},
        None,
    )


def test_resume_restores_a_deleted_branch_and_keeps_user_commits(repo, state_directory, tmp_path):
    flags = ("--backend=command", f"--command={write_agent_script(tmp_path, AGENT)}")
    assert repo.run_in_process("run", "Count", "--planner=record", "--check=true", *flags).exit_code == 0
    branch = control.get_run_status(state_directory).branch
    repo.git("branch", "-D", branch)
    assert (repo.run_in_process("run", "--resume").exit_code, count_calls(repo, "edit")) == (0, 1)
    repo.git("switch", branch)
    repo.commit({"count.txt": "mine"})
    control.accept_proposal(state_directory)
    failed_resume = repo.run_in_process("run", "--resume")
    assert failed_resume.exit_code == 1 and "switch away" in failed_resume.text
    assert (repo.git("status", "--porcelain"), repo.read("count.txt")) == ("", "mine")
    repo.git("switch", "main")
    assert (repo.run_in_process("run", "--resume").exit_code, count_calls(repo, "edit")) == (0, 2)
    assert read_branch_files(repo, state_directory) == {"count.txt": "minex"}


def test_stalled_agent_is_diagnosed_and_restarted_without_its_partial_edit(repo, state_directory, tmp_path):
    body = """
complete_edit = edit
def edit():
    if "Last output: Waiting for a lock" not in prompt:
        Path("partial.txt").touch()
        print("Waiting for a lock", file=sys.stderr, flush=True)
        os.system("sleep 61")
    return complete_edit()
"""
    environment = build_agent_env(write_agent_script(tmp_path, AGENT + body)) | {"UPKEEP_IDLE_TIMEOUT": "2"}
    result = repo.upkeep("run", "Count", "--check=true", env=environment)
    assert result.exit_code == 0 and "Restarting, since command stalled" in result.text
    assert "while running `sleep 61`" in result.text
    assert read_branch_files(repo, state_directory) == {"count.txt": "x"}


class SimulatedKill(BaseException):
    pass


def test_two_repository_build_resumes_after_a_kill_at_every_durable_step(repo, state_directory, tmp_path, monkeypatch):
    library = Repo.create(tmp_path / "library").commit({"count.txt": ""})
    body = """
def plan(): return {"summary": "Count.", "steps": [{"title": "One"}, {"title": "Two"}]}
def edit():
    for name in ("count.txt", ".linked/library/count.txt"):
        with open(name, "a") as file:
            file.write("x")
    return {"summary": "Added one."}
"""
    write_journal, run_git_text = RunDirectory.write_journal, Git.text
    snapshots = []

    def kill_after_journal_change(run_directory, journal):
        write_journal(run_directory, journal)
        snapshots.append(json.dumps([journal.stages, journal.checkpoints]))
        if len(snapshots) > 1 and snapshots[-1] != snapshots[-2]:
            raise SimulatedKill

    def kill_after_branch_update(git, *arguments, **options):
        output = run_git_text(git, *arguments, **options)
        if arguments[0] == "branch":
            raise SimulatedKill
        return output

    monkeypatch.setattr(RunDirectory, "write_journal", kill_after_journal_change)
    monkeypatch.setattr(Git, "text", kill_after_branch_update)
    arguments = ["Count", "--check=true", "--improvements=0", f"--linked-repo={library.root}", "--backend=command"]
    arguments.append(f"--command={write_agent_script(tmp_path, body)}")
    kill_count = 0
    while True:
        try:
            result = repo.run_in_process("build", *arguments)
            break
        except SimulatedKill:
            arguments, kill_count = ["--resume"], kill_count + 1
    expected_kill_count = 7 + 2 + 4  # stages, unjudged edits and branch updates
    assert (result.exit_code, kill_count) == (0, expected_kill_count), result.text
    assert [count_calls(repo, role) for role in ("plan", "edit", "judge")] == [3, 2, 4]
    branch = control.get_run_status(state_directory).branch
    for repository in (repo, library):
        assert repository.git("log", "--format=%s", f"main..{branch}").split() == ["Two", "One"]
        assert repository.git("show", f"{branch}:count.txt") == "xx"


def test_corrupt_or_newer_journal_error_names_the_file(repo, state_directory, tmp_path):
    assert (
        repo.run_in_process(
            "run", "Count", "--check=true", "--backend=command", f"--command={write_agent_script(tmp_path)}"
        ).exit_code
        == 0
    )
    [journal] = state_directory.glob("supervised/*/journal.json")
    for text, expected_error in (("{", "Cannot read"), ('{"version": 2, "record": 0}', "newer")):
        journal.write_text(text)
        result = repo.run_in_process("run", "--resume")
        assert result.exit_code == 1 and expected_error in result.err and str(journal) in result.err
