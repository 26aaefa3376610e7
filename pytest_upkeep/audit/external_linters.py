"""Running ruff, shellcheck and typos: once per batch, with upkeep's rule selection and not the repository's."""

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ..errors import UpkeepError
from ..records import Edit
from ..sources.base import Source
from ..sources.hit import Hit
from ..sources.python import SYNTAX_ERROR, Python
from ..sources.shell import PARSE_ERROR_CODE
from .safe_edits import drop_unsafe_edits

TIMEOUT_SECONDS = 300
OLDEST_MINOR, NEWEST_MINOR = 7, 15  # the versions of Python 3 that ruff can target


class LinterDiagnostic(NamedTuple):
    copy_name: str
    code: str
    hit: Hit


class LinterError(UpkeepError):
    """A linter did not produce a usable result."""


class _LinterCrashError(LinterError):
    """A signal killed a linter, most likely because of one file."""


def _run_linter(directory: Path, expected_exit_codes: tuple[int, ...], program: str, *args: str) -> bytes:
    """Run `program` in `directory`, and return its standard output."""
    executable = shutil.which(program, path=sysconfig.get_path("scripts")) or shutil.which(program)
    if not executable:
        raise LinterError(f"{program} is not installed. Reinstall pytest-upkeep, which depends on it.")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("RUFF_", "SHELLCHECK_"))}
    try:
        process = subprocess.run(
            [executable, *args],
            cwd=directory,
            env=environment,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise LinterError(f"{program} timed out after {TIMEOUT_SECONDS} s. Exclude the file that causes it.") from None
    except OSError as error:
        raise LinterError(f"{program} cannot start: {error.strerror}. Reinstall pytest-upkeep.") from None
    if process.returncode not in expected_exit_codes or (process.returncode and not process.stdout):
        stderr_tail = " ".join(process.stderr.decode(errors="replace").split())[-300:]
        error_class = _LinterCrashError if process.returncode < 0 else LinterError
        raise error_class(f"{program} exited {process.returncode}: {stderr_tail}")
    return process.stdout


def _run_ruff(directory: Path, names: list[str], codes: list[str], version: str) -> Iterator[LinterDiagnostic]:
    select = ",".join(code for code in codes if code != SYNTAX_ERROR) or "E902"
    options = ["--isolated", "--no-cache", "--output-format=json", f"--target-version={version}", f"--select={select}"]
    prefix_length = len(str(directory.resolve())) + 1
    output = _run_linter(directory, (0, 1), "ruff", "check", *options, *names)
    for row in msgspec.json.decode(output, type=list[Any]):
        location = row["location"]
        hit = Hit(location["row"], row["message"], edits=_parse_ruff_fix(row["fix"]), column=location["column"] - 1)
        yield LinterDiagnostic(row["filename"][prefix_length:].replace(os.sep, "/"), row["code"] or SYNTAX_ERROR, hit)


def _parse_ruff_fix(fix: Any) -> tuple[Edit, ...]:
    """Return the edits of `fix` if ruff labels it as safe."""
    if not fix or fix["applicability"] != "safe":
        return ()
    edits = []
    for edit in fix["edits"]:
        start, end = edit["location"], edit["end_location"]
        edits.append(Edit(start["row"], start["column"] - 1, end["row"], end["column"] - 1, edit["content"]))
    return tuple(edits)


def _get_ruff_version(source: Source) -> str:
    """Return ruff's target version for `source`. With no declared minimum, all syntax and builtins are accepted."""
    declared_minor = source.minimum_minor if isinstance(source, Python) else 0
    minor = min(max(declared_minor, OLDEST_MINOR), NEWEST_MINOR) if declared_minor else NEWEST_MINOR
    return f"py3{minor}"


def _run_shellcheck(directory: Path, names: list[str], codes: list[str], version: str) -> Iterator[LinterDiagnostic]:
    included_codes = ",".join([PARSE_ERROR_CODE, *codes])
    options = ["--norc", "--extended-analysis=false", "--format=json1", f"--include={included_codes}"]
    output = _run_linter(directory, (0, 1), "shellcheck", *options, *names)
    for row in msgspec.json.decode(output)["comments"]:
        hit = Hit(row["line"], row["message"], column=row["column"] - 1)
        yield LinterDiagnostic(row["file"], f"SC{row['code']}", hit)


def _run_typos(directory: Path, names: list[str], codes: list[str], version: str) -> Iterator[LinterDiagnostic]:
    """Yield hits whose `key` is the misspelt word, `message` the corrections, and `column` a byte offset."""
    options = ["--isolated", "--no-ignore", "--no-check-filenames", "--threads=1", "--format=json"]
    names_by_path = {f".{os.sep}{Path(name)}": name for name in names}
    # The argument is the directory, since typos initialises for each argument: five times the cost of checking a file.
    for line in _run_linter(directory, (0, 2), "typos", *options, ".").splitlines():
        row = msgspec.json.decode(line)
        if row["type"] == "typo" and row["corrections"] and row["path"] in names_by_path:
            hit = Hit(row["line_num"], " or ".join(row["corrections"]), key=row["typo"], column=row["byte_offset"])
            yield LinterDiagnostic(names_by_path[row["path"]], codes[0], hit)


class Linter(NamedTuple):
    name: str
    code_pattern: str  # matches the codes that this linter reports
    languages: tuple[str, ...]
    check_files: Callable[[Path, list[str], list[str], str], Iterator[LinterDiagnostic]]
    get_version: Callable[[Source], str] = lambda source: ""  # the language version to check a source against

    def collect_diagnostics(
        self, directory: Path, names: list[str], codes: list[str], version: str
    ) -> list[LinterDiagnostic]:
        try:
            return list(self.check_files(directory, names, codes, version))
        except (msgspec.DecodeError, KeyError, TypeError) as error:
            raise LinterError(f"Cannot parse the output of {self.name}: {error}. Reinstall it.") from None


LINTERS = (
    Linter("ruff", rf"(?!SC\d)[A-Z]+\d+|{SYNTAX_ERROR}", ("python",), _run_ruff, _get_ruff_version),
    Linter("shellcheck", r"SC\d+", ("shell",), _run_shellcheck),
    Linter("typos", "typos", ("python", "shell", "markdown", "rst", "other-code", "yaml", "toml", "ini"), _run_typos),
)


def run_linters(sources: Sequence[Source], codes: set[str]) -> dict[tuple[str, str], str]:
    """Fill in the `linter_hits` of `sources` for `codes`. Return the error messages by path and code."""
    languages = {language for linter in LINTERS for language in linter.languages}
    # Linters read copies, so that they get the same text as the rules, whatever the file's name and encoding.
    copies = {
        _get_copy_name(index, source): source for index, source in enumerate(sources) if source.language in languages
    }
    errors: dict[tuple[str, str], str] = {}
    with tempfile.TemporaryDirectory(prefix="upkeep-") as temporary_directory:
        directory = Path(temporary_directory)
        for name, source in copies.items():
            if "/" in name:
                (directory / name).parent.mkdir()
            (directory / name).write_bytes(source.text.encode())
        for linter in LINTERS:
            linter_codes = sorted(code for code in codes if re.fullmatch(linter.code_pattern, code))
            if linter_codes:
                errors |= _lint_copies(linter, directory, copies, linter_codes)
    return errors


def _lint_copies(
    linter: Linter, directory: Path, copies: Mapping[str, Source], codes: list[str]
) -> dict[tuple[str, str], str]:
    """Run `linter` once per language version. After a crash, bisect the batch so that only the cause gets an error."""
    names_by_version = defaultdict(list)
    for name, source in copies.items():
        if source.language in linter.languages:
            names_by_version[linter.get_version(source)].append(name)
    batches = list(names_by_version.items())
    errors: dict[tuple[str, str], str] = {}
    while batches:
        version, names = batches.pop()
        try:
            diagnostics = linter.collect_diagnostics(directory, names, codes, version)
        except LinterError as error:
            if isinstance(error, _LinterCrashError) and len(names) > 1:
                batches += [(version, names[::2]), (version, names[1::2])]
            else:
                errors |= {(copies[name].path, code): str(error) for name in names for code in codes}
            continue
        for name, code, hit in diagnostics:
            copies[name].linter_hits.setdefault(code, []).append(drop_unsafe_edits(copies[name], code, hit))
    return errors


def _get_copy_name(index: int, source: Source) -> str:
    if source.name == "__init__.py":
        return f"{index}/__init__.py"
    suffix = source.name.rpartition(".")[2]
    if source.language == "python":
        return f"{index}.pyi" if suffix == "pyi" else f"{index}.py"
    if source.language == "shell":
        return f"{index}.bash"  # the dialect for a script with no shebang
    return f"{index}.{suffix if suffix.isascii() and suffix.isalnum() else 'txt'}"
