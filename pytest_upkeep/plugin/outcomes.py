"""Converting between verdicts and pytest reports."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec
import pytest
from msgspec import structs

from ..host import secret_detection
from ..records import Outcome, Verdict
from ..report.text import describe_verdict

XFAIL_REASON = "only accepted findings"


def build_test_reports(verdict: Verdict, *, all_phases: bool) -> Iterator[pytest.TestReport]:
    """Yield the reports that running the item would give. Without `all_phases`, only the one with the outcome."""
    node_id, location = verdict.node_id, (verdict.path, None, f"upkeep[{verdict.label}]")
    properties: list[tuple[str, object]] = [("upkeep.evidence", verdict.evidence)]

    def create_report(
        when: Literal["setup", "call", "teardown"],
        outcome: Literal["passed", "failed", "skipped"] = "passed",
        text: Any = None,
        **extra: Any,
    ) -> pytest.TestReport:
        return pytest.TestReport(node_id, location, {}, outcome, text, when, user_properties=properties, **extra)

    if all_phases and verdict.outcome != "error":
        yield create_report("setup")
    match verdict.outcome:
        case "passed":
            yield create_report("call")
        case "failed":
            yield create_report("call", "failed", describe_verdict(verdict))
        case "error":
            yield create_report("setup", "failed", describe_verdict(verdict))
        case "skipped":
            yield create_report("call", "skipped", (verdict.path, 1, f"Skipped: {verdict.reason}"))
        case "xfailed":
            yield create_report("call", "skipped", describe_verdict(verdict), wasxfail=XFAIL_REASON)
    if all_phases:
        yield create_report("teardown")


def extract_verdict(report: pytest.TestReport, planned: Verdict) -> Verdict:
    """Return the verdict of an item that ran. If a client's fixture or a crash decided it, pytest's outcome is used."""
    outcome: Outcome = "passed"
    if report.failed:
        outcome = "failed" if report.when == "call" else "error"
    elif report.skipped:
        outcome = "xfailed" if hasattr(report, "wasxfail") else "skipped"
    encoded_verdict = getattr(report, "upkeep", None)
    if encoded_verdict:
        verdict = msgspec.json.decode(encoded_verdict, type=Verdict)
        if verdict.outcome == outcome:
            return verdict
    else:
        verdict = structs.replace(planned, findings=(), producer="")
    message = _get_report_message(report).removeprefix("Skipped: ").removeprefix("Failed: ")
    return structs.replace(verdict, outcome=outcome, reason=secret_detection.mask_secrets(message))


def _get_report_message(report: pytest.TestReport) -> str:
    if isinstance(report.longrepr, tuple):  # the location and reason of a skip
        return report.longrepr[2]
    crash = getattr(report.longrepr, "reprcrash", None)
    return crash.message if crash else report.longreprtext
