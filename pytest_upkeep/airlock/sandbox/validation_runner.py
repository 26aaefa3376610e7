"""Run the project's code in its own environment, inside the sandbox and without network access."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

from ...host.git import Git
from ...host.processes import ProcessLimits, ProcessResult
from ...settings import Settings
from . import providers, toolchain
from .check_failures import CheckFailure, classify_result
from .providers import SandboxSpec

REPRODUCER_TIMEOUT = 120
_COLLECTION_ERRORS = ("ImportError", "ModuleNotFoundError", "SyntaxError")


def _is_import_root(directory: Path) -> bool:
    """Return whether `directory` can precede the installed project on `sys.path` without shadowing the stdlib."""
    modules = {file.stem for file in directory.glob("*.py")}
    modules |= {file.parent.name for file in directory.glob("*/__init__.py")}
    return directory.is_dir() and "__init__" not in modules and not modules & sys.stdlib_module_names


class ValidationRunner:
    """Mounts each tree at the path of `checkout`, so an editable install imports the tree instead of the checkout."""

    def __init__(self, checkout: Git, settings: Settings, on_tick: Callable[[], None] = lambda: None) -> None:
        self._checkout = checkout
        self._settings = settings
        self._on_tick = on_tick

    @cached_property
    def _mounts(self) -> list[Path]:
        return [
            *toolchain.find_project_mounts(self._checkout),
            *(Path(path).expanduser() for path in self._settings.mounts),
        ]

    @cached_property
    def _virtual_environments(self) -> list[Path]:
        return toolchain.find_virtual_environments(self._checkout.root)

    def _run_sandboxed(
        self, tree: Path, home: Path, argv: Sequence[str], timeout: float, *, is_writable: bool
    ) -> ProcessResult:
        sandbox = providers.find_sandbox(self._settings.sandbox)
        working_directory = sandbox.get_working_directory(SandboxSpec(tree, home, self._checkout.root))
        env = self._build_env(tree, working_directory)
        spec = SandboxSpec(tree, home, self._checkout.root, is_writable, self._mounts, env)
        return sandbox.run(spec, argv, ProcessLimits(timeout, on_tick=self._on_tick))

    def _build_env(self, tree: Path, working_directory: Path) -> dict[str, str]:
        """Return the environment variables for `tree`, whose path inside the sandbox is `working_directory`."""
        venv_directories = [str(venv / "bin") for venv in self._virtual_environments]
        search_path = [*venv_directories, *os.get_exec_path(), os.path.dirname(sys.executable)]
        import_roots = [str(working_directory / name) for name in ("src", "") if _is_import_root(tree / name)]
        env = {"PATH": os.pathsep.join(search_path), "COLUMNS": "200", "PYTHONPATH": os.pathsep.join(import_roots)}
        if self._virtual_environments:
            env["VIRTUAL_ENV"] = str(self._virtual_environments[0])
        return env

    def run_check(self, tree: Path, command: str) -> CheckFailure | None:
        """Run a validation command in `tree`. Return how it failed, or None if it passed."""
        with providers.temporary_directory() as home:
            result = self._run_sandboxed(
                tree, home, ["/bin/sh", "-c", command], self._settings.check_timeout, is_writable=True
            )
        return classify_result(command, result)

    def run_reproducer(self, tree: Path, test: str, error: str = "") -> Literal["red", "green", "broken"]:
        """Run the pytest source `test` against `tree`.

        Return "green" if it passes, and "red" if it fails on an assertion or with the exception in `error`. Any other
        result, such as a collection or setup error, is "broken".
        """
        with providers.temporary_directory() as home:
            file = home / "test_reproducer.py"
            file.write_text(test, encoding="utf-8")
            argv = [self._find_pytest_interpreter(), "-m", "pytest", str(file), "-q", "-rfp"]
            argv += ["--tb=no", f"--config-file={os.devnull}", f"--rootdir={home}", "-pno:cacheprovider"]
            result = self._run_sandboxed(tree, home, argv, REPRODUCER_TIMEOUT, is_writable=False)
        if result.termination_reason == "exited" and result.exit_code == 0:
            return "green" if re.search(r"^PASSED ", result.stdout, re.MULTILINE) else "broken"
        qualified_names = re.findall(r"^FAILED .*? - ([\w.]+)", result.stdout, re.MULTILINE)
        failure_types = {name.rpartition(".")[2] for name in qualified_names}
        expected = {"assert", "AssertionError", "Failed", *re.findall(r"\w+", error.partition(":")[0])[-1:]}
        has_expected_failure = bool(failure_types & expected.difference(_COLLECTION_ERRORS))
        return "red" if result.exit_code == 1 and has_expected_failure else "broken"

    def _find_pytest_interpreter(self) -> str:
        """Return the interpreter of the first virtual environment that has pytest, or else `sys.executable`."""
        for venv in self._virtual_environments:
            if (venv / "bin/pytest").exists():
                return str(venv / "bin/python")
        return sys.executable
