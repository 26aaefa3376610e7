"""All access to the private APIs of pytest and xdist. The imports are lazy, so that the version check runs first."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest
lazy from _pytest.assertion.rewrite import AssertionRewritingHook
lazy from _pytest.config import _prepareconfig
lazy from _pytest.fixtures import FixtureFunctionDefinition
lazy from _pytest.main import pytest_cmdline_main
lazy from _pytest.mark.expression import Expression
lazy from _pytest.runner import runtestprotocol
lazy from xdist.scheduler import LoadFileScheduling

from ..errors import UsageError

MINIMUM_PYTEST_VERSION = (8, 4)


def require_supported_pytest() -> None:
    if pytest.version_tuple[:2] < MINIMUM_PYTEST_VERSION:
        minimum = ".".join(map(str, MINIMUM_PYTEST_VERSION))
        raise UsageError(
            f"pytest-upkeep requires pytest {minimum} or later, but {pytest.__version__} is installed. "
            f"Run `pip install 'pytest>={minimum}'`, or install pytest-upkeep in an environment of its own."
        )


def is_assertion_rewriter(finder: object) -> bool:
    return isinstance(finder, AssertionRewritingHook)


def compile_keyword_expression(text: str) -> Callable[[Any], bool]:
    """Compile a `-k` expression. The result evaluates it, given a function that tests one word."""
    return Expression.compile(text).evaluate


def run_item_unlogged(item: pytest.Item, next_item: pytest.Item | None) -> list[pytest.TestReport]:
    """Run `item`, and return its reports without passing them to `pytest_runtest_logreport`."""
    return runtestprotocol(item, log=False, nextitem=next_item)


@contextmanager
def open_config(args: Sequence[str], plugins: Sequence[object] = ()) -> Iterator[pytest.Config]:
    """Build the configuration that `pytest.main(args, plugins)` would use, without starting a session."""
    config = _prepareconfig(list(args), list(plugins))
    try:
        yield config
    finally:
        config._ensure_unconfigure()


def run_session(config: pytest.Config) -> int:
    """Collect and run the items of `config`, and return the exit code."""
    return int(pytest_cmdline_main(config))


class InMemoryModule(pytest.Module):
    """A module node whose tests come from `test_module`, so that the file at its path is never imported."""

    test_module: ModuleType

    def _getobj(self) -> ModuleType:
        return self.test_module


def get_fixture_scope(value: object) -> tuple[str, object] | None:
    """Return the name and scope of the fixture that `value` defines, or None if it is not a fixture."""
    if not isinstance(value, FixtureFunctionDefinition):
        return None
    return value.name, value._fixture_function_marker.scope


class _FixtureRequester(pytest.Function):
    def setup(self) -> None:
        """Skip the autouse fixtures, which belong to the audit's items."""


@contextmanager
def open_fixture_request(
    config: pytest.Config, create_module: Callable[[pytest.Session, Path], pytest.Module]
) -> Iterator[Callable[[str], Any]]:
    """Yield a function that returns a fixture's value, outside any test. The fixtures are torn down on exit."""
    session = pytest.Session.from_config(config)
    config._do_configure()
    config.hook.pytest_sessionstart(session=session)
    item = _FixtureRequester.from_parent(create_module(session, config.rootpath), name="services", callobj=lambda: None)
    session._setupstate.setup(item)
    try:
        yield item._request.getfixturevalue
    finally:
        session._setupstate.teardown_exact(None)


def get_worker_input(config: pytest.Config) -> dict[str, Any] | None:
    """Return what the controller sent to this xdist worker, or None on the controller."""
    return getattr(config, "workerinput", None)


def set_worker_arguments(config: pytest.Config, args: Sequence[str]) -> None:
    """Set the command line that xdist gives to its workers."""
    config.invocation_params = dataclasses.replace(config.invocation_params, args=tuple(args))


def disable_worker_rsync(config: pytest.Config, specs: Sequence[Any]) -> None:
    """Stop xdist from copying pytest into a remote checkout, which has its own and must not change."""
    distributed_session: Any = config.pluginmanager.get_plugin("dsession")
    distributed_session.nodemanager.roots = []
    for spec in specs:
        if spec.chdir == "pyexecnetcache":
            spec.chdir = None


def create_file_scheduler(config: pytest.Config, log: Any, lost_node_ids: list[str]) -> Any:
    """Return a scheduler that sends whole files to workers, and does not requeue the file of a crashed worker.

    xdist would run that file again on each new worker, and pay for its review each time. It reports one item of the
    file as crashed; the scheduler puts the other unfinished ones in `lost_node_ids`.
    """

    class FileScheduler(LoadFileScheduling):  # type: ignore[misc]
        def _split_scope(self, nodeid: str) -> str:
            return nodeid.rpartition("::upkeep[")[0]

        def remove_node(self, node: Any) -> str | None:
            workload = self.assigned_work[node]
            crashed_path = next((path for path, items in workload.items() if not all(items.values())), None)
            pending = []
            if crashed_path is not None:
                pending = [node_id for node_id, is_done in workload.pop(crashed_path).items() if not is_done]
            super().remove_node(node)
            lost_node_ids[:] = pending[1:]
            return pending[0] if pending else None

    return FileScheduler(config, log)
