"""The styled part of the terminal summary: problems, findings with code snippets, and counts."""

import math
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from rich.text import Text

from ..audit.checks import read_masked_lines
from ..host import secret_detection
from ..records import REPOSITORY, Finding, Target
from ..text_formatting import format_count
from .overview import Overview, describe_items
from .text import escape_control_characters, format_evidence, format_single_line, get_finding_status

MAX_PROBLEMS = 5
MAX_REASON_LINES = 12
MIN_WIDTH = 40
MAX_PROSE_WIDTH = 110
STATUS_STYLES = {"high": "bold red", "medium": "bold yellow", "note": "bold blue", "fixed": "bold green"}


class SummaryRenderer:
    def __init__(self, root: Path, relativize_path: Callable[[str], str], width: int) -> None:
        """`relativize_path` converts a repository path to the path that is displayed."""
        self._root = root
        self._relativize_path = relativize_path
        self._width = max(width, MIN_WIDTH)
        self._prose_width = min(self._width, MAX_PROSE_WIDTH)
        self._rendered_advice: set[tuple[str, str]] = set()  # each rationale and remedy is rendered once

    def render_lines(self, overview: Overview, findings: list[Finding]) -> Iterator[Text]:
        """Yield the problems of `overview`, then `findings`, the headline and the counts by pass."""
        yield from self._render_problems(overview)
        for finding in findings:
            yield from self._render_finding(finding)
        yield Text()
        yield Text(overview.headline, "bold green" if overview.is_successful else "bold red")
        yield from self._render_counts(overview)

    def _render_problems(self, overview: Overview) -> Iterator[Text]:
        """Yield up to `MAX_PROBLEMS` problems, but always every closed gate."""
        problems = overview.problems
        limit = max(MAX_PROBLEMS, sum(problem.kind == "closed" for problem in problems))
        for kind, reason, verdicts in problems[:limit]:
            yield Text()
            yield Text.assemble((kind, "bold red"), "  ", (format_single_line(describe_items(verdicts)), "bold"))
            lines = escape_control_characters(reason).splitlines()
            if len(lines) > MAX_REASON_LINES:  # keep mostly the tail, where a program prints its error
                lines = [*lines[:2], "…", *lines[-(MAX_REASON_LINES - 3) :]]
            for line in lines:
                yield _highlight_code_spans(f"  {line[:2000]}")
        if omitted := problems[limit:]:
            items = format_count(sum(len(problem.verdicts) for problem in omitted), "more item")
            yield Text(f"\n{items} did not pass, for {format_count(len(omitted), 'other reason')}.")

    def _render_finding(self, finding: Finding) -> Iterator[Text]:
        status = get_finding_status(finding)
        yield Text()
        yield self._render_heading(finding, status)
        yield from self._render_paragraph("", finding.message)
        if status == "fixed":
            yield from self._render_paragraph("How  ", finding.reason)
            return
        yield from self._render_snippet(finding, STATUS_STYLES[status])
        if evidence := format_evidence(finding):
            yield from self._render_paragraph("", f"({evidence})")
        if (finding.why, finding.remedy) not in self._rendered_advice:
            self._rendered_advice.add((finding.why, finding.remedy))
            yield from self._render_paragraph("Why  ", finding.why)
            yield from self._render_paragraph("Fix  ", finding.remedy)

    def _render_heading(self, finding: Finding, status: str) -> Text:
        location = "repository"
        if finding.path != REPOSITORY:
            location = escape_control_characters(f"{self._relativize_path(finding.path)}:{finding.line}")
        labels = [format_single_line(finding.rule), format_single_line(finding.id)]
        if finding.state == "returned":
            labels.append("returned")
        details = "  ".join(labels).strip()
        return Text.assemble((status, STATUS_STYLES[status]), "  ", (location, "bold"), "  ", (details, "dim"))

    def _render_paragraph(self, label: str, text: str) -> Iterator[Text]:
        """Yield `text`, wrapped, with `label` before the first line and a hanging indent."""
        width = self._prose_width - len(label) - 2
        lines = textwrap.wrap(format_single_line(text, 1000), width, break_long_words=False, break_on_hyphens=False)
        if not lines:
            return
        # Highlighted as a whole, because a code span may cross a line break.
        for index, line in enumerate(_highlight_code_spans("\n".join(lines)).split()):
            prefix = label if index == 0 else " " * len(label)
            yield Text.assemble("  ", (prefix, "dim"), line)

    def _render_snippet(self, finding: Finding, marker_style: str) -> Iterator[Text]:
        snippet = self._read_snippet(finding)
        if not snippet:
            return
        number_width = len(str(max(snippet)))
        dedented_lines = textwrap.dedent("\n".join(snippet.values())).split("\n")
        for line_number, line in zip(snippet, dedented_lines, strict=True):
            marker, line_style = ("  > ", "") if line_number == finding.line else ("    ", "dim")
            gutter = f"{line_number:>{number_width}} │ "
            row = Text.assemble((marker, marker_style), (gutter, "dim"), (line, line_style))
            row.truncate(self._width, overflow="ellipsis")
            yield row

    def _read_snippet(self, finding: Finding) -> dict[int, str]:
        """Return the line of `finding` and its non-blank neighbours by line number, with secrets masked."""
        quoted_line = finding.quote.strip().partition("\n")[0]
        if not quoted_line:
            return {}
        source = "\n".join(read_masked_lines(self._root, Target(finding.path, digest="unknown")))
        lines = secret_detection.mask_passwords(source, finding.path).split("\n")
        first_line_number = max(finding.line - 1, 1)
        snippet = dict(enumerate(lines[first_line_number - 1 : finding.line + 1], first_line_number))
        if quoted_line not in snippet.get(finding.line, ""):  # the finding is about another version of the file
            snippet = {finding.line: quoted_line}
        return {
            line_number: escape_control_characters(line[:1000]).expandtabs(4)
            for line_number, line in snippet.items()
            if line.strip()
        }

    def _render_counts(self, overview: Overview) -> Iterator[Text]:
        """Yield the number of failing findings by pass, in as many columns as fit."""
        counts = Counter(format_single_line(overview.get_pass_label(finding)) for finding in overview.failing)
        if not counts:
            return
        count_width = len(f"{max(counts.values()):,}") + 2
        label_width = max(map(len, counts)) + 1
        cells = [
            Text.assemble((f"{count:>{count_width},}", "bold"), f" {label:<{label_width}}")
            for label, count in counts.most_common()
        ]
        column_count = max(self._prose_width // len(cells[0]), 1)
        row_count = math.ceil(len(cells) / column_count)
        for row_index in range(row_count):
            yield Text().join(cells[row_index::row_count])


def _highlight_code_spans(text: str) -> Text:
    styled_text = Text(text)
    styled_text.highlight_regex(r"`[^`]*`", "cyan")
    return styled_text
