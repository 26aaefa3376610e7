"""`upkeep issues file`."""

import shutil

import pytest
from fakes.agents import build_agent_env, write_agent_script
from fakes.github import ACTIONS_BOT, TOKEN, SimulatedKill
from support import CLEAN, INJECTION, NO_TIMEOUT, WITH_TIMEOUT

REVIEW_AGENT = """
def review():
    message = "Ask @owner, fixes #7, see /home/someone/notes.txt."
    test = "from app import double\\n\\ndef test_it():\\n    assert double(2) == 5\\n"
    weakness = finding("def double", message="An attacker can exhaust the memory.")
    return results(finding("2 * number", message=message, test=test), weakness)
def verify():
    return {"results": [{"finding": number, "verdict": "confirmed", "reason": "Traced."} for number in (0, 1)]}
"""


@pytest.fixture
def push_files(repo, github_server):
    def commit_and_push(files):
        repo.commit(files)
        github_server.push()

    return commit_and_push


def file_issues(repo, *args, expected_exit_code=0):
    result = repo.run_in_process("issues", "file", *args)
    assert result.exit_code == expected_exit_code, result.text
    return result.text


def delete_ledger(repo):
    shutil.rmtree(repo.root / ".git/upkeep")


def get_issue_states(github_server):
    return [issue["state"] for issue in github_server.issues.values()]


def test_issue_is_filed_once_closed_when_fixed_and_reopened_on_recurrence(repo, github_server, push_files, tmp_path):
    push_files({"app.py": NO_TIMEOUT})
    assert "Would file app.py" in file_issues(repo, "--dry-run")
    assert not github_server.writes
    assert "Filed https://github.com/acme/shop/issues/1" in file_issues(repo, f"--report={tmp_path / 'report'}")
    assert "issues-file" in (tmp_path / "report/junit.xml").read_text()
    issue = github_server.issues[1]
    assert issue["labels"] == [{"name": "upkeep"}]
    assert issue["title"].startswith("app.py: ")
    assert all(part in issue["body"] for part in ("app.py:5", "p13/no-timeout", "requests.get(url)", "Remedy"))
    assert repo.run_in_process("ledger", "runs", "--json").json()[0]["command"] == "issues file"

    repo.git("mv", "app.py", "web.py")
    push_files({"web.py": f'"""Fetching."""\n\n{NO_TIMEOUT}'})
    delete_ledger(repo)
    assert "Already filed: 1 finding" in file_issues(repo)
    assert len(github_server.writes) == 1

    for source, state in ((WITH_TIMEOUT, "closed"), (NO_TIMEOUT, "open"), (WITH_TIMEOUT, "closed")):
        push_files({"web.py": source})
        delete_ledger(repo)
        file_issues(repo)
        assert get_issue_states(github_server) == [state]
    assert len(github_server.comments[1]) == 3
    assert repo.git("status", "--porcelain") == ""


def test_manual_state_changes_are_not_reverted(repo, github_server, push_files):
    push_files({"a.py": NO_TIMEOUT, "b.py": NO_TIMEOUT, "c.py": NO_TIMEOUT})
    file_issues(repo)
    github_server.close_issue(1, "not_planned")
    github_server.close_issue(2)
    push_files({"c.py": WITH_TIMEOUT})
    delete_ledger(repo)
    assert "Dismissed" in file_issues(repo)
    assert get_issue_states(github_server) == ["closed"] * 3
    assert {finding.path: finding.state for finding in repo.compute_findings("p13")} == {
        "a.py": "dismissed",
        "b.py": "open",
    }
    github_server.reopen_issue(1)
    github_server.reopen_issue(3)
    file_issues(repo)
    assert get_issue_states(github_server) == ["open", "closed", "open"]
    assert all(finding.fails for finding in repo.compute_findings("p13"))


def test_issue_stays_open_unless_its_rule_ran_on_the_default_branch(repo, github_server, push_files):
    push_files({"app.py": NO_TIMEOUT})
    file_issues(repo)
    file_issues(repo.write({"app.py": WITH_TIMEOUT}))
    repo.git("switch", "-qc", "topic")
    file_issues(repo.commit())
    repo.git("switch", "-q", "main")
    for files in ({"upkeep.toml": "disable = ['p13']"}, {"upkeep.toml": "", ".upkeepignore": "app.py"}):
        push_files(files)
        file_issues(repo)
    assert github_server.writes == [("POST", "issues")]


