"""Imports of first-party modules that do not exist."""

import ast
import os
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ...host.git import Git, run_git
from ...host.paths import escape_path
from ...sources.python import Python
from ..index import Index, fact
from ..python.ast_helpers import get_unqualified_name, is_expectation
from .classes import ClassHierarchy
from .distributions import FAMILIAR, STANDARD, provides
from .manifests import canonical, manifests
from .missing_members import find_missing_members
from .modules import holds, is_open

HISTORY_DEPTH = 1000  # commits that are searched for deleted modules
_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}
_AVAILABILITY_TEST = r"(?i)TYPE_CHECKING|MYPY|False|version|py[23]|platform|os\.name|find_spec|exists|is_?file|\bhas_"
# Files that are a module, or that a build turns into one.
_MODULE_SUFFIX = r"\.(py[cdiwx]?|so|c|cc|cpp|cxx|rs|f|f90|proto|ui|qrc|in|j2|jinja2?|tmpl|template|tpl)$"
_GENERATED_NAME = r"^_|version|_pb2(_grpc)?$|_rc$|^ui_"
_BUILD_FILES = ("setup.py", "setup.cfg", "pyproject.toml", "Cargo.toml", "meson.build", "CMakeLists.txt", "Makefile")
_SOURCE_ROOTS = ("", "src", "lib")


class RequiredImport(NamedTuple):
    line: int
    module: str  # with the leading dots of a relative import
    names: list[str]  # what a `from` import takes from it


def _is_guarded(source: Python, statement: ast.stmt) -> bool:
    """Return whether the code around `statement` allows for the module's absence."""
    child: ast.AST = statement
    for outer in source.iter_ancestors(statement):
        if isinstance(outer, ast.Try | ast.TryStar) and child not in outer.finalbody:
            if any(_catches_import_error(handler) for handler in outer.handlers):
                return True
        elif isinstance(outer, ast.With):
            if any(is_expectation(item.context_expr) for item in outer.items):
                return True
        elif isinstance(outer, ast.If) and re.search(_AVAILABILITY_TEST, source.lines[outer.lineno - 1]):
            return True
        child = outer
    return False


def _catches_import_error(handler: ast.ExceptHandler) -> bool:
    if handler.type is None:
        return True
    caught = handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
    return not _IMPORT_ERRORS.isdisjoint(map(get_unqualified_name, caught))


@fact(Python, roles="main test example")
def list_required_imports(source: Python) -> list[RequiredImport]:
    """Return the unguarded imports of modules outside the standard library."""
    if source.name.endswith(".pyi"):
        return []
    imports: list[tuple[ast.stmt, str, list[str]]] = [
        (statement, alias.name, []) for statement in source.nodes(ast.Import) for alias in statement.names
    ]
    for statement in source.nodes(ast.ImportFrom):
        module = "." * statement.level + (statement.module or "")
        imports.append((statement, module, [alias.name for alias in statement.names if alias.name != "*"]))
    return [
        RequiredImport(statement.lineno, module, names)
        for statement, module, names in imports
        if module.partition(".")[0] not in STANDARD and not _is_guarded(source, statement)
    ]


@fact(Python, roles="main test example fixture excluded")
def has_dynamic_submodules(source: Python) -> bool:
    """Return whether a package may provide submodules that have no file in its directory."""
    is_customised = source.has("__path__", "sys.modules", "meta_path", "declare_namespace")
    return source.name == "__init__.py" and is_customised


class _Missing(NamedTuple):
    stem: str  # the path that the module would have, without a suffix
    needs_history: bool  # whether the name may be third-party or generated, so that only a deletion is evidence


