"""Markdown for the pull request bodies and review summaries that are posted on GitHub."""

import re
from collections.abc import Iterable, Sequence

from ...airlock.call_service import RejectedFinding
from ...host.github.text import sanitize_line, sanitize_markdown
from ...records import Finding
from ...repair.task import RepairResult
from ...report.text import format_location, get_finding_status
from ...text_formatting import format_count
from ..specialist_review import SpecialistResult, sort_by_severity

MAX_SECTION_ITEMS = 15
SEE_OUTPUT = "See the run's output for the cause."  # replaces error messages, which can disclose details of the host


def join_paragraphs(*paragraphs: str) -> str:
    """Join the non-empty `paragraphs` with blank lines."""
    return "\n\n".join(filter(None, paragraphs))


def format_section(title: str, items: Sequence[str], placeholder: str = "") -> str:
    """Format sanitized `items` as a list. Without items, show `placeholder`, or omit the section if that is empty."""
    lines = [f"- {item}" for item in items[:MAX_SECTION_ITEMS]]
    if len(items) > MAX_SECTION_ITEMS:
        lines.append(f"- and {len(items) - MAX_SECTION_ITEMS:,} more")
    body = "\n".join(lines) or placeholder
    return f"### {title}\n\n{body}" if body else ""


def _strip_directories(text: str) -> str:
    return re.sub(r"(?<![^\s`'\"=(])~?/(?!dev/)(?:[^\s/]+/)+", "…/", text)


def format_inline_code(text: str) -> str:
    """Format a path or a command as inline code, without the directories of absolute paths."""
    code = sanitize_line(_strip_directories(text)).replace("`", "'")
    return f"`{code}`"


def format_failure_reason(result: RepairResult) -> str:
    """Return why a repair failed, without the output of its commands."""
    if result.status == "error":
        return SEE_OUTPUT
    first_line = result.reason.partition("\n")[0].removesuffix(":")
    return sanitize_line(_strip_directories(first_line), 400)


def format_findings(findings: Iterable[Finding]) -> list[str]:
    """Return a list item for each finding, most severe first."""
    items = []
    for finding in sort_by_severity(findings):
        location = format_inline_code(format_location(finding))
        attributes = f"{get_finding_status(finding)}, {finding.rule}, {finding.verification_level}"
        description = sanitize_line(f"{finding.message.rstrip('.')}. {finding.remedy}", 600)
        items.append(f"{location} ({attributes}): {description}")
    return items


def format_rejected_findings(findings: Iterable[RejectedFinding]) -> list[str]:
    """Return a list item for each finding, with the reason for its rejection."""
    items = []
    for finding in findings:
        location = format_inline_code(f"{finding.path}:{finding.line}")
        description = f"{sanitize_line(finding.message)} ({sanitize_line(finding.reason)})"
        items.append(f"{location} ({finding.pass_id}): {description}")
    return items


def summarize_result(result: SpecialistResult) -> str:
    """Return a summary such as "2 findings, 1 note"."""
    failing_count = sum(finding.fails for finding in result.findings)
    counts = {
        "finding": failing_count,
        "note": len(result.findings) - failing_count,
        "rejected claim": len(result.rejected_findings),
    }
    parts = [format_count(count, noun) for noun, count in counts.items() if count]
    if result.incomplete_verdicts:
        parts.append("not finished")
    if parts:
        return ", ".join(parts)
    return "clean" if result.file_count else "nothing to review"


def format_results_table(results: Iterable[SpecialistResult]) -> str:
    rows = [f"| {result.name} | {result.file_count:,} | {summarize_result(result)} |" for result in results]
    return "\n".join(["| Specialist | Files reviewed | Outcome |", "|---|--:|---|", *rows])


def format_validation(check_commands: Iterable[str], fixed_findings: Sequence[Finding] = ()) -> str:
    """Format the conditions that the repair loop verified before it accepted the patch."""
    items = [f"{format_inline_code(command)} passed in the sandbox." for command in check_commands]
    items.append("The audit's checks report nothing new.")
    if any(finding.reproducer for finding in fixed_findings):
        items.append("Each reproducer failed before the change and passes with it.")
    if any(finding.verification_level != "checked" for finding in fixed_findings):
        items.append("A new review no longer finds the defect.")
    return format_section("Validation", items)


def format_conclusion(result: RepairResult) -> str:
    return f"### The judge's conclusion\n\n{sanitize_markdown(result.reason, 2000) or 'Done.'}"
