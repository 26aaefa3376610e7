"""The title, body and marker of a finding's issue. The marker links the two even without a ledger."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable
from typing import NamedTuple
from urllib.parse import quote, unquote

from ...audit.findings import baseline
from ...host.github.client import GitHubClient
from ...host.github.models import Issue
from ...host.github.text import format_code_block, sanitize_line, sanitize_markdown
from ...records import Finding
from ...report.text import format_evidence, format_location

RECURRENCE_PASS_ID = "p30"  # duplicates a recurring finding, which has its own issue


class FindingMarker(NamedTuple):
    """The fields of a finding that are stored, in this order, in its issue's marker. It was reported at `commit`."""

    id: str
    rule: str
    severity: str
    verification_level: str
    fingerprint: str
    commit: str
    path: str

    @classmethod
    def from_finding(cls, finding: Finding, commit: str) -> FindingMarker:
        return cls(
            finding.id,
            finding.rule,
            finding.severity,
            finding.verification_level,
            finding.fingerprint,
            commit,
            finding.path,
        )

    @classmethod
    def from_issue(cls, issue: Issue) -> FindingMarker | None:
        kind, *fields = issue.marker.split(" ")
        if kind != "finding" or len(fields) != len(cls._fields):
            return None
        return cls(*map(unquote, fields))

    @classmethod
    def from_trusted_issue(cls, issue: Issue, github: GitHubClient) -> FindingMarker | None:
        marker = cls.from_issue(issue)
        return marker if marker and github.is_trusted_post(issue) else None

    @property
    def baseline_entry(self) -> baseline.BaselineEntry:
        return baseline.BaselineEntry(self.id, self.rule, self.fingerprint, "accepted")

    @property
    def key(self) -> str:
        return " ".join(["finding", *map(quote, self)])


def match_findings(
    markers: Iterable[FindingMarker], findings: Iterable[Finding], existing_paths: Container[str]
) -> dict[FindingMarker, Finding]:
    """Map each marker to its current finding, if it has one.

    A finding's id survives a file rename only while the ledger exists, so the fingerprint is the fallback.
    """
    by_id = {finding.id: finding for finding in findings}
    by_fingerprint = {(finding.path, finding.fingerprint): finding for finding in by_id.values()}
    matches = {
        marker: by_id.get(marker.id) or by_fingerprint.get((marker.path, marker.fingerprint)) for marker in markers
    }
    matched_ids = {finding.id for finding in matches.values() if finding}
    unmatched_findings = defaultdict(list)
    for finding in by_id.values():
        if finding.id not in matched_ids:
            unmatched_findings[finding.fingerprint].append(finding)
    for marker in matches:
        candidates = unmatched_findings[marker.fingerprint]
        if not matches[marker] and marker.path not in existing_paths and candidates:
            matches[marker] = candidates.pop()
    return {marker: finding for marker, finding in matches.items() if finding}


def format_issue_title(finding: Finding) -> str:
    first_sentence = re.split(r"(?<=[.!?]) ", finding.message)[0].rstrip(".")
    return sanitize_line(f"{finding.path}: {first_sentence}", 120)


def format_issue_body(finding: Finding, commit: str) -> str:
    location = f"`{format_location(finding)}`"
    if finding.symbol:
        location += f", in `{finding.symbol}`"
    details = {
        "Location": f"{location}, at {commit[:12]}",
        "Rule": f"`{finding.rule}`, {finding.severity} severity",
        "Evidence": format_evidence(finding) or "from a deterministic check",
    }
    paragraphs = [sanitize_markdown(finding.message)]
    if finding.quote:
        paragraphs.append(format_code_block(finding.quote))
    paragraphs.append("\n".join(f"- **{label}:** {sanitize_line(value, 500)}" for label, value in details.items()))
    if finding.why:
        paragraphs.append(f"**Why it matters.** {sanitize_line(finding.why, 2000)}")
    if finding.remedy:
        paragraphs.append(f"**Remedy.** {sanitize_line(finding.remedy, 2000)}")
    if finding.reproducer:
        paragraphs.append(f"This test fails:\n\n{format_code_block(finding.reproducer, 'python')}")
    paragraphs.append(
        f"Filed by pytest-upkeep as finding `{finding.id}`. If it is a false positive, close this as not planned."
    )
    return "\n\n".join(filter(None, paragraphs))
