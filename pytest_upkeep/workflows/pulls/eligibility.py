"""The conditions that a pull request must meet to be reviewed or simplified."""

import os
from typing import NamedTuple

from ...host.github.client import GitHubClient
from ...host.github.models import CheckRun, PullRequest
from ...settings import Settings

NON_FAILING_STATES = ("success", "neutral", "skipped")


class PullRequestPermissions(NamedTuple):
    """The values of --repair, --allow-draft and --allow-fork."""

    repair: bool = False
    allow_draft: bool = False
    allow_fork: bool = False


def get_refusal_reason(
    pull: PullRequest, github: GitHubClient, settings: Settings, permissions: PullRequestPermissions
) -> str:
    """Return why `pull` is refused, or an empty string if it is eligible."""
    if pull.state != "open":
        return f"It is {'merged' if pull.merged_at else 'closed'}."
    if pull.draft and not permissions.allow_draft:
        return "It is a draft. Mark it ready, or give --allow-draft."
    if pull.is_from_fork and not permissions.allow_fork:
        return "It comes from a fork. Give --allow-fork to process it anyway."
    if pull.author.lower() in map(str.lower, settings.excluded_authors):
        return f"Its author, {pull.author}, is in the setting excluded-authors."
    if permissions.repair and (pull.is_from_fork or pull.head.ref == github.repository.default_branch):
        return "Nothing is pushed to a fork, or to the default branch. Omit --repair."
    return _get_ci_refusal_reason(pull.head.sha, github, settings)


def fetch_check_runs(commit: str, github: GitHubClient, settings: Settings) -> list[CheckRun]:
    """Return the check runs of `commit`, except `ignored_checks` and the current Actions job, which is unfinished."""
    current_run_path = f"/actions/runs/{os.environ.get('GITHUB_RUN_ID', 'none')}/"

    def is_current_job(run: CheckRun) -> bool:
        is_in_current_run = current_run_path in (run.details_url or "")
        return is_in_current_run and run.status != "completed" and run.name == os.getenv("GITHUB_JOB")

    runs = github.list_check_runs(commit)
    return [run for run in runs if run.name not in settings.ignored_checks and not is_current_job(run)]


def _get_ci_refusal_reason(commit: str, github: GitHubClient, settings: Settings) -> str:
    states = [(run.name, run.conclusion or run.status) for run in fetch_check_runs(commit, github, settings)]
    states += [
        (status.context, status.state)
        for status in github.list_commit_statuses(commit)
        if status.context not in settings.ignored_checks
    ]
    if blocking_checks := [f"{name} ({state})" for name, state in states if state not in NON_FAILING_STATES]:
        return f"CI is not green on {commit[:10]}: {', '.join(blocking_checks[:10])}. Run again once it is."
    if not any(state == "success" for _, state in states):
        return f"CI is not green on {commit[:10]}: no check has passed. Run again once one has."
    return ""
