"""Ask a model to review patched files again, to confirm that the findings of an earlier review are fixed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ..airlock.client import CallDeferredError
from ..airlock.review.prompts import PassPrompt, ReviewRequest
from ..airlock.review.reviewer import Reviewer
from ..audit.pass_registry import PassRegistry
from ..errors import UpkeepError
from ..host.ledger.store import Ledger
from ..records import Finding, Target, Verdict


def review_patched_files(
    reviewer: Reviewer, registry: PassRegistry, ledger: Ledger, guidance: str, findings: Iterable[Finding]
) -> Iterator[str]:
    """Review each file in which a model reported one of `findings`, and yield a message for each failing finding."""
    findings_by_path = defaultdict(list)
    for finding in findings:
        if finding.verification_level != "checked":
            findings_by_path[finding.path].append(finding)
    for path, file_findings in findings_by_path.items():
        waived = ledger.list_findings("path = ? AND state IN ('accepted', 'dismissed')", path)
        waived_fingerprints = {finding.fingerprint for finding in waived}
        # Without the earlier findings, the reviewer may overlook a defect, which would be mistaken for a fix.
        known_findings = [*file_findings, *waived]
        request = ReviewRequest(Target(path), _build_prompts(registry, file_findings), guidance, "", known_findings)
        for verdict in reviewer.review_file(request).verdicts:
            _require_complete(verdict)
            for finding in verdict.findings:
                if finding.fails and finding.fingerprint not in waived_fingerprints:
                    yield f"A fresh review reports {finding.rule} at {path}:{finding.line}: {finding.message}"


def _build_prompts(registry: PassRegistry, findings: Iterable[Finding]) -> list[PassPrompt]:
    prompts = []
    for pass_id in sorted({finding.pass_id for finding in findings}):
        definition = registry.all_passes[pass_id]
        prompts.append(PassPrompt(definition.label, definition.brief, severity=registry.severities.get(definition.id)))
    return prompts


def _require_complete(verdict: Verdict) -> None:
    if not verdict.reason:
        return
    if verdict.outcome == "skipped":
        raise CallDeferredError(verdict.reason)
    raise UpkeepError(verdict.reason)
