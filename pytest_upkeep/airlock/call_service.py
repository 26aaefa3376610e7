"""The controller's services for model calls: the budget limiter, the log and the ledger. Workers use it by RPC."""

from contextlib import suppress
from itertools import count

from msgspec import Struct

from ..audit.run_state import RunState
from ..host.ledger.store import CACHE_ENTRY_KIND, Ledger
from ..host.log import RunLog
from ..settings import Settings
from .budget.limiter import BudgetLimiter, CallDenial, CallUsage

REJECTED_FINDINGS_KIND = "drop"  # ledger entries, by path


class RejectedFinding(Struct, frozen=True):
    """A model's finding that was misquoted or refuted."""

    path: str
    pass_id: str
    line: int
    message: str
    reason: str


class ModelCallService:
    def __init__(self, settings: Settings, run_state: RunState) -> None:
        self._run_state = run_state
        self._transcript_numbers = count(1)
        self.limiter = BudgetLimiter(settings, run_state.ledger)
        self.log = RunLog(run_state.work_directory, run_state.run_id)
        run_state.resources.callback(self.log.close)

    @property
    def ledger(self) -> Ledger:
        return self._run_state.ledger

    def acquire_slot(self, account: str) -> CallDenial | None:
        return self.limiter.acquire_slot(account)

    def record_usage(self, account: str, usage: CallUsage) -> None:
        self.limiter.record_usage(account, usage)

    def record_outcome(self, account: str, error: str) -> None:
        self.limiter.record_outcome(account, error)

    def write_log(self, message: str) -> None:
        self.log.write(message)

    def save_transcript(self, role: str, text: str) -> None:
        with suppress(OSError):  # a failure to write the transcript must not discard the reply
            self.log.save_document(f"{next(self._transcript_numbers):04}-{role}.txt", text)

    def get_cached_reply(self, path: str, request_key: str) -> str:
        """Return a reply that was cached during an unfinished review of `path`, or an empty string."""
        return self._load_replies(path).get(request_key, "")

    def cache_reply(self, path: str, request_key: str, reply: str) -> None:
        with self.ledger.transaction():
            replies = self._load_replies(path) | {request_key: reply}
            self.ledger.save_entry(CACHE_ENTRY_KIND, _format_entry_name(path), replies)

    def finish_review(self, path: str, rejected_findings: list[RejectedFinding]) -> None:
        """Delete the cached replies of `path`, whose review is now recorded, and store `rejected_findings`."""
        self.ledger.delete_entry(CACHE_ENTRY_KIND, _format_entry_name(path))
        self.ledger.save_entry(REJECTED_FINDINGS_KIND, path, rejected_findings)
        for finding in rejected_findings:
            self.write_log(f"rejected {finding.pass_id} at {path}:{finding.line}: {finding.message} ({finding.reason})")

    def _load_replies(self, path: str) -> dict[str, str]:
        return self.ledger.get_entry(CACHE_ENTRY_KIND, _format_entry_name(path), dict[str, str]) or {}


def _format_entry_name(path: str) -> str:
    return f"replies {path}"
