"""Loads the passes and runs the checks, for subcommands that have no pytest session."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ..audit.pass_registry import PassRegistry
from ..audit.runner import Audit
from ..audit.selection import Selection, resolve_path_argument
from ..audit.workspace import Workspace
from ..errors import UpkeepError
from ..plugin.consent import should_load_conftest
from ..plugin.extensions import Extensions
from ..plugin.services import Services
from ..report.progress import show_progress


def load_extensions(root: Path) -> Extensions:
    """Load the installed extensions and, with consent, the conftest of the repository at `root`."""
    return Extensions(root, load_conftest=should_load_conftest(root, root))


def load_pass_registry(workspace: Workspace) -> PassRegistry:
    """Return the built-in passes and those that extensions define."""
    return load_extensions(workspace.root).build_pass_registry(workspace)


def run_checks(workspace: Workspace, paths: Iterable[str] = (), *, is_recorded: bool = True) -> Audit:
    """Run the deterministic checks on `paths` (default: all files). Raise `UpkeepError` if a gate is closed.

    Unless `is_recorded`, the checks use an in-memory copy of the ledger.
    """
    workspace = replace(workspace, configuration=workspace.configuration.override(backend="", fix=False))
    extensions = load_extensions(workspace.root)
    registry = extensions.build_pass_registry(workspace)
    selection = Selection(dict.fromkeys(resolve_path_argument(workspace.root, path) for path in paths))
    services = Services(workspace, extensions)
    if not is_recorded:
        workspace.run_state.ledger = workspace.run_state.copy_ledger()
    for gate in services.gates:
        if not gate.open:
            raise UpkeepError(f"The {gate.name} gate is closed. {gate.verdict.reason}")
    with show_progress("Checking") as update_progress:
        return Audit(workspace, registry, selection, progress=update_progress)
