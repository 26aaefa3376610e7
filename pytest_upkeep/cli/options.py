"""Decorators that add the audit's flags to a subcommand, without the `--upkeep-` prefix."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from ..audit.workspace import open_workspace
from ..errors import UsageError
from ..flags import FLAGS
from ..plugin.consent import NOCONFTEST_HELP, apply_noconftest

type Callback = Callable[..., int | None]

MODEL_FLAGS = ("backend", "command", "endpoint", "model", "effort", "fallback", "prompt", "prompt-file", "timeout")
LIMIT_FLAGS = ("max-tokens", "max-dollars", "max-minutes")
REVIEW_FLAGS = ("budget", "concurrency")
REPAIR_FLAGS = ("check", "rounds")

json_option = click.option("--json", "as_json", is_flag=True, help="print JSON instead of a table")


def with_flags(*names: str) -> Callable[[Callback], Callback]:
    """Add the `FLAGS` in `names`, `--state`, `--profile` and `--noconftest`.

    The decorated function's first argument is a dict of the `FLAGS` that the command line sets.
    """
    parameter_names = {name: f"flag_{name.replace('-', '_')}" for name in (*names, "state", "profile")}

    def decorator(function: Callback) -> Callback:
        @wraps(function)
        def wrapper(noconftest: bool, **options: Any) -> int | None:
            values = {name: options.pop(parameter_name) for name, parameter_name in parameter_names.items()}
            flags = {name: value for name, value in values.items() if value not in (None, False, ())}
            with apply_noconftest(noconftest):
                return function(flags, **options)

        click.option("--noconftest", is_flag=True, help=NOCONFTEST_HELP)(wrapper)
        for name, parameter_name in reversed(parameter_names.items()):
            _create_flag_option(name, parameter_name)(wrapper)
        return wrapper

    return decorator


def _create_flag_option(name: str, parameter_name: str) -> Callable[[Callback], Callback]:
    metavar, help_text = FLAGS[name]
    if not metavar:
        return click.option(f"--{name}", parameter_name, help=help_text, is_flag=True)
    return click.option(
        f"--{name}", parameter_name, help=help_text, metavar=metavar.removesuffix("..."), multiple="..." in metavar
    )


def with_workspace(*names: str) -> Callable[[Callback], Callback]:
    """Like `with_flags`, but the first argument is the open `Workspace` of the current directory."""

    def decorator(function: Callback) -> Callback:
        @with_flags(*names)
        @wraps(function)
        def wrapper(flags: dict[str, Any], /, **options: Any) -> int | None:
            command = click.get_current_context().command_path.removeprefix("upkeep ")
            with open_workspace(Path.cwd(), flags, command) as workspace:
                return function(workspace, **options)

        return wrapper

    return decorator


def validate_check_options(flags: dict[str, Any], *, no_check: bool) -> None:
    """Raise `UsageError` if both `--check` and `--no-check` are set."""
    if no_check and "check" in flags:
        raise UsageError("--check and --no-check are mutually exclusive.")
