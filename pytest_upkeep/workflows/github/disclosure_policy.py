"""Decides whether a workflow may publish security findings: in comments, issues, commits and CI output."""

from dataclasses import replace

from ...airlock.call_service import RejectedFinding
from ...audit.workspace import Workspace
from ...host.github.api import GitHubError
from ...host.github.client import GitHubClient
from ...records import Finding
from ...report.disclosure import is_sensitive
from ...settings import Settings


def apply_visibility(workspace: Workspace, github: GitHubClient) -> Workspace:
    """Return `workspace`, with the `security` setting on if GitHub reports that the repository is private."""
    try:
        is_private = github.repository.private
    except GitHubError:  # the workflow's first request fails in the same way, and is recorded and reported
        return workspace
    if not is_private:
        return workspace
    return replace(workspace, configuration=workspace.configuration.override(security=True))


def may_publish(finding: Finding | RejectedFinding, settings: Settings) -> bool:
    """Return whether `finding` may be posted. Call `apply_visibility` first, or the repository counts as public."""
    return settings.security or not is_sensitive(finding)
