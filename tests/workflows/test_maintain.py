"""`upkeep maintain`."""

import re
import shutil
from datetime import date, timedelta
from hashlib import sha256

import pytest
from fakes.agents import read_transcripts, write_agent_script
from msgspec import structs
from support import CLEAN, NO_TIMEOUT, WITH_TIMEOUT

from pytest_upkeep.records import Finding
from pytest_upkeep.report.disclosure import is_sensitive

FLOORED_MEAN = '"""Statistics."""\n\n\ndef mean(values):\n    return sum(values) // len(values)\n'
AGENT = """
def review():
    if "//" not in Path(target).read_text() or "p03" not in passes:
        return results()
    invented = {"line": 1, "quote": "eval(x)", "severity": "high", "message": "Invented, @owner."}
    return results(finding("sum(values) //", message="The mean is floored."), invented)
def edit():
    replace("//", "/")
    replace("get(url)", "get(url, timeout=5)")
    return {"summary": "Kept the fraction. Fixes #1, @owner."}
"""


@pytest.fixture
def run_maintain(repo, github_server, tmp_path):
    def run(*args, agent=AGENT, check="true"):
        command = write_agent_script(tmp_path, agent)
        return repo.run_in_process("maintain", "--backend=command", f"--command={command}", f"--check={check}", *args)

    return run


def push_files(repo, github_server, files):
    repo.commit(files)
    github_server.push()


def test_rotation_reviews_each_slice_and_starts_a_new_cycle(
    repo, github_server, run_maintain, get_new_event_kinds, tmp_path
):
    push_files(repo, github_server, {"a/ok.py": CLEAN, "b/stats.py": FLOORED_MEAN, "b/web.py": NO_TIMEOUT})
    repo.write({"b/stats.py": "unsaved work\n"})
    original_state = repo.git("status", "--porcelain", "--branch"), repo.git("for-each-ref")

    dry_run = run_maintain("--dry-run")
    assert "Would review the slice a (cycle 1)" in dry_run.text
    assert not (repo.root / ".git/upkeep").exists()

    clean_run = run_maintain()
    assert (clean_run.exit_code, github_server.writes) == (0, [])
    assert "The slice a is clean. The next slice is b." in clean_run.text
    assert len(read_transcripts(repo, "review")) == 5
    assert get_new_event_kinds() == ["finished", "progress"]

    repair_run = run_maintain(f"--report={tmp_path / 'report'}")
    assert repair_run.exit_code == 0, repair_run.text
    pull = github_server.get_pull(1)
    assert github_server.git("diff", "--name-only", "main", pull["head"]["sha"]) == "b/stats.py"
    summary, adopted, deferred, rejected, validation, conclusion = pull["body"].split("###")
    assert all(
        f"| {name} | 2 |" in summary for name in ("reuse", "organisation", "efficiency", "correctness", "security")
    )
    assert "The mean is floored" in adopted
    assert "p13/no-timeout" in deferred
    assert "Invented" in rejected
    assert "`true` passed" in validation
    assert "It does what was asked" in conclusion
    assert "@owner" not in pull["body"]
    assert "#1" not in pull["body"] + github_server.git("log", "-1", pull["head"]["sha"])
    assert "deferred b/web.py:5 p13/no-timeout" in (tmp_path / "report/junit.xml").read_text()
    assert (tmp_path / "report/summary.md").read_text().startswith("## Upkeep: 1 finding fixed")
    assert get_new_event_kinds() == ["finished", "progress", "pull-request"]

    call_count = len(read_transcripts(repo))
    idle_run = run_maintain()
    assert (idle_run.exit_code, len(read_transcripts(repo))) == (0, call_count)
    assert "is merged or closed" in idle_run.text
    assert get_new_event_kinds() == []

    github_server.merge_pull(1)
    second_cycle_run = run_maintain()
    assert "The next slice is a, which starts cycle 2. " in second_cycle_run.text
    assert "The slice a is clean" in second_cycle_run.text
    assert len(read_transcripts(repo)) == call_count  # nothing in that slice has changed
    assert "b 2 cycle 2" in repo.run_in_process("maintain", "--list").text
    assert (repo.git("status", "--porcelain", "--branch"), repo.git("for-each-ref")) == original_state


