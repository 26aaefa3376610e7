"""What running items report to the controller: reviews that begin and end, and failures that await repair."""

from ..airlock.review.planner import ReviewPlanner
from ..airlock.review.prompts import ReviewRequest
from ..airlock.review.reviewer import ReviewResult
from ..errors import UpkeepError
from ..records import Verdict


class ReviewRecorder:
    """Records reviews. Only the controller writes the ledger, so on a worker this is a proxy."""

    def __init__(self, planner: ReviewPlanner | None) -> None:
        self._planner = planner
        self.held_failures: list[Verdict] = []

    def get_deferral_reason(self) -> str:
        """Return why no further review can start, or an empty string."""
        return self._planner.get_deferral_reason() if self._planner else ""

    def begin_review(self, path: str) -> ReviewRequest:
        """Return the complete request for `path`. Its review is pending until it is recorded."""
        if not self._planner:
            raise UpkeepError("This run has no backend. Choose one with --upkeep-backend.")
        return self._planner.begin_review(path)

    def record_review(self, result: ReviewResult) -> None:
        if self._planner:
            self._planner.record_result(result)

    def check_connection(self) -> None:
        """Do nothing. The proxy on a worker raises if the controller is gone, which stops the agent."""

    def hold_failure(self, verdict: Verdict) -> None:
        """Delay the report of a failed `verdict` until the repairs have been tried."""
        self.held_failures.append(verdict)
