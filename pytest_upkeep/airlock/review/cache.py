"""Cache keys of reviews, and the ledger storage of review results."""

from collections.abc import Sequence
from functools import cache

from msgspec import Struct, field, structs

from ...audit.findings.tracker import FindingTracker
from ...audit.run_state import RunState
from ...host.ledger.store import CACHE_ENTRY_KIND, Ledger
from ...host.paths import compute_digest
from ...records import Finding, Verdict, compute_outcome
from ...settings import Settings
from ..backends.base import Backend
from ..routes import get_routes
from .dependencies import DependencyGraph
from .prompts import REVIEW_INSTRUCTIONS, VERIFY_INSTRUCTIONS, PassPrompt, ReviewRequest
from .reviewer import ReviewResult, is_unverified

CONTENT_RESTORED_REASON = "the file is again as it was when reviewed"


class CacheKeyBuilder:
    """Computes the cache key of one pass on one file."""

    def __init__(self, settings: Settings, backends: Sequence[Backend], dependencies: DependencyGraph) -> None:
        self._dependencies = dependencies
        self._route_fingerprints = [
            get_routes(settings, backends, role)[0].fingerprint for role in ("review", "verify")
        ]
        self._get_configuration_digest = cache(self._compute_configuration_digest)

    def add_cache_key(self, prompt: PassPrompt, path: str, guidance: str, inputs: Sequence[str]) -> PassPrompt:
        """Return `prompt` with a key that covers it, the models, `guidance`, `inputs` and the dependencies of `path`.

        `path` itself is not part of the key, so that a review stays valid after a rename.
        """
        key = compute_digest(
            self._get_configuration_digest(guidance),
            prompt.text,
            prompt.severity or "",
            *inputs,
            self._dependencies.get_digest(path),
        )
        return structs.replace(prompt, key=key)

    def _compute_configuration_digest(self, guidance: str) -> str:
        return compute_digest(REVIEW_INSTRUCTIONS, VERIFY_INSTRUCTIONS, guidance, *self._route_fingerprints)


class ReviewCache:
    """Stores reviews of the checkout as the verdicts of its items. `accounts` are those whose reviews are valid."""

    def __init__(self, run_state: RunState, tracker: FindingTracker, accounts: Sequence[str]) -> None:
        self._ledger = run_state.ledger
        self._run_id = run_state.run_id
        self._tracker = tracker
        self._accounts = accounts
        self._latest = self._ledger.get_verdict_keys("review")
        self.attempted_items = {item for item, (_, outcome) in self._latest.items() if outcome != "skipped"}

    def has_verdict(self, path: str, label: str) -> bool:
        """Return whether the item has a stored review verdict under any key."""
        return (path, label) in self._latest

    def get_verdict(self, path: str, prompt: PassPrompt) -> Verdict | None:
        """Return the review stored under the key of `prompt`, for an item that satisfies `has_verdict`.

        It is the item's latest review, or an earlier one if the content was restored, as by a branch switch.
        """
        latest_key, latest_outcome = self._latest[path, prompt.label]
        for account in self._accounts:
            key = prompt.get_cache_key(account)
            is_latest = latest_key == key and latest_outcome != "error"
            is_latest_pass = is_latest and latest_outcome == "passed"
            stored_findings = None if is_latest_pass else self._load_findings(path, key)
            if stored_findings is None:
                if not is_latest:
                    continue
                stored_findings = self._tracker.get_unfixed_findings(path, prompt.pass_id, from_checks=False)
                if not is_latest_pass and all(finding.severity == "low" for finding in stored_findings):
                    return None  # a repair closed the findings, and was then reverted
            findings = tuple(map(self._tracker.resolve_state, stored_findings))
            if any(map(is_unverified, findings)):
                return None
            selection_reason = "" if is_latest else CONTENT_RESTORED_REASON
            outcome = compute_outcome(findings)
            return Verdict(path, prompt.label, outcome, findings, "", "review", key, account, selection_reason)
        return None

    def _load_findings(self, path: str, key: str) -> list[Finding] | None:
        """Return the findings stored under `key`, or `None` if there is no entry, as after a rename or a prune."""
        return self._ledger.get_entry(CACHE_ENTRY_KIND, _format_entry_name(path, key), list[Finding])

    def save_verdicts(self, verdicts: Sequence[Verdict]) -> None:
        """Store `verdicts`. Pass cached ones too, since their findings change state, for example from new to open."""
        new_verdicts = [
            verdict for verdict in verdicts if verdict.outcome != "skipped" and (verdict.selected or verdict.reason)
        ]
        complete_verdicts = [
            verdict for verdict in verdicts if not verdict.reason and (verdict.selected or verdict.findings)
        ]
        with self._ledger.transaction():
            self._ledger.save_verdicts(self._run_id, new_verdicts)
            changed_findings = [
                finding for verdict in complete_verdicts for finding in self._tracker.compute_changes(verdict, ())
            ]
            self._tracker.record_findings(self._run_id, changed_findings)
            for verdict in complete_verdicts:
                if verdict.selected:
                    entry_name = _format_entry_name(verdict.path, verdict.key)
                    self._ledger.save_entry(CACHE_ENTRY_KIND, entry_name, verdict.findings)


class _CachedResult(Struct, frozen=True):
    key: str
    result: ReviewResult = field(name="reviewed")


class NamespacedReviewCache:
    """Stores the latest review of each path in each namespace.

    It is for trees other than the checkout, whose reviews must not become verdicts or findings of the ledger.
    """

    def __init__(self, ledger: Ledger, tracker: FindingTracker) -> None:
        self._ledger = ledger
        self._tracker = tracker

    def get_result(self, namespace: str, request: ReviewRequest) -> ReviewResult | None:
        cached = self._ledger.get_entry(CACHE_ENTRY_KIND, f"{namespace} {request.target.path}", _CachedResult)
        if not cached or cached.key != _combine_keys(request):
            return None
        findings = (finding for verdict in cached.result.verdicts for finding in verdict.findings)
        if any(is_unverified(self._tracker.resolve_state(finding)) for finding in findings):
            return None
        return cached.result

    def save_result(self, namespace: str, request: ReviewRequest, result: ReviewResult) -> None:
        cached = _CachedResult(_combine_keys(request), result)
        self._ledger.save_entry(CACHE_ENTRY_KIND, f"{namespace} {request.target.path}", cached)


def _combine_keys(request: ReviewRequest) -> str:
    return compute_digest(*(f"{prompt.label} {prompt.key}" for prompt in request.pass_prompts))


def _format_entry_name(path: str, key: str) -> str:
    return f"review {key} {path}"
