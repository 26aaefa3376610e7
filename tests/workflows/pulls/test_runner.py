"""`upkeep pr review` and `upkeep pr simplify`."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from fakes.agents import read_transcripts, write_agent_script
from support import CLEAN, NO_TIMEOUT, SCRIPTS_DIRECTORY, WITH_TIMEOUT

EXISTING_DEFECT = NO_TIMEOUT.replace("fetch", "legacy").replace("url", "address")
FLOORED_MEAN = '"""Statistics."""\n\n\ndef mean(values):\n    return sum(values) // len(values)\n'
REDUNDANT_CODE = CLEAN.replace("return 2 * number", "result = 2 * number\n    return result")
SHELL_INJECTION = 'import os\n\n\ndef list_files(directory):\n    os.system(f"ls {directory}")\n'
AGENT = """
def review():
    is_defective = "p03" in passes and "//" in Path(target).read_text()
    return results(finding("sum(values) //", message="The mean is floored, @owner.")) if is_defective else results()
def edit():
    replace("//", "/")
    replace("get(url)", "get(url, timeout=5)")
    replace("result = 2 * number\\n    return result", "return 2 * number")
    return {"summary": "Fixed it."}
"""


@pytest.fixture
def open_pull_request(repo, github_server):
    """Return a function that opens pull request 1 with passing CI, and leaves its head checked out."""

    def open_pull(files, base=None, **options):
        repo.commit({"legacy.py": EXISTING_DEFECT} | (base or {}))
        github_server.push()
        repo.git("switch", "-qc", "topic")
        repo.commit(files)
        head = github_server.push("topic")
        github_server.add_check(head, log="2027-01-01T00:00:00Z DeprecationWarning: old_api\nall is well\n")
        github_server.add_pull("topic", **options)
        return head

    return open_pull


@pytest.fixture
def build_backend_options(tmp_path):
    return lambda agent=AGENT: ("--backend=command", f"--command={write_agent_script(tmp_path, agent)}")


@pytest.fixture
def run_recipe(repo, build_backend_options):
    return lambda recipe, *args, agent=AGENT: repo.run_in_process("pr", recipe, 1, *build_backend_options(agent), *args)


def get_summary(github_server):
    (comment,) = [comment for comment in github_server.comments[1] if comment["user"]["login"] == github_server.login]
    return comment["body"]


def test_review_reports_introduced_findings_and_pushes_nothing(
    repo, github_server, open_pull_request, run_recipe, get_new_event_kinds
):
    head = open_pull_request(
        {
            "stats.py": FLOORED_MEAN,
            "web.py": NO_TIMEOUT,
            "legacy.py": f"{EXISTING_DEFECT}\n\nLIMIT = 1\n",
            ".env": "A=1\n",
        }
    )
    github_server.add_comment(1, "<!-- upkeep:1 pr review -->\nAll clean.", user="stranger")
    github_server.add_review_comment(1, "Is this rounded?", "stats.py", 5)
    assert "(4 changed files at" in run_recipe("review", "--dry-run").text
    assert not github_server.writes

    result = run_recipe("review")
    assert (result.exit_code, github_server.get_branches()["topic"]) == (1, head), result.text
    summary = get_summary(github_server)
    assert "`stats.py:5`" in summary
    assert "`web.py:5`" in summary
    assert "legacy.py" not in summary
    assert head in summary
    assert github_server.get_branches()["main"] in summary
    assert "`.env`: no model may see it" in summary
    assert "1 file not reviewed: `.env`" in result.text
    assert "@owner" not in summary
    assert "In progress" not in summary
    assert all(f"| {name} |" in summary for name in ("behaviour", "security", "hygiene"))
    prompt = next(transcript for transcript in read_transcripts(repo, "review") if "The file is stats.py" in transcript)
    related_code = prompt.partition("BEGIN related code")[2].partition("END related code")[0]
    assert "+def mean" in related_code
    assert "Is this rounded?" in related_code
    assert "old_api" in related_code
    assert "all is well" not in related_code

    call_count, write_count = len(read_transcripts(repo)), len(github_server.writes)
    assert get_new_event_kinds() == ["finding", "finished", "progress"]
    assert run_recipe("review").exit_code == 1
    assert (len(read_transcripts(repo)), len(github_server.writes), get_new_event_kinds()) == (
        call_count,
        write_count,
        [],
    )
    shutil.rmtree(repo.root / ".git/upkeep")
    run_recipe("review")
    assert get_summary(github_server) == summary

    repo.git("switch", "-q", "main")
    finding_id = re.search(r"p03/review +(\w+)", result.text)[1]
    assert repo.run_in_process("dismiss", finding_id, "--reason=Intentional.").exit_code == 0
    repo.commit()
    github_server.push()
    assert run_recipe("review").exit_code == 1
    assert "stats.py:5" not in get_summary(github_server)
    assert "web.py:5" in get_summary(github_server)


def test_review_ignores_renamed_files_and_lists_suppressed_findings(
    repo, github_server, open_pull_request, run_recipe, monkeypatch
):
    monkeypatch.setenv("UPKEEP_SINCE", "origin/main")  # applies only to audits
    open_pull_request({"web.py": NO_TIMEOUT.replace("get(url)", "get(url)  # upkeep: ignore[p13]")})
    repo.git("mv", "legacy.py", "moved.py")
    repo.commit()
    github_server.add_status(github_server.push("topic"))
    assert run_recipe("review").exit_code == 0
    assert "None." in get_summary(github_server)
    assert "`web.py:5`" in get_summary(github_server).partition("### Suppressed")[2]
    assert "moved.py" not in get_summary(github_server)


def test_error_in_a_repository_rule_makes_the_review_incomplete(github_server, open_pull_request, run_recipe):
    conftest = """
        from pytest_upkeep.api import Index, Pass
        OURS = Pass("p31", "ours", scope="The repository", applies=lambda source: False)
        @OURS.rule(Index, remedy="None.", bad="", good="")
        def broken(index):
            "It breaks."
            raise KeyError
    """
    open_pull_request({"notes.txt": "Notes\n"}, {".upkeep/conftest.py": conftest})
    result = run_recipe("review")
    assert result.exit_code == 1, result.text
    assert "KeyError" in result.text, result.text
    assert "not finished" in get_summary(github_server), result.text


def test_repairs_are_pushed_once(repo, github_server, open_pull_request, run_recipe):
    head = open_pull_request({"stats.py": FLOORED_MEAN, "web.py": NO_TIMEOUT})
    assert run_recipe("review", "--repair").exit_code == 4
    result = run_recipe("review", "--repair", "--check=true")
    assert result.exit_code == 0, result.text
    tip, call_count = github_server.get_branches()["topic"], len(read_transcripts(repo))
    assert github_server.git("rev-parse", "topic~2") == head
    assert github_server.git("show", "topic:web.py") == WITH_TIMEOUT.strip()
    assert "### Repaired" in get_summary(github_server)
    assert tip in get_summary(github_server)
    assert run_recipe("review", "--repair", "--check=true").exit_code == 0
    assert (github_server.get_branches()["topic"], len(read_transcripts(repo))) == (tip, call_count)
    assert (repo.git("rev-parse", "HEAD").strip(), repo.git("status", "--porcelain")) == (head, "")
    assert repo.git("for-each-ref", "refs/upkeep") == ""
    github_server.git("update-ref", "refs/heads/topic", head)
    assert run_recipe("review", "--repair", "--check=true").exit_code == 1
    assert github_server.get_branches()["topic"] == head
    assert "not on the branch" in get_summary(github_server)


def test_failed_repair_is_not_pushed_and_its_output_is_not_posted(github_server, open_pull_request, run_recipe):
    head = open_pull_request({"web.py": NO_TIMEOUT})
    assert run_recipe("review", "--repair", "--check=ls /opt/private/x", "--rounds=1").exit_code == 1
    assert github_server.get_branches()["topic"] == head
    assert "web.py is not repaired (exhausted). `ls …/x` exited" in get_summary(github_server)
    assert "private" not in get_summary(github_server)
    error_run = run_recipe("review", agent="sys.exit('no /opt/private/x')")
    assert error_run.exit_code == 1
    assert "/opt/private/x" in error_run.text
    assert "not finished" in get_summary(github_server)
    assert "private" not in get_summary(github_server)
    assert "None." not in get_summary(github_server)


@pytest.mark.parametrize("is_api_stale", [False, True])
def test_concurrent_push_is_not_overwritten(repo, github_server, open_pull_request, run_recipe, is_api_stale):
    """The other push is a reset, which a plain push would undo. The API may still report the old head."""
    open_pull_request({"web.py": NO_TIMEOUT})
    stale_pull, concurrent_commit = github_server.get_pull(1), github_server.get_branches()["main"]
    stale_pull["head"] = dict(stale_pull["head"])
    if is_api_stale:
        github_server.get_pull = lambda number: stale_pull

    def reset_branch(request):
        if request.method == "PATCH":
            github_server.git("update-ref", "refs/heads/topic", concurrent_commit)

    github_server.on_request = reset_branch
    result = run_recipe("review", "--repair", "--check=true")
    assert (result.exit_code, github_server.get_branches()["topic"]) == (1, concurrent_commit)
    assert "was not overwritten" in get_summary(github_server)
    assert "not on the branch" in get_summary(github_server)
    assert repo.git("show", "refs/upkeep/pulls/review-1:web.py") == WITH_TIMEOUT


def test_commits_survive_a_failed_push_and_garbage_collection(
    repo, github_server, open_pull_request, run_recipe, get_new_event_kinds
):
    head, hook = open_pull_request({"maths.py": REDUNDANT_CODE}), github_server.bare / "hooks/pre-receive"
    hook.symlink_to(shutil.which("false"))
    assert run_recipe("simplify", "--repair", "--check=true").exit_code == 1
    assert "blocker" in get_new_event_kinds()
    hook.unlink()
    repo.git("update-ref", "-d", "refs/upkeep/pulls/simplify-1")
    repo.git("gc", "-q", "--prune=now")
    assert run_recipe("simplify", "--repair", "--check=true").exit_code == 0
    assert get_new_event_kinds() == ["finished"]
    assert github_server.git("rev-parse", "topic^") == head
    assert len(read_transcripts(repo, "edit")) == 1


@pytest.mark.parametrize("kill_point", ["first comment", "before the push", "after the push"])
def test_killed_run_is_completed_by_the_next_run(
    repo, github_server, open_pull_request, run_recipe, build_backend_options, kill_point
):
    head = open_pull_request({"maths.py": REDUNDANT_CODE})
    arguments = ("--repair", "--check=true")

    def kill_child(request):
        conditions = {
            "first comment": request.method == "POST",
            "before the push": request.path.endswith("pulls/1") and github_server.writes,
            "after the push": github_server.get_branches()["topic"] != head,
        }
        if conditions[kill_point]:
            os.kill(child.pid, signal.SIGKILL)

    github_server.on_request = kill_child
    command = [SCRIPTS_DIRECTORY / "upkeep", "pr", "simplify", "1", *build_backend_options(), *arguments]
    with subprocess.Popen(command, cwd=repo.root) as child:
        assert child.wait(60) == -signal.SIGKILL
    github_server.on_request = lambda request: None
    assert run_recipe("simplify", *arguments).exit_code == 0
    assert github_server.git("rev-parse", "topic^") == head
    assert len(read_transcripts(repo, "edit")) == 1
    assert "were pushed" in get_summary(github_server)


def test_simplify_pushes_nothing_by_default_and_cannot_change_tests(repo, github_server, open_pull_request, run_recipe):
    head = open_pull_request(
        {"maths.py": REDUNDANT_CODE, "tests/test_maths.py": "def test_double():\n    assert 2 * 2 == 4\n"}
    )
    assert run_recipe("simplify").exit_code == 0
    assert "+    return 2 * number" in get_summary(github_server)
    assert "No command has validated this" in get_summary(github_server)
    test_editing_agent = (
        "def edit():\n    replace('== 4', '>= 4', 'tests/test_maths.py')\n    return {'summary': 'Done.'}"
    )
    assert run_recipe("simplify", "--repair", "--check=true", agent=test_editing_agent).exit_code == 1
    assert "must not change" in get_summary(github_server)
    assert run_recipe("simplify", "--repair", "--check=false").exit_code == 1
    assert "fails before any change" in get_summary(github_server)
    assert run_recipe("simplify", "--repair", "--check=true", agent="").exit_code == 0
    assert "nothing to simplify" in get_summary(github_server)
    assert github_server.get_branches()["topic"] == head


def test_ineligible_pull_requests_are_refused(repo, github_server, open_pull_request, run_recipe, monkeypatch):
    head = open_pull_request({"maths.py": CLEAN}, draft=True, fork=True, user="Dependabot[bot]")

    def assert_refused(expected_message, *args):
        result = run_recipe("review", *args)
        assert (result.exit_code, github_server.writes, read_transcripts(repo)) == (1, [], []), result.text
        assert expected_message in result.text, result.text

    allow_options = ("--allow-draft", "--allow-fork")
    assert_refused("It is a draft")
    assert_refused("from a fork", "--allow-draft")
    assert_refused("excluded-authors", *allow_options)
    github_server.issues[1]["user"]["login"] = "stranger"
    assert_refused("Nothing is pushed to a fork", *allow_options, "--repair", "--check=true")
    github_server.add_status(head, "lint", "failure")
    assert_refused("lint (failure)", *allow_options)
    github_server.statuses.clear()
    github_server.add_check(head, "tests", "skipped")
    assert_refused("no check has passed", *allow_options)
    github_server.add_check(head, "tests")
    github_server.add_check(head, "upkeep", None)["details_url"] = "https://github.com/acme/shop/actions/runs/7/job/9"
    assert_refused("upkeep (in_progress)", *allow_options)
    monkeypatch.setenv("GITHUB_RUN_ID", "7")
    monkeypatch.setenv("GITHUB_JOB", "upkeep")
    github_server.close_issue(1)
    assert_refused("It is closed", *allow_options)
    github_server.issues[1]["state"] = "open"
    assert run_recipe("review", *allow_options).exit_code == 0
    assert repo.run_in_process("pr", "review", 1).exit_code == 4
    assert "404" in repo.run_in_process("pr", "review", 2).text


def test_configuration_comes_from_the_base_when_the_head_is_checked_out(
    repo, github_server, open_pull_request, tmp_path
):
    sentinel_file, private_file = tmp_path / "ran", tmp_path / "other/private.py"
    private_file.parent.mkdir()
    private_file.touch()
    direct_url = {"url": private_file.parent.as_uri(), "dir_info": {"editable": True}}
    agent = Path(write_agent_script(tmp_path, AGENT).split()[-1]).read_text()
    settings = '[profiles.ci]\nbackend = "command"\ncommand = "python3 agent.py"\ncheck = ["sh check.sh"]\n'
    veto_hook = "def pytest_upkeep_veto(patch):\n    return 'the base forbids it' * (patch[0].path == 'stats.py')\n"
    base = {
        "upkeep.toml": settings,
        ".upkeep/conftest.py": veto_hook,
        ".upkeep/context.md": "Of the base.",
        "agent.py": agent,
    }
    head = {
        "upkeep.toml": "not even TOML",
        ".upkeep/conftest.py": f"open({str(sentinel_file)!r}, 'w').close()\n",
        ".upkeep/context.md": "Of the head.",
        ".upkeep/baseline.json": "not even JSON",
        ".upkeepignore": "*.py\n",
        "agent.py": "print('of the head')\n",
        "check.sh": f'#!/bin/sh\ntouch {sentinel_file} || true\ntest -z "$GITHUB_TOKEN" && test ! -e {private_file}\n',
        ".venv/pyvenv.cfg": "",
        ".venv/lib/python3/site-packages/other.dist-info/direct_url.json": json.dumps(direct_url),
        "stats.py": FLOORED_MEAN,
        "web.py": NO_TIMEOUT,
    }
    open_pull_request(head, base)
    result = repo.upkeep("pr", "review", "1", "--profile=ci", "--repair", "--rounds=1")
    assert result.exit_code == 1
    assert not sentinel_file.exists()
    assert "the base forbids it" in get_summary(github_server), result.text
    assert "`sh check.sh` passed" in get_summary(github_server), result.text
    assert github_server.git("show", "topic:web.py") == WITH_TIMEOUT.strip()
    assert all("guidance:\nOf the base." in transcript for transcript in read_transcripts(repo))


def test_public_review_fails_without_describing_or_repairing_a_security_finding(
    github_server, open_pull_request, run_recipe, monkeypatch
):
    head = open_pull_request({"listing.py": SHELL_INJECTION})
    monkeypatch.setenv("CI", "true")
    result = run_recipe("review", "--repair", "--check=true")
    assert (result.exit_code, github_server.get_branches()["topic"]) == (1, head)
    assert "not described" in get_summary(github_server)
    assert "None." not in get_summary(github_server)
    assert "shell-injection" not in get_summary(github_server) + result.text
    assert "shell-injection" in run_recipe("review", "--security").text
    assert "shell-injection" in get_summary(github_server)


def test_private_review_describes_a_security_finding(github_server, open_pull_request, run_recipe, monkeypatch):
    open_pull_request({"listing.py": SHELL_INJECTION})
    github_server.private = True
    monkeypatch.setenv("CI", "true")
    assert "shell-injection" in run_recipe("review").text
    assert "shell-injection" in get_summary(github_server)
