"""`upkeep accept` and `upkeep dismiss`."""

import click

from ..audit.findings import baseline, baseline_updates
from ..audit.workspace import Workspace
from ..errors import UpkeepError
from ..report.text import format_location
from ..text_formatting import format_count
from .audit_helpers import run_checks
from .options import with_workspace
from .output import print_line


@click.command("accept")
@click.argument("paths", nargs=-1, type=click.Path())
@click.option("--only", metavar="ID", multiple=True, help="only this pass or rule; repeatable")
@with_workspace("include", "exclude", "strict", "dry-run")
def accept_findings(workspace: Workspace, paths: tuple[str, ...], only: tuple[str, ...]) -> None:
    """Write the currently failing findings to the baseline, so that only new ones fail.

    Entries of fixed findings are removed, and those of renamed files are moved.
    """
    audit = run_checks(workspace, paths)
    selected_ids = {audit.registry.resolve_id(name) for name in only}

    def is_selected(rule_id: str) -> bool:
        pass_id = rule_id.partition("/")[0]
        return not selected_ids or rule_id in selected_ids or pass_id in selected_ids

    result = baseline_updates.accept_findings(audit, is_selected)
    for notice in (*workspace.run_state.notices, *audit.notices):
        print_line(notice)
    changes = f"{format_count(result.added_count, 'finding')} accepted, {result.removed_count:,} dropped as fixed"
    if workspace.settings.dry_run:
        print_line(f"Dry run: {changes}. Nothing was written.")
    elif result.added_count or result.total_count or result.removed_count:
        print_line(f"{changes}. {baseline.PATH} contains {result.total_count:,}; commit it.")
    else:
        print_line("Nothing to accept: no finding fails.")
    if result.errors:
        items = format_count(len(result.errors), "item")
        first_error = result.errors[0]
        raise UpkeepError(f"{items} could not be checked. {first_error.node_id}: {first_error.reason}")


@click.command("dismiss")
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@click.option("--reason", default="", metavar="TEXT", help="why it is not a defect; stored in the baseline")
@click.option("--undo", is_flag=True, help="reopen a dismissed or accepted finding")
@with_workspace()
def dismiss_findings(workspace: Workspace, ids: tuple[str, ...], reason: str, undo: bool) -> None:
    """Record in the baseline that a finding is not a defect. ID may be a prefix of its id."""
    if undo == bool(reason.strip()):
        raise click.UsageError("Pass exactly one of --reason and --undo.", click.get_current_context())
    audit = run_checks(workspace)
    if undo:
        action, findings = "Reopened", baseline_updates.reopen_findings(audit, ids)
    else:
        action, findings = "Dismissed", baseline_updates.dismiss_findings(audit, ids, reason)
    for finding in findings:
        print_line(f"{action} {finding.id}: {format_location(finding)} {finding.rule} {finding.message}")
    for notice in workspace.run_state.notices:
        print_line(notice)
    if (workspace.root / baseline.PATH).exists():
        print_line(f"Commit {baseline.PATH}.")
