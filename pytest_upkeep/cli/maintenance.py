"""`upkeep maintain`, `upkeep pr review` and `upkeep pr simplify`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ..audit.configuration import load_configuration
from ..audit.workspace import Workspace, create_workspace, open_workspace
from ..errors import UsageError
from ..host.git import Git
from ..host.github.client import GitHubClient
from ..report.text import format_single_line
from ..workflows import rotation
from ..workflows.github.disclosure_policy import apply_visibility
from ..workflows.maintain import MaintenanceRunner
from ..workflows.pulls.base_configuration import load_base_configuration
from ..workflows.pulls.eligibility import PullRequestPermissions
from ..workflows.pulls.runner import PullRequestRunner
from ..workflows.specialist_review import FULL_SCOPE_OVERRIDES, SPECIALIST_DEFAULTS
from ..workflows.workflow import Workflow
from .options import LIMIT_FLAGS, MODEL_FLAGS, REPAIR_FLAGS, REVIEW_FLAGS, Callback, with_flags
from .output import print_line, print_table
from .workflows import run_workflow

OUTPUT_FLAGS = ("report", "show", "notes", "security")
WORKFLOW_FLAGS = (*MODEL_FLAGS, *REVIEW_FLAGS, *LIMIT_FLAGS, *REPAIR_FLAGS, *OUTPUT_FLAGS, "dry-run")


def _run_gated_workflow(workflow: Workflow, action: Callable[[], None]) -> int:
    """Run `action` if every gate is open, and return the exit code."""
    _ = workflow.airlock  # raises `UsageError` without a backend, even if there is nothing to do

    def run_if_gates_open() -> None:
        if workflow.check_gates():
            action()

    return run_workflow(workflow, run_if_gates_open)


@click.command("maintain")
@click.option("--list", "list_only", is_flag=True, help="list the slices, and mark the next one")
@with_flags(*WORKFLOW_FLAGS, "slice")
def run_maintenance(flags: dict[str, Any], list_only: bool) -> int:
    """Have five specialists review the next slice, and open a pull request with one verified change."""
    git = Git(Path.cwd())
    configuration = load_configuration(git.root, flags, SPECIALIST_DEFAULTS).override(**FULL_SCOPE_OVERRIDES)
    with create_workspace(configuration, git, "maintain", rotation.WORKFLOW_NAME) as workspace:
        if list_only:
            _print_slices(workspace)
            return 0
        github = GitHubClient(git)
        workflow = Workflow(apply_visibility(workspace, github))
        return _run_gated_workflow(workflow, MaintenanceRunner(workflow, github).run)


def _print_slices(workspace: Workspace) -> None:
    run_state = workspace.run_state
    slices = rotation.build_slices(workspace)
    state = rotation.load_rotation_state(run_state) if run_state.has_ledger else rotation.RotationState()
    next_slice_id = state.slice or slices.ids[0]
    rows = [
        (slice_id, len(slices.list_files(slice_id)), f"cycle {state.cycle}" if slice_id == next_slice_id else "")
        for slice_id in slices.ids
    ]
    print_table(("Slice", "Files", "Next"), rows)
    for notice in run_state.notices:
        print_line(format_single_line(notice))


@click.group("pr")
def pull_request_group() -> None:
    """Review or simplify a pull request whose CI checks pass."""


def _with_pull_request_options(function: Callback) -> Callback:
    decorators: list[Callable[[Callback], Callback]] = [
        with_flags(*WORKFLOW_FLAGS),
        click.option("--allow-fork", is_flag=True, help="accept a pull request from a fork; never with --repair"),
        click.option("--allow-draft", is_flag=True, help="accept a draft pull request"),
        click.option("--repair", is_flag=True, help="push verified commits to the pull request's branch"),
        click.argument("number", type=click.IntRange(1, 2**31)),
    ]
    for decorator in decorators:
        function = decorator(function)
    return function


@pull_request_group.command("review")
@_with_pull_request_options
def review_pull_request(flags: dict[str, Any], /, number: int, **permissions: bool) -> int:
    """Review a pull request's behaviour, security and hygiene."""
    return _run_pull_request_recipe("review", flags, number, PullRequestPermissions(**permissions))


@pull_request_group.command("simplify")
@_with_pull_request_options
def simplify_pull_request(flags: dict[str, Any], /, number: int, **permissions: bool) -> int:
    """Simplify a pull request's code without changing its behaviour."""
    return _run_pull_request_recipe("simplify", flags, number, PullRequestPermissions(**permissions))


def _run_pull_request_recipe(
    recipe: str, flags: dict[str, Any], number: int, permissions: PullRequestPermissions
) -> int:
    # The checkout may be the pull request itself, so the configuration comes from the base branch.
    with open_workspace(
        Path.cwd(), flags, f"pr {recipe}", lock_name=f"pull-{number}", read_repository_settings=False
    ) as local_workspace:
        github = GitHubClient(local_workspace.git)
        pull_request = github.get_pull_request(number)
        workspace = apply_visibility(load_base_configuration(local_workspace, github, pull_request), github)
        if permissions.repair and not any(command.strip() for command in workspace.settings.check):
            raise UsageError("--repair pushes only validated commits. Pass a validation command with --check.")
        workflow = Workflow(workspace)
        runner = PullRequestRunner(workflow, github, pull_request, recipe, permissions)
        return _run_gated_workflow(workflow, runner.run)
