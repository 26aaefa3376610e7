"""`upkeep status` and `upkeep ledger`."""

import json
import shutil
from xml.etree import ElementTree

import pytest
from support import NO_TIMEOUT, P13, WITH_TIMEOUT

from pytest_upkeep.audit.run_record import record_run
from pytest_upkeep.audit.workspace import open_workspace


@pytest.fixture
def repo(repo, p13_only_settings):
    """`regressed.py` was fixed and fails again, `old.py` has always failed, and `valid.py` never has."""
    repo.commit({**p13_only_settings, "old.py": NO_TIMEOUT.replace("fetch", "load"), "valid.py": WITH_TIMEOUT})
    for text in (NO_TIMEOUT, WITH_TIMEOUT, NO_TIMEOUT):
        repo.commit({"regressed.py": text}).record_audit()
    return repo


def query_ledger(repo, *arguments):
    """Check that the query renders as a table, and return its JSON output."""
    table = repo.run_in_process("ledger", *arguments)
    assert table.exit_code == 0 and table.out, table.err
    return repo.run_in_process("ledger", *arguments, "--json").json()


def export_ledger(repo, *flags):
    return repo.run_in_process("ledger", "export", "--full", *flags).json()


def test_queries_do_not_create_a_ledger(repo, tmp_path):
    state = f"--state={tmp_path}/none"
    assert "Run `upkeep audit`" in repo.run_in_process("status", state).out
    assert repo.run_in_process("ledger", "runs", state).exit_code == 1
    assert not (tmp_path / "none").exists()


def test_status_counts_only_visible_findings(repo, record_review_finding):
    record_review_finding(repo, "valid.py")
    status = repo.run_in_process("status", "--json").json()
    assert status["findings"] == {"high": 1, "medium": 3}
    assert (status["returned"], status["files"], status["never_reviewed"]) == (1, 3, 2)
    assert "1 high, 3 medium (1 returned)" in repo.upkeep("status").out
    repo.write({".upkeepignore": "regressed.py\n"})
    assert repo.run_in_process("status", "--json").json()["failing"] == 2
    repo.write({"upkeep.toml": "disable = ['external-calls']\n"})
    assert repo.run_in_process("status", "--json").json()["failing"] == 0


def test_queries_report_recorded_history(repo, record_review_finding):
    record_review_finding(repo, "valid.py")
    assert [row["path"] for row in query_ledger(repo, "never-reviewed")] == ["regressed.py", "old.py"]
    assert query_ledger(repo, "coverage")[0] == {"label": "p13-external-calls", "files": 3, "failing": 3, "reviewed": 1}
    history = [
        row["state"]
        for row in query_ledger(repo, "history", "regressed.py")
        if row["finding"]["rule"] == "p13/no-timeout"
    ]
    assert history == ["returned", "fixed", "new"]
    assert [row["finding"]["path"] for row in query_ledger(repo, "regressions")] == ["regressed.py"]
    most_fragile = query_ledger(repo, "fragile")[0]
    assert (most_fragile["path"], most_fragile["fixed"], most_fragile["returned"]) == ("regressed.py", 1, 1)
    assert [run["open_findings"] for run in query_ledger(repo, "runs")] == [3, 1, 2]
    assert [row["path"] for row in query_ledger(repo, "findings", "--only=p13")] == [
        "valid.py",
        "old.py",
        "regressed.py",
    ]
    assert [row["path"] for row in query_ledger(repo, "findings", "old.py")] == ["old.py"]
    assert query_ledger(repo, "findings", ".", "--show=fixed") == []
    assert "3 more. Add --limit=4" in repo.run_in_process("ledger", "findings", "--limit=1").out
    assert repo.run_in_process("ledger", "history", "absent.py").exit_code == 4


def test_findings_filter_accepts_pass_name_and_suggests_close_match(repo):
    repo.write({"app.py": NO_TIMEOUT}).record_audit()
    assert "p13/no-timeout" in repo.run_in_process("ledger", "findings", "--only", "external-calls").out
    assert "Did you mean 'external-calls'?" in repo.run_in_process("ledger", "findings", "--only", "external").err


def test_why_explains_selection_without_changing_the_ledger(repo):
    export_before = export_ledger(repo)
    repo.write({"valid.py": WITH_TIMEOUT + "\n", ".upkeepignore": "old.py\n"})
    explanation = query_ledger(repo, "why", "valid.py")
    assert explanation["verdicts"][0]["selected"] == "never checked"
    assert explanation["due"] == {"p13-external-calls": "the file, a rule or a setting changed"}
    assert query_ledger(repo, "why", "regressed.py")["position"] == 1
    assert query_ledger(repo, "why", "old.py")["left_out"] == "it matches .upkeepignore"
    assert export_ledger(repo) == export_before


def test_export_is_redacted_without_full(repo, record_review_finding):
    record_review_finding(repo, "valid.py")
    with open_workspace(repo.root) as workspace:
        workspace.run_state.ledger.save_entry("note", "regressed.py", {"debrief": "Private story"})
    private_texts = ["regressed", "requests.get", "fetch", "Private wording", "Private story"]
    assert all(text in repo.run_in_process("ledger", "export", "--full").out for text in private_texts)
    repo.run_in_process("ledger", "export", "../redacted.json")
    assert [text for text in private_texts if text in repo.read("../redacted.json")] == []
    export_before = export_ledger(repo)
    assert query_ledger(repo, "import", "../redacted.json")["../redacted.json"]["conflicts"] == []
    assert export_ledger(repo) == export_before
    repo.run_in_process("ledger", "import", "../redacted.json", "--state=../other")
    assert [row["finding"]["path"] for row in query_ledger(repo, "regressions", "--state=../other")] == ["regressed.py"]
    assert {row["key"] for row in export_ledger(repo, "--state=../other")["verdicts"]} == {""}


