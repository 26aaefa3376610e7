"""Selection of the reviews of a run, and construction of their requests."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import NamedTuple

from msgspec import structs

from ...audit.rules import Pass
from ...audit.runner import Audit
from ...records import REPOSITORY, Finding, Outcome, Verdict, compute_outcome
from ...sources.file_types import CODE_LANGUAGES
from ..backends.base import Backend
from ..budget.estimate import estimate_reviews
from ..call_service import ModelCallService
from ..client import CallDeferredError
from ..concurrency import map_concurrently
from ..routes import get_routes
from ..sandbox.tree_copy import build_exclusion_matcher
from .cache import CacheKeyBuilder, NamespacedReviewCache, ReviewCache
from .context import RelatedCode, load_guidance
from .dependencies import DependencyGraph
from .pending import PendingReviews
from .prompts import PassPrompt, ReviewRequest, format_known_findings
from .reviewer import DEFERRED_PREFIX, Reviewer, ReviewResult, build_incomplete_result

# The order of files under `order = "coverage"`.
_MAIN_CODE, _OTHER_CODE, _NON_CODE, _UNRANKED = range(4)


class ReviewSpec(NamedTuple):
    """A review that a workflow requests through `ReviewPlanner.run_reviews`."""

    namespace: str  # of its cache entry
    path: str
    passes: Sequence[Pass]
    known_pass_ids: Sequence[str]  # the passes whose existing findings are listed in the prompt
    guidance: str = ""  # appended to the planner's guidance
    extra_context: str = ""  # appended to the related code


def merge_verdicts(check_verdict: Verdict, review_verdict: Verdict) -> Verdict:
    """Return an item's verdict, combined from those of its checks and its review."""
    findings = tuple(sorted((*check_verdict.findings, *review_verdict.findings), key=lambda finding: finding.line))
    outcomes = (check_verdict.outcome, review_verdict.outcome)
    outcome: Outcome = "error"
    if "error" not in outcomes:
        outcome = compute_outcome(findings, is_incomplete="skipped" in outcomes)
    return structs.replace(
        check_verdict,
        outcome=outcome,
        findings=findings,
        reason=" ".join(filter(None, (check_verdict.reason, review_verdict.reason))),
        evidence="checks" if review_verdict.outcome == "skipped" else "review",
        producer=review_verdict.producer or check_verdict.producer,
        selected=review_verdict.selected or check_verdict.selected,
    )


