"""`upkeep run`, `janitor`, `build` and `goals`. Each converts its arguments to a `RecipeRequest`."""

import os
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click
import msgspec
from click.core import ParameterSource

from ..audit.run_state import RunState
from ..audit.workspace import Workspace, open_workspace
from ..config_files import read_text
from ..errors import UsageError
from ..report.text import format_single_line
from ..workflows.supervised import goal_files
from ..workflows.supervised.control import validate_user_text
from ..workflows.supervised.journal import Journal, RunDirectory
from ..workflows.supervised.launch import (
    RecipeRequest,
    find_last_run,
    find_unmerged_run,
    open_run_workspace,
    run_supervised,
)
from ..workflows.supervised.repositories import get_head_commits
from .options import LIMIT_FLAGS, MODEL_FLAGS, REPAIR_FLAGS, Callback, validate_check_options, with_flags
from .output import print_line, print_table
from .workflows import print_summary

# Every other recipe belongs to `upkeep run`.
COMMAND_BY_RECIPE = {"janitor": "janitor", "build": "build", "goals": "goals", "draft-goals": "goals"}
PROSE_SUFFIXES = ("", ".md", ".txt", ".rst")
FILE_NAME_PATTERN = re.compile(r"\S+\.(md|txt|rst|toml)")


def _integer_option(name: str, default: int, help_text: str, minimum: int = 0) -> Callable[[Callback], Callback]:
    help_text += f" (default {default})"
    return click.option(f"--{name}", type=click.IntRange(minimum, 1000), metavar="N", default=default, help=help_text)


improvements_option = _integer_option("improvements", 1, "improvement rounds for each plan")
reviews_option = _integer_option("reviews", 1, "independent reviews of each implementation")


def supervised_command(function: Callable[..., RecipeRequest | RunDirectory | None]) -> Callback:
    """Add the options of a supervised run, and execute what `function` returns.

    That is a request for a new run, the directory of a run to continue, or None. `--resume` bypasses `function`.
    """

    @click.option("--linked-repo", "linked_repos", metavar="DIR", multiple=True, help="another repository to work in")
    @click.option("--resume", is_flag=True, help="continue this command's last run")
    @click.option("--no-check", is_flag=True, help="run with no validation command; only a model judges the work")
    @with_flags(*MODEL_FLAGS, *REPAIR_FLAGS, *LIMIT_FLAGS, "report", "dry-run")
    @wraps(function)
    def wrapper(
        flags: dict[str, Any], /, linked_repos: tuple[str, ...], resume: bool, no_check: bool, **options: Any
    ) -> int:
        validate_check_options(flags, no_check=no_check)
        command = str(click.get_current_context().command.name)
        with open_workspace(Path.cwd(), flags, command) as workspace:
            request: RecipeRequest | RunDirectory | None
            if resume:
                request = _find_run_to_resume(workspace.root, workspace.run_state, options)
            else:
                request = function(workspace, linked_repos, **options)
            if request is None:
                return 0
            return _execute_request(workspace, flags, request, linked_repos, no_check=no_check)

    return wrapper


def _execute_request(
    workspace: Workspace,
    flags: dict[str, Any],
    request: RecipeRequest | RunDirectory,
    linked_repos: tuple[str, ...],
    *,
    no_check: bool,
) -> int:
    """Start or continue the run of `request`, print its summary, and return the exit code."""
    journal = request.read_record("journal", Journal) if isinstance(request, RunDirectory) else None
    if journal and linked_repos and get_head_commits(workspace.git, linked_repos).keys() - journal.bases.keys():
        raise UsageError("The run to continue has no such --linked-repo. Omit the option.")
    command = workspace.run_state.command
    with open_run_workspace(workspace.settings, workspace.root, flags, journal, command) as run_workspace:
        stored_flags = {name: value for name, value in flags.items() if name not in ("dry-run", "state")}
        run = run_supervised(run_workspace, stored_flags, request, print_line, no_check=no_check)
        print_line()
        return print_summary(run, run_workspace)


def _find_run_to_resume(root: Path, run_state: RunState, options: dict[str, Any]) -> RunDirectory:
    """Return this command's last run or, if `options` has a text, its last run with that text.

    A resumed run keeps its stored options: `options` may repeat them, but not change them.
    """
    command = run_state.command
    context = click.get_current_context()
    explicit_options = {
        name: value for name, value in options.items() if context.get_parameter_source(name) != ParameterSource.DEFAULT
    }
    if explicit_options.keys() & {"fresh", "list_only"}:
        raise UsageError("--fresh and --list cannot be combined with --resume.")
    text = explicit_options.pop("text", None)
    if text:
        text = str(Path(text).resolve()) if command == "goals" else _read_text_argument(text)

    def is_match(journal: Journal) -> bool:
        return COMMAND_BY_RECIPE.get(journal.recipe, "run") == command and text in (None, journal.text)

    run_directory = find_last_run(root, run_state.directory, is_match)
    if not run_directory:
        raise UsageError(f"There is no such `upkeep {command}` to resume here. Start one without --resume.")
    journal = run_directory.read_record("journal", Journal)
    stored_options = journal.options | {"recipe": journal.recipe}
    for name, value in explicit_options.items():
        if stored_options.get(name, value) != value:
            raise UsageError(f"A resumed run keeps its --{name.replace('_', '-')}. Omit it, or start a new run.")
    return run_directory


