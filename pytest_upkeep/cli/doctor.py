"""`upkeep doctor`."""

from pathlib import Path
from typing import Any

import click

from ..audit.selection import Selection, build_scope_filter
from ..audit.workspace import Workspace, open_workspace
from ..errors import UpkeepError
from ..flags import FLAGS
from ..host.git import Git
from ..host.ledger.store import LedgerError
from ..plugin.consent import UntrustedConftestError
from ..plugin.extensions import Extensions
from ..plugin.services import Services
from ..records import Gate
from ..report.text import escape_control_characters
from .options import json_option, with_flags
from .output import print_json, print_line, print_table

# Any other flag may enable additional gates, so `doctor` accepts it.
_FLAGS_WITHOUT_GATES = (
    "strict report compact show notes security due include exclude depth limit order seed shard state profile dry-run"
)
_INCOMPLETE_NOTICE = "The other gates can be evaluated once that is fixed."


@click.command("doctor")
@json_option
@with_flags(*(name for name in FLAGS if name not in _FLAGS_WITHOUT_GATES.split()))
def show_gates(flags: dict[str, Any], as_json: bool) -> int:
    """Show each gate, and the remedy for any that is closed. Exits 1 if a gate is closed."""
    gates, notices = _diagnose_repository(flags)
    if as_json:
        print_json([_escape_gate(gate) for gate in gates])
    else:
        print_table(("Gate", "State", "Detail"), [_format_gate_row(gate) for gate in gates])
        for notice in notices:
            print_line(notice)
    return 0 if all(gate.open for gate in gates) else 1


def _escape_gate(gate: Gate) -> Gate:
    return Gate(gate.name, gate.open, escape_control_characters(gate.detail), escape_control_characters(gate.remedy))


def _format_gate_row(gate: Gate) -> tuple[str, str, str]:
    if gate.open:
        return gate.name, "open", gate.detail
    return gate.name, "CLOSED", gate.verdict.reason


def _diagnose_repository(flags: dict[str, Any]) -> tuple[list[Gate], list[str]]:
    """Return the gates and notices. An error that would stop an audit before its gates becomes a closed gate."""
    try:
        root = Git(Path.cwd()).root
    except UpkeepError as error:
        return [Gate("repository", False, str(error))], [_INCOMPLETE_NOTICE]
    try:
        with open_workspace(root, flags, "doctor") as workspace:
            return _evaluate_gates(workspace)
    except UntrustedConftestError as error:
        closed_gate = error.gate
    except UpkeepError as error:
        closed_gate = Gate("settings", False, str(error))
    return [Gate("repository", True, f"{root}."), closed_gate], [_INCOMPLETE_NOTICE]


def _evaluate_gates(workspace: Workspace) -> tuple[list[Gate], list[str]]:
    """Return the gates and notices. Raise `UpkeepError` if the passes or the ignore patterns are invalid."""
    run_state = workspace.run_state
    extensions = Extensions(workspace.root)
    extensions.build_pass_registry(workspace)
    build_scope_filter(workspace, Selection())
    services = Services(workspace, extensions)
    try:
        run_state.ledger.check_integrity()
    except LedgerError as error:
        run_state.continue_without_ledger(error)
    gates = services.gates
    if run_state.ledger_error and not workspace.settings.require_ledger:
        return gates, ["Audits continue without the ledger, but nothing is cached or recorded."]
    return gates, []
