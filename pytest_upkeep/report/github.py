"""Output for GitHub Actions: annotations in the log, and the job summary."""

import os
import re
from collections.abc import Iterator

from ..errors import UpkeepError
from ..records import REPOSITORY, Finding
from .overview import Overview, describe_items, sample_across_rules
from .text import escape_control_characters, format_advice

MAX_ANNOTATIONS = 10  # per level and step; GitHub discards the rest
MAX_MESSAGE_LENGTH = 4000
MAX_SUMMARY_BYTES = 1024 * 1024  # per step; GitHub discards a larger summary entirely


def is_github_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def escape_workflow_commands(text: str) -> str:
    """Insert a space into each `::` or `##[` in `text` that the runner would parse as a workflow command."""
    return re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1: ", text).replace("##[", "## [")


def format_annotations(overview: Overview) -> Iterator[str]:
    """Yield workflow commands: errors for problems and high findings, and warnings for medium findings."""
    problems = overview.problems[: MAX_ANNOTATIONS // 2]
    for kind, reason, verdicts in problems:
        yield _format_command("error", reason, title=f"{kind}: {describe_items(verdicts)}")
    for finding in sample_across_rules(overview.get_findings_with_status("high"), MAX_ANNOTATIONS - len(problems)):
        yield _format_finding("error", finding)
    for finding in sample_across_rules(overview.get_findings_with_status("medium"), MAX_ANNOTATIONS):
        yield _format_finding("warning", finding)


def _format_finding(level: str, finding: Finding) -> str:
    location = {} if finding.path == REPOSITORY else {"file": finding.path, "line": str(finding.line)}
    return _format_command(level, format_advice(finding), **location, title=f"{finding.rule} [{finding.id}]")


def _format_command(level: str, message: str, **properties: str) -> str:
    fields = [f"{name}={_percent_encode(escape_control_characters(value), ':,')}" for name, value in properties.items()]
    message = escape_control_characters(message)[:MAX_MESSAGE_LENGTH]
    return f"::{level} {','.join(fields)}::{_percent_encode(message)}"


def _percent_encode(text: str, reserved: str = "") -> str:
    """Encode `%`, line breaks and the `reserved` characters."""
    return text.translate({ord(character): f"%{ord(character):02X}" for character in f"%\r\n{reserved}"})


def add_to_job_summary(markdown: bytes) -> None:
    """In GitHub Actions, append `markdown` to the job summary, unless that would exceed `MAX_SUMMARY_BYTES`."""
    path = os.environ.get("GITHUB_STEP_SUMMARY")
    if not path or not is_github_actions():
        return
    try:
        with open(path, "ab") as summary_file:
            if summary_file.tell() + len(markdown) < MAX_SUMMARY_BYTES:
                summary_file.write(b"\n" + markdown)
    except OSError as error:
        remedy = "Unset GITHUB_STEP_SUMMARY, or set it to a writable file."
        raise UpkeepError(f"Cannot append to the job summary {path}: {error.strerror}. {remedy}") from None
