"""The terminal summary of a run."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..audit.configuration import Configuration
from ..audit.run_state import RunState
from ..records import Run
from ..settings import Settings
from ..text_formatting import format_count
from . import github
from .disclosure import redact_run
from .next_steps import format_next_steps, format_option, relativize_to_cwd
from .overview import Overview, describe_items, sample_across_rules
from .rich_output import render_diff, render_parts
from .text import escape_control_characters, format_single_line, format_spend
lazy from .summary_renderer import SummaryRenderer

MAX_SKIP_REASONS = 3
MAX_DIFF_LINES = 200


def render_summary(
    run: Run, root: Path, run_state: RunState, configuration: Configuration, *, width: int, colour: bool
) -> str:
    """Return the findings, diff, footer and next steps of `run`; in GitHub Actions, also its annotations."""
    settings = configuration.settings
    run = redact_run(run, security=settings.security)
    overview = Overview(run)
    fixed = overview.get_findings_with_status("fixed")[: settings.show]
    failing = sample_across_rules(overview.failing, settings.show)
    notes = sample_across_rules(overview.get_findings_with_status("note"), settings.show) if settings.notes else []
    displayed = [*fixed, *failing, *notes]

    text = ""
    if displayed or overview.failing or overview.problems:  # otherwise rich is never imported
        renderer = SummaryRenderer(root, partial(relativize_to_cwd, root), width)
        text += render_parts(renderer.render_lines(overview, displayed), width=width, colour=colour)
    if run.diff:
        text += "\n" + render_diff(run.diff, colour=colour, limit=MAX_DIFF_LINES)
    footer = [
        *_describe_hidden_findings(overview, settings, run_state.command, len(failing), len(notes)),
        *_describe_skips(overview),
        *_describe_run(overview, settings),
    ]
    text += _format_block(footer)
    text += _format_block(format_next_steps(overview, root, run_state, configuration, failing))
    if github.is_github_actions():
        text = github.escape_workflow_commands(text)
        text += "".join(f"{annotation}\n" for annotation in github.format_annotations(overview))
    return _make_encodable(text.lstrip("\n"))


def _format_block(lines: list[str]) -> str:
    """Return `lines`, escaped and preceded by a blank line, or "" if there are none."""
    if not lines:
        return ""
    return "\n" + "".join(f"{escape_control_characters(line)}\n" for line in lines)


def _make_encodable(text: str) -> str:
    """Replace the characters that stdout cannot encode; otherwise pytest escapes all of `text`, even line breaks."""
    encoding = sys.stdout.encoding or "utf-8"
    if not encoding.lower().startswith("utf"):
        text = text.replace("│", "|").replace("…", "~")
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _describe_hidden_findings(
    overview: Overview, settings: Settings, command: str, displayed_failing_count: int, displayed_note_count: int
) -> Iterator[str]:
    """Yield the counts of the findings that are not displayed, with the option that would display them."""
    counts = overview.status_counts
    show_option = format_option(command, "show=N")
    notes_option = show_option if settings.notes else format_option(command, "notes")
    categories = (
        (len(overview.failing) - displayed_failing_count, "finding", show_option),
        (counts["fixed"] - settings.show, "fixed finding", show_option),
        (counts["note"] - displayed_note_count, "note", notes_option),
    )
    hidden = [f"{format_count(count, noun)} ({option})" for count, noun, option in categories if count > 0]
    if hidden:
        yield f"Not shown: {', '.join(hidden)}."
    if hardening_count := sum(note.category == "hardening" for note in overview.get_findings_with_status("note")):
        yield f"Hardening notes, which fail only in new code or with --strict: {hardening_count:,}."
    suppressed = [f"{counts[status]:,} {status}" for status in ("accepted", "dismissed") if counts[status]]
    if suppressed:
        yield f"Suppressed: {', '.join(suppressed)}."


def _describe_skips(overview: Overview) -> Iterator[str]:
    skips = list(overview.skips.items())
    for reason, verdicts in skips[:MAX_SKIP_REASONS]:
        yield f"Skipped {format_single_line(describe_items(verdicts))}: {format_single_line(reason)}"
    if omitted := skips[MAX_SKIP_REASONS:]:
        items = format_count(sum(len(verdicts) for _, verdicts in omitted), "more item")
        yield f"Skipped {items}, for {format_count(len(omitted), 'other reason')}."


def _describe_run(overview: Overview, settings: Settings) -> Iterator[str]:
    """Yield the scope, notices, spend and report path of the run."""
    yield from overview.scope_sentences
    yield from overview.run.notices
    if spend := format_spend(overview.run.summary.spend):
        yield f"Spent: {spend}."
    if settings.report:
        yield f"Report: {Path(settings.report, 'index.html')}"
