"""Start or resume a supervised run, and report its outcome."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from msgspec import structs

from ...airlock.client import CallDeferredError
from ...audit.run_state import RunState
from ...audit.workspace import Workspace, open_workspace
from ...errors import UpkeepError, UsageError, suggest_close_match
from ...host.git import Git
from ...host.secret_detection import mask_secrets
from ...plugin.extensions import Extensions
from ...records import Event, Run
from ...report.text import format_single_line
from ...settings import Settings
from ..workflow import Workflow
from .journal import (
    LOCK_NAME,
    STOPPED_MESSAGE,
    Journal,
    RunDirectory,
    SupervisedRunState,
    SupervisedRunStatus,
    list_run_directories,
    prune_old_runs,
)
from .recipes import RECIPES, Recipe
from .repositories import get_branch_tip, get_head_commits
from .session import RunHaltedError, Session, get_branch_name
from .validation import select_checks

DEFAULT_SETTINGS = {"rounds": 20}  # a round without progress ends the work before this limit
MODEL_SETTINGS = ("backend", "command", "endpoint", "model", "effort")
UNVALIDATED_MESSAGE = "No command validated this work; only a model judged it."


@dataclass(frozen=True)
class RecipeRequest:
    """A request for a new run. The recipe is called with a session, `text` and `options`, which must be plain data."""

    recipe: str
    text: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    linked_repositories: Sequence[str] = ()


def open_run_workspace(
    settings: Settings, root: Path, flags: Mapping[str, Any], journal: Journal | None, command: str
) -> Workspace:
    """Open a workspace with the flags and model settings stored in `journal`, overridden by `flags`."""
    stored_flags = journal.flags if journal else {}
    model_settings = journal.model_settings if journal else {}
    backend = flags.get("backend", stored_flags.get("backend", settings.backend))
    if backend not in ("", model_settings.get("backend")):  # the stored model settings belong to another backend
        stored_flags = {name: value for name, value in stored_flags.items() if name not in MODEL_SETTINGS}
        model_settings = {}
    merged_flags = {**stored_flags, **flags, "state": settings.state}
    lock_name = "ask" if command == "ask" else LOCK_NAME  # `upkeep ask` runs while the run holds its lock
    return open_workspace(root, merged_flags, command, defaults=DEFAULT_SETTINGS | model_settings, lock_name=lock_name)


def find_last_run(root: Path, state_directory: Path, predicate: Callable[[Journal], bool]) -> RunDirectory | None:
    """Return the most recent run that started in the work tree `root` and whose journal satisfies `predicate`."""
    for run_directory in list_run_directories(state_directory):
        journal = run_directory.read_journal()
        if journal.primary_root == str(root) and predicate(journal):
            return run_directory
    return None


def find_unmerged_run(root: Path, state_directory: Path, recipe: str, text: str) -> RunDirectory | None:
    """Return the last run of `recipe` with `text`, if its branch has unmerged commits in any of its repositories."""
    run_directory = find_last_run(root, state_directory, lambda run: (run.recipe, run.text) == (recipe, text))
    if not run_directory:
        return None
    journal = run_directory.read_journal()
    branch = get_branch_name(journal, run_directory)
    for repository_root in map(Path, journal.tips):
        if not repository_root.is_dir():
            continue
        git = Git(repository_root)
        tip = get_branch_tip(git, branch)
        if tip and not git.is_ancestor(tip):
            return run_directory
    return None


def run_supervised(
    workspace: Workspace,
    flags: Mapping[str, Any],
    request: RecipeRequest | RunDirectory,
    print_line: Callable[[str], None],
    *,
    no_check: bool = False,
) -> Run:
    """Start the run that `request` describes, or resume it if `request` is a `RunDirectory`.

    `workspace` must come from `open_run_workspace`. A resumed run keeps `no_check` until `flags` has a check.
    """
    extensions = Extensions(workspace.configuration.root)
    recipe = _get_recipe(extensions, request)
    if isinstance(request, RecipeRequest):
        run_directory, journal, status = _create_run(workspace.git, workspace.run_state, request)
    else:
        run_directory, journal, status = _load_run(request)
    journal.flags |= flags
    journal.no_check = no_check or (journal.no_check and "check" not in flags)
    journal.model_settings = {name: getattr(workspace.settings, name) for name in MODEL_SETTINGS}

    checks = workspace.settings.check
    missing_check_error = None
    try:
        checks = select_checks(workspace.settings, workspace.git, workspace.run_state, journal)
    except UsageError as error:  # a closed gate or a missing backend is reported first
        missing_check_error = error
    discovered_checks = [command for command in checks if command not in workspace.settings.check]
    workspace = replace(workspace, configuration=workspace.configuration.override(check=checks))
    workflow = Workflow(workspace, extensions)
    if not workflow.check_gates():
        return workflow.finish_run()
    session = Session(workflow, run_directory, journal, status, print_line)
    if missing_check_error:
        raise missing_check_error
    for command in discovered_checks:
        print_line(f"Validating with the discovered test command `{command}`. Use --check to give another.")
    if workspace.settings.dry_run:
        workspace.run_state.notices.append(_format_dry_run(status, workspace.settings.backend, session.branch))
        return workflow.finish_run()
    if isinstance(request, RecipeRequest) and workspace.git.text("status", "--porcelain", "--untracked-files=no"):
        print_line("Work starts from the last commit, without your uncommitted changes.")

    run_directory.clear_stop_request()
    run_directory.write_journal(journal)
    session.save_status()
    prune_old_runs(workspace.run_state.directory)
    status.state, reason = _execute_recipe(recipe, session, journal)
    status.reason = mask_secrets(reason)
    session.save_status()
    _report_outcome(workflow, journal, structs.replace(status, proposal=run_directory.apply_decision(status.proposal)))
    return workflow.finish_run(interrupted=status.state == "stopped")


def _get_recipe(extensions: Extensions, request: RecipeRequest | RunDirectory) -> Recipe:
    recipes = RECIPES | extensions.get_recipes()
    name = request.recipe if isinstance(request, RecipeRequest) else request.read_journal().recipe
    if name not in recipes:
        hint = suggest_close_match(name, recipes) or " Register it with the pytest_upkeep_recipes hook."
        raise UsageError(f"There is no recipe {name!r}.{hint}")
    return recipes[name]


def _create_run(
    git: Git, run_state: RunState, request: RecipeRequest
) -> tuple[RunDirectory, Journal, SupervisedRunStatus]:
    bases = get_head_commits(git, request.linked_repositories)
    journal = Journal(
        request.recipe, request.text, request.options, flags={}, model_settings={}, bases=bases, tips=dict(bases)
    )
    title = format_single_line(mask_secrets(request.text), 200) or request.recipe
    status = SupervisedRunStatus(run_state.run_id, request.recipe, title, run_state.started)
    return RunDirectory(run_state.directory, status.id), journal, status


def _load_run(run_directory: RunDirectory) -> tuple[RunDirectory, Journal, SupervisedRunStatus]:
    status = structs.replace(run_directory.read_status(), state="running", reason="", stage="")
    return run_directory, run_directory.read_journal(), status


def _execute_recipe(recipe: Recipe, session: Session, journal: Journal) -> tuple[SupervisedRunState, str]:
    """Call `recipe`, and return the run's final state and the reason for it."""
    try:
        session.publish_commits()
        recipe(session, journal.text, **journal.options)
    except RunHaltedError as error:
        return error.state, str(error)
    except CallDeferredError as error:
        return "out of budget", str(error)
    except KeyboardInterrupt:
        return "stopped", STOPPED_MESSAGE
    except (UpkeepError, OSError) as error:
        return "failed", str(error)
    return "done", UNVALIDATED_MESSAGE if session.has_unvalidated_work else ""


