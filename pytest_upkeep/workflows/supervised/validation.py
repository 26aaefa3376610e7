"""Choose the validation commands of a supervised run."""

from pathlib import Path

import msgspec

from ...audit.run_state import RunState
from ...errors import UsageError
from ...host.git import Git
from ...repair.check_discovery import discover_check_commands
from ...settings import Settings
from . import goal_files
from .journal import Journal

NO_CHECK_MESSAGE = (
    "No command can validate this work: none is configured, and no test command was found. "
    "Give one with --check CMD, or accept unvalidated work with --no-check."
)


def select_checks(settings: Settings, git: Git, run_state: RunState, journal: Journal) -> tuple[str, ...]:
    """Return the commands that validate the run: the configured ones, or else the project's test command.

    Raises `UsageError` if some work would have no check and `journal.no_check` is false.
    """
    if journal.no_check:
        return ()
    if any(command.strip() for command in settings.check) or not _needs_shared_check(run_state, journal):
        return settings.check
    discovered = discover_check_commands(git)
    if not discovered:
        raise UsageError(NO_CHECK_MESSAGE)
    return tuple(discovered)


def edits_code(journal: Journal) -> bool:
    """Return whether the run's recipe may change the repository."""
    return journal.recipe != "draft-goals"


def _needs_shared_check(run_state: RunState, journal: Journal) -> bool:
    """Return whether the run may do work that has no `checks` of its own."""
    if journal.recipe == "build" and journal.options.get("plan"):
        plan = msgspec.convert(journal.options["plan"], goal_files.PlanFile)
        return not all(plan_slice.checks for plan_slice in plan.slices)
    if journal.recipe != "goals":
        return edits_code(journal)
    path = Path(journal.text)
    unchecked_goals = [
        goal for goal in goal_files.read_goals(path).goals if goal.status == "pending" and not goal.checks
    ]
    if journal.options.get("fresh") and not journal.stages:
        return bool(unchecked_goals)
    return any(
        goal_files.get_goal_status(run_state.ledger, path, goal, journal.tips).status != "done"
        for goal in unchecked_goals
    )
