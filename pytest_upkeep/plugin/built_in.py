"""The built-in passes, gates, backends and reports, registered through the same hooks as any plugin's."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ..airlock.backends.base import Backend, Choice
from ..airlock.gates import check_airlock_gates
from ..audit.gates import check_built_in_gates
from ..audit.pass_registry import load_built_in_passes
from ..audit.rules import Pass
from ..audit.workspace import Workspace
from ..host.backup_store import BackupStore
from ..records import Event, Gate, Run
lazy from ..airlock.backends.claude import ClaudeBackend
lazy from ..airlock.backends.codex import CodexBackend
lazy from ..airlock.backends.command import CommandBackend
lazy from ..airlock.backends.openai import OpenAIBackend
lazy from ..repair.gates import check_repair_gates
lazy from ..report.files import write_reports
lazy from .notifications import notify_event, notify_run

# The lambdas keep the imports lazy.
BACKEND_FACTORIES: dict[str, Callable[[Choice], Backend]] = {
    "codex": lambda choice: CodexBackend(choice),
    "claude": lambda choice: ClaudeBackend(choice),
    "openai": lambda choice: OpenAIBackend(choice),
    "command": lambda choice: CommandBackend(choice),
}


class BuiltInPlugin:
    """A class, because pluggy reads every attribute of a plugin module, which would resolve the lazy imports."""

    def pytest_upkeep_passes(self) -> Iterable[Pass]:
        return load_built_in_passes()

    def pytest_upkeep_gates(
        self, workspace: Workspace, backends: Sequence[Backend], backup_store: BackupStore
    ) -> Iterable[Gate]:
        yield from check_built_in_gates(workspace)
        if workspace.settings.fix or (workspace.run_state.directory / "landing.json").exists():
            yield from check_repair_gates(workspace.settings, workspace.run_state, backup_store)
        yield from check_airlock_gates(workspace.settings, workspace.run_state, backends)

    def pytest_upkeep_backend(self, choice: Choice) -> Backend | None:
        create_backend = BACKEND_FACTORIES.get(choice.name)
        return create_backend(choice) if create_backend else None

    def pytest_upkeep_event(self, event: Event, workspace: Workspace) -> None:
        if workspace.settings.notify:
            notify_event(event, workspace.settings, workspace.root, workspace.run_state)

    def pytest_upkeep_report(self, run: Run, workspace: Workspace) -> None:
        if workspace.settings.notify:
            notify_run(run, workspace.settings, workspace.root, workspace.run_state)
        if workspace.settings.report:
            settings = workspace.settings
            write_reports(run, Path(settings.report), compact=settings.compact, security=settings.security)