class ModuleLocator:
    """Resolves imports to the repository's paths."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._stems = {_strip_suffixes(path) for path in index.paths if re.search(_MODULE_SUFFIX, path)}
        self._dynamic_packages = index.facts(has_dynamic_submodules)
        self._is_dependency_by_name: dict[str, bool] = {}

    def find_missing(self) -> Iterator[tuple[str, int, str]]:
        """Yield the importing file, the line and the module's stem for each import that cannot succeed."""
        candidates = [
            (path, required.line, missing)
            for path, imports in self._index.facts(list_required_imports).items()
            for required in imports
            for missing in self._resolve(path, required)
        ]
        stems = {
            missing.stem
            for _, _, missing in candidates
            if not self._may_be_built(missing) or missing.stem in self._deleted_stems
        }
        stems -= self._find_unlisted(stems)
        yield from ((path, line, missing.stem) for path, line, missing in candidates if missing.stem in stems)

    def _resolve(self, path: str, required: RequiredImport) -> Iterator[_Missing]:
        name = required.module.lstrip(".")
        parts = name.split(".") if name else []
        if level := len(required.module) - len(name):
            if level <= path.count("/"):
                yield from self._descend(path, required, "/".join(path.split("/")[:-level]), parts)
            return
        if self._is_dependency(parts[0]):
            return
        if package := self._find_package(path, parts[0]):
            yield from self._descend(path, required, package, parts[1:])
        elif parts[0] not in self._top_level_names:
            for root in {*_SOURCE_ROOTS, self._find_import_root(path)}:
                yield _Missing(posixpath.join(root, parts[0]), needs_history=True)

    def _descend(self, path: str, required: RequiredImport, directory: str, parts: list[str]) -> Iterator[_Missing]:
        """Follow `parts`, and then the names of `required`, from the package at `directory`."""
        for part in parts:
            if f"{directory}/__init__.py" in self._dynamic_packages:
                return
            stem = f"{directory}/{part}"
            if not self._exists(stem):
                # Other distributions may add modules to a namespace package.
                is_namespace = not self._is_package(directory) and not required.module.startswith(".")
                yield _Missing(stem, needs_history=is_namespace)
                return
            if stem in self._stems or stem not in self._index.directories:
                return
            directory = stem
        for name in required.names:
            if self._exists(f"{directory}/{name}") or self._may_define(directory, name):
                continue
            if (path, name) not in self._missing_members:
                yield _Missing(f"{directory}/{name}", needs_history=not self._is_package(directory))

    def _exists(self, stem: str) -> bool:
        """Return whether `stem` is a module, a directory, or a symlink or git submodule."""
        return stem in self._stems or stem in self._index.directories or stem in self._index.paths

    def _is_package(self, directory: str) -> bool:
        return f"{directory}/__init__.py" in self._index.paths

    def _may_define(self, directory: str, name: str) -> bool:
        """Return whether `name` may be an attribute of the package at `directory`."""
        if name.startswith("__") or name in self._index.compute_once(ClassHierarchy).external_attributes:
            return True
        if not self._is_package(directory):
            return f"{directory}/__init__" in self._stems
        init_path = f"{directory}/__init__.py"
        if self._index.get_language(init_path) != "python":
            return True
        return holds(self._index, init_path, name) or bool(self._index.get_fact(init_path, is_open))

    @cached_property
    def _missing_members(self) -> set[tuple[str, str]]:
        """The importing file and the name for each import that the `not-in-module` rule reports."""
        members = self._index.compute_once(find_missing_members)
        return {(member.path, member.name) for member in members if member.kind == "module"}

    def may_be_shadowed(self, path: str) -> bool:
        """Return whether the top-level module or package that contains `path` has the name of a dependency."""
        relative_path = path.removeprefix(self._find_import_root(path)).lstrip("/")
        return self._is_dependency(relative_path.partition("/")[0].removesuffix(".py"))

    def _find_import_root(self, path: str) -> str:
        """Return the directory that holds the outermost package of `path`, or `path` itself if it is in none."""
        directory = posixpath.dirname(path)
        while directory and self._is_package(directory):
            directory = posixpath.dirname(directory)
        return directory

    def _find_package(self, path: str, name: str) -> str:
        """Return the directory of the top-level package `name`, as seen from `path`; empty if there is none."""
        stems = [posixpath.join(root, name) for root in (self._find_import_root(path), *_SOURCE_ROOTS)]
        for stem in stems:
            if self._is_package(stem):
                return stem
            if stem in self._stems:
                return ""
        project = posixpath.dirname(path)
        while project and not any(f"{project}/{manifest}" in self._index.paths for manifest in _BUILD_FILES[:3]):
            project = posixpath.dirname(project)
        for root in _SOURCE_ROOTS:
            if self._is_package(package := posixpath.join(project, root, name)):
                return package
        return next((stem for stem in stems if stem in self._index.directories), "")

    def _is_dependency(self, name: str) -> bool:
        """Return whether the top-level module `name` is that of a dependency."""
        if name not in self._is_dependency_by_name:
            own_names, required_names = self._distribution_names
            is_dependency = name.lower() in FAMILIAR or any(provides(required, name) for required in required_names)
            is_own = canonical(name) in own_names or any(
                self._is_package(posixpath.join(root, name)) for root in _SOURCE_ROOTS
            )
            self._is_dependency_by_name[name] = is_dependency and not is_own
        return self._is_dependency_by_name[name]

    @cached_property
    def _distribution_names(self) -> tuple[set[str], set[str]]:
        """The names of the repository's own distributions, and of those that it requires."""
        found = self._index.compute_once(manifests).values()
        return {manifest.name for manifest in found}, {need.name for manifest in found for need in manifest.needs}

    @cached_property
    def _top_level_names(self) -> set[str]:
        """The names that some `sys.path` entry in the repository would make importable."""
        stems = (*self._stems, *filter(self._is_package, self._index.directories))
        return {posixpath.basename(stem) for stem in stems if not self._is_package(posixpath.dirname(stem))}

    @cached_property
    def _build_files(self) -> list[str]:
        return [path for path in self._index.paths if posixpath.basename(path) in _BUILD_FILES]

    def _may_be_built(self, missing: _Missing) -> bool:
        """Return whether an installation or a build may supply the module."""
        name = posixpath.basename(missing.stem)
        if missing.needs_history or re.search(_GENERATED_NAME, name):
            return True
        return any(holds(self._index, path, name) for path in self._build_files)

    @cached_property
    def _deleted_stems(self) -> set[str]:
        paths = _list_recent_modules(self._index.git)
        return {path.removesuffix("/__init__.py").removesuffix(".py") for path in paths}

    def _find_unlisted(self, stems: set[str]) -> set[str]:
        """Return the `stems` that git ignores, or that are outside a sparse checkout."""
        if not stems:
            return set()
        stem_by_path = {stem + suffix: stem for stem in stems for suffix in (".py", "/__init__.py")}
        unlisted = {stem_by_path[path] for path in self._index.find_ignored(stem_by_path)}
        for path in self._index.git.list_sparse_excluded_files():
            unlisted.add(_strip_suffixes(path))
            while path := posixpath.dirname(path):
                unlisted.add(path)
        return unlisted


def _list_recent_modules(git: Git) -> list[str]:
    """Return the Python files that are deleted since HEAD, or by one of the last `HISTORY_DEPTH` commits."""
    if not git.head:
        return []
    options = ("-z", "--name-only", "--no-renames", "--diff-filter=D")
    commits = run_git(git.root, "rev-list", f"--max-count={HISTORY_DEPTH}", "HEAD")
    output = run_git(git.root, "diff-tree", "--stdin", "-r", "--no-commit-id", *options, "--", "*.py", stdin=commits)
    committed = [escape_path(path) for path in os.fsdecode(output).split("\0")[:-1]]
    return [*committed, *git.read_fields("diff-index", *options, "HEAD", "--", "*.py")]


def _strip_suffixes(path: str) -> str:
    directory, name = posixpath.split(path)
    return posixpath.join(directory, name.partition(".")[0])
