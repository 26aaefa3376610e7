"""Running ty on a copy of the Python files, isolated from installed packages, ignored files and all configuration."""

import os
import re
import shutil
import subprocess
import sysconfig
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import unquote

from msgspec import json

from ..analysis.index import TypeDiagnostic
from ..host.paths import compute_digest, resolve_path
from ..records import Target
from .external_linters import TIMEOUT_SECONDS, LinterError

_DIAGNOSTIC = re.compile(
    r"^::\w+ title=ty \((?P<code>[\w-]+)\),file=(?P<file>[^,]*),line=(?P<line>\d+),(?:col=(?P<column>\d+),)?"
    r".*?::.*?:\d+:\d+: (?P=code): (?P<text>.*)",
    re.MULTILINE,
)
_RELATED_FILE = re.compile(r"%0A  ([^%]+):\d+:\d+: info: ")
_STRING_LITERAL = re.compile(r'"(?:[^"\\]|\\.)*+"')
_OTHER_VERSIONS = "may be available on other Python versions"


class Environment(NamedTuple):
    """The settings of one ty process."""

    python_minor: int
    roots: tuple[str, ...]


class TypeChecker(ExitStack):
    """Owns the copy and the ty processes. Closing it removes the copy and kills a process that is still running."""

    def __init__(self, roots: Sequence[Path], targets: Iterable[Target], codes: Collection[str]) -> None:
        """Copy each of `targets` from the first of `roots` that has it unchanged. `codes` are ty rules to enable."""
        super().__init__()
        self.changed_paths: set[str] = set()  # copied with other content than their target's, or missing
        self._roots = roots
        self._codes = codes
        self._directory = Path(self.enter_context(TemporaryDirectory(prefix="upkeep-"))).resolve()
        self._tree = self._directory / "tree"
        self._process_count = 0
        self._copied_paths: set[str] = set()
        try:
            self._tree.mkdir()
            (self._directory / "environment/lib/python3.15/site-packages").mkdir(parents=True)
            (self._directory / "environment/Lib/site-packages").mkdir(parents=True, exist_ok=True)
            self.copy_files(targets)
        except BaseException:
            self.close()
            raise

    def copy_files(self, targets: Iterable[Target]) -> None:
        """Copy those of `targets` that are not copied yet."""
        directories = set()
        for target in targets:
            if target.path in self._copied_paths:
                continue
            self._copied_paths.add(target.path)
            data = self._read_target(target)
            directory = target.path.rpartition("/")[0]
            if directory not in directories:
                directories.add(directory)
                (self._tree / directory).mkdir(parents=True, exist_ok=True)
            # Inline script metadata may configure ty, and ty rejects a file that is not UTF-8.
            text = data.replace(b"# /// script", b"# --- script").decode(errors="replace")
            (self._tree / target.path).write_bytes(text.encode())

    def _read_target(self, target: Target) -> bytes:
        data = b""
        for root in self._roots:
            with suppress(FileNotFoundError):
                data = resolve_path(root, target.path).read_bytes()
                if compute_digest(data) == target.digest:
                    return data
        self.changed_paths.add(target.path)
        return data

    def start_check(self, environment: Environment, paths: Collection[str]) -> RunningCheck:
        """Start ty on `paths`, without waiting for it."""
        changed_paths = self.changed_paths.intersection(paths)
        if changed_paths:
            raise LinterError(f"{min(changed_paths)} changed while it was being checked; run again.")
        executable = shutil.which("ty", path=sysconfig.get_path("scripts")) or shutil.which("ty")
        if not executable:
            raise LinterError("ty is not installed. Reinstall pytest-upkeep, which depends on it.")
        self._process_count += 1
        prefix = self._directory / str(self._process_count)
        roots = [f"./{root}" for root in environment.roots if (self._tree / root).is_dir()]
        settings = [
            f"environment.root = {json.encode(roots).decode()}",
            'rules.all = "ignore"',
            *(f'rules.{code} = "error"' for code in self._codes),
        ]
        prefix.with_suffix(".toml").write_text("\n".join(settings), encoding="utf-8")
        prefix.with_suffix(".paths").write_text("\n".join(f"./{path}" for path in paths), encoding="utf-8")
        command = [
            executable,
            "check",
            f"--config-file={prefix}.toml",
            f"--python={self._directory / 'environment'}",
            f"--python-version=3.{environment.python_minor}",
            "--python-platform=all",
            "--output-format=github",  # the only format that has each diagnostic's notes on one line
            "--no-respect-ignore-files",
            f"@{prefix}.paths",
        ]
        variables = {name: os.environ[name] for name in ("SYSTEMROOT",) if name in os.environ}
        with prefix.with_suffix(".out").open("wb") as stdout, prefix.with_suffix(".err").open("wb") as stderr:
            process = subprocess.Popen(
                command, cwd=self._tree, env=variables, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
            )
        self.enter_context(process)
        self.callback(process.kill)
        return RunningCheck(process, prefix, self._tree, paths)


class RunningCheck(NamedTuple):
    process: subprocess.Popen[bytes]
    prefix: Path  # of the process's output files
    tree: Path
    paths: Collection[str]

    def collect_diagnostics(self) -> dict[str, list[TypeDiagnostic]]:
        """Wait for ty, and return the diagnostics of each of `paths`. Raise `LinterError` if ty failed."""
        try:
            exit_code = self.process.wait(TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            raise LinterError(f"ty timed out after {TIMEOUT_SECONDS} s. Exclude the file that causes it.") from None
        output = self.prefix.with_suffix(".out").read_text(encoding="utf-8", errors="replace")
        if exit_code not in (0, 1) or (exit_code and not output):
            stderr = self.prefix.with_suffix(".err").read_text(encoding="utf-8", errors="replace")
            panics = re.findall(r"when checking `([^`]*)`", output)
            details = " ".join([*panics[:3], *stderr.split()]).replace(f"{self.tree}{os.sep}", "")[:300]
            raise LinterError(f"ty exited {exit_code}: {details}. Exclude the file that causes it, or reinstall ty.")
        diagnostics = defaultdict(list)
        for match in _DIAGNOSTIC.finditer(output):
            if match["code"] != "invalid-syntax":
                path = unquote(match["file"])[len(str(self.tree)) + 1 :].replace(os.sep, "/")
                diagnostics[path].append(_parse_diagnostic(match))
        return {path: sorted(diagnostics[path]) for path in self.paths}


def _parse_diagnostic(match: re.Match[str]) -> TypeDiagnostic:
    text = match["text"]
    related_file = _RELATED_FILE.search(text)
    return TypeDiagnostic(
        line=int(match["line"]),
        column=int(match["column"] or 1) - 1,
        code=match["code"],
        message=_STRING_LITERAL.sub('"..."', unquote(text.partition("%0A")[0])),  # a literal may be a secret
        definition_path=related_file[1].replace(os.sep, "/") if related_file else "",
        depends_on_version=_OTHER_VERSIONS in text,
    )
