"""Plain-text formatting that all reports share."""

import re

from ..records import REPOSITORY, Finding, RunScope, RunSummary, Spend, Verdict
from ..text_formatting import format_count, truncate_text

OUTCOMES = ("error", "failed", "passed", "xfailed", "skipped")

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]{0,40}m")
# Control characters except tab and line feed, line separators, bidirectional controls, and code points that are
# invalid in XML or UTF-8.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_EVIDENCE_DESCRIPTIONS = {
    "checked": "",
    "quoted": "from a model, unconfirmed",
    "confirmed": "from a model, confirmed by a second review",
    "reproduced": "from a model, reproduced by a failing test",
}


def escape_control_characters(text: str) -> str:
    """Remove ANSI colour codes from `text`, normalise CRLF, and backslash-escape other control characters."""
    if text.isprintable():
        return text
    text = _COLOUR_CODE.sub("", text).replace("\r\n", "\n")
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


def format_single_line(text: str, limit: int = 500) -> str:
    """Escape `text`, collapse its whitespace, and truncate it to `limit` characters."""
    return truncate_text(" ".join(escape_control_characters(text).split()), limit)


def format_path_argument(path: str) -> str:
    """Prefix `path` with `./` if pytest would parse it as an option (`-x`) or as an argument file (`@x`)."""
    return f"./{path}" if path.startswith(("-", "@")) else path


def format_location(finding: Finding) -> str:
    return "repository" if finding.path == REPOSITORY else f"{finding.path}:{finding.line}"


def get_finding_status(finding: Finding) -> str:
    """Return the severity of a failing `finding`; otherwise "fixed", "accepted", "dismissed" or "note"."""
    if finding.state in ("fixed", "accepted", "dismissed"):
        return finding.state
    return "note" if finding.is_note else finding.severity


def format_evidence(finding: Finding) -> str:
    """Describe how a model's `finding` was verified. Return "" for a check's finding."""
    return _EVIDENCE_DESCRIPTIONS[finding.verification_level]


def format_advice(finding: Finding) -> str:
    """Return the message, rationale and remedy of `finding`, one per line."""
    return "\n".join(part for part in (finding.message, finding.why, finding.remedy) if part)


def format_outcomes(summary: RunSummary) -> str:
    """Return the item counts of `summary`, such as "2 errors, 5 passed"."""
    parts = [
        format_count(summary.counts[outcome], outcome, plural="errors" if outcome == "error" else outcome)
        for outcome in OUTCOMES
        if summary.counts.get(outcome)
    ]
    return ", ".join(parts) or "no items"


def format_scope(scope: RunScope | None) -> list[str]:
    """Return the sentences that state which files a run checked, and which it did not."""
    if scope is None:
        return []
    if scope.checked_count:
        sentences = [f"Checked {scope.checked_count:,} of {format_count(scope.file_count, 'file')}."]
    else:
        sentences = [f"No file was checked, of {scope.file_count:,}."]
    for title, counts in (("Text checks only", scope.text_only), ("Excluded", scope.excluded)):
        if counts:
            entries = ", ".join(f"{label} ({count:,})" for label, count in counts.items())
            sentences.append(f"{title}: {entries}.")
    return sentences


def format_spend(spend: Spend) -> str:
    """Return the call count, token count and cost of `spend`, or "" if there were no model calls."""
    if not spend.calls:
        return ""
    if spend.dollars is None:
        cost = "cost unknown"
    elif 0 < spend.dollars < 0.01:
        cost = "under $0.01"
    else:
        cost = f"${spend.dollars:,.2f}"
    return f"{format_count(spend.calls, 'model call')}, {format_count(spend.tokens, 'token')}, {cost}"


def describe_verdict(verdict: Verdict) -> str:
    """Return the reason of `verdict`, then each failing, accepted or fixed finding with its details."""
    lines = [verdict.reason] if verdict.reason else []
    for finding in verdict.findings:
        if not finding.fails and finding.state not in ("accepted", "fixed"):
            continue
        status = get_finding_status(finding)
        lines.append(f"{format_location(finding)}: {status} {finding.rule} [{finding.id}] {finding.message}")
        details = (format_evidence(finding), finding.remedy if finding.fails else finding.reason)
        lines += [f"    {detail}" for detail in details if detail]
    return escape_control_characters("\n".join(lines))
