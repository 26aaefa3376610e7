"""Prints the output of subcommands: lines, tables and JSON."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import click
import msgspec

from ..report.text import escape_control_characters
lazy from ..report.rich_output import render_table

DEFAULT_ROW_LIMIT = 50
MAX_TIMESTAMP = 2**33  # in the year 2242; `time.localtime` raises for very large values


def print_line(text: str = "") -> None:
    """Print `text`, with its control characters escaped."""
    click.echo(escape_control_characters(text))


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value), indent=1))


def print_table(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    click.echo(render_table(headers, rows), nl=False)


def format_timestamp(timestamp: float) -> str:
    """Format the Unix `timestamp` as local time, to the minute."""
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(min(max(timestamp, 0), MAX_TIMESTAMP)))


@dataclass(frozen=True)
class RecordPrinter:
    """Prints query results. Without a `limit`, JSON is complete and a table has at most `DEFAULT_ROW_LIMIT` rows."""

    as_json: bool
    limit: int | None = None

    def print_records[T](
        self,
        records: Sequence[T],
        headers: Sequence[str],
        format_row: Callable[[T], Sequence[object]],
        empty_message: str,
    ) -> None:
        if self.as_json:
            print_json(records[: self.limit])
            return
        if not records:
            print_line(empty_message)
            return
        rows = [format_row(record) for record in records[: self.limit or DEFAULT_ROW_LIMIT]]
        print_table(headers, rows)
        if len(rows) < len(records):
            print_line(f"{len(records) - len(rows):,} more. Add --limit={len(records)} or --json.")
