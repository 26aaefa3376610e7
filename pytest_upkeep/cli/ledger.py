"""`upkeep ledger`: the read-only queries."""

import os
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from ..audit.selection import build_visibility_filter, get_pass_ids_by_name, normalize_id, resolve_path_argument
from ..audit.workspace import Workspace
from ..errors import UsageError, suggest_close_match
from ..host.ledger import queries
from ..host.ledger.store import Ledger
from ..host.paths import escape_path
from ..records import SEVERITIES, UNRESOLVED, Finding, RunSummary
from ..report.text import format_location, format_outcomes, format_single_line, format_spend, get_finding_status
from . import ledger_admin
from .options import Callback, json_option, with_workspace
from .output import RecordPrinter, format_timestamp, print_json, print_line, print_table
from .services import require_ledger
lazy from .audit_helpers import run_checks

FINDING_FILTERS: dict[str, Callable[[Finding], bool]] = {
    "failing": lambda finding: finding.fails,
    "notes": lambda finding: finding.is_note and finding.state in UNRESOLVED,
    "accepted": lambda finding: finding.state == "accepted",
    "dismissed": lambda finding: finding.state == "dismissed",
    "fixed": lambda finding: finding.state == "fixed",
    "all": lambda finding: True,
}


@click.group("ledger", commands=ledger_admin.COMMANDS)
def ledger_group() -> None:
    """Query, export, merge or prune the ledger."""


def ledger_query(function: Callback) -> Callback:
    """Add `--json` and `--limit`, and call `function` with the workspace, its ledger and a `RecordPrinter`."""

    @json_option
    @click.option("--limit", type=click.IntRange(1), metavar="N", help="rows shown (default 50; with --json, all)")
    @with_workspace()
    @wraps(function)
    def wrapper(workspace: Workspace, /, as_json: bool, limit: int | None, **options: Any) -> int | None:
        return function(workspace, require_ledger(workspace), RecordPrinter(as_json, limit), **options)

    return wrapper


def _to_ledger_path(root: Path, argument: str) -> str:
    """Return the path `argument` in the form that the ledger stores. The file need not exist."""
    if os.path.lexists(argument):
        return resolve_path_argument(root, argument)
    return escape_path(os.path.relpath(argument, root))


def _resolve_id(ledger: Ledger, name: str) -> str:
    """Return the id of the pass or rule `name`, without loading the passes."""
    ids_by_name = get_pass_ids_by_name(ledger)
    name = normalize_id(name)
    if name and name not in ids_by_name and not re.fullmatch(r"[a-z]+\d+(/.+)?", name):
        suggestion = suggest_close_match(name, ids_by_name)
        raise UsageError(f"The ledger has no pass {name!r}.{suggestion} `upkeep passes` lists them.")
    return ids_by_name.get(name, name)


@ledger_group.command("findings")
@click.argument("path", required=False, type=click.Path())
@click.option("--show", type=click.Choice(FINDING_FILTERS), default="failing", show_default=True, help="status filter")
@click.option("--only", metavar="ID", default="", help="only this pass or rule")
@ledger_query
def list_findings(
    workspace: Workspace, ledger: Ledger, printer: RecordPrinter, path: str | None, show: str, only: str
) -> None:
    """List findings and their ids, most severe first."""
    path_prefix = f"{_to_ledger_path(workspace.root, path)}/".removeprefix("./") if path else ""
    selected_id = _resolve_id(ledger, only)
    findings = [
        finding
        for finding in queries.list_visible_findings(ledger, build_visibility_filter(workspace))
        if FINDING_FILTERS[show](finding)
        and f"{finding.path}/".startswith(path_prefix)
        and selected_id in ("", finding.rule, finding.pass_id)
    ]
    findings.sort(key=lambda finding: (not finding.fails, SEVERITIES.index(finding.severity)))
    headers = ("Id", "Status", "Rule", "Location", "Message")
    printer.print_records(findings, headers, _format_finding_row, "No findings match.")


def _format_finding_row(finding: Finding) -> tuple[str, ...]:
    message = format_single_line(finding.message)
    return finding.id, get_finding_status(finding), finding.rule, format_location(finding), message


@ledger_group.command("runs")
@ledger_query
def list_runs(workspace: Workspace, ledger: Ledger, printer: RecordPrinter) -> None:
    """List past runs, newest first."""
    headers = ("Run", "Command", "Commit", "Seconds", "Failing", "Items", "Spend")
    printer.print_records(ledger.list_runs(limit=-1)[::-1], headers, _format_run_row, "No run is recorded.")


def _format_run_row(run: RunSummary) -> tuple[object, ...]:
    command = run.command if run.status == "finished" else f"{run.command} ({run.status})"
    outcomes = format_outcomes(run)
    return run.id, command, run.revision[:10], run.seconds, run.open_findings, outcomes, format_spend(run.spend)