def _format_dry_run(status: SupervisedRunStatus, backend: str, branch: str) -> str:
    action = f"resume after {status.finished_stages[-1]}" if status.finished_stages else "start"
    return f"Would {action}, with {backend}, for {branch}: {status.title}"


def _format_completion(journal: Journal, status: SupervisedRunStatus) -> str:
    """Return the last notice of a run that is done. Only validated work gets a merge suggestion."""
    if not status.branch:
        return f"Done, with nothing to commit. {status.reason}".strip()
    if status.reason == UNVALIDATED_MESSAGE:
        base = journal.bases[journal.primary_root]
        return f"Done. {UNVALIDATED_MESSAGE} Review and test it: git diff {base[:12]} {status.branch}"
    return f"Done. Next: git merge {status.branch}"


def _report_outcome(workflow: Workflow, journal: Journal, status: SupervisedRunStatus) -> None:
    """Add the final notices and emit the final event. Record a failing stage unless the run is done."""
    run_state = workflow.workspace.run_state
    notices = run_state.notices
    for root, base in journal.bases.items():
        if status.branch and journal.tips[root] != base:
            subject = "Commits" if root == journal.primary_root else f"Commits in {root}"
            notices.append(f"{subject} are on {status.branch}.")
    if status.state == "done":
        notices.append(_format_completion(journal, status))
        if status.proposal and status.proposal.state != "rejected":
            notices.append("To decide on the proposed objective: upkeep next")
        workflow.emit_event(Event("progress", f"Done: {status.title} {status.reason}".strip()))
        return
    message = f"{status.state.capitalize()}: {status.reason}"
    is_inside_stage = status.stage and status.stage not in status.finished_stages
    stage = status.stage if is_inside_stage else "recipe"
    workflow.record_stage(stage, "error" if status.state == "failed" else "failed", message)
    workflow.emit_event(Event("progress" if status.state == "stopped" else "blocker", message, stage))
    prerequisite = 'answer with upkeep tell "…", then ' if status.state == "blocked" else ""
    notices.append(f"Log: {workflow.services.call_service.log.path}")
    notices.append(f"To resume: {prerequisite}upkeep {run_state.command} --resume")
