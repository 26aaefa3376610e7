"""The eligible issues in priority order. Requests for an issue's details are made only when it is reached."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ...audit.run_state import RunState
from ...errors import UsageError
from ...host.github.client import GitHubClient
from ...host.github.models import Issue, PullRequest
from ...host.ledger.store import CACHE_ENTRY_KIND
from ...host.paths import compute_digest
from ...host.secret_detection import mask_secrets
from ...repair.attempt_limits import MAX_ATTEMPTS, FailedAttempts
from ...settings import Settings
from . import ranking
from .discussion import IssueDiscussion, IssueStage
from .finding_issue import FindingMarker

ISSUE_ATTEMPTS = "issue-attempt"  # the ledger entry kind for unfinished work, keyed by stage and issue number
ACTIONS_BOT = "github-actions[bot]"
INTERRUPTED_REASON = "the run was interrupted"

_CLOSING_KEYWORD = re.compile(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? {1,9}#(\d{1,9})\b")


def get_branch_name(number: int) -> str:
    return f"upkeep/issue-{number}"


class IssueEligibility(NamedTuple):
    discussion: IssueDiscussion
    completion_reason: str = ""  # why there is nothing left to do
    blocking_reason: str = ""  # why the issue is skipped unless --anyway is given


class IssueQueue:
    """Selects the issues for `stage`, and counts the failed attempts at each."""

    def __init__(self, settings: Settings, run_state: RunState, github: GitHubClient, stage: IssueStage) -> None:
        self._ledger = run_state.ledger
        self._settings = settings
        self._github = github
        self._stage = stage
        self._attempts = run_state.ledger.get_entries(ISSUE_ATTEMPTS, FailedAttempts)
        self.skip_counts: Counter[str] = Counter()  # by reason

    def iter_eligible(self, labels: Sequence[str], excluded_numbers: Container[int]) -> Iterator[IssueDiscussion]:
        """Fetch the open issues, and yield the eligible ones that have all `labels`. Unfinished attempts come first."""
        required_labels = {label.lower() for label in labels}
        issues = ranking.sort_issues(
            issue
            for issue in self._github.list_issues()
            if issue.number not in excluded_numbers and required_labels <= {name.lower() for name in issue.label_names}
        )
        issues.sort(key=lambda issue: self._get_attempts_key(issue.number) not in self._attempts)
        get_open_pulls = cache(self._fetch_open_pulls)
        self.skip_counts.clear()
        for issue in issues:
            if reason := self._get_ineligibility_reason(issue):
                self.skip_counts[reason] += 1
                continue
            if issue.number in get_open_pulls():
                self.skip_counts["it has a pull request"] += 1
                continue
            discussion = IssueDiscussion(self._github, issue)
            if reason := self._get_skip_reason(discussion):
                self.skip_counts[reason] += 1
                continue
            yield discussion

    def check_issue(self, number: int) -> IssueEligibility:
        """Check an issue that was selected by `number`. The attempt limit and closed pull requests do not apply."""
        issue = self._github.get_issue(number)
        if issue.pull_request is not None:
            raise UsageError(f"#{number} is a pull request, not an issue. Use `upkeep pr review {number}`.")
        discussion = IssueDiscussion(self._github, issue)
        if issue.state != "open":
            return IssueEligibility(discussion, completion_reason="it is closed")
        if pull := self._fetch_open_pulls().get(number):
            return IssueEligibility(discussion, completion_reason=f"it has the pull request {pull.html_url}")
        if discussion.is_stage_complete(self._stage):
            return IssueEligibility(discussion, completion_reason=f"its {self._stage} is posted")
        reason = self._get_ineligibility_reason(issue) or discussion.get_blocking_reason(self._stage)
        return IssueEligibility(discussion, blocking_reason=reason)

    def _get_ineligibility_reason(self, issue: Issue) -> str:
        """Return why the labels or the author of `issue` exclude it, or an empty string."""
        if label := ranking.find_skip_label(issue):
            return f"it is labelled {label}"
        return "" if self._is_maintainer_approved(issue) else "no maintainer wrote or labelled it"

    def _get_skip_reason(self, discussion: IssueDiscussion) -> str:
        """Return why the comments or earlier attempts exclude an issue, or an empty string."""
        if discussion.is_stage_complete(self._stage):
            return f"its {self._stage} is posted"
        if reason := discussion.get_blocking_reason(self._stage):
            return reason
        attempts = self._get_previous_attempts(discussion)
        if attempts.count >= MAX_ATTEMPTS:
            return f"#{discussion.number} has reached the attempt limit ({attempts.reason[:200]})"
        if self._github.list_pull_requests("all", get_branch_name(discussion.number)):
            return "this command already opened a pull request for it (give the issue number to retry)"
        return ""

    def _is_maintainer_approved(self, issue: Issue) -> bool:
        github = self._github
        if issue.is_by_maintainer:
            return True
        if FindingMarker.from_issue(issue) and (issue.author == ACTIONS_BOT or github.is_own_post(issue)):
            return True
        # The remaining checks cost requests, and a repository can have hundreds of unapproved issues.
        # A negative result is cached until `updated_at` changes, which a new label causes.
        cache_key = f"unvouched {issue.html_url}"
        if self._ledger.get_entry(CACHE_ENTRY_KIND, cache_key, str) == issue.updated_at:
            return False
        if github.is_maintainer_post(issue) or self._is_triaged(issue):
            return True
        self._ledger.save_entry(CACHE_ENTRY_KIND, cache_key, issue.updated_at)
        return False

    def _is_triaged(self, issue: Issue) -> bool:
        """Return whether someone other than a bot or the author labelled `issue`, which requires a repository role.

        An issue form adds labels as the author, and a bot can label any issue.
        """
        events = self._github.list_issue_events(issue.number) if issue.labels else ()
        actors = [event.actor for event in events if event.event == "labeled" and event.actor]
        return any(actor.type != "Bot" and actor.login != issue.author for actor in actors)

    def _fetch_open_pulls(self) -> dict[int, PullRequest]:
        """Return the open pull requests, keyed by the number of each issue that they close."""
        return {
            int(number): pull
            for pull in self._github.list_pull_requests()
            for number in _CLOSING_KEYWORD.findall(pull.body or "")
        }

    def _get_attempts_key(self, number: int) -> str:
        return f"{self._stage} {number}"

    def _get_previous_attempts(self, discussion: IssueDiscussion) -> FailedAttempts:
        """Return the attempts of earlier runs. The count resets when the discussion, model or checks change."""
        settings = self._settings
        digest = compute_digest(discussion.input_digest, settings.backend, settings.model, *settings.check)
        attempts = self._attempts.get(self._get_attempts_key(discussion.number))
        return attempts if attempts and attempts.digest == digest else FailedAttempts(0, digest, "")

    def record_attempt(self, discussion: IssueDiscussion, reason: str = INTERRUPTED_REASON, increment: int = 1) -> None:
        """Add `increment` to the count of earlier runs. Also call it before the work starts, so that a crash counts."""
        previous = self._get_previous_attempts(discussion)
        attempts = FailedAttempts(previous.count + increment, previous.digest, mask_secrets(reason))
        self._ledger.save_entry(ISSUE_ATTEMPTS, self._get_attempts_key(discussion.number), attempts)

    def clear_attempts(self, number: int) -> None:
        self._ledger.delete_entry(ISSUE_ATTEMPTS, self._get_attempts_key(number))
