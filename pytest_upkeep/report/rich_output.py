"""Renders styled terminal text with rich, which is imported lazily to keep start-up fast."""

from collections.abc import Iterable, Sequence
from io import StringIO

lazy from rich.console import Console, RenderableType
lazy from rich.table import Table
lazy from rich.text import Text

from .text import escape_control_characters

UNLIMITED_WIDTH = 10_000
DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}  # by the first character of a line


def render_parts(parts: Iterable[RenderableType], *, width: int, colour: bool) -> str:
    """Render `parts` to a string. `Text` is never wrapped, so that paths and commands can be copied."""
    buffer = StringIO()
    console = Console(
        file=buffer, width=width, height=25, force_terminal=colour, color_system="standard" if colour else None
    )
    for part in parts:
        console.print(part, soft_wrap=isinstance(part, Text))
    return "".join(f"{line.rstrip()}\n" for line in buffer.getvalue().splitlines())


def render_diff(diff: str, *, colour: bool = False, limit: int | None = None) -> str:
    """Render the unified `diff`, truncated to `limit` lines."""
    lines = diff.replace("\r\n", "\n").removesuffix("\n").split("\n") if diff else []
    parts = [Text(escape_control_characters(line), DIFF_STYLES.get(line[:1], "")) for line in lines[:limit]]
    omitted_count = len(lines) - len(parts)
    if omitted_count:
        parts.append(Text(f"… and {omitted_count:,} more lines"))
    return render_parts(parts, width=UNLIMITED_WIDTH, colour=colour)


def render_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Render a table for standard output. Cells are never parsed as markup, and numeric columns align right.

    On a terminal it is styled and fitted to the width. In a pipe it is plain, with one line per row.
    """
    rows = list(rows)
    table = Table(box=None, pad_edge=False, header_style="bold", show_header=any(headers))
    for index, header in enumerate(headers):
        is_numeric = all(isinstance(row[index], int | float) or not row[index] for row in rows)
        title = Text(escape_control_characters(header))
        table.add_column(title, justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_format_cell(value)) for value in row))
    console = Console()
    if console.is_terminal:
        return render_parts([table], width=console.width, colour=not console.no_color)
    return render_parts([table], width=UNLIMITED_WIDTH, colour=False)


def _format_cell(value: object) -> str:
    if value is None:
        return ""
    if type(value) is int:  # not bool
        return f"{value:,}"
    return escape_control_characters(str(value))
