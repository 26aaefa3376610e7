"""Find the paths outside the system directories that a sandboxed program needs in order to start."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ...host.git import Git
from ...host.paths import resolve_path, unescape_path

# Never `share`, `etc` or the prefix itself: ~/.local and ~/.cargo contain keyrings and credentials.
_PREFIX_ENTRIES = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg", "versions", "version", "pyenv.d")
_GITLINK_MODE = "160000"
_BUILD_ARTIFACT = re.compile(r"(^|/)(node_modules/|[^/]+\.egg-info/|_?version\.py|[^/]+\.(so|pyd))$")


def find_bin_mounts(directory: Path) -> Iterator[Path]:
    """Yield a `bin` or `shims` directory, the libraries of its prefix, and its base interpreter."""
    if directory.name not in ("bin", "shims"):
        return
    yield directory
    yield from (directory.parent / name for name in _PREFIX_ENTRIES)
    python = directory / "python"
    if (directory.parent / "pyvenv.cfg").is_file() and python.is_symlink():
        yield python  # the sandbox recreates the symlinks between it and the base interpreter
        for interpreter in {directory / python.readlink(), python.resolve()}:
            if interpreter.parent != directory:
                yield from find_bin_mounts(interpreter.parent)


def find_symlinks(path: Path) -> set[Path]:
    """Return each symlink that is followed to resolve `path`, in any component. Their parent directories are real."""
    symlinks: set[Path] = set()
    pending = [path.absolute()]
    while pending:
        current = pending.pop()
        for prefix in filter(os.path.islink, (current, *current.parents)):
            symlink = prefix.parent.resolve() / prefix.name
            if symlink not in symlinks:
                symlinks.add(symlink)
                pending.append(symlink.parent / symlink.readlink())
    return symlinks


def find_program_mounts(name: str) -> Iterator[Path]:
    """Yield the paths that the program `name` needs, including those of its shebang interpreter."""
    program = shutil.which(name)
    if not program:
        return
    for path in {Path(program).absolute(), Path(program).resolve()}:
        yield path
        yield from find_bin_mounts(path.parent)
    interpreter = _read_shebang_interpreter(program)
    if interpreter and shutil.which(interpreter) != program:
        yield from find_program_mounts(interpreter)


def _read_shebang_interpreter(program: str) -> str | None:
    with open(program, "rb") as file:
        first_line = file.readline(200)
    if not first_line.startswith(b"#!"):
        return None
    arguments = os.fsdecode(first_line[2:]).split()
    if not arguments:
        return None
    return arguments[-1] if arguments[0].endswith("/env") else arguments[0]


def find_python_mounts() -> Iterator[Path]:
    """Yield the paths that the current interpreter needs."""
    return find_program_mounts(sys.executable)


def find_virtual_environments(root: Path) -> list[Path]:
    return [root / name for name in (".venv", "venv", "env") if (root / name / "pyvenv.cfg").is_file()]


def _find_editable_installs(prefix: Path, checkout: Path) -> Iterator[Path]:
    """Yield the importable paths of the editable installs in `prefix`, except those inside `checkout`.

    The configuration and the git history of those projects are omitted.
    """
    for metadata_file in prefix.glob("lib/python*/site-packages/*.dist-info/direct_url.json"):
        try:
            origin = json.loads(metadata_file.read_bytes())
            project = Path(unquote(urlsplit(origin["url"]).path))
        except OSError, ValueError, KeyError:
            continue
        if origin.get("dir_info", {}).get("editable") and not project.is_relative_to(checkout):
            yield project / "src"
            yield from project.glob("*.py")
            yield from (file.parent for file in project.glob("*/__init__.py"))


def find_project_mounts(git: Git) -> Iterator[Path]:
    """Yield the project's environment: the programs on PATH, editable installs, submodules and build artifacts."""
    # A committed virtual environment is untrusted, and must not determine which host paths are mounted.
    venvs = [venv for venv in find_virtual_environments(git.root) if not git.text("ls-files", "--", venv.name)]
    for directory in (*(venv / "bin" for venv in venvs), *map(Path, os.get_exec_path())):
        yield from find_bin_mounts(directory.absolute())
        yield from find_bin_mounts(directory.resolve())
        yield from _find_editable_installs(directory.absolute().parent, git.root)
    yield from find_python_mounts()
    yield from _find_editable_installs(Path(sys.prefix), git.root)
    yield from _find_submodules(git)
    yield from _find_build_artifacts(git)


def _find_submodules(git: Git) -> Iterator[Path]:
    if not (git.root / ".gitmodules").is_file():
        return
    for entry in map(unescape_path, git.read_fields("ls-files", "-z", "--stage")):
        if entry.startswith(_GITLINK_MODE):
            yield git.root / entry.partition("\t")[2]


def _find_build_artifacts(git: Git) -> Iterator[Path]:
    ignored_paths = git.read_fields("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    for path in filter(_BUILD_ARTIFACT.search, ignored_paths):
        artifact = resolve_path(git.root, path)
        if not artifact.is_symlink():
            yield artifact