def test_security_uncommitted_unmerged_and_excess_findings_are_withheld(
    repo, github_server, push_files, get_new_event_kinds
):
    push_files({"a.py": NO_TIMEOUT, "b.py": NO_TIMEOUT, "shell.py": INJECTION})
    output = file_issues(repo.write({"draft.py": NO_TIMEOUT}), "--max-issues=1", "--label=bot")
    assert all(reason in output for reason in ("1 security finding", "uncommitted", "max-issues is 1"))
    assert "shell.py" not in output
    assert github_server.issues[1]["labels"] == [{"name": "bot"}]
    assert get_new_event_kinds() == ["finding", "finished", "progress"]
    file_issues(repo)
    assert get_new_event_kinds() == ["finished", "progress"]
    repo.git("switch", "-qc", "topic")
    assert "1 finding in files that differ from GitHub's default branch" in file_issues(repo.commit())
    assert get_new_event_kinds() == []
    repo.git("switch", "-q", "main")
    assert len(repo.run_in_process("ledger", "runs", "--json").json()) == 3  # a run that filed an issue is not idle
    assert sorted(issue["title"][:4] for issue in github_server.issues.values()) == ["a.py", "b.py"]
    assert "Would file shell.py" in file_issues(repo, "--security", "--dry-run")
    github_server.private = True
    assert "shell.py" in file_issues(repo)
    assert len(github_server.issues) == 3
    assert "max-issues" in file_issues(repo, "--max-issues=-1", expected_exit_code=4)
    assert "Did you mean 'codex'" in file_issues(repo, "--backend=codx", expected_exit_code=4)


def test_only_markers_from_trusted_authors_match(repo, github_server, push_files):
    push_files({"app.py": NO_TIMEOUT})
    github_server.private_members.add("keeper")
    file_issues(repo)
    github_server.login = ACTIONS_BOT
    assert "Already filed" in file_issues(repo)
    github_server.issues[1]["user"]["login"] = "stranger"
    github_server.close_issue(1, "not_planned")
    assert "Filed" in file_issues(repo)
    assert repo.compute_findings("p13")[0].fails


def test_failed_issue_lookup_files_nothing(repo, github_server, push_files):
    push_files({"app.py": NO_TIMEOUT})
    github_server.inject_fault("GET", "issues$", 403, message="Not accessible")
    assert "403: Not accessible. Give the token" in file_issues(repo, expected_exit_code=1)
    assert not github_server.writes


@pytest.mark.parametrize("done", [False, True])
def test_crash_at_any_write_creates_no_duplicates(repo, github_server, push_files, done):
    steps = [(NO_TIMEOUT, "POST", "open"), (WITH_TIMEOUT, "POST", "closed"), (NO_TIMEOUT, "POST", "open")]
    steps += [(WITH_TIMEOUT, "PATCH", "closed"), (NO_TIMEOUT, "PATCH", "open")]
    for comment_count, (source, method, state) in enumerate(steps):
        push_files({"app.py": source})
        with github_server.kill_at_request(method, "", done=done), pytest.raises(SimulatedKill):
            file_issues(repo)
        if done:
            delete_ledger(repo)
        github_server.login = ACTIONS_BOT if github_server.login == "keeper" else "keeper"
        file_issues(repo)
        assert get_issue_states(github_server) == [state]
        assert len(github_server.comments.get(1, ())) == comment_count


def test_review_finding_is_filed_with_its_reproducer_and_stays_open_without_a_model(
    repo, github_server, push_files, get_new_event_kinds, tmp_path
):
    push_files({"app.py": CLEAN})
    result = repo.upkeep(
        "issues", "file", "--profile=max-cover", env=build_agent_env(write_agent_script(tmp_path, REVIEW_AGENT))
    )
    assert result.exit_code == 0, result.text
    assert "Reviewed first" in result.out, result.text
    assert "attacker" not in result.out, result.text
    assert "Withheld 1 security finding" in result.out
    assert get_new_event_kinds() == ["finding", "finished", "progress"]
    (issue,) = github_server.issues.values()
    posted_text = issue["title"] + issue["body"]
    assert "assert double(2) == 5" in posted_text
    assert "reproduced by a failing test" in posted_text
    assert not [leak for leak in ("@owner", "#7", "/home/", str(tmp_path), TOKEN) if leak in posted_text]
    file_issues(repo)
    delete_ledger(repo)
    file_issues(repo)
    assert get_issue_states(github_server) == ["open"]
