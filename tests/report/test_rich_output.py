from pytest_upkeep.report.rich_output import render_table


def test_piped_table_is_plain_with_one_line_per_row():
    output = render_table(["Path", "Runs"], [["[b]x\x07", 1200], ["y" * 200, 3]])
    assert [line.split() for line in output.splitlines()] == [
        ["Path", "Runs"],
        ["[b]x\\x07", "1,200"],
        ["y" * 200, "3"],
    ]
    assert len({len(line) for line in output.splitlines()}) == 1
