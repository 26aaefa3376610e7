"""Starting the audit as a pytest session of its own, which the client's test set-up cannot reach."""

import gc
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pytest

from ..host.crashes import describe_error, report_background_crashes
from .compat import is_assertion_rewriter, require_supported_pytest
from .consent import apply_noconftest

_UNUSED_PLUGINS = (
    "cacheprovider",
    "stepwise",
    "doctest",
    "unittest",
    "unraisableexception",
    "threadexception",
    "pastebin",
    "pytest_upkeep.entry",
)
_ISOLATION = [
    f"--config-file={os.devnull}",
    "--rootdir=.",
    "--noconftest",
    "--disable-plugin-autoload",
    "--assert=plain",
    *(f"-pno:{name}" for name in _UNUSED_PLUGINS),
]
CLEAN_SESSION = [
    *_ISOLATION,
    "--no-header",
    "--tb=no",  # pytest's own list of failures takes quadratic time; the terminal summary prints a capped one
    "-rN",
    "-ppytest_upkeep.plugin.session",
    "-pxdist.plugin",
    "-opython_functions=upkeep",
    "-oconsole_output_style=classic",
]
# The session that evaluates overrides of the service fixtures. It runs no item and prints nothing.
FIXTURE_SESSION = [*_ISOLATION, "--capture=no", *(f"-pno:{name}" for name in ("terminal", "logging", "faulthandler"))]


class PytestCommand:
    """A marker plugin: the user ran `pytest --upkeep`, and so consents to conftest files, as in any pytest run."""


def is_pytest_command(config: pytest.Config) -> bool:
    return any(isinstance(plugin, PytestCommand) for plugin in config.invocation_params.plugins or ())


def launch_audit(args: Sequence[str], client_directories: Iterable[Path] = (), plugins: Sequence[object] = ()) -> int:
    """Run the audit with the user's arguments. `client_directories` are those on `sys.path`."""
    require_supported_pytest()
    with isolate_from_client(client_directories), apply_noconftest("--noconftest" in args), report_background_crashes():
        try:
            return int(pytest.main([*CLEAN_SESSION, *args], list(plugins)))
        except Exception as error:  # pytest does not catch what is raised before or after the session
            print(f"upkeep: {describe_error(error)}", file=sys.stderr)
            return int(pytest.ExitCode.INTERNAL_ERROR)


def hide_client_modules(directories: Iterable[Path] = ()) -> None:
    """Remove the client's directories from `sys.path`, so that its `git.py` cannot shadow a library."""
    hidden = {Path.cwd(), *directories}
    sys.path[:] = [entry for entry in sys.path if Path(entry).absolute() not in hidden]


@contextmanager
def isolate_from_client(client_directories: Iterable[Path] = ()) -> Iterator[None]:
    """Keep the client's modules and pytest variables away from a session that starts inside this block."""
    path, finders, threshold = sys.path[:], sys.meta_path[:], gc.get_threshold()
    overridden = ("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTHONSAFEPATH")
    variables = {name: os.environ.pop(name) for name in overridden if name in os.environ}
    os.environ["PYTHONSAFEPATH"] = "1"  # a worker starts with `python -c`, which would import from the repository
    hide_client_modules(client_directories)
    # The outer pytest would rewrite each of our modules: on every run, where it cannot write bytecode.
    sys.meta_path[:] = [finder for finder in finders if not is_assertion_rewriter(finder)]
    gc.set_threshold(1_000_000)  # syntax trees and reports hold no cycles, and scanning them costs a third of a run
    try:
        yield
    finally:
        gc.freeze()  # or the deferred collection runs now, and is a tenth of a quick run
        gc.set_threshold(*threshold)
        sys.path[:], sys.meta_path[:] = path, finders
        os.environ.pop("PYTHONSAFEPATH", None)
        os.environ.update(variables)
