"""The review of one file, and the verification levels of its findings: quoted, confirmed, reproduced."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct, field, structs

from ...audit.findings import tracker
from ...audit.findings.builder import FindingBuilder
from ...audit.selection import normalize_id
from ...errors import NotCheckedError, UpkeepError
from ...host.paths import compute_digest, resolve_path
from ...host.secret_detection import find_secrets, mask_secrets
from ...records import INLINE_SUPPRESSION_REASON, SEVERITIES, UNRESOLVED, Finding, Outcome, Verdict, compute_outcome
from ...sources import load
from ...sources.base import Symbol
from ..call_service import RejectedFinding
from ..client import Airlock, CallDeferredError, ModelRequest
from ..replies import ClaimedFinding, ReviewReply, VerifyReply
from ..sandbox.providers import SandboxError
from ..sandbox.validation_runner import ValidationRunner
from . import prompts
from .prompts import PassPrompt, ReviewRequest

LINE_TOLERANCE = 2  # maximum distance between a claimed line and its quote
MAX_MESSAGE_LENGTH = 1000
DEFERRED_PREFIX = "Review deferred by"


class ReviewResult(Struct, frozen=True):
    verdicts: list[Verdict]
    rejected_findings: list[RejectedFinding] = field(name="drops", default=[])


def build_incomplete_result(request: ReviewRequest, error: Exception) -> ReviewResult:
    """Return a verdict for each pass of `request`: skipped if `error` is a deferral, and otherwise an error."""
    outcome: Outcome
    if isinstance(error, CallDeferredError):
        outcome, reason = "skipped", f"{DEFERRED_PREFIX} {error}"
    else:
        outcome, reason = "error", str(error)
    path = request.target.path
    return ReviewResult([Verdict(path, prompt.label, outcome, (), reason, "review") for prompt in request.pass_prompts])


def read_review_source(root: Path, request: ReviewRequest) -> tuple[list[str], list[Symbol]]:
    """Return the masked lines of the target of `request`, and their outline."""
    if request.text:
        return request.text.split("\n"), []
    target = request.target
    data = resolve_path(root, target.path).read_bytes()
    if target.digest and compute_digest(data) != target.digest:
        raise UpkeepError(f"{target.path} changed during the run. Run again.")
    source = load.parse_source(target, data)
    return source.text.removesuffix("\n").split("\n"), source.outline


@dataclass(frozen=True)
class Reviewer:
    """Reviews files of the tree at `root`. The model has access only to its copy in `copy_directory`."""

    airlock: Airlock
    runner: ValidationRunner
    root: Path
    copy_directory: Path

    def review_file(self, request: ReviewRequest) -> ReviewResult:
        try:
            return _FileReview(self, request).run()
        except (UpkeepError, NotCheckedError, OSError) as error:
            return build_incomplete_result(request, error)


class _FileReview:
    def __init__(self, reviewer: Reviewer, request: ReviewRequest) -> None:
        self._reviewer = reviewer
        self._request = request
        self._path = request.target.path
        self._tree_key = compute_digest(request.target.digest, request.dependency_digest)
        self._pass_prompts = {prompt.pass_id: prompt for prompt in request.pass_prompts}
        self._pass_ids = tuple(self._pass_prompts)
        lines, self._outline = read_review_source(reviewer.root, request)
        self._finding_builder = FindingBuilder(self._path, lines, self._outline)
        self._lines = self._finding_builder.masked_lines
        self._findings: list[Finding] = []
        self._rejected_findings: list[RejectedFinding] = []
        self._errors: dict[str, str] = {}  # by pass id
        self._account = ""

    def run(self) -> ReviewResult:
        for span in prompts.split_into_spans(self._lines, self._outline, self._reviewer.airlock.settings.packet_bytes):
            claims = self._request_claims(span)
            quoted_findings = self._check_quotes(claims, span)
            self._findings += self._verify_findings(quoted_findings, span)
        verdicts = [self._build_verdict(prompt) for prompt in self._request.pass_prompts]
        return ReviewResult(verdicts, self._rejected_findings)

    def _build_verdict(self, prompt: PassPrompt) -> Verdict:
        error = self._errors.get(prompt.pass_id, "")
        findings = () if error else tuple(finding for finding in self._findings if finding.pass_id == prompt.pass_id)
        outcome = "error" if error else compute_outcome(findings)
        key = prompt.get_cache_key(self._account)
        selection_reason = self._request.selection_reason
        return Verdict(
            self._path, prompt.label, outcome, findings, error, "review", key, self._account, selection_reason
        )

    def _find_unanswered_passes(self, reply: ReviewReply) -> list[str]:
        usable_results = [result for result in reply.results if result.findings or result.outcome != "findings"]
        result_counts = Counter(_parse_pass_id(result.pass_id) for result in usable_results)
        return [pass_id for pass_id in self._pass_ids if result_counts[pass_id] != 1]

    def _request_claims(self, span: range) -> list[tuple[str, ClaimedFinding]]:
        """Request a review of the lines in `span`, and return each claimed finding with its pass id."""

        def validate_reply(reply: ReviewReply) -> str:
            unanswered = self._find_unanswered_passes(reply)
            return f"it needs exactly one result for {', '.join(unanswered)}" if unanswered else ""

        model_request = ModelRequest(
            "review",
            prompts.build_review_prompt(self._request, self._lines, span),
            ReviewReply,
            self._path,
            self._pass_ids,
            validate_reply,
            is_resumable=True,
            tree_key=self._tree_key,
        )
        reply, self._account = self._reviewer.airlock.send_request(model_request, self._reviewer.copy_directory)
        for pass_id in self._find_unanswered_passes(reply):
            self._errors[pass_id] = f"{self._account} did not return exactly one result for {pass_id} in two attempts."
        claims = [(_parse_pass_id(result.pass_id), claim) for result in reply.results for claim in result.findings]
        return [
            (pass_id, claim) for pass_id, claim in claims if pass_id in self._pass_ids and pass_id not in self._errors
        ]

    def _reject_claim(self, pass_id: str, line: int, message: str, reason: str) -> None:
        line = min(max(line, 0), len(self._lines) + 1)
        self._rejected_findings.append(
            RejectedFinding(self._path, pass_id, line, _sanitize_text(message), _sanitize_text(reason))
        )

    def _check_quotes(
        self, claims: list[tuple[str, ClaimedFinding]], span: range
    ) -> list[tuple[Finding, ClaimedFinding]]:
        """Reject the misquoted `claims`, and return a finding for the most severe claim per line and pass."""
        claims_by_location: dict[tuple[int, str], ClaimedFinding] = {}
        for pass_id, claim in sorted(claims, key=lambda pair: -SEVERITIES.index(pair[1].severity)):
            if line := _find_quoted_line(claim, self._lines, span):
                claims_by_location[line, pass_id] = claim
            else:
                self._reject_claim(pass_id, claim.line, claim.message, "the quoted text is not at that line")
        return [
            (self._build_finding(pass_id, line, claim), claim)
            for (line, pass_id), claim in sorted(claims_by_location.items())
        ]

    def _build_finding(self, pass_id: str, line: int, claim: ClaimedFinding) -> Finding:
        rule = f"{pass_id}/review"
        symbol, fingerprint = self._finding_builder.assign_identity(rule, line)
        finding = Finding(
            rule,
            self._path,
            line,
            self._pass_prompts[pass_id].severity or claim.severity,
            _sanitize_text(claim.message),
            fingerprint,
            _sanitize_text(claim.remediation or ""),
            symbol=symbol,
            quote=self._finding_builder.get_quote(line),
            verification_level="quoted",
        )
        if self._finding_builder.is_suppressed(rule, line):
            finding = structs.replace(finding, state="dismissed", reason=INLINE_SUPPRESSION_REASON)
        return tracker.apply_status(finding, self._request.finding_statuses.get(fingerprint))

    def _verify_findings(self, quoted_findings: list[tuple[Finding, ClaimedFinding]], span: range) -> list[Finding]:
        """Return the findings that cannot fail an item, and those of the others that a second model call confirms."""
        candidates = [(finding, claim) for finding, claim in quoted_findings if _can_fail_item(finding)]
        accepted = [finding for finding, _ in quoted_findings if not _can_fail_item(finding)]
        if not candidates:
            return accepted
        reply = self._request_verification([finding for finding, _ in candidates], span)
        for index, (finding, claim) in enumerate(candidates):
            results = [result for result in reply.results if result.claim_index == index]
            if len(results) != 1:
                self._errors[finding.pass_id] = (
                    f"The verifier did not return exactly one result for line {finding.line} in two attempts."
                )
            elif results[0].verdict == "rejected":
                self._reject_claim(finding.pass_id, finding.line, finding.message, f"refuted: {results[0].reason}")
            else:
                rationale = _sanitize_text(results[0].reason)
                confirmed = structs.replace(finding, verification_level="confirmed", why=rationale)
                accepted.append(self._reproduce_finding(confirmed, claim))
        return accepted

    def _request_verification(self, findings: Sequence[Finding], span: range) -> VerifyReply:
        def validate_reply(reply: VerifyReply) -> str:
            if sorted(result.claim_index for result in reply.results) == list(range(len(findings))):
                return ""
            return f"it needs exactly one result for each claim from 0 to {len(findings) - 1}"

        model_request = ModelRequest(
            "verify",
            prompts.build_verify_prompt(self._request, self._lines, span, findings),
            VerifyReply,
            self._path,
            tuple(dict.fromkeys(finding.pass_id for finding in findings)),
            validate_reply,
            is_resumable=True,
            tree_key=self._tree_key,
        )
        return self._reviewer.airlock.ask(model_request, self._reviewer.copy_directory)

    def _reproduce_finding(self, finding: Finding, claim: ClaimedFinding) -> Finding:
        """Return `finding`, marked as reproduced if the test of `claim` fails as claimed."""
        if not claim.test:
            return finding
        # In a test file, password literals count as test values and stay unmasked.
        test = mask_secrets(claim.test, find_secrets(claim.test, "test.py"))
        with suppress(SandboxError):  # a model's code never runs without a sandbox
            if self._reviewer.runner.run_reproducer(self._reviewer.copy_directory, test, claim.error or "") == "red":
                return structs.replace(finding, verification_level="reproduced", reproducer=test)
        return finding


def _can_fail_item(finding: Finding) -> bool:
    return finding.severity != "low" and finding.state in UNRESOLVED


def is_unverified(finding: Finding) -> bool:
    """Return whether `finding` skipped verification because it was dismissed, and can now fail its item."""
    return finding.verification_level == "quoted" and _can_fail_item(finding)


def _parse_pass_id(name: str) -> str:
    return normalize_id(name.strip()).partition("-")[0]


def _sanitize_text(text: str) -> str:
    return " ".join(mask_secrets(text).split())[:MAX_MESSAGE_LENGTH]


def _remove_whitespace(text: str) -> str:
    return "".join(text.split())


def _find_quoted_line(claim: ClaimedFinding, lines: Sequence[str], span: range) -> int:
    """Return the line nearest to `claim.line` on which its quote starts, ignoring whitespace, or 0 if there is none."""
    quote = _remove_whitespace(re.sub(r"(?m)^\d+\| ", "", claim.quote))  # some models copy the line numbers too
    candidates = range(claim.line - LINE_TOLERANCE, claim.line + LINE_TOLERANCE + 1)
    for line in sorted(candidates, key=lambda candidate: abs(candidate - claim.line)):
        if quote and line in span:
            first_line = _remove_whitespace(lines[line - 1])
            following_lines = _remove_whitespace("".join(lines[line : line + claim.quote.count("\n") + 1]))
            if 0 <= (first_line + following_lines).find(quote) < len(first_line):
                return line
    return 0
