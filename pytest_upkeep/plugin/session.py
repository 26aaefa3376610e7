"""The plugin of the audit's own pytest session. It starts the controller or an xdist worker."""

import sys
from collections.abc import Generator
from functools import partial

import pytest

from ..audit.workspace import open_workspace
from ..errors import UpkeepError, format_os_error, suggest_close_match
from ..flags import FLAGS
from ..host.crashes import describe_error, report_crash
from . import arguments, compat, options
from .consent import CONFTEST
from .launch import hide_client_modules
from .runner import run_audit

pytest_plugins = ["pytest_upkeep.plugin.fixtures"]


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_options(parser)
    group = parser.getgroup("upkeep")
    group.addoption("--upkeep", action="store_true", help="audit the repository; implied here")
    # The ledger stands in for pytest's cache, which would write into the work tree.
    group.addoption("--lf", "--last-failed", action="store_true", dest="last_failed", help="only what failed last time")
    group.addoption("--ff", "--failed-first", action="store_true", help="open failures come first in any case")


def pytest_load_initial_conftests(parser: pytest.Parser, args: list[str]) -> None:
    """Reject an unknown option. pytest's own message would name a configuration file that the user never gave."""
    _, unknown = parser.parse_known_and_unknown_args(args[: args.index("--")] if "--" in args else args)
    if option := next((word.partition("=")[0] for word in unknown if word.startswith("-")), ""):
        hint = suggest_close_match(option.lstrip("-").removeprefix("upkeep-"), FLAGS).replace("'", "'--upkeep-", 1)
        raise pytest.UsageError(f"The audit has no option {option!r}.{hint} See `upkeep audit --help`.")


def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """On the controller, run the audit. xdist's implementation of this hook has already resolved `-n`."""
    option = config.option
    if option.help or option.version or option.markers or compat.get_worker_input(config):
        return None
    config.pluginmanager.register(InternalErrorReporter())
    flags = options.get_provided_flags(option) | ({"dry-run": True} if option.collectonly else {})
    try:
        with open_workspace(arguments.find_start_directory(option.file_or_dir), flags) as workspace:
            return run_audit(workspace, partial(arguments.build_selection, option, workspace.git), config).exit_code
    except UpkeepError as error:
        raise pytest.UsageError(str(error)) from None
    except OSError as error:
        print(f"Exit: {format_os_error(error)}", file=sys.stderr)
        return pytest.ExitCode.INTERNAL_ERROR
    except KeyboardInterrupt:
        print("Exit: Interrupted.", file=sys.stderr)
        return pytest.ExitCode.INTERRUPTED


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    if worker_input := compat.get_worker_input(config):
        hide_client_modules()
        from .distributed.worker import start_worker  # not lazy: pluggy would resolve that on the controller too

        start_worker(config, worker_input)


class InternalErrorReporter:
    """Registered on the controller only: a worker must go on to send its traceback to the controller."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        """Exit before pytest's own implementation of this hook prints the traceback."""
        pytest.exit(describe_error(excinfo.value), pytest.ExitCode.INTERNAL_ERROR)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Log an unexpected exception in an item. One from the client's conftest keeps its own message."""
    report = yield
    if not report.failed or not call.excinfo:
        return report
    error = call.excinfo.value
    is_from_client = any(str(frame.path).endswith(CONFTEST) for frame in call.excinfo.traceback)
    if isinstance(error, Exception) and not isinstance(error, UpkeepError | OSError) and not is_from_client:
        report.longrepr = report_crash(error)
    return report
