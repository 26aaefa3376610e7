"""`upkeep ledger`: export, import, report and prune."""

import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import click
import msgspec
from msgspec import structs

from ..audit.run_record import build_run_summary
from ..audit.run_state import LEDGER_FILE
from ..audit.scope import compute_scope
from ..audit.selection import Selection, build_scope_filter, build_visibility_filter
from ..audit.shards import find_missing_shards
from ..audit.targets import discover_targets
from ..audit.workspace import Workspace
from ..errors import UpkeepError, UsageError
from ..host.ledger import import_export, pruning, queries
from ..host.ledger.store import Ledger
from ..host.paths import escape_path
from ..records import Run, RunScope, Spend, Verdict
from ..report.text import format_outcomes, format_scope
from ..text_formatting import format_count
from .options import json_option, with_workspace
from .output import print_json, print_line, print_table
from .services import find_ledger, require_ledger
lazy from ..report.files import write_reports
lazy from .audit_helpers import run_checks

MAX_CONFLICT_ROWS = 20
SECONDS_PER_DAY = 86_400


def _open_ledger_for_writing(workspace: Workspace) -> Ledger:
    """Return the ledger, creating it if necessary, and acquire the writer lock. A dry run gets an in-memory copy."""
    run_state = workspace.run_state
    ledger = find_ledger(workspace)
    if workspace.settings.dry_run:
        run_state.ledger = run_state.copy_ledger()
    elif not ledger:
        run_state.ledger = run_state.open_ledger()
    run_state.acquire_lock(workspace.settings.lock_wait)
    return run_state.ledger


@click.command("export")
@click.argument("file", type=click.File("wb", lazy=True), default="-")
@click.option("--full", is_flag=True, help="include paths and text; required for a backup or a merge of shards")
@with_workspace()
def export_ledger(workspace: Workspace, file: BinaryIO, full: bool) -> None:
    """Write the ledger as JSON, to FILE or standard output. Paths and text are redacted."""
    export = import_export.export_ledger(require_ledger(workspace))
    if not full:
        export = import_export.redact_export(export)
    file.write(msgspec.json.encode(export) + b"\n")
    file.flush()
    if not full:
        click.echo("Paths and text are redacted; --full includes them.", err=True)


@click.command("import")
@click.argument("sources", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@json_option
@with_workspace("dry-run")
def import_ledgers(workspace: Workspace, sources: tuple[Path, ...], as_json: bool) -> None:
    """Merge exports or state directories into the ledger. The import is idempotent."""
    exports = {escape_path(str(source)): _read_export(source) for source in sources}
    ledger = _open_ledger_for_writing(workspace)
    paths = set(workspace.git.list_files())
    with ledger.transaction():
        results = {name: import_export.merge_export(ledger, export, paths) for name, export in exports.items()}
    if as_json:
        print_json(results)
        return
    for name, result in results.items():
        records = format_count(result.added_count, "record")
        conflicts = format_count(len(result.conflicts), "conflict")
        line = f"{name}: {records} added, {result.known_count:,} already known, {conflicts}."
        if result.skipped_count:
            line += f" {result.skipped_count:,} skipped, because redaction made them unusable."
        print_line(line)
        if result.conflicts:
            rows = [structs.astuple(conflict) for conflict in result.conflicts[:MAX_CONFLICT_ROWS]]
            print_table(("Conflict", "Name", "Kept"), rows)
        if len(result.conflicts) > MAX_CONFLICT_ROWS:
            print_line("--json lists every conflict.")
    if workspace.settings.dry_run:
        print_line("Dry run: nothing was written.")


def _read_export(source: Path) -> import_export.LedgerExport:
    """Read `source`, which is an export file or a state directory."""
    if not source.is_dir():
        return import_export.read_export(source)
    if not (source / LEDGER_FILE).is_file():
        remedy = "Pass a state directory, or a file from `upkeep ledger export`."
        raise UsageError(f"{source} contains no {LEDGER_FILE}. {remedy}")
    with closing(Ledger(source / LEDGER_FILE)) as source_ledger:
        return import_export.export_ledger(source_ledger)


@click.command("report")
@click.argument("output_directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@with_workspace("compact", "security")
def write_ledger_reports(workspace: Workspace, output_directory: Path) -> int:
    """Write the reports of every item's latest verdict. Exits 1 if any fails, or if a shard is missing."""
    settings = workspace.settings
    ledger = require_ledger(workspace)
    verdicts = queries.list_current_verdicts(ledger, build_visibility_filter(workspace))
    if not verdicts:
        raise UpkeepError("The ledger has no verdict to report. Run `upkeep audit`, or import a ledger.")
    run_scope = _compute_ledger_scope(workspace, verdicts)
    missing_shards = find_missing_shards(ledger.list_runs("audit", limit=-1))
    verdicts += missing_shards
    audits = ledger.list_runs("audit")
    latest_audit = audits[-1] if audits else build_run_summary(workspace.git, workspace.run_state)
    summary = structs.replace(
        latest_audit,
        status="finished",
        spend=sum((audit.spend for audit in audits if audit.revision == latest_audit.revision), Spend()),
        counts=dict(Counter(verdict.outcome for verdict in verdicts)),
        open_findings=sum(finding.fails for verdict in verdicts for finding in verdict.findings),
    )
    run = Run(summary, escape_path(workspace.root.name), verdicts, [*audits[:-1], summary], scope=run_scope)
    write_reports(run, output_directory, compact=settings.compact, security=settings.security)
    print_line(f"Wrote the reports in {output_directory}: {format_outcomes(summary)}.")
    for line in (*format_scope(run_scope), *(verdict.reason for verdict in missing_shards)):
        print_line(line)
    return 1 if "failed" in summary.counts or "error" in summary.counts else 0


def _compute_ledger_scope(workspace: Workspace, verdicts: list[Verdict]) -> RunScope:
    """Return which files of the checkout `verdicts` cover."""
    targets = discover_targets(workspace.git, workspace.settings.max_file_bytes)
    get_exclusion_reason = build_scope_filter(workspace, Selection())
    no_verdict = "no verdict in the ledger"
    run_scope = compute_scope(
        targets, {}, verdicts, lambda path: get_exclusion_reason(path) or no_verdict, is_narrowed=False
    )
    return structs.replace(run_scope, is_narrowed=no_verdict in run_scope.excluded)


@click.command("prune")
@click.option("--older-than", "days", type=click.IntRange(0, 36_500), default=90, metavar="DAYS", help="(default 90)")
@with_workspace("dry-run")
def prune_ledger(workspace: Workspace, days: int) -> None:
    """Delete obsolete records.

    Those are old runs, old fixed findings, caches, and checks of files and rules that are no longer audited.
    """
    require_ledger(workspace)
    ledger = _open_ledger_for_writing(workspace)
    audit = run_checks(workspace)
    is_visible = build_visibility_filter(workspace)
    enabled_names = {*audit.registry.rules, *audit.registry.labels.values()}

    def is_audited(path: str, rule_or_label: str) -> bool:
        if rule_or_label not in enabled_names or not is_visible(path, rule_or_label):
            return False
        return path in audit.scans or not audit.get_target(path).excluded

    deleted_counts = pruning.prune_ledger(ledger, time.time() - days * SECONDS_PER_DAY, is_audited)
    ledger.vacuum_database()
    summary = ", ".join(format_count(count, noun) for noun, count in deleted_counts.items() if count) or "nothing"
    print_line(f"{'Would delete' if workspace.settings.dry_run else 'Deleted'} {summary}.")


COMMANDS = [export_ledger, import_ledgers, write_ledger_reports, prune_ledger]
