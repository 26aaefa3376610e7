"""The verification levels of a model's findings: quoted, confirmed, reproduced."""

import pytest
from fakes.agents import read_transcripts

BUGGY_SOURCE = '"""Statistics."""\n\n\ndef mean(values):\n    return sum(values) // len(values)\n'
REPORTING_AGENT = "def review(): return results(finding('//'))\n"


@pytest.fixture(autouse=True)
def commit_buggy_file(repo):
    repo.commit({"stats.py": BUGGY_SOURCE})


def test_misquoted_finding_is_rejected_and_logged(repo, run_review):
    run = run_review(
        "def review(): return results(finding('//') | {'quote': 'eval(x)'}, finding('//') | {'line': 10**30},"
        " finding('//') | {'quote': ' '})"
    )
    assert (run.outcomes, run.findings, run.call_count) == (["passed"], [], 1)
    assert "Rejected 3" in run.notices
    assert "rejected p03 at stats.py:5" in repo.read(".git/upkeep/logs/upkeep.log")


def test_low_severity_finding_is_a_note_and_its_line_is_corrected(run_review):
    run = run_review(
        "def review(): return results(finding('//', 'low') | {'line': 4, 'quote': '5| return sum(values)'})"
    )
    assert (run.outcomes, run.call_count) == (["passed"], 1)
    assert [(finding.line, finding.verification_level, finding.symbol) for finding in run.findings] == [
        (5, "quoted", "mean")
    ]


def test_severity_setting_turns_findings_into_notes(run_review):
    run = run_review(REPORTING_AGENT, severity={"p03": "low"})
    assert (run.outcomes, run.call_count, run.findings[0].is_note) == (["passed"], 1, True)


def test_refuted_finding_is_rejected(run_review):
    run = run_review(REPORTING_AGENT + "def verify(): return {'results': [{'finding': 0, 'verdict': 'rejected'}]}")
    assert (run.outcomes, run.findings, run.call_count) == (["passed"], [], 2)


def test_missing_verification_result_is_an_error(run_review):
    assert run_review(REPORTING_AGENT + "def verify(): return {'results': []}").outcomes == ["error"]


@pytest.mark.parametrize(
    ("test", "error", "expected_level"),
    [
        ("def test_it(): assert mean([1, 2]) == 1.5", None, "reproduced"),
        ("def test_it(): mean([])", "ZeroDivisionError", "reproduced"),
        ("def test_it(): mean([])", "KeyError", "confirmed"),
        ("def test_it(): assert mean([2]) == 2", None, "confirmed"),
    ],
)
def test_confirmed_finding_is_reproduced_only_by_the_claimed_failure(run_review, test, error, expected_level):
    code = f"from stats import mean\n{test}\n"
    run = run_review(f"def review(): return results(finding('//', test={code!r}, error={error!r}))")
    assert (run.outcomes, [finding.verification_level for finding in run.findings]) == (["failed"], [expected_level])


def test_finding_keeps_its_id_and_is_fixed_only_by_another_review(repo, run_review):
    first = run_review(REPORTING_AGENT).findings[0]
    repo.commit({"stats.py": "# Moved down.\n" + BUGGY_SOURCE})
    assert run_review(REPORTING_AGENT, budget=0).outcomes == ["skipped"]
    assert [finding.state for finding in repo.get_recorded_findings("p03/review")] == ["new"]
    second = run_review("def review(): return results(finding('values) //', message='In other words.'))").findings[0]
    assert (second.id, second.line, second.state) == (first.id, 6, "open")
    assert "from an earlier review: It is wrong." in read_transcripts(repo, "review")[-1]
    assert run_review("").outcomes == ["passed"]
    assert [finding.state for finding in repo.get_recorded_findings("p03/review")] == ["fixed"]


def test_dismissed_finding_is_suppressed_and_its_reason_is_in_the_prompt(repo, run_review):
    finding = run_review(REPORTING_AGENT).findings[0]
    assert repo.run_in_process("dismiss", finding.id, "--reason", "Whole numbers are wanted.").exit_code == 0
    assert (run_review(REPORTING_AGENT).outcomes, len(read_transcripts(repo))) == (["passed"], 2)
    repo.commit({"stats.py": BUGGY_SOURCE + "\n\nONE = 1\n"})
    run = run_review(REPORTING_AGENT)
    assert (run.outcomes, run.call_count) == (["passed"], 1)
    assert "dismissed (Whole numbers are wanted.)" in read_transcripts(repo)[-1]
