from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_upkeep.report import heatmap
from pytest_upkeep.report.overview import Overview


def test_cells_distinguish_findings_and_errors(mixed_run):
    rows = heatmap.HeatMap(Overview(mixed_run)).rows
    assert {row: [(cell.css_class, cell.failing_count) for cell in cells] for row, cells in rows.items()} == {
        "(top level)": [("error", 0), ("", 0), ("", 0), ("", 0)],
        "lib/": [("", 0), ("mild", 1), ("", 0), ("", 0)],
        "src/": [("", 0), ("", 0), ("mild", 1), ("mild", 1)],
    }


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(
    st.dictionaries(st.lists(st.text("abcdefg", min_size=1, max_size=2), min_size=1).map("/".join), st.integers(0, 9))
)
def test_each_path_is_assigned_to_a_row_of_its_directory(failing_counts):
    rows = heatmap.assign_rows(failing_counts)
    assert rows.keys() == failing_counts.keys() and len(set(rows.values())) <= heatmap.MAX_ROWS
    assert all(path.startswith(row.rstrip("*")) or row.startswith("(") for path, row in rows.items())
