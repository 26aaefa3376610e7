"""Running the audit's model reviews ahead of a workflow that uses their findings."""

import time
from collections.abc import Iterable

from msgspec import structs

from ...audit.selection import Selection
from ...audit.workspace import create_workspace
from ...errors import UpkeepError
from ...plugin.runner import run_audit
from ...records import Verdict
from ...report.text import format_spend
from ..workflow import Workflow


def get_unfinished_verdicts(verdicts: Iterable[Verdict]) -> list[Verdict]:
    """Return the items that ended in an error or were deferred, without their findings."""
    return [
        structs.replace(verdict, findings=(), outcome="error" if verdict.outcome == "error" else "skipped")
        for verdict in verdicts
        if verdict.reason
    ]


def run_model_review(workflow: Workflow, selection: Selection) -> None:
    """Audit `selection` as a run of its own, and add the reviews that did not finish to `workflow`.

    The findings reach only the ledger, since a public repository's CI log must not show a security finding.
    """
    workspace = workflow.workspace
    # The workflow sends its own notifications about errors and completion.
    notified_events = tuple(event for event in workspace.settings.notify if event == "finding")
    configuration = workspace.configuration.override(report="", notify=notified_events)
    started = time.monotonic()
    with create_workspace(configuration, workspace.git, "audit") as audit_workspace:
        run, exit_code = run_audit(audit_workspace, lambda pass_registry: selection)
    if run is None:
        raise UpkeepError(f"The review ended early, with exit status {exit_code}. Run `upkeep audit` to see the cause.")
    if run.summary.status == "interrupted":
        raise KeyboardInterrupt
    if workspace.settings.dry_run:
        workspace.run_state.notices.extend(run.notices)
    workflow.verdicts += get_unfinished_verdicts(verdict for verdict in run.verdicts if verdict.evidence == "review")
    spend = run.summary.spend
    if spend.calls:
        workflow.record_action(f"Reviewed first: {format_spend(spend)}.")
    workflow.services.call_service.limiter.add_prior_usage(spend, started)  # one limit covers the command
