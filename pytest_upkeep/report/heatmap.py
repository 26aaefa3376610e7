"""The heat map: failing findings by directory and pass."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ..records import REPOSITORY
from ..text_formatting import format_count
from .overview import Overview, is_pass

MAX_ROWS = 30
MIN_FINDINGS_TO_EXPAND = 5  # failing findings in one directory
OTHER_DIRECTORIES_ROW = "(other directories)"
TOP_LEVEL_ROW = "(top level)"


class HeatMapCell(NamedTuple):
    css_class: str  # empty if the pass has no item in this row
    failing_count: int
    tooltip: str


class HeatMap:
    """`columns` are pass labels, and `rows` maps each row's name to one cell per column."""

    def __init__(self, overview: Overview) -> None:
        passes = {label: verdicts for label, verdicts in overview.groups.items() if is_pass(verdicts[0])}
        paths = {verdict.path: 0 for verdicts in passes.values() for verdict in verdicts}
        self.row_by_path = assign_rows(paths | Counter(finding.path for finding in overview.failing))
        self.row_by_path.setdefault(REPOSITORY, TOP_LEVEL_ROW)
        self.columns = list(passes)

        failing_counts = Counter(
            (self.row_by_path[finding.path], overview.get_pass_label(finding)) for finding in overview.failing
        )
        outcome_counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for label, verdicts in passes.items():
            for verdict in verdicts:
                outcome_counts[self.row_by_path[verdict.path], label][verdict.outcome] += 1
        self.rows = {
            row: [_build_cell(outcome_counts[row, label], failing_counts[row, label]) for label in self.columns]
            for row in sorted({row for row, _ in outcome_counts})
        }


def assign_rows(failing_counts: dict[str, int]) -> dict[str, str]:
    """Map each path in `failing_counts` to the name of one of at most `MAX_ROWS` rows.

    A directory is expanded into its subdirectories if it has many failing findings or most of the files.
    """
    paths_by_row = _group_by_subdirectory("", failing_counts)

    def get_weight(row: str) -> tuple[int, int]:
        paths = paths_by_row[row]
        return sum(failing_counts[path] for path in paths), len(paths)

    if len(paths_by_row) > MAX_ROWS:
        lightest_rows = sorted(paths_by_row, key=get_weight, reverse=True)[MAX_ROWS - 1 :]
        paths_by_row[OTHER_DIRECTORIES_ROW] = [path for row in lightest_rows for path in paths_by_row.pop(row)]

    candidates = {row: get_weight(row) for row in paths_by_row if row.endswith("/")}
    while candidates:
        directory = max(candidates, key=candidates.__getitem__)
        finding_count, file_count = candidates.pop(directory)
        children = _group_by_subdirectory(directory, paths_by_row[directory])
        subdirectories = [row for row in children if row.endswith("/")]
        is_significant = finding_count >= MIN_FINDINGS_TO_EXPAND or 2 * file_count > len(failing_counts)
        if is_significant and subdirectories and len(paths_by_row) - 1 + len(children) <= MAX_ROWS:
            del paths_by_row[directory]
            paths_by_row |= children
            candidates |= {row: get_weight(row) for row in subdirectories}
    return {path: row for row, paths in paths_by_row.items() for path in paths}


def _group_by_subdirectory(directory: str, paths: Iterable[str]) -> dict[str, list[str]]:
    """Group `paths` by their subdirectory of `directory` ("" or "name/"). Its own files share one row."""
    files_row = f"{directory}*" if directory else TOP_LEVEL_ROW
    paths_by_row = defaultdict(list)
    for path in paths:
        name, separator, _ = path.removeprefix(directory).partition("/")
        paths_by_row[f"{directory}{name}/" if separator else files_row].append(path)
    return paths_by_row


def _build_cell(outcome_counts: Counter[str], failing_count: int) -> HeatMapCell:
    tooltip = ", ".join(f"{count:,} {outcome}" for outcome, count in outcome_counts.most_common())
    if failing_count:
        tooltip = f"{format_count(failing_count, 'finding')}; {tooltip}"
    return HeatMapCell(_get_css_class(outcome_counts, failing_count), failing_count, tooltip)


def _get_css_class(outcome_counts: Counter[str], failing_count: int) -> str:
    if failing_count >= 10:
        return "hot"
    if failing_count >= 3:
        return "warm"
    if failing_count:
        return "mild"
    if outcome_counts["error"] or outcome_counts["failed"]:
        return "error"
    if outcome_counts["skipped"]:
        return "skipped"
    return "passed" if outcome_counts else ""
