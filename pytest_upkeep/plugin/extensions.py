"""Loading the built-in plugin, third-party plugins and the client's conftest, and calling their hooks."""

import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.metadata import entry_points
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

import pytest

from ..airlock.backends.base import Backend, Choice
from ..airlock.client import Airlock
from ..airlock.review.context import load_guidance
from ..audit.findings import baseline
from ..audit.pass_registry import PassRegistry, load_built_in_passes
from ..audit.rules import Pass
from ..audit.targets import exclude_reports
from ..audit.workspace import Workspace
from ..errors import UpkeepError, UsageError, suggest_close_match
from ..host.backup_store import BackupStore
from ..host.git import Git
from ..host.paths import resolve_path
from ..records import Event, Gate, Run
from . import built_in, hookspecs
from .compat import get_fixture_scope, require_supported_pytest
from .consent import CONFTEST, should_load_conftest
lazy from ..repair.context import RepairContext
lazy from ..repair.patch import Patch
lazy from ..repair.task import Task

CONFTEST_PLUGIN_NAME = "upkeep_client"  # pytest drops the fixtures of a plugin whose name ends in conftest.py


class Extensions:
    """The hooks in force for a repository. Inside a pytest session, pass that session's plugin manager."""

    def __init__(
        self, root: Path, manager: pytest.PytestPluginManager | None = None, *, load_conftest: bool | None = None
    ) -> None:
        """By default, `load_conftest` follows the user's trust in the clone that holds the working directory."""
        require_supported_pytest()
        if load_conftest is None:
            load_conftest = should_load_conftest(root, Path.cwd())
        self.closed_gates: list[Gate] = []
        self._root = root
        self._manager = manager or pytest.PytestPluginManager()
        self._manager.add_hookspecs(hookspecs)
        self._built_in_plugin = built_in.BuiltInPlugin()
        self._manager.register(self._built_in_plugin)
        self.hook = self._manager.hook
        with self.translate_errors():
            self.plugins = [entry.load() for entry in entry_points(group="pytest_upkeep")]
            self.conftest = _load_conftest(root / CONFTEST) if load_conftest and (root / CONFTEST).is_file() else None
            for plugin in self.plugins:
                self._manager.register(plugin)
            if self.conftest:
                self._manager.register(self.conftest, CONFTEST_PLUGIN_NAME)
                self.plugins.append(self.conftest)
            self._manager.check_pending()

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Turn an exception from a plugin's code into a `UsageError` that names its location."""
        try:
            yield
        except UpkeepError:
            raise
        except Exception as error:
            frames: list[traceback.FrameSummary | SyntaxError] = [*traceback.extract_tb(error.__traceback__)]
            if isinstance(error, SyntaxError):
                frames.append(error)
            line_numbers = [frame.lineno for frame in frames if str(frame.filename).endswith(CONFTEST)]
            origin = f"{CONFTEST}, line {line_numbers[-1]}," if line_numbers else "An upkeep plugin"
            raise UsageError(f"{origin} raised {type(error).__name__}: {error}. Fix it.") from error

    def build_pass_registry(self, workspace: Workspace) -> PassRegistry:
        with self.translate_errors():
            passes = [*result for result in self.hook.pytest_upkeep_passes()]
        passes += [value for value in vars(self.conftest or object).values() if isinstance(value, Pass)]
        checks = [rule.check for upkeep_pass in passes for rule in upkeep_pass.rules]
        files = {Path(check.__code__.co_filename) for check in checks if hasattr(check, "__code__")}
        files.update((self._root / CONFTEST).parent.rglob("*.py"))
        for implementation in self.hook.pytest_upkeep_passes.get_hookimpls():
            if implementation.plugin not in (self._built_in_plugin, self.conftest):
                files.update(_list_package_files(implementation.function))
        if self.conftest and len(passes) > len(load_built_in_passes()):
            files.update(_list_conftest_directory(workspace.git))
        return PassRegistry(passes, workspace.settings, filter(Path.is_file, files))

    def evaluate_gates(
        self, workspace: Workspace, backends: Sequence[Backend], backup_store: BackupStore
    ) -> list[Gate]:
        with self.translate_errors():
            results = self.hook.pytest_upkeep_gates(workspace=workspace, backends=backends, backup_store=backup_store)
            gates = [*result for result in reversed(results)]
        for gate in gates:
            if not isinstance(gate, Gate):
                raise UsageError(f"pytest_upkeep_gates must yield Gate instances, got {gate!r}.")
        return [*self.closed_gates, *gates]

    def send_report(self, run: Run, workspace: Workspace) -> None:
        with self.translate_errors():
            self.hook.pytest_upkeep_report(run=run, workspace=workspace)

    def get_recipes(self) -> dict[str, Callable[..., None]]:
        with self.translate_errors():
            results = reversed(self.hook.pytest_upkeep_recipes())
            return {name: self.translate_errors()(recipe) for recipes in results for name, recipe in recipes.items()}

    def send_event(self, event: Event, workspace: Workspace) -> None:
        with self.translate_errors():
            self.hook.pytest_upkeep_event(event=event, workspace=workspace)

    def create_backends(self, workspace: Workspace) -> list[Backend]:
        """Return the configured backend and its fallback, where there are any."""
        settings = workspace.settings
        if not settings.backend:
            return []
        private_paths = (workspace.root, workspace.git.common_directory, workspace.run_state.directory)
        choices = [Choice(settings.backend, settings.endpoint, settings, private_paths)]
        if settings.fallback:
            choices.append(Choice(settings.fallback, settings.fallback_endpoint, settings, private_paths))
        return [self._create_backend(choice) for choice in choices]

    def _create_backend(self, choice: Choice) -> Backend:
        with self.translate_errors():
            backends: list[Backend] = self.hook.pytest_upkeep_backend(choice=choice)
        if not backends:
            names = built_in.BACKEND_FACTORIES
            hint = suggest_close_match(choice.name, names) or f" Use one of: {', '.join(names)}."
            raise UsageError(f"There is no backend {choice.name!r}.{hint}")
        return backends[0]

    def create_repair_context(self, workspace: Workspace, registry: PassRegistry, airlock: Airlock) -> RepairContext:
        """Return the context for repairs to the checkout. Replace its `git` to repair another tree."""

        def collect_vetoes(task: Task, patch: Patch) -> list[str]:
            with self.translate_errors():
                return [str(reason) for reason in self.hook.pytest_upkeep_veto(task=task, patch=patch) if reason]

        return RepairContext(
            workspace, registry, airlock, workspace.git, load_guidance(workspace.configuration), collect_vetoes
        )

    def get_fixture_scopes(self) -> dict[str, object]:
        """Return the scope of each fixture that a plugin or the conftest defines, by name."""
        definitions = (get_fixture_scope(value) for plugin in self.plugins for value in vars(plugin).values())
        return dict(filter(None, definitions))

    def create_fixture_plugins(self) -> list[ModuleType]:
        """Return a copy of each plugin with its fixtures and without its hooks, which must run only once."""
        copies = []
        for index, plugin in enumerate(self.plugins):
            copy = ModuleType(f"upkeep_fixtures_{index}")
            vars(copy).update({name: value for name, value in vars(plugin).items() if get_fixture_scope(value)})
            copies.append(copy)
        return copies

    @property
    def affects_items(self) -> bool:
        """Whether any plugin defines fixtures or pytest hooks, which a replayed item would bypass."""
        return any(
            (name.startswith("pytest_") and not name.startswith("pytest_upkeep")) or get_fixture_scope(value)
            for plugin in self.plugins
            for name, value in vars(plugin).items()
        )


def _list_package_files(function: Callable[..., object]) -> list[Path]:
    """Return the files of the package that defines `function`, since its rules may depend on any of them."""
    file = Path(function.__code__.co_filename)
    package = file.parent.rglob("*") if (file.parent / "__init__.py").exists() else [file]
    return [path for path in package if path.suffix != ".pyc"]


def _list_conftest_directory(git: Git) -> list[Path]:
    """Return the files in `.upkeep/` that a client's rules may read, such as a list of names."""
    paths = exclude_reports(git.list_files(CONFTEST.partition("/")[0]))
    return [resolve_path(git.root, path) for path in paths if path != baseline.PATH and not path.endswith(".pyc")]


def _load_conftest(path: Path) -> ModuleType:
    # Not imported, since that would leave a __pycache__ directory in the work tree.
    spec = ModuleSpec(CONFTEST_PLUGIN_NAME, SourceFileLoader(CONFTEST_PLUGIN_NAME, str(path)), origin=str(path))
    module = sys.modules[CONFTEST_PLUGIN_NAME] = module_from_spec(spec)
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module
