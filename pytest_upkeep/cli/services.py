"""The ledger and the backup store, for commands that should start pytest only if a fixture may be overridden."""

from importlib.metadata import entry_points
from pathlib import Path

from ..audit.workspace import Workspace
from ..host.ledger.store import Ledger
from ..plugin.consent import CONFTEST
lazy from ..host.backup_store import BackupStore
lazy from ..plugin.services import Services
lazy from .audit_helpers import load_extensions


def find_ledger(workspace: Workspace) -> Ledger | None:
    """Return the ledger that audits write, or None if there is none yet."""
    run_state = workspace.run_state
    if _may_override(workspace.root, "upkeep_ledger"):
        Services(workspace, load_extensions(workspace.root))  # installs the overriding ledger in `run_state`
    return run_state.require_ledger() if run_state.has_ledger else None


def require_ledger(workspace: Workspace) -> Ledger:
    """Return the ledger that audits write. Raise if there is none yet."""
    return find_ledger(workspace) or workspace.run_state.require_ledger()


def resolve_backup_store(workspace: Workspace) -> BackupStore:
    """Return the store that repairs write their backups to."""
    if _may_override(workspace.root, "upkeep_backup", "upkeep_ledger"):
        return Services(workspace, load_extensions(workspace.root)).backup_store
    return BackupStore(workspace.root, workspace.settings)


def _may_override(root: Path, *fixture_names: str) -> bool:
    """Return whether the conftest or an installed extension might define one of `fixture_names`. Neither is run."""
    conftest = root / CONFTEST
    source = conftest.read_bytes() if conftest.is_file() else b""
    if any(text.encode() in source for text in (*fixture_names, "import *")):
        return True
    return bool(entry_points(group="pytest_upkeep"))
