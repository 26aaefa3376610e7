"""The commands that the terminal summary suggests. Each can be pasted into a shell unchanged."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from ..audit.configuration import Configuration
from ..audit.run_state import RunState
from ..flags import format_flags
from ..host import secret_detection
from ..host.paths import escape_path
from ..records import REPOSITORY, Finding
from .overview import Overview
from .text import format_path_argument

# Without these flags, a rerun of a model's finding would pass without a review, or pay for a new one.
REVIEW_FLAGS = ("backend", "command", "endpoint", "model", "effort", "fallback", "prompt", "prompt-file", "profile")
GATE_FLAGS = (*REVIEW_FLAGS, "fix", "check", "land", "identity")


def relativize_to_cwd(root: Path, path: str) -> str:
    """Return the repository `path` relative to the current directory, or unchanged if that is outside `root`."""
    cwd = Path.cwd()
    if not cwd.is_relative_to(root):
        return path
    return os.path.relpath(path, escape_path(str(cwd.relative_to(root))))


def format_option(command: str, name: str) -> str:
    """Return the option `name` as the subcommand `command` documents it."""
    return f"--upkeep-{name}" if command == "audit" else f"--{name}"


def format_next_steps(
    overview: Overview, root: Path, run_state: RunState, configuration: Configuration, displayed: list[Finding]
) -> list[str]:
    """Return the lines of the "Next:" block. Its commands refer to the first of the `displayed` findings."""
    has_custom_state = configuration.settings.state not in ("", os.getenv("UPKEEP_STATE"))
    steps = []
    for purpose, arguments in _suggest_commands(overview, root, run_state.command, configuration, displayed):
        if has_custom_state:
            arguments.append(format_option(arguments[0], f"state={run_state.directory}"))
        steps.append((purpose, ["upkeep", *arguments]))
    if not steps:
        return []
    if not Path.cwd().is_relative_to(root):
        steps.insert(0, ("First", ["cd", str(root)]))
    return ["Next:", *(f"  {purpose:<20}{shlex.join(argv)}" for purpose, argv in steps)]


def _suggest_commands(
    overview: Overview, root: Path, command: str, configuration: Configuration, displayed: list[Finding]
) -> Iterator[tuple[str, list[str]]]:
    """Yield the purpose and the `upkeep` arguments of each step that follows a run of `command`."""
    if any(problem.kind == "closed" for problem in overview.problems):
        yield "Check the gates", ["doctor", *_repeat_flags(configuration, GATE_FLAGS)]
    elif overview.failing:
        finding = (displayed or overview.failing)[0]
        if not command.startswith(("maintain", "pr ")):  # their findings are in another tree
            node_id = _format_node_id(root, finding.path, overview.get_pass_label(finding))
            flags = [] if finding.verification_level == "checked" else _repeat_flags(configuration, REVIEW_FLAGS)
            yield "Check one again", ["audit", node_id, *flags, *_get_strict_flag(configuration, [finding])]
        yield "Not a defect", ["dismiss", finding.id, "--reason", "WHY"]
        if command == "audit":
            fixable_count = sum(bool(finding.edits) for finding in overview.failing)
            if fixable_count and not configuration.settings.fix:
                yield (
                    f"Fix {fixable_count:,} safely",
                    ["audit", "--upkeep-fix", *_get_strict_flag(configuration, overview.failing)],
                )
            yield (
                "Accept all for now",
                ["accept", *_get_strict_flag(configuration, overview.failing if configuration.settings.strict else [])],
            )
    elif overview.errors and command == "audit":
        verdict = next(iter(overview.errors.values()))[0]
        if verdict.path != REPOSITORY and verdict.evidence == "checks":
            yield "Check one again", ["audit", _format_node_id(root, verdict.path, verdict.label)]


def _get_strict_flag(configuration: Configuration, findings: list[Finding]) -> list[str]:
    """Return the option without which the hardening findings among `findings` would be notes."""
    if configuration.settings.strict and not configuration.flags.get("strict"):
        return []  # a file or a variable sets it
    return ["--strict"] if any(finding.category == "hardening" for finding in findings) else []


def _repeat_flags(configuration: Configuration, names: tuple[str, ...]) -> list[str]:
    """Return the flags in `names` that this run's command line set, as arguments with secrets masked."""
    flags = {name: value for name, value in configuration.flags.items() if name in names and value}
    return [secret_detection.mask_secrets(argument) for argument in format_flags(flags)]


def _format_node_id(root: Path, path: str, label: str) -> str:
    return f"{format_path_argument(relativize_to_cwd(root, path))}::upkeep[{label}]"