def test_closed_pull_request_is_retried_and_position_survives_ledger_loss(repo, github_server, run_maintain):
    push_files(repo, github_server, {"a/web.py": NO_TIMEOUT, "b/ok.py": CLEAN})
    github_server.push("forged")
    github_server.add_pull("forged", body="<!-- upkeep:1 maintain 7 b -->", user="stranger")
    assert run_maintain().exit_code == 0
    shutil.rmtree(repo.root / ".git/upkeep")
    assert "is merged or closed" in run_maintain().text
    github_server.private_members.add("colleague")
    github_server.maintainers.add("colleague")
    github_server.add_comment(2, "Name it well.", user="colleague")
    github_server.add_comment(2, "Use a constant.")
    github_server.close_issue(2)
    assert "will be retried" in run_maintain().text
    assert "Use a constant." in read_transcripts(repo, "edit")[-1]
    assert "Name it well." in read_transcripts(repo, "edit")[-1]
    head_branches = {github_server.get_pull(number)["head"]["ref"] for number in (2, 3)}
    assert len(head_branches & github_server.get_branches().keys()) == 2
    github_server.merge_pull(3)
    shutil.rmtree(repo.root / ".git/upkeep")
    assert "The slice b is clean" in run_maintain().text
    assert len(github_server.pulls) == 3
    assert github_server.git("show", "main:a/web.py") == WITH_TIMEOUT.strip()


def test_security_findings_are_withheld_from_a_public_repository(repo, github_server, run_maintain):
    push_files(repo, github_server, {"web.py": NO_TIMEOUT, "stats.py": FLOORED_MEAN})
    agent = AGENT.replace('"p03"', '"p04"').replace("invented)", "invented, under='p04')")
    withheld_run = run_maintain(agent=agent)
    body = github_server.get_pull(1)["body"]
    assert withheld_run.exit_code == 1
    assert "floored" in withheld_run.text
    assert "Add --security" in withheld_run.text
    assert "p13/no-timeout" in body
    assert "are not described" in body
    assert "stats.py" not in body
    github_server.merge_pull(1)
    security_only_run = run_maintain(agent=agent)
    assert (security_only_run.exit_code, len(github_server.pulls)) == (1, 1)
    assert "need a manual fix. The next slice is" in security_only_run.text
    assert run_maintain("--security", agent=agent).exit_code == 0
    assert "floored" in github_server.get_pull(2)["body"]


