import pytest

from pytest_upkeep.audit.workspace import open_workspace
from pytest_upkeep.records import Finding, Verdict


@pytest.fixture
def p13_only_settings():
    """Settings under which only `p13/no-timeout` and its recurrence can fail."""
    disabled_passes = [f"p{number:02}" for number in range(1, 30) if number != 13]
    return {"upkeep.toml": f"disable = {disabled_passes}\n"}


@pytest.fixture
def record_review_finding():
    """A function that records a model's confirmed finding in a repository's ledger."""

    def record_finding(repo, path, state="new"):
        finding = Finding(
            "p13/review",
            path,
            5,
            "high",
            "Private wording",
            "m",
            id="abcdef0123",
            state=state,
            verification_level="confirmed",
        )
        outcome = "failed" if finding.fails else "passed"
        with open_workspace(repo.root) as workspace:
            ledger, run_id = workspace.run_state.ledger, workspace.run_state.run_id
            ledger.save_findings(run_id, [finding])
            verdict = Verdict(path, "p13-external-calls", outcome, evidence="review", key="k")
            ledger.save_verdicts(run_id, [verdict])

    return record_finding
