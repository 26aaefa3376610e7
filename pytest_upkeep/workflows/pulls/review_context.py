"""The description, comments and CI logs of a pull request, as untrusted context for its review."""

import re
from collections.abc import Sequence

from ...host.github.client import GitHubClient
from ...host.github.models import PullRequest
from ...host.github.text import redact_text
from ...settings import Settings
from .eligibility import fetch_check_runs

MAX_SECTION_LENGTH = 12_000  # characters; applies to the comments and to the logs separately
MAX_ENTRY_LENGTH = 1500
MAX_ENTRIES = 100
MAX_LOGS = 10
MAX_LOG_LINES = 50
_PROBLEM_PATTERN = re.compile(r"warning|\berror\b|deprecat|\bflaky\b|\brerun\b", re.IGNORECASE)


def build_review_context(pull: PullRequest, github: GitHubClient, settings: Settings) -> str:
    """Return the description and comments of `pull`, and the warnings and errors in its CI logs."""
    description = f"The pull request: {pull.title}\n{pull.body or ''}"
    discussion = _join_truncated([description, *_fetch_comments(pull.number, github)])
    logs = _join_truncated(_fetch_log_excerpts(pull.head.sha, github, settings))
    return f"{discussion}\n\n{logs}"


def _fetch_comments(number: int, github: GitHubClient) -> list[str]:
    """Return the comments without a marker. Maintainers' come first, so that truncation drops the others."""
    posts = [(post, "") for post in (*github.list_comments(number), *github.list_reviews(number))]
    posts += [(post, f" on {post.path}:{post.line or 0}") for post in github.list_review_comments(number)]
    posts.sort(key=lambda pair: (pair[0].is_by_maintainer, pair[0].id), reverse=True)
    return [f"{post.author} wrote{location}: {post.body}" for post, location in posts if post.body and not post.marker]


def _fetch_log_excerpts(commit: str, github: GitHubClient, settings: Settings) -> list[str]:
    excerpts = []
    for run in fetch_check_runs(commit, github, settings)[:MAX_LOGS]:
        log = github.get_job_log(run.id) if run.app and run.app.slug == "github-actions" else ""
        lines = [re.sub(r"^\S+Z ", "", line) for line in log.splitlines() if _PROBLEM_PATTERN.search(line)]
        unique_lines = list(dict.fromkeys(filter(None, (run.output.summary, *lines))))
        if unique_lines:
            excerpts.append("\n".join([f"The check {run.name} logged:", *unique_lines[:MAX_LOG_LINES]]))
    return excerpts


def _join_truncated(entries: Sequence[str]) -> str:
    """Join `entries` within the length limits. Each is masked first, since a truncated secret is not detected."""
    truncated_entries = [redact_text(entry)[:MAX_ENTRY_LENGTH] for entry in entries[:MAX_ENTRIES]]
    return "\n\n".join(truncated_entries)[:MAX_SECTION_LENGTH]
