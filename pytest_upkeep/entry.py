"""All that an ordinary pytest run loads. With `--upkeep` it starts a clean session.

The imports are inside the functions, because pluggy reads every attribute of a plugin and would resolve lazy ones.

PYTEST_DONT_REWRITE
"""

from collections.abc import Generator

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("upkeep", "repository maintenance passes")
    group.addoption("--upkeep", action="store_true", help="audit the repository instead of running its tests")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    known_args = early_config.known_args_namespace
    if known_args.help:
        from .plugin.options import add_options

        add_options(parser)
    elif known_args.upkeep:
        # The client's conftests and options belong to its tests: neither may load or start anything.
        args[:] = ["--upkeep", "--noconftest"]
        early_config.known_args_namespace = parser.parse_known_args(args)
    elif upkeep_option := next((arg for arg in args if arg.startswith("--upkeep-")), ""):
        raise pytest.UsageError(f"{upkeep_option.partition('=')[0]} does nothing without --upkeep. Add --upkeep.")
    return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if not config.option.upkeep or config.option.help:
        return None
    from .errors import UsageError
    from .plugin.launch import PytestCommand, launch_audit

    try:
        return launch_audit(config.invocation_params.args, config.getini("pythonpath"), [PytestCommand()])
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None