def _read_text_argument(argument: str) -> str:
    """Return the content of the file that `argument` names, or else `argument` itself."""
    is_path = os.path.isfile(argument) or FILE_NAME_PATTERN.fullmatch(argument)
    return validate_user_text(read_text(Path(argument)) if is_path else argument)


@click.command("run")
@click.argument("text", metavar="OBJECTIVE", required=False)
@click.option("--planner", type=click.Choice(["off", "record", "auto"]), default="off", help="(default off)")
@_integer_option("follow-ups", 3, "objectives that the planner may start in auto mode")
@click.option("--wait", type=click.FloatRange(0), default=0, metavar="SECONDS", help="for a decision on each proposal")
@click.option("--recipe", metavar="NAME", help="run a custom recipe, with OBJECTIVE as its text")
@supervised_command
def run_objective(
    workspace: Workspace, linked_repos: tuple[str, ...], text: str | None, recipe: str | None, **options: Any
) -> RecipeRequest:
    """Work on OBJECTIVE, which may be a file, until the checks and an independent judge agree that it is done."""
    if recipe in COMMAND_BY_RECIPE:
        raise UsageError(f"The recipe {recipe!r} has its own command. Use `upkeep {COMMAND_BY_RECIPE[recipe]}`.")
    if recipe and recipe != "run":
        return RecipeRequest(recipe, _read_text_argument(text) if text else "", linked_repositories=linked_repos)
    if text is None:
        raise UsageError('Pass an objective, or --resume: upkeep run "OBJECTIVE" --check CMD')
    return RecipeRequest("run", _read_text_argument(text), options, linked_repos)


@click.command("janitor")
@click.argument("text", metavar="[GUIDANCE]", required=False)
@_integer_option("cycles", 1, "the number of refactorings", minimum=1)
@improvements_option
@reviews_option
@supervised_command
def run_janitor(workspace: Workspace, linked_repos: tuple[str, ...], text: str | None, **options: Any) -> RecipeRequest:
    """Find the most valuable refactoring, then plan, implement and review it."""
    return RecipeRequest("janitor", _read_text_argument(text) if text else "", options, linked_repos)


@click.command("build")
@click.argument("text", metavar="BRIEF", required=False)
@_integer_option("slices", 3, "the maximum number of slices to divide the brief into", minimum=1)
@click.option("--plan", "plan_file", metavar="FILE", help="an existing plan: slices in TOML, or prose to be sliced")
@improvements_option
@reviews_option
@supervised_command
def run_build(
    workspace: Workspace, linked_repos: tuple[str, ...], text: str | None, plan_file: str | None, **options: Any
) -> RecipeRequest:
    """Divide BRIEF, which may be a file, into slices; then plan, implement and review each one independently."""
    if text is not None and plan_file is None:
        return RecipeRequest("build", _read_text_argument(text), options, linked_repos)
    if text is not None or plan_file is None:
        raise UsageError('Pass either a brief or a plan: upkeep build "BRIEF", or upkeep build --plan FILE')
    plan_path = Path(plan_file)
    if plan_path.suffix.lower() in PROSE_SUFFIXES:
        return RecipeRequest("build", validate_user_text(read_text(plan_path)), options, linked_repos)
    plan = goal_files.read_plan(plan_path)
    options["plan"] = msgspec.to_builtins(plan)
    return RecipeRequest("build", plan.summary or plan_file, options, linked_repos)


@click.command("goals")
@click.argument("text", metavar="[PATH]", required=False)
@click.option("--draft", metavar="BRIEF", help="write the goals file from a brief, for you to approve")
@click.option("--list", "list_only", is_flag=True, help="show each goal's status")
@click.option("--fresh", is_flag=True, help="reset the statuses, and start a new branch")
@supervised_command
def run_goals(
    workspace: Workspace,
    linked_repos: tuple[str, ...],
    text: str | None,
    draft: str | None,
    list_only: bool,
    fresh: bool,
) -> RecipeRequest | RunDirectory | None:
    """Work through the goals in PATH (default .upkeep/goals.toml) in order, each until its own checks pass."""
    run_state = workspace.run_state
    path = Path(text or workspace.root / goal_files.DEFAULT_GOALS_PATH).resolve()
    if draft is not None:
        goal_files.require_new_path(path)
        return RecipeRequest("draft-goals", _read_text_argument(draft), {"file": str(path)}, linked_repos)
    goals = goal_files.read_goals(path).goals
    # An unmerged run is continued, because later goals depend on its commits.
    unmerged_run = None if fresh else find_unmerged_run(workspace.root, run_state.directory, "goals", str(path))
    if not list_only:
        return unmerged_run or RecipeRequest("goals", str(path), {"fresh": fresh}, linked_repos)

    if unmerged_run:
        head_commits = unmerged_run.read_record("journal", Journal).tips
    else:
        head_commits = get_head_commits(workspace.git, linked_repos)
    rows = []
    for goal in goals:
        goal_status = goal_files.get_goal_status(run_state.ledger, path, goal, head_commits)
        rows.append((goal.title, goal_status.status, format_single_line(goal_status.note)))
    print_table(("Goal", "Status", "Note"), rows)
    return None
