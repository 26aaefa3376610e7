"""The ledger queries that order an audit's files, and that close or reopen its results."""

from collections.abc import Iterable

from ...records import Finding
from .store import REVIEWED_CONDITION, Ledger

_FIXED_BY_EVENT = "state = 'fixed' AND id IN (SELECT finding FROM events WHERE state = 'fixed' AND {})"


def get_review_statistics(ledger: Ledger) -> dict[str, tuple[int, float]]:
    """Return the number of reviewed items and the time of the latest review, by path."""
    rows = ledger.execute_sql(f"SELECT path, count(*), max(at) FROM verdicts WHERE {REVIEWED_CONDITION} GROUP BY path")
    return {path: (review_count, reviewed_at) for path, review_count, reviewed_at in rows}


def count_failing_findings(ledger: Ledger) -> int:
    return sum(finding.fails for finding in ledger.list_findings("state IN ('new', 'open', 'returned')"))


def list_findings_fixed_since(ledger: Ledger, path: str, timestamp: float) -> list[Finding]:
    """Return the fixed findings in `path` that were recorded as fixed at or after `timestamp`."""
    return ledger.list_findings(f"path = ? AND {_FIXED_BY_EVENT.format('at >= ?')}", path, timestamp)


def list_findings_fixed_by_run(ledger: Ledger, run_id: str) -> list[Finding]:
    """Return the fixed findings that the run `run_id` recorded as fixed."""
    return ledger.list_findings(_FIXED_BY_EVENT.format("run = ?"), run_id)


def delete_check_verdicts(ledger: Ledger, items: Iterable[tuple[str, str]]) -> None:
    """Delete the checks' verdict on each (path, label) in `items`, and keep its review verdict."""
    ledger.execute_many("DELETE FROM verdicts WHERE evidence = 'checks' AND path = ? AND label = ?", items)