def test_import_is_idempotent_and_reports_conflicts(repo):
    with open_workspace(repo.root) as workspace:
        workspace.run_state.ledger.save_entry("note", "old.py", 3)
    repo.run_in_process("ledger", "export", "--full", "../old.json")
    first, second = (
        repo.run_in_process("ledger", "import", "../old.json", "--state=../b", "--json").json() for _ in range(2)
    )
    assert second["../old.json"] == {"added": 0, "known": first["../old.json"]["added"], "left_out": 0, "conflicts": []}
    assert export_ledger(repo, "--state=../b") == export_ledger(repo)
    assert [entry["kind"] for entry in export_ledger(repo)["entries"]] == ["note"]

    repo.write({"old.py": WITH_TIMEOUT}).record_audit()
    newer_export = export_ledger(repo)
    conflicts = query_ledger(repo, "import", "../old.json")["../old.json"]["conflicts"]
    assert {"record": "verdict", "name": f"old.py{P13} (checks)", "kept": "ours"} in conflicts
    assert export_ledger(repo) == newer_export
    assert "theirs" in repo.run_in_process("ledger", "import", ".git/upkeep", "--state=../b").out
    assert export_ledger(repo, "--state=../b") == newer_export


def test_invalid_import_changes_nothing(repo):
    repo.run_in_process("ledger", "export", "--full", "../good.json")
    for text, expected_error in (
        ("", "not a ledger"),
        ('{"version": 1}', "not a ledger"),
        ('{"version": 9}', "Upgrade"),
    ):
        repo.write({"../bad.json": text})
        result = repo.run_in_process("ledger", "import", "../good.json", "../bad.json", "--state=../b")
        assert result.exit_code == 4 and expected_error in result.err and not (repo.root / "../b").exists()


def read_report_entries(report_directory):
    junit = ElementTree.parse(report_directory / "junit.xml")
    cases = [case for case in junit.iter("testcase") if "gate-" not in case.get("name")]
    results = json.loads((report_directory / "upkeep.sarif").read_bytes())["runs"][0]["results"]
    return sorted(ElementTree.tostring(case).strip() for case in cases), sorted(map(json.dumps, results))


def test_merged_shards_report_equals_unsharded_report(repo, tmp_path):
    """Every run starts from the same ledger, as in CI, and files have since been fixed, moved and deleted."""
    repo.commit(
        {
            f"m{index}.py": f"import requests\n\n\ndef get{index}(u{index}):\n    requests.get(u{index})\n"
            for index in range(6)
        }
    )
    repo.record_audit()
    repo.write({"m0.py": WITH_TIMEOUT, "new.py": NO_TIMEOUT}).git("rm", "-q", "m1.py", "m2.py")
    repo.git("mv", "m3.py", "moved.py")
    for name in ("one", "two", "merged"):
        shutil.copytree(repo.root / ".git/upkeep", tmp_path / name)
    repo.pytest("--upkeep-shard=1/2", "--upkeep-state=../one")
    repo.pytest("--upkeep-shard=2/2", "--upkeep-state=../two")
    repo.pytest("--upkeep-report=../whole")
    for state, shards in (("merged", ("../one", "../two")), ("empty", ("../two", "../one"))):
        assert repo.run_in_process("ledger", "import", *shards, f"--state=../{state}").exit_code == 0
        assert repo.run_in_process("ledger", "report", "../report", f"--state=../{state}").exit_code == 1
        assert read_report_entries(tmp_path / "report") == read_report_entries(tmp_path / "whole")


def test_prune_keeps_open_findings_reviews_and_entries(repo, record_review_finding):
    record_review_finding(repo, "valid.py")
    repo.write({"old.py": WITH_TIMEOUT}).record_audit()
    with open_workspace(repo.root) as workspace:
        workspace.run_state.ledger.save_entry("note", "old.py", 3)
        for index in range(60):
            workspace.run_state.run_id, workspace.run_state.started = f"old-{index}", index
            record_run(workspace.git, workspace.run_state, [])
    repo.write({".upkeepignore": "valid.py\n"})
    export_before = export_ledger(repo)
    assert "Would delete 14 runs" in repo.run_in_process("ledger", "prune", "--dry-run").out
    assert export_ledger(repo) == export_before
    repo.run_in_process("ledger", "prune")
    assert len(repo.get_recorded_findings()) == 2
    repo.run_in_process("ledger", "prune", "--older-than=0")
    export_after = export_ledger(repo)
    assert [finding.path for finding in repo.get_recorded_findings()] == ["regressed.py"]
    assert len(repo.get_recorded_findings("p13/review")) == 1
    assert [row["evidence"] for row in export_after["verdicts"] if row["path"] == "valid.py"] == ["review"]
    assert len(export_after["runs"]) == 50 and [entry["kind"] for entry in export_after["entries"]] == ["note"]
    assert {event["finding"] for event in export_after["events"]} == {
        row["finding"]["id"] for row in export_after["findings"]
    }


def test_findings_are_not_listed_while_their_file_is_vendored(repo):
    def is_listed_after_audit():
        repo.record_audit()
        return "copied.py" in [
            finding["path"] for finding in repo.run_in_process("ledger", "findings", "--json").json()
        ]

    repo.write({"copied.py": NO_TIMEOUT})
    assert is_listed_after_audit()
    repo.write({".gitattributes": "copied.py linguist-vendored\n"})
    assert not is_listed_after_audit()
    repo.write({".gitattributes": ""})
    assert is_listed_after_audit()
