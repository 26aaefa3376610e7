"""`upkeep issues fix`: finishes pending work, then fixes the highest-priority issue or all eligible issues."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from ...airlock.client import CallDeferredError
from ...airlock.review.pending import MAX_REVIEW_ATTEMPTS, PENDING_REVIEW_KIND, PendingReview
from ...audit.selection import Selection
from ...errors import UpkeepError, UsageError
from ...host.github.api import GitHubError
from ...host.github.client import GitHubClient
from ...host.github.models import Issue
from ...host.paths import resolve_path
from ...records import Event, Outcome
from ...repair import patch_application
from ...repair.attempt_limits import MAX_ATTEMPTS
from ...repair.patch import format_masked_diff
from ...repair.preflight import UnusableCheckError
from ...report.text import format_single_line
from ...text_formatting import format_count
from ..clone import acquire_clone
from ..github.publishing import PendingPullRequest, PullRequestPublisher
from ..workflow import Workflow
from . import ranking
from .discussion import IssueDiscussion, IssueStage
from .queue import IssueQueue
from .reviews import run_model_review
from .stages import IssueStageRunner

MAX_DRY_RUN_ISSUES = 10


class IssueFixer:
    """Runs `stage` for one issue or for the issue queue."""

    def __init__(
        self, workflow: Workflow, github: GitHubClient, stage: IssueStage, print_line: Callable[[str], None]
    ) -> None:
        self._workflow = workflow
        self._github = github
        self._stage = stage
        self._print_line = print_line
        self._settings = workflow.workspace.settings
        self._git = workflow.workspace.git
        self._run_state = workflow.workspace.run_state
        self._run_state.acquire_lock(self._settings.lock_wait)
        self._queue = IssueQueue(self._settings, self._run_state, github, stage)
        self._publisher = PullRequestPublisher(self._settings, self._git, self._run_state, github)
        self._changes_code = stage in ("combined", "apply")

    def fix_issue(self, number: int, *, anyway: bool) -> None:
        """Process issue `number`. `anyway` overrides every blocking reason except a review without a proposal."""
        if number in self._publish_pending():
            return
        discussion, completion_reason, blocking_reason = self._queue.check_issue(number)
        is_overridden = anyway and (self._stage != "review" or discussion.proposal is not None)
        if completion_reason:
            self._run_state.notices.append(f"Nothing to do for #{number}: {completion_reason}.")
        elif blocking_reason and not is_overridden:
            remedy = "" if anyway else " Add --anyway to override that."
            self._record_stage(number, "failed", f"#{number} is skipped: {blocking_reason}.{remedy}")
        else:
            self._process_issues([discussion])

    def fix_queued_issues(self, labels: Sequence[str], *, until_clean: bool) -> None:
        """Process the first eligible issue that has all `labels` or, with `until_clean`, every one."""
        processed_numbers = self._publish_pending()
        if processed_numbers and not until_clean:
            return
        self._run_pending_reviews()
        if self._settings.dry_run:
            discussions = islice(self._queue.iter_eligible(labels, processed_numbers), MAX_DRY_RUN_ISSUES)
        else:
            discussions = islice(self._iter_queue(labels, processed_numbers), None if until_clean else 1)
        notices = self._run_state.notices
        if not self._process_issues(discussions):
            notices.append("The queue is empty: no open issue is eligible.")
        for reason, count in self._queue.skip_counts.most_common():
            notices.append(f"Skipped {format_count(count, 'issue')}: {format_single_line(reason)}.")

    def _iter_queue(self, labels: Sequence[str], processed_numbers: set[int]) -> Iterator[IssueDiscussion]:
        """Yield each eligible issue once. The queue is fetched again each time, since issues change during a fix."""
        while discussion := next(self._queue.iter_eligible(labels, processed_numbers), None):
            processed_numbers.add(discussion.number)
            yield discussion

    def _publish_pending(self) -> set[int]:
        """Publish the verified fixes that earlier runs could not, and return their issue numbers."""
        if not self._changes_code:
            return set()
        published_numbers = set()
        for pending in self._publisher.list_pending("fix "):
            number = int(pending.key.split()[1])
            if self._settings.dry_run:
                self._print_line(f"Would first publish the verified fix for #{number}.")
            elif self._github.get_issue(number).state != "open":
                self._publisher.discard(pending)
            else:
                self._publish(number, pending)
                published_numbers.add(number)
        return published_numbers

    def _run_pending_reviews(self) -> None:
        """Run the model reviews that an earlier audit did not finish."""
        labels_by_path = {
            path: frozenset(pending.labels)
            for path, pending in self._run_state.ledger.get_entries(PENDING_REVIEW_KIND, PendingReview).items()
            if pending.attempt_count < MAX_REVIEW_ATTEMPTS
            and pending.labels
            and resolve_path(self._git.root, path).exists()
        }
        labels = [*path_labels for path_labels in labels_by_path.values()]
        if not labels:
            return
        if self._settings.dry_run:
            self._print_line(f"Would first finish {format_count(len(labels), 'review')} that an audit left unfinished.")
        elif self._settings.backend:
            pass_ids = frozenset(label.partition("-")[0] for label in labels)
            run_model_review(self._workflow, Selection(labels_by_path, named_pass_ids=pass_ids))

    def _process_issues(self, discussions: Iterable[IssueDiscussion]) -> bool:
        """Process `discussions` until a gate is closed or an error occurs. Return whether there was at least one."""
        has_issues = False
        for discussion in discussions:
            has_issues = True
            if not self._is_ready:
                break
            if self._settings.dry_run:
                start_file = self._checkout_locator.find_start_file(discussion.issue)
                self._print_line(f"Due: {_format_issue(discussion.issue, start_file)}")
            elif not self._process_issue(discussion):
                break
        return has_issues

    @cached_property
    def _checkout_locator(self) -> ranking.StartFileLocator:
        return ranking.StartFileLocator(self._git, self._git.head)

    @cached_property
    def _is_ready(self) -> bool:
        """Whether all gates are open. Evaluated lazily, so that an empty queue needs no model and runs no gate."""
        if not self._settings.dry_run:
            _ = self._workflow.airlock  # raises UsageError if there is no backend
            if self._changes_code and not any(command.strip() for command in self._settings.check):
                raise UsageError("A fix must be validated before it is published. Give --check CMD, or set `check`.")
        return self._workflow.check_gates()

    def _process_issue(self, discussion: IssueDiscussion) -> bool:
        """Run the stage for one issue, and return whether the next issue should be processed."""
        number = discussion.number
        base_commit = self._github.remote.fetch_branch(self._github.repository.default_branch)
        start_file = ranking.StartFileLocator(self._git, base_commit).find_start_file(discussion.issue)
        progress = f"Working on {_format_issue(discussion.issue, start_file)}"
        self._print_line(progress)
        self._workflow.emit_event(Event("progress", progress))
        self._queue.record_attempt(discussion)
        with acquire_clone(self._run_state.work_directory, self._git, base_commit) as clone:
            runner = IssueStageRunner(self._workflow, self._github, clone, discussion, start_file)
            try:
                if self._changes_code:
                    self._repair_and_publish(discussion, runner)
                else:
                    comment_link = runner.post_proposal() if self._stage == "comment" else runner.post_review()
                    self._queue.clear_attempts(number)
                    self._record_stage(number, "passed")
                    self._run_state.notices.append(f"Posted the {self._stage} for #{number}: {comment_link}")
            except UpkeepError as error:
                counts_as_attempt = not isinstance(error, CallDeferredError | GitHubError | UnusableCheckError)
                self._queue.record_attempt(discussion, str(error), increment=1 if counts_as_attempt else 0)
                self._record_stage(number, "skipped" if isinstance(error, CallDeferredError) else "error", str(error))
                return False
        return True

    def _repair_and_publish(self, discussion: IssueDiscussion, runner: IssueStageRunner) -> None:
        number = discussion.number
        result = runner.repair_issue()
        if result is None:
            reason = "Its finding is not on the default branch. `upkeep issues file` closes it."
            self._queue.record_attempt(discussion, reason, increment=MAX_ATTEMPTS)
            self._record_stage(number, "skipped", reason)
            return
        if result.status == "done" and result.patch:
            self._workflow.diff += format_masked_diff(result.patch)
            self._publish(number, runner.prepare_pull_request(result))
            return
        reason = f"Nothing was changed. {result.reason}" if result.status == "done" else result.reason
        message = reason
        if result.patch:
            message += f"\nThe patch so far: {patch_application.write_patch_file(self._run_state, result.patch)}"
        if result.status == "deferred":
            raise CallDeferredError(message)
        if result.status == "error":
            raise UpkeepError(message)
        if result.status == "blocked" and result.rounds:
            runner.ask_maintainer(reason)
        is_retryable = result.status not in ("blocked", "done")
        self._queue.record_attempt(discussion, reason, increment=1 if is_retryable else MAX_ATTEMPTS)
        self._record_stage(number, "failed", f"#{number} is not fixed. {message}")

    def _publish(self, number: int, pending: PendingPullRequest) -> None:
        pull = self._publisher.publish(pending)
        self._queue.clear_attempts(number)
        self._record_stage(number, "passed")
        self._workflow.record_action(f"Opened {pull.html_url} for #{number}, from the branch {pull.head.ref}.")
        self._workflow.emit_event(Event("pull-request", pending.title, self._stage, pull.html_url))

    def _record_stage(self, number: int, outcome: Outcome, reason: str = "") -> None:
        stage_name = "fix" if self._stage == "combined" else self._stage
        self._workflow.record_stage(f"issue-{number}-{stage_name}", outcome, reason)


def _format_issue(issue: Issue, start_file: str) -> str:
    heading = f"#{issue.number} ({ranking.rank_issue(issue)}) {format_single_line(issue.title, 80)}"
    return f"{heading}; starts at {start_file}" if start_file else heading
