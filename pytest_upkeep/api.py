"""What a pass, a `.upkeep/conftest.py` or a third-party plugin may import."""

from .analysis.index import Index, fact
from .audit.history import History
from .audit.rules import Hit, Hits, Pass, code, code_with, code_with_logic
from .audit.workspace import Workspace
from .errors import suggest_close_match
from .host.paths import compute_digest
from .records import (
    REPAIR_ENTRY_KIND,
    REPOSITORY,
    Category,
    Edit,
    Event,
    Finding,
    Gate,
    RepairRecord,
    Run,
    Severity,
    Target,
    Verdict,
)
from .sources.base import Source
from .sources.doc import Doc
from .sources.python import Python
from .sources.shell import Shell
lazy from .airlock.backends.base import Backend, BackendError, Call, Choice
lazy from .airlock.client import Airlock, ModelRequest
lazy from .host.backup_store import Backup, BackupStore
lazy from .host.ledger.store import Ledger

__all__ = [
    "REPAIR_ENTRY_KIND",
    "REPOSITORY",
    "Airlock",
    "Backend",
    "BackendError",
    "Backup",
    "BackupStore",
    "Call",
    "Category",
    "Choice",
    "Doc",
    "Edit",
    "Event",
    "Finding",
    "Gate",
    "History",
    "Hit",
    "Hits",
    "Index",
    "Ledger",
    "ModelRequest",
    "Pass",
    "Python",
    "RepairRecord",
    "Run",
    "Severity",
    "Shell",
    "Source",
    "Target",
    "Verdict",
    "Workspace",
    "code",
    "code_with",
    "code_with_logic",
    "compute_digest",
    "fact",
    "suggest_close_match",
]
