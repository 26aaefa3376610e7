"""The gates, ledger, airlock and backup store of one command, each resolved once through its fixture."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property
from types import ModuleType
from typing import Any

import pytest

from ..airlock.backends.base import Backend
from ..airlock.call_service import ModelCallService
from ..airlock.client import Airlock
from ..audit.workspace import Workspace
from ..errors import UsageError
from ..host.backup_store import BackupStore
from ..records import REPOSITORY, Gate, Target
from . import compat, fixtures
from .execution_plan import FileJob
from .extensions import Extensions
from .items import create_target_file
from .launch import FIXTURE_SESSION

GATES, LEDGER, AIRLOCK, BACKUP = SERVICE_FIXTURES = ("upkeep_gates", "upkeep_ledger", "upkeep_airlock", "upkeep_backup")


class Services:
    """Items and workflows both get their services here. pytest's fixture machinery starts only for an override."""

    def __init__(self, workspace: Workspace, extensions: Extensions, defaults: dict[str, Any] | None = None) -> None:
        """`defaults` replaces built-in services, by fixture name."""
        self._workspace = workspace
        self._extensions = extensions
        self._defaults = defaults or {}
        self._resolved: dict[str, Any] = {}
        self._override_scopes = extensions.get_fixture_scopes()
        if LEDGER in self._override_scopes and not workspace.run_state.is_ledger_overridden:
            workspace.run_state.override_ledger(self._resolve(LEDGER))

    @property
    def gates(self) -> list[Gate]:
        gates = self._resolve(GATES)
        if not isinstance(gates, list | tuple) or not all(isinstance(gate, Gate) for gate in gates):
            raise UsageError(f"The {GATES} fixture must return a list of Gate instances, got {gates!r}.")
        return list(gates)

    @property
    def airlock(self) -> Airlock:
        airlock: Airlock = self._resolve(AIRLOCK)
        return airlock

    @property
    def backup_store(self) -> BackupStore:
        backup_store: BackupStore = self._resolve(BACKUP)
        return backup_store

    @property
    def backends(self) -> Sequence[Backend]:
        """The airlock's backends. Unless the fixture is overridden, this does not create the airlock."""
        if AIRLOCK in self._override_scopes:
            return getattr(self.airlock, "backends", self._configured_backends)
        return self._configured_backends

    @cached_property
    def call_service(self) -> ModelCallService:
        """The budget and log that every model call of this command goes through."""
        return ModelCallService(self._workspace.settings, self._workspace.run_state)

    def provide_fixtures(self, config: pytest.Config) -> None:
        """Give the items of `config` these services, so that no session-scoped override runs a second time."""
        config.stash[fixtures.GET_DEFAULT_SERVICE] = self._get_default
        plugin = ModuleType("upkeep_resolved_services")
        for name in SERVICE_FIXTURES:
            if self._override_scopes.get(name) == "session":
                setattr(plugin, name, self._create_fixture(name))
        config.pluginmanager.register(plugin)

    def use_gates(self, gates: list[Gate]) -> None:
        """Adopt `gates` that another process evaluated."""
        self._defaults[GATES] = self._resolved[GATES] = gates

    def _create_fixture(self, name: str) -> object:
        @pytest.fixture(scope="session", name=name)
        def get_resolved_service() -> Any:
            return self._resolve(name)

        return get_resolved_service

    def _resolve(self, name: str) -> Any:
        if name not in self._resolved:
            is_overridden = name in self._override_scopes
            self._resolved[name] = self._evaluate_override(name) if is_overridden else self._get_default(name)
        return self._resolved[name]

    def _evaluate_override(self, name: str) -> Any:
        try:
            with self._extensions.translate_errors():
                return self._get_fixture_value(name)
        except (pytest.fail.Exception, pytest.skip.Exception) as outcome:
            raise UsageError(f"The {name} fixture gave no value: {outcome}. To stop a run, close a gate.") from None

    def _get_default(self, name: str) -> Any:
        if name not in self._defaults:
            self._defaults[name] = self._create_default(name)
        return self._defaults[name]

    def _create_default(self, name: str) -> Any:
        workspace = self._workspace
        if name == GATES:
            return self._extensions.evaluate_gates(workspace, self.backends, self.backup_store)
        if name == AIRLOCK:
            return Airlock(workspace.settings, self._configured_backends, self.call_service)
        if name == BACKUP:
            return BackupStore(workspace.root, workspace.settings)
        return workspace.run_state.ledger

    @cached_property
    def _configured_backends(self) -> list[Backend]:
        return self._extensions.create_backends(self._workspace)

    @cached_property
    def _get_fixture_value(self) -> Callable[[str], Any]:
        """A fixture request in a separate session that lasts as long as the command. Its target is the repository."""
        resources: ExitStack = self._workspace.run_state.resources
        config = resources.enter_context(compat.open_config(FIXTURE_SESSION, [fixtures]))
        config.stash[fixtures.GET_DEFAULT_SERVICE] = self._get_default
        for plugin in self._extensions.create_fixture_plugins():
            config.pluginmanager.register(plugin)
        job = FileJob(Target(REPOSITORY), {})
        request = compat.open_fixture_request(config, lambda session, root: create_target_file(session, root, job))
        return resources.enter_context(request)
