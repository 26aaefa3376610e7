"""`upkeep tell`, `ask`, `stop` and `next`: control a supervised run from another process."""

from pathlib import Path
from typing import Any

import click

from ..audit.workspace import Workspace, open_workspace
from ..errors import UsageError
from ..workflows.supervised import control
from .options import with_flags, with_workspace
from .output import print_line


@click.command("tell")
@click.argument("text")
@with_workspace()
def send_message(workspace: Workspace, text: str) -> None:
    """Interrupt the agent with an instruction that applies to the rest of the run. The judge receives TEXT too."""
    status = control.send_message(workspace.run_state.directory, text)
    if status.state == "running":
        print_line(f"Sent the message to the run, at {status.stage}.")
    else:
        print_line("The run will receive the message when you resume it.")


@click.command("ask")
@click.argument("question")
@with_flags("backend", "command", "endpoint", "model", "effort", "timeout", "max-tokens", "max-dollars")
def ask_question(flags: dict[str, Any], question: str) -> None:
    """Ask a model about the work so far. This changes nothing, and does not interrupt the run."""
    with open_workspace(Path.cwd(), flags, "ask") as workspace:
        print_line(control.ask_question(workspace, question, flags))


@click.command("stop")
@with_workspace()
def stop_run(workspace: Workspace) -> None:
    """Stop the run. Its commits are kept, and --resume continues it."""
    status = control.request_stop(workspace.run_state.directory)
    print_line(f"Stopping the run, at {status.stage}.")


@click.command("next")
@click.option("--accept", is_flag=True, help="continue with the proposed objective")
@click.option("--change", metavar="OBJECTIVE", help="continue with this objective instead")
@click.option("--reject", is_flag=True, help="do not continue")
@with_workspace()
def decide_proposal(workspace: Workspace, accept: bool, change: str | None, reject: bool) -> None:
    """Show the objective that the planner proposes, or decide on it."""
    if sum((accept, reject, change is not None)) > 1:
        raise UsageError("--accept, --change and --reject are mutually exclusive.")
    state_directory = workspace.run_state.directory
    if reject:
        control.reject_proposal(state_directory)
        print_line("Rejected.")
    elif accept or change is not None:
        status = control.accept_proposal(state_directory, change)
        print_line("Accepted." if status.state == "running" else "Accepted. To start it: upkeep run --resume")
    elif proposal := control.get_proposal(state_directory):
        print_line(f"{proposal.objective}\n\nIt is {proposal.state}. Use --accept, --change OBJECTIVE or --reject.")
    else:
        print_line("No next objective is proposed.")
