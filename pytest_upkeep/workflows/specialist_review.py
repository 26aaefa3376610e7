"""Review by specialists: read-only reviewers of the same files, each with its own group of passes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from msgspec import structs

from ..airlock.call_service import RejectedFinding
from ..airlock.review.planner import ReviewPlanner, ReviewSpec
from ..airlock.review.reviewer import Reviewer, ReviewResult
from ..audit.findings.tracker import OBSERVED_FINDING_PREFIX
from ..audit.runner import Audit
from ..host.ledger.store import CACHE_ENTRY_KIND
from ..records import SEVERITIES, UNRESOLVED, Finding, Outcome, Verdict, compute_outcome
from ..repair.context import RepairContext
from ..report.disclosure import SECURITY_REVIEW_PASS_IDS
from ..sources.file_types import CODE_LANGUAGES

SPECIALIST_DEFAULTS = {"budget": 25}  # enough to review a whole slice or pull request in one run
FULL_SCOPE_OVERRIDES = {"since": "", "shard": ""}  # disables the settings that narrow an audit
MAX_REPORTED_REASONS = 3


class Specialist(NamedTuple):
    """The first of `passes` is reviewed in all main code, and the others in the files to which they apply."""

    name: str
    focus: str
    passes: tuple[str, ...]
    is_default_owner: bool = False  # owns the passes that no specialist lists, including a repository's own


REUSE = Specialist("reuse", "code that repeats what the project or a library already does", ("p29", "p12", "p16"))
ORGANISATION = Specialist(
    "organisation",
    "dead code, misleading names, and structure or prose that no longer fits",
    ("p14", "p05", "p09", "p21", "p22", "p25", "p26"),
)
EFFICIENCY = Specialist("efficiency", "wasted time, memory and calls", ("p20", "p11", "p13", "p24"))
CORRECTNESS = Specialist("correctness", "wrong results, lost data and unhandled failures", ("p03",), True)
SECURITY = Specialist("security", "what hostile input could do, and what could leak", SECURITY_REVIEW_PASS_IDS)

MAINTENANCE_SPECIALISTS = (REUSE, ORGANISATION, EFFICIENCY, CORRECTNESS, SECURITY)
HYGIENE = Specialist("hygiene", f"{ORGANISATION.focus}; {REUSE.focus}", ORGANISATION.passes + REUSE.passes)
PULL_REQUEST_SPECIALISTS = (CORRECTNESS._replace(name="behaviour"), SECURITY, HYGIENE)


@dataclass
class SpecialistResult:
    """One specialist's result for all files. `incomplete_verdicts` are those that were deferred or had an error."""

    name: str
    file_count: int = 0
    findings: list[Finding] = field(default_factory=list)
    rejected_findings: list[RejectedFinding] = field(default_factory=list)
    incomplete_verdicts: list[Verdict] = field(default_factory=list)

    @property
    def outcome(self) -> Outcome:
        if any(verdict.outcome == "error" for verdict in self.incomplete_verdicts):
            return "error"
        return compute_outcome(self.findings, is_incomplete=bool(self.incomplete_verdicts))

    @property
    def reason(self) -> str:
        reasons = list(dict.fromkeys(verdict.reason for verdict in self.incomplete_verdicts))
        return " ".join(reasons[:MAX_REPORTED_REASONS])

    def apply_fixes(self, fixed: Sequence[Finding], excluded: Sequence[Finding] = ()) -> SpecialistResult:
        """Return a copy in which the `fixed` findings have that state and the `excluded` findings are omitted."""
        findings = [
            structs.replace(finding, state="fixed") if finding in fixed else finding
            for finding in self.findings
            if finding not in excluded
        ]
        return replace(self, findings=findings)


