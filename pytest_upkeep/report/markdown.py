"""The Markdown report, small enough for a job summary or a pull request comment."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from ..records import Finding, Run
from ..text_formatting import format_count
from .overview import Overview, PassCounts, describe_items, sample_across_rules
from .text import (
    format_evidence,
    format_location,
    format_outcomes,
    format_single_line,
    format_spend,
    get_finding_status,
)

MAX_FINDINGS = 50
MAX_ROWS = 10
# Together, the tables stay below GitHub's limit of 65,536 characters for a comment.
MAX_TABLE_BYTES = 7_000
MAX_FINDINGS_BYTES = 22_000

_CODE_SPAN = re.compile(r"`([^`]+)`")
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$#!]")
_AUTOLINK_BOUNDARY = re.compile(r"(?<=@)(?=\w)|(?<=:)(?=//)|(?<=www)(?=\.)|(?<=#)(?=\d)", re.IGNORECASE)


def escape_markdown(text: str) -> str:
    """Return `text` as one line that keeps its code spans, and contains no other markup, link or mention."""
    parts = _CODE_SPAN.split(format_single_line(text))  # the code spans are at the odd indexes
    return "".join(format_code_span(part) if index % 2 else _escape_markup(part) for index, part in enumerate(parts))


def format_code_span(text: str) -> str:
    """Return `text` as a code span, or as escaped text if it would break the span or a table cell."""
    line = format_single_line(text)
    if not line or "`" in line or "|" in line:
        return _escape_markup(line)
    return f"`{line}`"


def _escape_markup(text: str) -> str:
    """Backslash-escape markup, and break mentions and autolinks with a zero-width space."""
    return _MARKUP.sub(r"\\\g<0>", _AUTOLINK_BOUNDARY.sub("\u200b", text))


def render_markdown(overview: Overview) -> str:
    return "\n\n".join(block for block in _iter_blocks(overview) if block) + "\n"


def _iter_blocks(overview: Overview) -> Iterator[str]:
    run = overview.run
    yield f"## Upkeep: {overview.headline.lower()}"
    yield _format_run_details(run)
    yield " ".join(map(escape_markdown, overview.scope_sentences))

    problems = overview.problems
    problem_rows = [
        (kind, format_code_span(describe_items(verdicts)), escape_markdown(reason))
        for kind, reason, verdicts in problems[:MAX_ROWS]
    ]
    yield _format_table("Problems", ("", "Items", "Reason"), problem_rows, len(problems))

    failing_rows = [_format_failing_cells(finding) for finding in sample_across_rules(overview.failing, MAX_FINDINGS)]
    headers = ("Severity", "Location", "Finding", "Rule and id")
    yield _format_table("Findings", headers, failing_rows, len(overview.failing), MAX_FINDINGS_BYTES)

    fixed = overview.get_findings_with_status("fixed")
    fixed_rows = [_format_fixed_cells(finding) for finding in fixed[:MAX_FINDINGS]]
    yield _format_table("Fixed", ("Location", "Rule", "Finding", "Fix"), fixed_rows, len(fixed))

    skip_rows = [
        (format_code_span(describe_items(verdicts)), escape_markdown(reason))
        for reason, verdicts in islice(overview.skips.items(), MAX_ROWS)
    ]
    yield _format_table("Skipped", ("Items", "Reason"), skip_rows, len(overview.skips))

    count_rows = [_format_count_cells(counts) for counts in overview.count_by_pass()]
    count_headers = ("Pass", "Items", "Failing", "Notes", "Accepted", "Errors", "Skipped")
    yield _format_table("Passes", count_headers, count_rows, len(count_rows))

    notice_rows = [(escape_markdown(notice),) for notice in run.notices[:MAX_ROWS]]
    yield _format_table("Notices", ("Notice",), notice_rows, len(run.notices))


def _format_run_details(run: Run) -> str:
    details = (
        format_code_span(run.repository),
        format_code_span(run.summary.revision[:10]),
        format_outcomes(run.summary),
        _escape_markup(format_spend(run.summary.spend)),
    )
    return " · ".join(detail for detail in details if detail)


def _format_failing_cells(finding: Finding) -> tuple[str, ...]:
    paragraphs = (finding.message, format_evidence(finding), finding.remedy)
    return (
        get_finding_status(finding),
        format_code_span(format_location(finding)),
        "<br>".join(escape_markdown(paragraph) for paragraph in paragraphs if paragraph),
        f"{format_code_span(finding.rule)}<br>{format_code_span(finding.id)}",
    )


def _format_fixed_cells(finding: Finding) -> tuple[str, ...]:
    return (
        format_code_span(format_location(finding)),
        format_code_span(finding.rule),
        escape_markdown(finding.message),
        escape_markdown(finding.reason),
    )


def _format_count_cells(counts: PassCounts) -> tuple[str, ...]:
    return format_code_span(counts.label), *(f"{count:,}" if count else "" for count in counts[1:])


def _format_table(
    title: str,
    headers: Sequence[str],
    rows: Sequence[Sequence[str]],
    total_row_count: int,
    max_bytes: int = MAX_TABLE_BYTES,
) -> str:
    """Return a table of the `rows` that fit in `max_bytes`, and state how many of `total_row_count` are omitted."""
    if not rows:
        return ""
    lines = [f"### {title}", "", _format_row(headers), _format_row(["---"] * len(headers))]
    byte_count = 0
    omitted_count = total_row_count
    for line in map(_format_row, rows):
        byte_count += len(line.encode()) + 1
        if byte_count > max_bytes:
            break
        lines.append(line)
        omitted_count -= 1
    if omitted_count:
        lines += ["", f"{format_count(omitted_count, 'more row')} in `index.html`."]
    return "\n".join(lines)


def _format_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