class ReviewPlanner:
    """Decides which reviews of the tree of `audit` are cached, which are run, and which are deferred.

    An audit calls `plan_reviews`, and its pytest items then call `begin_review` and `record_result`. A workflow calls
    `run_reviews`. `guidance` defaults to that of the configuration.
    """

    def __init__(
        self, audit: Audit, backends: Sequence[Backend], call_service: ModelCallService, guidance: str | None = None
    ) -> None:
        workspace = audit.workspace
        self._audit = audit
        self._call_service = call_service
        self._settings = workspace.settings
        self._run_state = workspace.run_state
        self._guidance = load_guidance(workspace.configuration) if guidance is None else guidance
        self._is_withheld = build_exclusion_matcher(self._settings)
        self._related_code = RelatedCode(workspace.root, audit.targets, self._is_withheld)
        # The audit of another tree has an in-memory ledger, whereas that of `call_service` persists.
        self._dependencies = DependencyGraph(workspace.root, audit.targets, self._is_withheld, call_service.ledger)
        self._key_builder = CacheKeyBuilder(self._settings, backends, self._dependencies)
        self._accounts = [route.account for route in get_routes(self._settings, backends, "review")]
        self._uncached: dict[str, list[Verdict]] = defaultdict(list)  # check verdicts, by path
        self._rejected_count = 0
        self.cache = ReviewCache(self._run_state, audit.tracker, self._accounts)
        self.pending = PendingReviews(self._run_state.ledger, call_service.log, self._run_state.run_id)

    def get_skip_reason(self, path: str) -> str:
        """Return why the file at `path` cannot be sent to a model, or an empty string if it can."""
        scan = self._audit.scans.get(path)
        if not scan:
            return "it does not exist"
        if scan.unchecked_reason:
            return scan.unchecked_reason
        if self._is_withheld(path):
            return "no model may see it"
        if scan.restriction:
            return scan.restriction
        size = self._audit.get_target(path).size
        if size > self._settings.max_file_bytes:
            return "it exceeds max-file-bytes"
        return "" if size else "it is empty"

    def is_reviewable(self, verdict: Verdict) -> bool:
        if verdict.label not in self._enabled_prompts:
            return False
        if verdict.path == REPOSITORY:
            return bool(self._branch_summary)
        return not self.get_skip_reason(verdict.path)

    def needs_review(self, verdict: Verdict) -> bool:
        """Return whether the item of `verdict` is reviewable and its review is missing, failed or to be recorded."""
        if not self.is_reviewable(verdict):
            return False
        cached = self._get_cached_verdict(verdict)
        return not cached or cached.outcome == "failed" or bool(cached.selected)

    def plan_reviews(self, check_verdicts: Sequence[Verdict]) -> tuple[dict[str, Verdict], dict[str, ReviewRequest]]:
        """Return the cached and deferred review verdicts by node id, and the requests within the budget by path.

        The requests have only their target and passes; `begin_review` builds the complete ones.
        """
        resolved: dict[str, Verdict] = {}
        for verdict in filter(self.is_reviewable, check_verdicts):
            if cached := self._get_cached_verdict(verdict):
                resolved[verdict.node_id] = cached
            else:
                self._uncached[verdict.path].append(verdict)
        paths, deferrals = self._apply_budget(sorted(self._uncached, key=self._get_priority))
        requests = {path: self._build_empty_request(path) for path in paths}
        notices = self._audit.notices
        if self._settings.dry_run:
            notices += estimate_reviews(
                self._settings,
                self._audit.workspace.root,
                map(self._build_item_request, paths),
                self._call_service.limiter,
                self._accounts[0],
            )
            deferrals |= dict.fromkeys(paths, CallDeferredError("--upkeep-dry-run"))
            requests = {}
        else:
            notices += self.pending.reconcile_inherited(requests, self._audit.targets, resolved)
        for path, error in deferrals.items():
            result = build_incomplete_result(self._build_empty_request(path), error)
            resolved |= {verdict.node_id: verdict for verdict in result.verdicts}
        return resolved, requests

    def get_deferral_reason(self) -> str:
        """Return why no further review can start in this run, or an empty string if one can."""
        return self._call_service.limiter.get_deferral_reason(self._accounts)

    def begin_review(self, path: str) -> ReviewRequest:
        """Mark the review of `path` as pending, and build its request.

        Requests are built on demand, since a limit may end the run long before its last file.
        """
        with self._run_state.ledger.transaction():
            self.pending.mark_started(path, (verdict.label for verdict in self._uncached[path]))
            return self._build_item_request(path)

    def record_result(self, result: ReviewResult) -> None:
        """Store the result of a review that `begin_review` started."""
        path = result.verdicts[0].path
        with self._run_state.ledger.transaction():  # also serialises the threads that serve the workers
            self.cache.save_verdicts(result.verdicts)
            self.pending.mark_finished(path, result.verdicts)
            if not all(verdict.reason for verdict in result.verdicts):
                self._call_service.finish_review(path, result.rejected_findings)
                self._rejected_count += len(result.rejected_findings)

    def save_deferred_verdicts(self, reported: Mapping[str, Verdict]) -> None:
        """Store a shard's deferred reviews as skipped, or the report built from its ledger would show them passed."""
        if not self._settings.shard:
            return
        node_ids = [verdict.node_id for verdicts in self._uncached.values() for verdict in verdicts]
        skipped = []
        for verdict in filter(None, map(reported.get, node_ids)):
            _, prefix, cause = verdict.reason.partition(DEFERRED_PREFIX)
            if prefix:
                skipped.append(Verdict(verdict.path, verdict.label, "skipped", (), prefix + cause, "review"))
        self._run_state.ledger.save_verdicts(self._run_state.run_id, skipped)

    def get_final_notices(self) -> list[str]:
        notices = []
        if self._rejected_count:
            notices.append(
                f"Rejected {self._rejected_count} of the model's findings as misquoted or refuted: "
                f"see {self._call_service.log.path}"
            )
        return notices + self.pending.get_unfinished_notices()

    def run_reviews(
        self, specs: Sequence[ReviewSpec], open_reviewer: Callable[[], AbstractContextManager[Reviewer]]
    ) -> list[ReviewResult]:
        """Return a result for each of `specs`: cached, new, or deferred if its file is over the budget.

        `open_reviewer` is called only if a model call is needed. Each complete result is cached when it arrives.
        """
        cache = NamespacedReviewCache(self._call_service.ledger, self._audit.tracker)
        requests = [self._build_spec_request(spec) for spec in specs]
        results: dict[int, ReviewResult] = {}
        for index, spec in enumerate(specs):
            if cached := cache.get_result(spec.namespace, requests[index]):
                results[index] = cached
        uncached_paths = {index: spec.path for index, spec in enumerate(specs) if index not in results}
        _, deferrals = self._apply_budget(list(dict.fromkeys(uncached_paths.values())))
        scheduled_indexes = []
        for index, path in uncached_paths.items():
            if path in deferrals:
                results[index] = build_incomplete_result(requests[index], deferrals[path])
            else:
                scheduled_indexes.append(index)
        if scheduled_indexes:
            with open_reviewer() as reviewer:

                def run_review(index: int) -> ReviewResult:
                    result = reviewer.review_file(requests[index])
                    if not any(verdict.reason for verdict in result.verdicts):
                        cache.save_result(specs[index].namespace, requests[index], result)
                        self._call_service.finish_review(specs[index].path, result.rejected_findings)
                    return result

                new_results = map_concurrently(reviewer.airlock, run_review, scheduled_indexes)
            results.update(zip(scheduled_indexes, new_results, strict=True))
        return [results[index] for index in range(len(specs))]

    def _apply_budget(self, paths: Sequence[str]) -> tuple[Sequence[str], dict[str, CallDeferredError]]:
        """Return the leading `paths` that fit in the budget, and the deferral of each remaining path."""
        budget = len(paths) if self._settings.budget == "all" else self._settings.budget
        error = CallDeferredError(f"budget: at most {budget} per run (--upkeep-budget); run again to continue")
        return paths[:budget], dict.fromkeys(paths[budget:], error)

    def _get_priority(self, path: str) -> tuple[int, ...]:
        """Return the sort key: pending first, then by file category, then failing a check, then by pass count."""
        pending_priority = self.pending.get_priority(path)
        if self._settings.order != "coverage" or path in self._previously_passed_paths:
            return pending_priority, _UNRANKED
        scan = self._audit.scans.get(path)
        category = _NON_CODE
        if scan and scan.language in CODE_LANGUAGES:
            category = _MAIN_CODE if scan.role == "main" else _OTHER_CODE
        verdicts = self._uncached[path]
        return pending_priority, category, all(verdict.outcome != "failed" for verdict in verdicts), -len(verdicts)

    @cached_property
    def _previously_passed_paths(self) -> set[str]:
        """Reviewed paths with no failing finding. A path that has one regains its priority when it changes."""
        failing_paths = {finding.path for finding in self._audit.tracker.get_review_findings() if finding.fails}
        return {path for path, _ in self.cache.attempted_items} - failing_paths

    @cached_property
    def _enabled_prompts(self) -> dict[str, PassPrompt]:
        """The prompts of the passes that an audit reviews, by label."""
        registry, requested = self._audit.registry, self._settings.review
        pass_ids = {registry.resolve_id(name) for name in requested if name != "all"}
        pass_ids |= self._audit.selection.named_pass_ids
        prompts = {}
        for pass_ in registry.passes.values():
            is_default = pass_.reviewed and not requested
            if pass_.brief and (is_default or pass_.id in pass_ids or "all" in requested):
                prompts[pass_.label] = self._build_prompt(pass_)
        return prompts

    @cached_property
    def _branch_summary(self) -> str:
        """The text that is reviewed for the repository target. It is empty if all branches are merged."""
        format_option = "--format=%(refname:short) | %(committerdate:short) | %(subject)"
        rows = self._audit.workspace.git.text(
            "for-each-ref", "--count=200", "--no-merged=HEAD", format_option, "refs/heads", ok=(0, 128, 129)
        )
        return f"Branches that are not merged into HEAD:\n{rows}" if rows else ""

    def _get_content_key(self, path: str) -> str:
        return self._branch_summary if path == REPOSITORY else self._audit.targets[path].digest

    def _get_cached_verdict(self, verdict: Verdict) -> Verdict | None:
        if not self.cache.has_verdict(verdict.path, verdict.label):
            return None  # avoids computing the dependency digest
        prompt = self._key_builder.add_cache_key(
            self._enabled_prompts[verdict.label], verdict.path, self._guidance, [self._get_content_key(verdict.path)]
        )
        return self.cache.get_verdict(verdict.path, prompt)

    def _get_selection_reason(self, path: str) -> str:
        if pending_review := self.pending.inherited.get(path):
            return f"left unfinished by run {pending_review.run_id}"
        if any((path, verdict.label) in self.cache.attempted_items for verdict in self._uncached[path]):
            return "the file, its context, the model or the prompt changed"
        return "never reviewed"

    def _collect_known_findings(self, path: str, verdicts: Iterable[Verdict], pass_ids: Sequence[str]) -> list[Finding]:
        """Return the findings of `pass_ids` in `verdicts`, followed by their unfixed ones from earlier reviews."""
        tracker = self._audit.tracker
        findings = [finding for verdict in verdicts if verdict.pass_id in pass_ids for finding in verdict.findings]
        for pass_id in pass_ids:
            findings += map(tracker.resolve_state, tracker.get_unfixed_findings(path, pass_id, from_checks=False))
        return findings

    def _build_prompt(self, pass_: Pass) -> PassPrompt:
        return PassPrompt(pass_.label, pass_.brief, severity=self._audit.registry.severities.get(pass_.id))

    def _build_empty_request(self, path: str) -> ReviewRequest:
        prompts = [self._enabled_prompts[verdict.label] for verdict in self._uncached[path]]
        return ReviewRequest(self._audit.get_target(path), prompts)

    def _build_item_request(self, path: str) -> ReviewRequest:
        verdicts = self._uncached[path]
        prompts = [self._enabled_prompts[verdict.label] for verdict in verdicts]
        known_findings = self._collect_known_findings(path, verdicts, [verdict.pass_id for verdict in verdicts])
        request = self._build_request(
            path, prompts, self._guidance, self._related_code.get_context(path), known_findings
        )
        return structs.replace(request, selection_reason=self._get_selection_reason(path))

    def _build_spec_request(self, spec: ReviewSpec) -> ReviewRequest:
        """Its key also covers the context and the known findings, which include a pull request's diff and comments."""
        path = spec.path
        prompts = [self._build_prompt(pass_) for pass_ in spec.passes]
        guidance = _join_paragraphs(self._guidance, spec.guidance)
        context = _join_paragraphs(self._related_code.get_context(path), spec.extra_context)
        known_findings = self._collect_known_findings(path, self._audit.get_verdicts(path), spec.known_pass_ids)
        extra_key_inputs = (context, format_known_findings(known_findings))
        return self._build_request(path, prompts, guidance, context, known_findings, extra_key_inputs)

    def _build_request(
        self,
        path: str,
        prompts: Iterable[PassPrompt],
        guidance: str,
        context: str,
        known_findings: list[Finding],
        extra_key_inputs: Sequence[str] = (),
    ) -> ReviewRequest:
        key_inputs = [self._get_content_key(path), *extra_key_inputs]
        return ReviewRequest(
            target=self._audit.get_target(path),
            pass_prompts=[self._key_builder.add_cache_key(prompt, path, guidance, key_inputs) for prompt in prompts],
            guidance=guidance,
            context=context,
            known_findings=known_findings,
            finding_statuses=self._audit.tracker.statuses[path],
            text=self._branch_summary if path == REPOSITORY else "",
            dependency_digest=self._dependencies.get_digest(path),
        )


def _join_paragraphs(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))