@pytest.mark.parametrize(("variable", "report_count"), [("GITHUB_ACTIONS", 5), ("CI", 4), ("TF_BUILD", 4)])
def test_security_findings_are_withheld_from_public_ci_output(
    repo, github_server, run_maintain, get_new_event_kinds, tmp_path, monkeypatch, variable, report_count
):
    push_files(repo, github_server, {"web.py": NO_TIMEOUT, "stats.py": FLOORED_MEAN})
    monkeypatch.setenv(variable, "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "report/job.md"))
    agent = AGENT.replace('message="The mean is floored."', 'remedy="Stop attackers."').replace("Invented", "attacker")
    withheld_run = run_maintain(f"--report={tmp_path / 'report'}", agent=agent)
    assert withheld_run.exit_code == 1
    assert "kept out of this public log" in withheld_run.text
    assert "blocker" in get_new_event_kinds()
    public_outputs = [
        withheld_run.text,
        github_server.get_pull(1)["body"],
        *(file.read_text() for file in (tmp_path / "report").iterdir()),
    ]
    assert len(public_outputs) == 2 + report_count
    assert not [output for output in public_outputs if "attacker" in output or "stats.py" in output]


def test_model_findings_of_security_passes_are_sensitive():
    finding = Finding(
        "p07/review", "app.py", 1, "high", "Anyone may call this.", "mark", verification_level="confirmed"
    )
    assert is_sensitive(finding)
    assert not is_sensitive(structs.replace(finding, verification_level="checked"))


def test_model_finding_is_notified_once_and_can_be_dismissed(repo, github_server, run_maintain, get_new_event_kinds):
    push_files(repo, github_server, {"stats.py": FLOORED_MEAN})
    (finding_id,) = re.findall(r"upkeep dismiss (\w+)", run_maintain(check=" ").text)
    assert get_new_event_kinds() == ["finding", "finished", "progress"]
    assert run_maintain(check=" ").exit_code == 1
    assert get_new_event_kinds() == ["progress"]
    assert "stats.py:5" in repo.run_in_process("dismiss", finding_id, "--reason=Intentional.").text
    push_files(
        repo, github_server, {"stats.py": f"{FLOORED_MEAN}\n\nprint(mean([1]))\n"}
    )  # reviewed again, not verified
    assert "is clean" in run_maintain().text
    assert not github_server.writes
    assert repo.run_in_process("dismiss", finding_id, "--undo").exit_code == 0
    assert run_maintain(check=" ").exit_code == 1


def test_verified_commit_survives_a_failed_api_request(repo, github_server, run_maintain, get_new_event_kinds):
    push_files(repo, github_server, {"web.py": NO_TIMEOUT})
    github_server.inject_fault("POST", "pulls", 403, message="Resource not accessible")
    failed_run = run_maintain()
    assert failed_run.exit_code == 1
    assert "next run publishes it" in failed_run.text
    call_count = len(read_transcripts(repo))
    assert "blocker" in get_new_event_kinds()
    assert run_maintain().exit_code == 0
    assert get_new_event_kinds() == ["finished", "pull-request"]
    assert (len(github_server.pulls), len(github_server.get_branches()), len(read_transcripts(repo))) == (
        1,
        2,
        call_count,
    )


def test_unvalidated_change_is_not_published_and_its_slice_is_skipped(repo, github_server, run_maintain):
    push_files(repo, github_server, {"a/web.py": NO_TIMEOUT, "b/ok.py": CLEAN})
    assert "Give one with --check" in run_maintain(check=" ").text
    assert not read_transcripts(repo, "edit")
    assert "fails before any change" in run_maintain("--rounds=1", check="false").text
    assert not read_transcripts(repo, "edit")
    runs = [run_maintain("--rounds=1", check="! grep timeout a/web.py") for _ in range(3)]
    assert [run.exit_code for run in runs] == [1, 1, 1]
    assert github_server.writes == []
    assert list(github_server.get_branches()) == ["main"]
    assert "will be retried" in runs[1].text
    assert "skipped until the next cycle. The next slice is b." in runs[2].text


def test_incomplete_review_is_resumed_from_cached_results(repo, github_server, run_maintain):
    push_files(repo, github_server, {"a/one.py": CLEAN, "a/two.py": "print(2)\n", "b/ok.py": "print(3)\n"})
    partial_run = run_maintain("--budget=1")
    assert partial_run.exit_code == 0
    assert "the next run resumes it" in partial_run.text
    assert "The slice a is clean" in run_maintain("--budget=1").text
    assert len(read_transcripts(repo)) == 10
    error_run = run_maintain(agent="def review(): return 'No.' if 'p04' in passes else results()")
    assert error_run.exit_code == 1
    assert "b 1 cycle 1" in repo.run_in_process("maintain", "--list").text


def test_named_slice_uses_setup_cleanup_and_guides(repo, github_server, run_maintain):
    guide = "Every port is hostile.\n"
    settings = f"""
        setup = ["echo built > built.txt"]
        cleanup = ["rm built.txt"]
        [slices]
        first = ["ok.py"]
        "the web" = ["web.py"]
        [guides.security]
        file = "guide.md"
        sha256 = "{sha256(guide.encode()).hexdigest()}"
        reviewed = {date.today() - timedelta(30)}
        max-age-days = 30
    """
    push_files(repo, github_server, {"upkeep.toml": settings, "guide.md": guide, "ok.py": CLEAN, "web.py": NO_TIMEOUT})
    result = run_maintain("--slice=the web", check="test -f built.txt")
    assert result.exit_code == 0, result.text
    assert github_server.git("diff", "--name-only", "main", github_server.get_pull(1)["head"]["sha"]) == "web.py"
    guided_transcripts = [transcript for transcript in read_transcripts(repo) if guide.strip() in transcript]
    assert ["specialist in security" in transcript for transcript in guided_transcripts] == [True]
    assert "is merged or closed" in run_maintain("--slice=the web").text
    assert "The slice first is clean" in run_maintain().text
    assert "is merged or closed" in run_maintain().text
    github_server.close_issue(1)

    call_count = len(read_transcripts(repo))
    for old, new, expected_exit_code, expected_message in [
        ("rm built.txt", "rm other.txt", 1, "`rm other.txt` exited 1"),
        ("echo built", "exit 3; echo", 1, "exited 3"),
        ("max-age-days = 30", "max-age-days = 29", 4, "reviewed 30 days ago"),
        ("reviewed =", "# reviewed =", 4, "no `reviewed` date"),
        ('sha256 = "', 'sha256 = "0', 4, "changed since it was pinned"),
        ("guide.md", "../origin.git/config", 4, "not a regular file of the repository"),
        ("guide.md", ".git/config", 4, "excluded from model input"),
        ("guides.security", "guides.secure", 4, "Bad value"),
        ("web.py", "www.py", 4, "matches no file"),
    ]:
        repo.write({"upkeep.toml": settings.replace(old, new)})
        result = run_maintain()
        assert result.exit_code == expected_exit_code, result.text
        assert expected_message in result.text, result.text
    assert len(read_transcripts(repo)) == call_count
