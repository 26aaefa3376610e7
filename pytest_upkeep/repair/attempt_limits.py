"""Suspend the repair of a finding after it has failed in `MAX_ATTEMPTS` runs."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from ..host import secret_detection
from ..host.ledger.store import Ledger
from ..host.paths import compute_digest
from ..records import Finding, Target
from ..settings import Settings

ATTEMPT_ENTRY_KIND = "attempt"  # ledger entries, by finding id
MAX_ATTEMPTS = 3


class FailedAttempts(Struct, frozen=True):
    """The failed repairs of a finding. `count` resets when `digest` (the file, the model and the checks) changes."""

    count: int
    digest: str
    reason: str


class AttemptLimiter:
    def __init__(self, settings: Settings, ledger: Ledger, get_target: Callable[[str], Target]) -> None:
        self._settings = settings
        self._ledger = ledger
        self._get_target = get_target
        self._attempts = ledger.get_entries(ATTEMPT_ENTRY_KIND, FailedAttempts)

    def get_suspension_reason(self, finding: Finding) -> str:
        """Return the reason for the last failure if `finding` has reached the limit, or else an empty string."""
        attempts = self._get_failed_attempts(finding)
        return attempts.reason if attempts.count >= MAX_ATTEMPTS else ""

    def record_failure(self, findings: Iterable[Finding], reason: str) -> None:
        """Count a failed attempt for each of `findings`. Repeated calls in one run count once."""
        masked_reason = secret_detection.mask_secrets(reason)
        for finding in findings:
            previous = self._get_failed_attempts(finding)
            attempts = FailedAttempts(previous.count + 1, previous.digest, masked_reason)
            self._ledger.save_entry(ATTEMPT_ENTRY_KIND, finding.id, attempts)

    def record_success(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self._ledger.delete_entry(ATTEMPT_ENTRY_KIND, finding.id)

    def _get_failed_attempts(self, finding: Finding) -> FailedAttempts:
        """Return the failures of `finding` in earlier runs that had the same file, model and checks."""
        settings = self._settings
        file_digest = self._get_target(finding.path).digest
        digest = compute_digest(file_digest, settings.backend, settings.model, *settings.check)
        attempts = self._attempts.get(finding.id)
        if attempts and attempts.digest == digest:
            return attempts
        return FailedAttempts(0, digest, "")
