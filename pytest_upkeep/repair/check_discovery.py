"""Detect a repository's validation commands, for `upkeep init` and for supervised work."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from ..host.git import Git

_PYTHON_TEST_PATH = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$")
_PYTEST_CONFIG_FILES = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", "pytest.toml", ".pytest.toml")
_TEST_SCRIPTS = {
    "runtests.py": "python runtests.py",
    "tests/runtests.py": "python tests/runtests.py",
    "manage.py": "python manage.py test",
}


def discover_check_commands(git: Git) -> list[str]:
    """Return the repository's test commands. Those that need the network, such as tox and nox, are omitted."""
    commands = list(_find_test_commands(git.root, set(git.list_files())))
    if not commands and _file_matches(git.root / "Makefile", rb"^test *:"):
        commands.append("make test")
    return commands


def _file_matches(file: Path, pattern: bytes) -> bool:
    return file.is_file() and bool(re.search(pattern, file.read_bytes(), re.MULTILINE))


def _find_test_commands(root: Path, paths: Collection[str]) -> Iterator[str]:
    uses_pytest = any(_file_matches(root / name, rb"^\[(tool[.:])?pytest") for name in _PYTEST_CONFIG_FILES)
    script_commands = [command for path, command in _TEST_SCRIPTS.items() if path in paths]
    if script_commands and not uses_pytest:
        yield script_commands[0]
    elif uses_pytest or any(map(_PYTHON_TEST_PATH.search, paths)):
        yield "python -m pytest -q"
    if _file_matches(root / "package.json", rb'"test" *: *"(?!echo)') and (root / "node_modules").is_dir():
        yield "npm test"
