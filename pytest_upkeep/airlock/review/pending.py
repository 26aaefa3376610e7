"""Reviews that were started and not finished. The next run schedules them first."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping

from msgspec import Struct, field, structs

from ...host.ledger.store import Ledger
from ...host.log import RunLog
from ...records import REPOSITORY, Verdict
from ...text_formatting import format_name_list

PENDING_REVIEW_KIND = "obligation"  # ledger entries, by path
MAX_REVIEW_ATTEMPTS = 3

_HIGH_PRIORITY, _NORMAL_PRIORITY, _LOW_PRIORITY = range(3)


class PendingReview(Struct, frozen=True):
    run_id: str = field(name="run")
    labels: tuple[str, ...] = ()
    attempt_count: int = field(name="tries", default=1)
    error: str = ""  # empty if the run was interrupted


class PendingReviews:
    def __init__(self, ledger: Ledger, log: RunLog, run_id: str) -> None:
        self._ledger = ledger
        self._log = log
        self._run_id = run_id
        self.inherited = ledger.get_entries(PENDING_REVIEW_KIND, PendingReview)  # from earlier runs
        self._started: dict[str, PendingReview] = {}

    def get_priority(self, path: str) -> int:
        """Return the sort key of `path`. A review that keeps failing goes last, or it would use every run's budget."""
        review = self.inherited.get(path)
        if not review:
            return _NORMAL_PRIORITY
        return _HIGH_PRIORITY if review.attempt_count < MAX_REVIEW_ATTEMPTS else _LOW_PRIORITY

    def reconcile_inherited(
        self, scheduled_paths: Container[str], existing_paths: Container[str], cached_verdicts: Mapping[str, Verdict]
    ) -> Iterator[str]:
        """Delete the inherited entries whose file is deleted or already reviewed, and yield notices for the others."""
        groups: dict[tuple[str, bool], dict[str, PendingReview]] = defaultdict(dict)
        for path, review in self.inherited.items():
            verdicts = [cached_verdicts.get(Verdict(path, label, "passed").node_id) for label in review.labels]
            is_deleted = path != REPOSITORY and path not in existing_paths
            if is_deleted or all(verdict and not verdict.reason for verdict in verdicts):
                self._ledger.delete_entry(PENDING_REVIEW_KIND, path)
            else:
                groups[review.run_id, path in scheduled_paths][path] = review
        for (run_id, is_scheduled), reviews in groups.items():
            status = "this run retried it first" if is_scheduled else "it is still pending, and not part of this run"
            yield self._format_notice(run_id, reviews, status)

    def mark_started(self, path: str, labels: Iterable[str]) -> None:
        """Store the entry of `path`. Call this before the first model call, so that the entry survives a crash."""
        attempt_count = self.inherited[path].attempt_count + 1 if path in self.inherited else 1
        self._save_entry(path, PendingReview(self._run_id, tuple(labels), attempt_count))

    def mark_finished(self, path: str, verdicts: Iterable[Verdict]) -> None:
        reasons_by_outcome = {verdict.outcome: verdict.reason for verdict in verdicts if verdict.reason}
        review = self._started.pop(path, None)
        if review and "error" in reasons_by_outcome:
            self._save_entry(path, structs.replace(review, error=reasons_by_outcome["error"]))
        elif reasons_by_outcome and path in self.inherited:  # a deferral does not count as an attempt
            self._ledger.save_entry(PENDING_REVIEW_KIND, path, self.inherited[path])
        else:
            self._ledger.delete_entry(PENDING_REVIEW_KIND, path)

    def get_unfinished_notices(self) -> list[str]:
        """Return a notice if this run leaves reviews pending."""
        if not self._started:
            return []
        return [self._format_notice(self._run_id, dict(self._started), "the next run retries it")]

    def _save_entry(self, path: str, review: PendingReview) -> None:
        self._started[path] = review
        self._ledger.save_entry(PENDING_REVIEW_KIND, path, review)

    def _format_notice(self, run_id: str, reviews: Mapping[str, PendingReview], status: str) -> str:
        """Write the postmortem of `run_id`, and return a notice that names its path."""
        termination = "failed" if any(review.error for review in reviews.values()) else "was interrupted"
        summary = f"Run {run_id} {termination} while reviewing {format_name_list(list(reviews), 3)}"
        causes = [f"{path}: {review.error or 'the review was interrupted'}" for path, review in reviews.items()]
        postmortem_path = self._log.write_postmortem(run_id, "\n".join([f"{summary}.", *causes]))
        return f"{summary}; {status}. Postmortem: {postmortem_path}"
