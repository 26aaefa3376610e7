"""The `upkeep` command: the subcommand table, and the error boundary that turns exceptions into exit codes."""

import atexit
import gc
import sys
from collections.abc import Callable, Sequence
from importlib import import_module

import click
from click.shell_completion import CompletionItem

from ..errors import UpkeepError, UsageError, format_os_error, suggest_close_match
from ..host.crashes import report_background_crashes, report_crash

# name: ("module:attribute" in this package, summary). A module is imported only when its command runs.
COMMANDS = {
    "audit": ("audit:run_audit_command", "Run the audit; the same as `pytest --upkeep`."),
    "init": ("init:initialize_repository", "Write settings, a conftest and, optionally, a CI job."),
    "trust": ("trust:set_trust", "Let upkeep run this clone's .upkeep/conftest.py."),
    "doctor": ("doctor:show_gates", "Show each gate, with the remedy for any that is closed."),
    "passes": ("passes:show_passes", "List the passes, or explain a pass or a rule."),
    "accept": ("baseline:accept_findings", "Write the current findings to the baseline, so that only new ones fail."),
    "dismiss": ("baseline:dismiss_findings", "Record that a finding is not a defect."),
    "status": ("status:show_status", "Show the last run and the current findings."),
    "ledger": ("ledger:ledger_group", "Query, export, merge or prune the ledger."),
    "restore": ("restore:restore_files", "List, diff and restore the backups that repairs made."),
    "secret": ("secret:secret_group", "Store keys and tokens in the system keyring."),
    "issues": ("issues:issues_group", "File findings as GitHub issues, and turn issues into pull requests."),
    "maintain": ("maintenance:run_maintenance", "Review the next slice, and open a pull request with one change."),
    "pr": ("maintenance:pull_request_group", "Review or simplify a pull request."),
    "run": ("supervised:run_objective", "Work on an objective until the checks and a judge agree."),
    "janitor": ("supervised:run_janitor", "Find, plan, implement and review a refactoring."),
    "build": ("supervised:run_build", "Plan a brief as slices, and implement each."),
    "goals": ("supervised:run_goals", "Work through a list of goals."),
    "tell": ("run_control:send_message", "Interrupt the supervised run with an instruction."),
    "ask": ("run_control:ask_question", "Ask a read-only question about the supervised run."),
    "stop": ("run_control:stop_run", "Stop the supervised run."),
    "next": ("run_control:decide_proposal", "Accept, change or reject the planner's next objective."),
    "schedule": ("schedule:schedule_group", "Schedule a command with systemd, launchd or cron."),
    "notify": ("notify:notify_group", "Test the notification URLs, and manage the outbox."),
    "serve": ("serve:run_server", "Accept commands from GitHub and chat, and serve a live page."),
    "completion": ("completion:print_completion_script", "Print the completion script for a shell."),
}

EXIT_FAILED, EXIT_INTERRUPTED, EXIT_INTERNAL_ERROR, EXIT_USAGE = 1, 2, 3, 4  # as in pytest

CONTEXT_SETTINGS = {
    "help_option_names": ["-h", "--help"],
    "max_content_width": 120,
    # Error messages name options in pytest's form, so every command accepts `--upkeep-model` for `--model`.
    "token_normalize_func": lambda token: token.removeprefix("upkeep-"),
}


class LazyCommandGroup(click.Group):
    """Lists and completes the subcommands from `COMMANDS`, without importing them."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            reference, _ = COMMANDS[cmd_name]
            module_name, _, attribute = reference.partition(":")
            command: click.Command = getattr(import_module(f".{module_name}", __package__), attribute)
            return command
        if ctx.resilient_parsing:
            return None
        raise click.UsageError(f"There is no command {cmd_name!r}.{suggest_close_match(cmd_name, COMMANDS)}", ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        commands = [
            CompletionItem(name, help=summary) for name, (_, summary) in COMMANDS.items() if name.startswith(incomplete)
        ]
        return [*commands, *click.Command.shell_complete(self, ctx, incomplete)]


@click.group("upkeep", cls=LazyCommandGroup, context_settings=CONTEXT_SETTINGS)
@click.version_option(package_name="pytest-upkeep")
def upkeep() -> None:
    """Repository maintenance passes as tests. Start with `upkeep audit`."""


def console() -> int:
    """The console script's entry point: `main`, with the garbage collector tuned for a short process."""
    # Cycle collection, mostly at exit, takes a tenth of a short command's time and frees almost nothing.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    return main()


def main(args: list[str] | None = None) -> int:
    """Run the command line `args` (default: `sys.argv`), and return the exit code."""
    with report_background_crashes():
        return run_with_error_handling(lambda: dispatch_command(args))


def dispatch_command(args: Sequence[str] | None) -> int:
    """Run the subcommand that `args` names, and return its exit code. Exceptions propagate."""
    return int(upkeep.main(args, "upkeep", standalone_mode=False) or 0)


def run_with_error_handling(command: Callable[[], int]) -> int:
    """Return the exit code of `command`. An exception becomes one line on stderr and a matching exit code."""
    try:
        return command()
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return 0
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        command_path = context.command_path if context else "upkeep"
        return _report_error(f"{error.format_message()} See `{command_path} --help`.", EXIT_USAGE)
    except UsageError as error:
        return _report_error(str(error), EXIT_USAGE)
    except UpkeepError as error:
        return _report_error(str(error), EXIT_FAILED)
    except OSError as error:
        return _report_error(format_os_error(error), EXIT_FAILED)
    except click.Abort, KeyboardInterrupt:
        return _report_error("Interrupted.", EXIT_INTERRUPTED)
    except Exception as error:
        return _report_error(report_crash(error), EXIT_INTERNAL_ERROR)


def _report_error(message: str, exit_code: int) -> int:
    """Print `message` to stderr as one line of printable characters, and return `exit_code`."""
    line = " ".join(message.split())
    escaped = "".join(character if character.isprintable() else ascii(character)[1:-1] for character in line)
    print(f"upkeep: {escaped}", file=sys.stderr)
    return exit_code
