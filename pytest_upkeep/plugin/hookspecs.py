"""The hooks. Implement them in `.upkeep/conftest.py`, or in a plugin with a `pytest_upkeep` entry point."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # pluggy reads every attribute of this module, which would resolve a lazy import
    from ..airlock.backends.base import Backend, Choice
    from ..audit.rules import Pass
    from ..audit.workspace import Workspace
    from ..host.backup_store import BackupStore
    from ..records import Event, Gate, Run
    from ..repair.patch import Patch
    from ..repair.task import Task


def pytest_upkeep_passes() -> Iterable[Pass]:
    """Return passes to add. A `Pass` at the top level of `.upkeep/conftest.py` is added without this hook."""
    raise NotImplementedError


def pytest_upkeep_gates(workspace: Workspace, backends: Sequence[Backend], backup_store: BackupStore) -> Iterable[Gate]:
    """Return gates. Each becomes an item, and one that is closed stops the run before anything is spent or changed."""
    raise NotImplementedError


def pytest_upkeep_backend(choice: Choice) -> Backend | None:
    """Return the backend called `choice.name`, if it is yours."""
    raise NotImplementedError


def pytest_upkeep_veto(task: Task, patch: Patch) -> str | None:
    """Return a reason to refuse a patch. The agent is told the reason, and tries again."""
    raise NotImplementedError


def pytest_upkeep_recipes() -> Mapping[str, Callable[..., None]]:
    """Return recipes by name, for `upkeep run --recipe NAME [TEXT]`. Each is called with a session and the text."""
    raise NotImplementedError


def pytest_upkeep_report(run: Run, workspace: Workspace) -> None:
    """Act on a finished run. `workspace.settings.report` is the output directory, if the user asked for them."""


def pytest_upkeep_event(event: Event, workspace: Workspace) -> None:
    """Handle an event of a running workflow, which waits for this hook. An error here becomes a notice."""
