"""Inspect and control the latest supervised run from another process: the CLI, a chat bot or the dashboard.

A function that cannot act raises an `UpkeepError` with a message for the user. Only `ask_question` is slow.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...audit.workspace import Workspace
from ...errors import UpkeepError, UsageError
from ...host.locks import is_lock_held
from .journal import (
    LOCK_NAME,
    ObjectiveProposal,
    PlanSummary,
    RunDirectory,
    StageReview,
    SupervisedRunStatus,
    list_run_directories,
)
lazy from .questions import answer_question

MAX_TEXT_LENGTH = 100_000  # characters


def get_run_status(state_directory: Path) -> SupervisedRunStatus | None:
    """Return the status of the latest run, or None if there is no run."""
    run_directories = list_run_directories(state_directory)
    if not run_directories:
        return None
    latest = run_directories[0]
    status = latest.read_status()
    if status.state == "running" and not is_lock_held(state_directory / f"{LOCK_NAME}.lock"):
        status = latest.read_status()  # the run may have finished between the first read and the lock check
        if status.state == "running":
            status.state = "killed"
    status.proposal = latest.apply_decision(status.proposal)
    return status


def get_plan(state_directory: Path) -> PlanSummary | None:
    status = get_run_status(state_directory)
    return status.plan if status else None


def get_last_review(state_directory: Path) -> StageReview | None:
    """Return the judge's most recent verdict."""
    status = get_run_status(state_directory)
    return status.review if status else None


def get_proposal(state_directory: Path) -> ObjectiveProposal | None:
    """Return the next objective that the planner has proposed, until work on it starts."""
    status = get_run_status(state_directory)
    return status.proposal if status else None


def send_message(state_directory: Path, text: str) -> SupervisedRunStatus:
    """Interrupt the current model call, and add `text` to every later one. A halted run reads it on resuming."""
    status, run_directory = _require_latest_run(state_directory)
    if status.state == "done":
        raise UpkeepError("The last run is done, so it cannot receive a message. Start another with `upkeep run`.")
    run_directory.write_message(validate_user_text(text))
    return status


def request_stop(state_directory: Path) -> SupervisedRunStatus:
    """Make the run halt at its next poll. It can be resumed."""
    status, run_directory = _require_latest_run(state_directory)
    if status.state != "running":
        raise UpkeepError(f"Nothing is running: the last run is {status.state}.")
    run_directory.write_stop_request()
    return status


def ask_question(workspace: Workspace, question: str, flags: Mapping[str, Any] | None = None) -> str:
    """Return a model's answer to `question`, from a read-only copy of the work so far. The run is not affected.

    The call uses the run's backend and settings, overridden by `flags`.
    """
    status, run_directory = _require_latest_run(workspace.run_state.directory)
    return answer_question(workspace, flags or {}, run_directory, status, validate_user_text(question))


def accept_proposal(state_directory: Path, objective: str | None = None) -> SupervisedRunStatus:
    """Accept the proposal, or `objective` instead. Unless the run is waiting, `upkeep run --resume` starts it."""
    status, run_directory, proposal = _require_proposal(state_directory)
    accepted_objective = proposal.objective if objective is None else validate_user_text(objective)
    status.proposal = ObjectiveProposal(proposal.stage, accepted_objective, "accepted")
    run_directory.write_decision(status.proposal)
    return status


def reject_proposal(state_directory: Path) -> SupervisedRunStatus:
    status, run_directory, proposal = _require_proposal(state_directory)
    status.proposal = ObjectiveProposal(proposal.stage, proposal.objective, "rejected")
    run_directory.write_decision(status.proposal)
    return status


def validate_user_text(text: str) -> str:
    """Return `text` stripped and encodable as UTF-8. Raise `UsageError` if it is empty or too long."""
    if not text.strip():
        raise UsageError("The text is empty. Give it as one quoted argument.")
    if len(text) > MAX_TEXT_LENGTH:
        raise UsageError(f"The text is longer than {MAX_TEXT_LENGTH:,} characters. Shorten it.")
    return text.strip().encode(errors="replace").decode()


def _require_latest_run(state_directory: Path) -> tuple[SupervisedRunStatus, RunDirectory]:
    status = get_run_status(state_directory)
    if not status:
        raise UpkeepError("There is no supervised run here. Start one with `upkeep run`, or give its --state.")
    return status, RunDirectory(state_directory, status.id)


def _require_proposal(state_directory: Path) -> tuple[SupervisedRunStatus, RunDirectory, ObjectiveProposal]:
    status, run_directory = _require_latest_run(state_directory)
    if not status.proposal:
        raise UpkeepError("No next objective is proposed. A run with --planner=record or auto may propose one.")
    return status, run_directory, status.proposal