@ledger_group.command("coverage")
@ledger_query
def show_coverage(workspace: Workspace, ledger: Ledger, printer: RecordPrinter) -> None:
    """Count the checked, failing and reviewed files, by pass."""
    printer.print_records(
        queries.compute_coverage(ledger, build_visibility_filter(workspace)),
        ("Pass", "Files", "Failing", "Reviewed"),
        lambda row: (row.label, row.file_count, row.failing_count, row.reviewed_count),
        "No verdict is recorded.",
    )


@ledger_group.command("never-reviewed")
@ledger_query
def list_unreviewed_files(workspace: Workspace, ledger: Ledger, printer: RecordPrinter) -> None:
    """List the items that no model has reviewed."""
    printer.print_records(
        queries.list_unreviewed_files(ledger, build_visibility_filter(workspace)),
        ("File", "Passes never reviewed"),
        lambda row: (row.path, " ".join(row.passes)),
        "Every recorded item has been reviewed.",
    )


@ledger_group.command("history")
@click.argument("path", type=click.Path())
@ledger_query
def show_history(workspace: Workspace, ledger: Ledger, printer: RecordPrinter, path: str) -> None:
    """List the state changes of a file's findings."""
    path = _to_ledger_path(workspace.root, path)
    events = queries.list_finding_events(ledger, "path = ?", path)
    if not events and not queries.list_verdict_rows(ledger, "path = ?", path):
        raise UsageError(f"The ledger has no record of a file {path}. Check the path, or run `upkeep ledger why`.")
    _print_events(printer, events, f"{path} has never had a finding.")


@ledger_group.command("regressions")
@ledger_query
def list_regressions(workspace: Workspace, ledger: Ledger, printer: RecordPrinter) -> None:
    """List each recurrence of a fixed finding."""
    is_visible = build_visibility_filter(workspace)
    events = queries.list_finding_events(ledger, "events.state = 'returned'")
    visible_events = [event for event in events if is_visible(event.finding.path, event.finding.rule)]
    _print_events(printer, visible_events, "No fixed finding has returned.")


def _print_events(printer: RecordPrinter, events: list[queries.FindingEvent], empty_message: str) -> None:
    """Print `events`, which are in chronological order, newest first."""
    headers = ("Time", "Event", "Id", "Rule", "Location", "State", "Message")
    printer.print_records(events[::-1], headers, _format_event_row, empty_message)


def _format_event_row(event: queries.FindingEvent) -> tuple[str, ...]:
    finding = event.finding
    return (
        format_timestamp(event.at),
        event.state,
        finding.id,
        finding.rule,
        format_location(finding),
        finding.state,
        format_single_line(finding.message),
    )


@ledger_group.command("fragile")
@ledger_query
def list_fragile_files(workspace: Workspace, ledger: Ledger, printer: RecordPrinter) -> None:
    """Rank files by how often defects appear and recur."""
    printer.print_records(
        queries.rank_fragile_files(ledger, build_visibility_filter(workspace)),
        ("File", "Score", "Found", "Failing", "Fixed", "Returned"),
        lambda row: (row.path, row.score, row.found_count, row.failing_count, row.fixed_count, row.returned_count),
        "No defect has been found.",
    )


@ledger_group.command("why")
@click.argument("path", type=click.Path())
@json_option
@with_workspace("since", "include", "exclude", "depth", "order", "seed", "shard")
def explain_selection(workspace: Workspace, path: str, as_json: bool) -> None:
    """Show why a file was selected, and whether it is due."""
    path = resolve_path_argument(workspace.root, path)
    if (workspace.root / path).is_dir() and path != ".":
        raise UsageError(f"{path} is a directory. PATH must be a file.")
    audit = run_checks(workspace, is_recorded=False)
    audited_paths = audit.list_paths()
    if path in audited_paths:
        exclusion_reason = ""
        position = audited_paths.index(path) + 1
        due_reasons = {verdict.label: verdict.selected for verdict in audit.get_verdicts(path)}
    else:
        exclusion_reason = audit.get_target(path).excluded or audit.get_exclusion_reason(path) or "git ignores it"
        position = None
        due_reasons = {}
    verdicts = queries.list_verdict_rows(workspace.run_state.ledger, "path = ?", path)
    if as_json:
        print_json(
            {"path": path, "left_out": exclusion_reason, "position": position, "due": due_reasons, "verdicts": verdicts}
        )
        return

    if exclusion_reason:
        print_line(f"{path} is not audited: {exclusion_reason}.")
    else:
        order = workspace.settings.order
        print_line(f"{path} is number {position} of {len(audited_paths):,} in the {order} order, open failures first.")
    rows: list[tuple[str, ...]] = []
    for verdict in verdicts:
        recorded_at = format_timestamp(verdict.at)
        due_reason = due_reasons.get(verdict.label) or "no"
        rows.append(
            (verdict.label, verdict.evidence, verdict.outcome, recorded_at, verdict.selection_reason, due_reason)
        )
    recorded_labels = {verdict.label for verdict in verdicts}
    rows += [(label, "", "", "", "", reason) for label, reason in due_reasons.items() if label not in recorded_labels]
    if rows:
        print_table(("Pass", "Evidence", "Outcome", "Recorded", "Selected because", "Checks due now"), sorted(rows))
