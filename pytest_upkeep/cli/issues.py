"""`upkeep issues file` and `upkeep issues fix`."""

from pathlib import Path
from typing import Any

import click

from ..audit.runner import Audit
from ..audit.selection import Selection
from ..audit.workspace import open_workspace
from ..errors import UsageError
from ..host.github.client import GitHubClient
from ..report.progress import show_progress
from ..workflows.github.disclosure_policy import apply_visibility
from ..workflows.issues.discussion import IssueStage
from ..workflows.issues.reviews import run_model_review
from ..workflows.workflow import Workflow
from .options import LIMIT_FLAGS, MODEL_FLAGS, REPAIR_FLAGS, REVIEW_FLAGS, with_flags
from .output import print_line
from .workflows import run_workflow
lazy from ..workflows.issues.filing import IssueFiler
lazy from ..workflows.issues.fixing import IssueFixer


@click.group("issues")
def issues_group() -> None:
    """File findings as GitHub issues, and turn issues into pull requests."""


@issues_group.command("file")
@click.option("--max-issues", metavar="N", help="the maximum number of issues to file (default 10)")
@click.option("--label", "labels", metavar="NAME", multiple=True, help="use this label instead of `upkeep`; repeatable")
@with_flags(
    *MODEL_FLAGS, *REVIEW_FLAGS, *LIMIT_FLAGS, "include", "exclude", "since", "strict", "report", "security", "dry-run"
)
def file_issues(flags: dict[str, Any], max_issues: str | None, labels: tuple[str, ...]) -> int:
    """Audit, file the open findings that have no issue yet, and close the issues of fixed ones.

    With a backend, the audit includes model review. An issue closed as not planned dismisses its finding.
    """
    flags = flags | {"max-issues": max_issues, "issue-labels": labels}
    with open_workspace(Path.cwd(), flags, "issues file") as workspace:
        github = GitHubClient(workspace.git)
        workflow = Workflow(apply_visibility(workspace, github))
        return run_workflow(workflow, lambda: _audit_and_file_issues(workflow, github))


def _audit_and_file_issues(workflow: Workflow, github: GitHubClient) -> None:
    _ = github.repository  # fails on an invalid token before any model call is paid for
    if workflow.workspace.settings.backend:
        run_model_review(workflow, Selection())
    if not workflow.check_gates():
        return
    with show_progress("Checking") as update_progress:
        audit = Audit(workflow.workspace, workflow.pass_registry, progress=update_progress)
    workflow.scope = audit.compute_scope(verdict for path in audit.list_paths() for verdict in audit.get_verdicts(path))
    IssueFiler(workflow, github, audit).run()


@issues_group.command("fix")
@click.argument("number", metavar="[N]", type=click.IntRange(1), required=False)
@click.option(
    "--stage",
    type=click.Choice(["combined", "comment", "review", "apply"]),
    default="combined",
    help="only post a proposal, review it, or apply an approved one (default: fix in a single stage)",
)
@click.option("--until-clean", is_flag=True, help="continue until no issue is due")
@click.option("--label", "labels", metavar="NAME", multiple=True, help="only issues with this label; repeatable")
@click.option("--anyway", is_flag=True, help="work on N regardless of its labels, its author or its review")
@with_flags(*MODEL_FLAGS, *REVIEW_FLAGS, *LIMIT_FLAGS, *REPAIR_FLAGS, "report", "dry-run")
def fix_issues(
    flags: dict[str, Any],
    number: int | None,
    stage: IssueStage,
    until_clean: bool,
    labels: tuple[str, ...],
    anyway: bool,
) -> int:
    """Fix issue N, or the one with the highest priority, on a new branch, and open a pull request."""
    if number and (until_clean or labels):
        raise UsageError("--until-clean and --label select from the queue. Omit them, or omit the issue number.")
    if anyway and not number:
        raise UsageError("--anyway requires an issue number.")
    with open_workspace(Path.cwd(), flags, "issues fix", lock_name="issues") as workspace:
        workflow = Workflow(workspace)
        fixer = IssueFixer(workflow, GitHubClient(workspace.git), stage, print_line)
        if number:
            return run_workflow(workflow, lambda: fixer.fix_issue(number, anyway=anyway))
        return run_workflow(workflow, lambda: fixer.fix_queued_issues(labels, until_clean=until_clean))
