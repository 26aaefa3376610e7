"""Classify a validation command's result: a failing test, or a command that cannot validate anything."""

import re
from typing import Literal, NamedTuple

from ...host import secret_detection
from ...host.processes import ProcessResult

type FailureCause = Literal["failure", "timeout", "program", "module", "path", "no-tests", "usage", "setup"]

MAX_OUTPUT_CHARACTERS = 4000
_SCANNED_CHARACTERS = 20_000
_NOT_EXECUTABLE_CODES = (126, 127)
_NO_TESTS_CODE = 5  # pytest and unittest

# The group of each pattern, if any, is the name of what is missing.
_PATTERNS: tuple[tuple[FailureCause, str], ...] = (
    ("program", r"^(?:/bin/)?(?:ba)?sh: (?:line )?(?:\d+: )?(\S+): (?:(?:command )?not found|No such file.*)$"),
    ("program", r"^make(?:\[\d+\])?: (\S+): (?:No such file or directory|Command not found)$"),
    ("module", r"^\S*python[\d.]*: No module named '?([\w.]+)"),
    ("module", r"^(?:E +)?ModuleNotFoundError: No module named '([\w.]+)'"),
    ("module", r"^Error: Cannot find module '([^./'][^']*)'"),
    ("path", r"^\S*python[\d.]*: can't open file '(.+)': "),
    ("path", r"^(?:/bin/)?sh: \d+: cannot open (\S+): No such file"),
    ("path", r"^ERROR: file or directory not found: ([^:\n]+)"),
    ("path", r"^make: \*\*\* No rule to make target [`']([^']+)'\.  Stop"),
    ("path", r'^npm (?:error|ERR!) Missing script: "(.+)"'),
    ("usage", r"^/bin/sh: (?:-c: )?(?:line )?\d+: [Ss]yntax error"),
    ("usage", r"^ERROR: usage: "),
)


class CheckFailure(NamedTuple):
    """`message` has the command and its masked output. `missing_name` is the program, module or path not found."""

    message: str
    cause: FailureCause = "failure"
    missing_name: str = ""


def classify_result(command: str, result: ProcessResult) -> CheckFailure | None:
    """Return how `command` failed, or None if it passed."""
    output = f"{result.stdout[-_SCANNED_CHARACTERS:]}\n{result.stderr[-_SCANNED_CHARACTERS:]}"
    has_exited = result.termination_reason == "exited"
    if has_exited and result.exit_code == 0 and not _reports_zero_tests(output):
        return None
    output = secret_detection.mask_secrets(output).strip()
    status = f"exited {result.exit_code}" if has_exited else f"was stopped ({result.termination_reason})"
    message = f"`{command}` {status}:\n{output[-MAX_OUTPUT_CHARACTERS:]}".strip()
    if not has_exited:
        return CheckFailure(message, "timeout")
    if result.exit_code == 0 or (
        result.exit_code == _NO_TESTS_CODE and re.search(r"(?i)no tests ran|\d deselected", output)
    ):
        return CheckFailure(message, "no-tests")
    # pytest repeats what a failing test printed, which says nothing about whether pytest itself could start.
    diagnostics = re.split(r"(?m)^=+ FAILURES =+$", output, maxsplit=1)[0]
    for cause, pattern in _PATTERNS:
        if match := re.search(pattern, diagnostics, re.MULTILINE):
            return CheckFailure(message, cause, "".join(match.groups()))
    return CheckFailure(message, "program" if result.exit_code in _NOT_EXECUTABLE_CODES else "failure")


def _reports_zero_tests(output: str) -> bool:
    """Return whether unittest ran no test and no other runner ran any. Django exits 0 in that case."""
    has_empty_run = re.search(r"(?m)^Ran 0 tests in ", output)
    return bool(has_empty_run) and not re.search(r"(?m)^Ran [1-9]|\d passed", output)