def sort_by_severity(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(
        findings, key=lambda finding: (finding.is_note, SEVERITIES.index(finding.severity), finding.path, finding.line)
    )


def mark_reported(finding: Finding) -> Finding:
    """Return `finding` with the state `new` changed to `open`."""
    return structs.replace(finding, state="open") if finding.state == "new" else finding


class SpecialistReview:
    """Describes the reviews of `specialists` to the review planner, and groups the results by specialist.

    `audit` is of the tree of `context`. `guides` has additional guidance by specialist name.
    """

    def __init__(
        self,
        context: RepairContext,
        audit: Audit,
        specialists: Sequence[Specialist],
        guides: Mapping[str, str],
        cache_namespace: str,
    ) -> None:
        self._context = context
        self._audit = audit
        self._specialists = specialists
        self._guides = guides
        self._cache_namespace = cache_namespace
        self._ledger = context.workspace.run_state.ledger
        self._planner = ReviewPlanner(audit, context.airlock.backends, context.airlock.call_service, context.guidance)
        self._owners = {pass_id: specialist for specialist in specialists for pass_id in specialist.passes}

    def get_skip_reason(self, path: str) -> str:
        """Return why no specialist reviews `path`, or an empty string if it is reviewed."""
        return (
            self._audit.get_target(path).excluded
            or self._audit.get_exclusion_reason(path)
            or self._planner.get_skip_reason(path)
        )

    def review_files(
        self,
        paths: Sequence[str],
        check_verdicts: Sequence[Verdict],
        get_extra_context: Callable[[str], str] = lambda path: "",
    ) -> list[SpecialistResult]:
        """Return each specialist's findings: those of its passes in `check_verdicts`, and its review of `paths`."""
        results = {specialist: SpecialistResult(specialist.name) for specialist in self._specialists}
        for verdict in check_verdicts:
            result = results[self._get_owner(verdict.pass_id)]
            result.findings += [finding for finding in verdict.findings if finding.state in UNRESOLVED]
            if verdict.outcome == "error":
                result.incomplete_verdicts.append(verdict)
        reviews: list[tuple[Specialist, ReviewSpec]] = []
        for path in paths:
            if not self.get_skip_reason(path):
                reviews += self._build_specs(path, get_extra_context(path))
        review_results = self._planner.run_reviews([spec for _, spec in reviews], self._open_reviewer)
        for (specialist, _), review_result in zip(reviews, review_results, strict=True):
            self._add_review(results[specialist], review_result)
        with self._ledger.transaction():
            for result in results.values():
                result.findings = [self._record_occurrence(finding) for finding in result.findings]
        return list(results.values())

    def _get_owner(self, pass_id: str) -> Specialist:
        if pass_id in self._owners:
            return self._owners[pass_id]
        return next(specialist for specialist in self._specialists if specialist.is_default_owner)

    def _build_specs(self, path: str, extra_context: str) -> Iterator[tuple[Specialist, ReviewSpec]]:
        """Yield each specialist that has a pass to review in `path`, with the description of that review."""
        scan = self._audit.scans[path]
        pass_ids = {verdict.pass_id for verdict in self._audit.get_verdicts(path)}
        if scan.language in CODE_LANGUAGES and scan.role == "main":
            pass_ids |= {specialist.passes[0] for specialist in self._specialists}
        passes = [pass_ for pass_ in self._audit.registry.passes.values() if pass_.id in pass_ids and pass_.brief]
        for specialist in self._specialists:
            owned_passes = [pass_ for pass_ in passes if self._get_owner(pass_.id) == specialist]
            reviewed_passes = [pass_ for pass_ in owned_passes if pass_.reviewed or pass_.id in specialist.passes]
            if not reviewed_passes:
                continue
            guidance = f"You are the specialist in {specialist.name}. Look for {specialist.focus}."
            if guide := self._guides.get(specialist.name):
                guidance += f"\n\n{guide}"
            spec = ReviewSpec(
                namespace=f"{self._cache_namespace} {specialist.name}",
                path=path,
                passes=reviewed_passes,
                known_pass_ids=[pass_.id for pass_ in owned_passes],
                guidance=guidance,
                extra_context=extra_context,
            )
            yield specialist, spec

    @contextmanager
    def _open_reviewer(self) -> Iterator[Reviewer]:
        context = self._context
        with context.acquire_copy() as copy:
            yield Reviewer(context.airlock, context.runner, context.git.root, copy.directory)

    def _add_review(self, result: SpecialistResult, review_result: ReviewResult) -> None:
        for verdict in review_result.verdicts:
            findings = map(self._audit.tracker.resolve_state, verdict.findings)
            result.findings += [finding for finding in findings if finding.state in UNRESOLVED]
        result.rejected_findings += review_result.rejected_findings
        incomplete_verdicts = [verdict for verdict in review_result.verdicts if verdict.reason]
        result.incomplete_verdicts += incomplete_verdicts
        if not incomplete_verdicts:
            result.file_count += 1

    def _record_occurrence(self, finding: Finding) -> Finding:
        """Store `finding` for `upkeep dismiss`, and return it as reported if it was stored before.

        It belongs to another tree, so it is a cache entry and not one of the ledger's findings.
        """
        entry_name = OBSERVED_FINDING_PREFIX + finding.id
        previous = self._ledger.get_entry(CACHE_ENTRY_KIND, entry_name, Finding)
        self._ledger.save_entry(CACHE_ENTRY_KIND, entry_name, finding)
        return mark_reported(finding) if previous else finding
