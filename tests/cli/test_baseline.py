"""`upkeep accept` and `upkeep dismiss`."""

import json

import pytest
from support import NO_TIMEOUT, P13, WITH_TIMEOUT

BASELINE = ".upkeep/baseline.json"
POST_WITHOUT_TIMEOUT = "import requests\n\n\ndef send(url, form):\n    return requests.post(url, form)\n"


@pytest.fixture
def repo(repo, p13_only_settings):
    return repo.commit({**p13_only_settings, "a.py": NO_TIMEOUT, "b.py": POST_WITHOUT_TIMEOUT})


def read_baseline_entries(repo):
    files = json.loads(repo.read(BASELINE))["files"]
    return [(path, entry["rule"], entry["state"]) for path, file in files.items() for entry in file["findings"]]


def test_after_accept_only_new_findings_fail(repo):
    assert "2 findings accepted" in repo.upkeep("accept").out
    baseline_text = repo.read(BASELINE)
    assert repo.pytest().exit_code == 0
    assert repo.run_in_process("accept").exit_code == 0 and repo.read(BASELINE) == baseline_text
    result = repo.write({"c.py": NO_TIMEOUT}).pytest("-v")
    assert result.item_outcomes == {f"c.py{P13}": "failed", f"a.py{P13}": "xfail", f"b.py{P13}": "xfail"}


def test_accept_removes_fixed_entries_and_follows_renames(repo):
    repo.run_in_process("accept")
    repo.write({"a.py": WITH_TIMEOUT}).git("mv", "b.py", "c.py")
    assert "0 findings accepted, 1 dropped" in repo.run_in_process("accept").out
    assert read_baseline_entries(repo) == [("c.py", "p13/no-timeout", "accepted")]
    (repo.root / "c.py").unlink()
    repo.run_in_process("accept")
    assert read_baseline_entries(repo) == []


def test_accept_keeps_entries_that_were_not_rechecked(repo, monkeypatch):
    repo.run_in_process("accept")
    expected_entries = read_baseline_entries(repo)
    repo.write({"a.py": WITH_TIMEOUT + "def (\n", "b.py": WITH_TIMEOUT})
    for argument in ("a.py", "--dry-run", "--only=p30"):
        assert repo.run_in_process("accept", argument).exit_code == 0
    monkeypatch.setenv("UPKEEP_DISABLE", "p13")
    assert repo.run_in_process("accept", "b.py", "--only=p13").exit_code == 0
    assert read_baseline_entries(repo) == expected_entries


def test_accept_records_returned_finding_without_its_recurrence_finding(repo):
    for text in (NO_TIMEOUT, WITH_TIMEOUT, NO_TIMEOUT):
        repo.write({"a.py": text}).record_audit()
    repo.run_in_process("accept", "a.py")
    assert read_baseline_entries(repo) == [("a.py", "p13/no-timeout", "accepted")]


def test_review_finding_stays_accepted_until_a_review_reports_it_fixed(repo, record_review_finding):
    record_review_finding(repo, "a.py")
    entry = ("a.py", "p13/review", "accepted")
    for _ in range(2):
        repo.run_in_process("accept")
        assert entry in read_baseline_entries(repo) and repo.get_recorded_findings("p13/review")[0].state == "accepted"
    assert repo.run_in_process("ledger", "report", "../out").exit_code == 0
    record_review_finding(repo, "a.py", "fixed")
    repo.run_in_process("accept")
    assert entry not in read_baseline_entries(repo)


def test_dismiss_suppresses_finding_and_undo_reopens_it(repo):
    (finding, _) = repo.compute_findings("p13")
    assert repo.upkeep("dismiss", finding.id[:6], "--reason", "The caller has a deadline").exit_code == 0
    assert "The caller has a deadline" in repo.read(BASELINE)
    assert repo.run_in_process("status", "--json").json()["findings"] == {"dismissed": 1, "medium": 1}
    repo.run_in_process("accept")
    assert repo.record_audit()[f"a.py{P13}"].outcome == "passed"
    assert repo.run_in_process("dismiss", "--undo", finding.id).exit_code == 0
    assert repo.record_audit()[f"a.py{P13}"].outcome == "failed"
    assert read_baseline_entries(repo) == [("b.py", "p13/no-timeout", "accepted")]


def test_invalid_dismiss_arguments_write_no_baseline(repo):
    finding_id = repo.compute_findings("p13")[0].id
    for arguments in (
        [finding_id],
        [finding_id, "--reason", " "],
        [finding_id, "zzzz", "--reason=x"],
        ["", "--reason=x"],
    ):
        assert repo.run_in_process("dismiss", *arguments).exit_code == 4
    assert not (repo.root / BASELINE).exists()


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ('<<<<<<< HEAD\n{"version": 1}\n', "merge conflict"),
        ('{"version": 2, "other": 1}', "Upgrade pytest-upkeep"),
        ('{"version": 1, "file": {}}', "Did you mean 'files'?"),
        ("[" * 100_000, "cannot be read"),
    ],
    ids=["conflict", "newer", "misspelt", "nested"],
)
def test_invalid_baseline_is_reported_and_not_overwritten(repo, text, expected_error):
    result = repo.write({BASELINE: text}).run_in_process("accept")
    assert result.exit_code == 4 and expected_error in result.err and repo.read(BASELINE) == text


def test_baseline_with_bom_and_crlf_is_read(repo):
    repo.run_in_process("accept")
    repo.write({BASELINE: repo.read(BASELINE).replace("\n", "\r\n").encode("utf-8-sig")})
    assert repo.record_audit()[f"a.py{P13}"].outcome == "xfailed"


def test_generated_files_do_not_count_as_references_to_dead_code(repo):
    repo.commit({"upkeep.toml": "", "lib.py": "def _unused_helper():\n    return 1\n"})
    assert repo.audit("--junitxml=results.xml").exit_code == 1
    assert repo.run_in_process("accept").exit_code == 0
    assert repo.run_in_process("ledger", "export", "--full", "backup.json").exit_code == 0
    assert all("_unused_helper" in repo.read(name) for name in ("results.xml", "backup.json", BASELINE))
    assert [finding.symbol for finding in repo.compute_findings("p05/unused-definition")] == ["_unused_helper"]
