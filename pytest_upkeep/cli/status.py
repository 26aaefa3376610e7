"""`upkeep status`. For speed, it reads only the ledger and the last supervised run, and runs no checks."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import click
from msgspec import Struct, field

from ..audit.selection import build_visibility_filter
from ..audit.workspace import Workspace
from ..host.git import Git
from ..host.ledger import queries
from ..host.ledger.store import Ledger
from ..records import RunSummary
from ..report.text import format_outcomes, format_single_line, format_spend, get_finding_status
from ..text_formatting import format_count
from ..workflows.supervised import control
from ..workflows.supervised.journal import SupervisedRunStatus
from .options import json_option, with_workspace
from .output import format_timestamp, print_json, print_line
from .services import find_ledger

MAX_TODO_ITEMS = 10


class StatusSummary(Struct):
    """The output of `upkeep status --json`."""

    last_run: RunSummary | None = None
    # By status: high, medium, note, accepted or dismissed.
    finding_counts: dict[str, int] = field(name="findings", default_factory=dict)
    failing_count: int = field(name="failing", default=0)
    returned_count: int = field(name="returned", default=0)
    file_count: int = field(name="files", default=0)
    unreviewed_file_count: int = field(name="never_reviewed", default=0)
    supervised: SupervisedRunStatus | None = None


@click.command("status")
@json_option
@with_workspace()
def show_status(workspace: Workspace, as_json: bool) -> None:
    """Show the last run, the current findings, model review coverage, and the last supervised run."""
    ledger = find_ledger(workspace)
    status = _read_status(ledger, build_visibility_filter(workspace)) if ledger else StatusSummary()
    status.supervised = control.get_run_status(workspace.run_state.directory)
    if as_json:
        print_json(status)
        return
    sections = []
    # If only supervised runs are recorded, nothing was audited, and "Failing none" would be misleading.
    is_supervised_only = status.supervised and not status.file_count and not status.finding_counts
    if status.last_run and not is_supervised_only:
        sections.append(_format_rows(_iter_audit_rows(status, status.last_run, workspace.git)))
    if status.supervised:
        rows = _iter_supervised_rows(status.supervised)
        sections.append(_format_rows((label, format_single_line(text)) for label, text in rows if text))
    print_line("\n\n".join(sections) or "Nothing is recorded here yet. Run `upkeep audit`.")


def _read_status(ledger: Ledger, is_visible: Callable[[str, str], bool]) -> StatusSummary:
    findings = queries.list_visible_findings(ledger, is_visible, "state != 'fixed'")
    is_reviewed_by_path = queries.get_file_review_status(ledger, is_visible)
    return StatusSummary(
        last_run=next(iter(ledger.list_runs(limit=1)), None),
        finding_counts=dict(Counter(map(get_finding_status, findings))),
        failing_count=sum(finding.fails for finding in findings),
        returned_count=sum(finding.fails and finding.state == "returned" for finding in findings),
        file_count=len(is_reviewed_by_path),
        unreviewed_file_count=sum(not is_reviewed for is_reviewed in is_reviewed_by_path.values()),
    )


def _format_rows(rows: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f"{label:<10}{text}" for label, text in rows)


def _iter_audit_rows(status: StatusSummary, run: RunSummary, git: Git) -> Iterator[tuple[str, str]]:
    command = run.command if run.status == "finished" else f"{run.command} ({run.status})"
    revision = run.revision[:10] or "no commit"
    if run.revision != git.head:
        revision += ", which is no longer checked out"
    yield "Last run", f"{command}, {format_timestamp(run.started)}, at {revision}"
    yield "Items", ", ".join(filter(None, (format_outcomes(run), format_spend(run.spend))))
    failing = _format_finding_counts(status.finding_counts, "high", "medium")
    if status.returned_count:
        failing += f" ({status.returned_count:,} returned)"
    yield "Failing", failing
    yield "Others", _format_finding_counts(status.finding_counts, "note", "accepted", "dismissed")
    reviewed_count = status.file_count - status.unreviewed_file_count
    yield "Reviewed", f"{reviewed_count:,} of {format_count(status.file_count, 'file')}, by a model"
    if status.failing_count:
        yield "Next", "`upkeep ledger findings` lists them; `upkeep accept` makes only new ones fail"


def _format_finding_counts(counts: dict[str, int], *statuses: str) -> str:
    """Format the `counts` of `statuses`. Only "note" is a noun, and has a plural."""
    parts = [
        format_count(counts[status], status, plural="notes" if status == "note" else status)
        for status in statuses
        if status in counts
    ]
    return ", ".join(parts) or "none"


def _iter_supervised_rows(run: SupervisedRunStatus) -> Iterator[tuple[str, str]]:
    yield "Work", f"{run.recipe}, {run.state}, started {format_timestamp(run.started)}: {run.title}"
    if run.state != "done":
        stage = run.stage or "starting"
        if run.round:
            stage += f", round {run.round}"
        yield "Stage", f"{stage}, after {format_count(len(run.finished_stages), 'finished stage')}"
        yield "Agent", run.comment
    yield "Reason", run.reason
    yield "Spent", format_spend(run.spend)
    yield "Branch", run.branch
    if run.plan:
        yield "Plan", run.plan.summary
        for index, task in enumerate(run.plan.todo[:MAX_TODO_ITEMS]):
            yield "To do" if index == 0 else "", f"- {task}"
    if run.review:
        yield "Judge", f"{run.review.verdict}: {run.review.reason}"
    if run.proposal:
        yield "Proposed", f"({run.proposal.state}; see `upkeep next`) {run.proposal.objective}"
