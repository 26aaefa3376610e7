"""Runs a workflow for a subcommand, and prints its summary."""

import shutil
import sys
from collections.abc import Callable

import click

from ..audit.workspace import Workspace
from ..errors import UsageError
from ..host.crashes import describe_error
from ..records import Run
from ..report.terminal import render_summary
from ..workflows.workflow import Workflow, get_exit_code


def run_workflow(workflow: Workflow, action: Callable[[], None]) -> int:
    """Run `action` and return the exit code. The run is recorded even if `action` raises, except on `UsageError`."""
    try:
        action()
    except UsageError:
        raise
    except Exception as error:
        workflow.record_stage("run", "error", describe_error(error))
    except KeyboardInterrupt:
        workflow.finish_run(interrupted=True)
        raise
    return print_summary(workflow.finish_run(), workflow.workspace)


def print_summary(run: Run, workspace: Workspace) -> int:
    """Print the terminal summary of `run`, and return its exit code."""
    width = shutil.get_terminal_size().columns
    summary = render_summary(
        run, workspace.root, workspace.run_state, workspace.configuration, width=width, colour=sys.stdout.isatty()
    )
    click.echo(summary, nl=False)
    return get_exit_code(run)
