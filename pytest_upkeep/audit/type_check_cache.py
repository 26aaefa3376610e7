"""Keeping ty's diagnostics current: only the files that a change can affect are checked again."""

import ast
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from msgspec import Struct, structs

from ..analysis.index import Index, TypeDiagnostic, fact
from ..analysis.python.unbound_reads import POSSIBLY_UNBOUND, refine_unbound_reads
from ..errors import NotCheckedError
from ..host.ledger.store import CACHE_ENTRY_KIND, Ledger
from ..host.paths import compute_digest
from ..records import Scan, Target
from ..sources import file_types, load
from ..sources.base import TOO_DEEPLY_NESTED
from ..sources.python import Python
from .external_linters import NEWEST_MINOR, OLDEST_MINOR, LinterError
from .type_check_roots import SearchRoots
from .type_checker import Environment, RunningCheck, TypeChecker

_FINGERPRINT_ENTRY = "type-check-fingerprint"
_RESULT_ENTRY = "type-check"
_CHECKED_ROLES = ("main", "test", "example")
_UNSUPPORTED_PATH = re.compile(r"[\x00-\x1f\\]")  # ty's argument file cannot express it


class _FileResult(Struct, frozen=True, array_like=True):
    digest: str
    interface_digest: str
    environment_digest: str = ""  # empty if the file was not checked
    diagnostics: list[TypeDiagnostic] = []


class _CachedResults(Struct, frozen=True):
    key: str
    files: dict[str, _FileResult]


@fact(Python)
def compute_interface_digest(source: Python) -> str:
    """Return a digest of the code that can affect the types in other files.

    That is all but the bodies of functions, unless they assign an attribute or a global, or are generators.
    """
    stores = (node for node in source.nodes(ast.Attribute) if type(node.ctx) is ast.Store)
    effects = (*stores, *source.nodes(ast.Global), *source.nodes(ast.Yield), *source.nodes(ast.YieldFrom))
    visible_nodes = {*source.iter_ancestors(node) for node in effects}
    lines = source.lines.copy()
    for function in source.functions:
        first = function.body[0]
        is_on_own_line = not source.lines[first.lineno - 1][: first.col_offset].strip()
        if is_on_own_line and function not in visible_nodes and not source.get_enclosing_function(function):
            end = function.end_lineno or first.lineno
            lines[first.lineno - 1 : end] = [""] * (end - first.lineno + 1)
    return compute_digest("\n".join(line for line in lines if line.lstrip()[:1] not in ("", "#")))[:16]


class TypeCheck(ExitStack):
    """The type check of one tree. Closing it stops ty."""

    def __init__(
        self,
        roots: Sequence[Path],
        targets: Mapping[str, Target],
        cache: Ledger,
        fingerprint: str,
        codes: Collection[str],
    ) -> None:
        """`targets` are the text files within the size limit, and `codes` the ty rules to enable.

        `roots` are the tree and then the checkout, which supplies the files that a copy of it omits.
        """
        super().__init__()
        self.is_cacheable = True  # false if ty read an imported file that changed after its scan
        self._roots = roots
        self._targets = targets
        self._cache = cache
        self._fingerprint = fingerprint
        self._codes = codes
        self._early_check: RunningCheck | None = None
        self._early_checker: TypeChecker | None = None

    @cached_property
    def _modules(self) -> dict[str, Target]:
        return {
            path: target
            for path, target in self._targets.items()
            if path.endswith((".py", ".pyi")) and not _UNSUPPORTED_PATH.search(path)
        }

    @cached_property
    def _search_roots(self) -> SearchRoots:
        return SearchRoots(self._modules, self._targets)

    def start_if_uncached(self) -> None:
        """On a first run, start ty on the largest group of files, so that it runs while they are scanned."""
        if not self._codes or self._cache.get_entry(CACHE_ENTRY_KIND, _FINGERPRINT_ENTRY, str) == self._fingerprint:
            return
        paths = [
            path
            for path, target in self._modules.items()
            if not target.excluded and file_types.detect_role(path, "python", "") in _CHECKED_ROLES
        ]
        if not paths:
            return
        environment, paths = max(self._group_paths(paths).items(), key=lambda group: len(group[1]))
        with suppress(LinterError, OSError):  # `update_diagnostics` repeats the attempt, and reports the error
            self._early_checker = self.enter_context(TypeChecker(self._roots, self._modules.values(), self._codes))
            self._early_check = self._early_checker.start_check(environment, paths)

    def update_diagnostics(self, index: Index, scans: Mapping[str, Scan]) -> dict[str, list[TypeDiagnostic]]:
        """Return the diagnostics by path, and cache them. Raise `LinterError` or `OSError` if ty cannot run."""
        files = {
            path: _FileResult(target.digest, index.get_fact(path, compute_interface_digest) or target.digest)
            for path, target in self._targets.items()
            if scans[path].language == "python"
            and scans[path].unchecked_reason != TOO_DEEPLY_NESTED
            and not _UNSUPPORTED_PATH.search(path)
        }
        key = compute_digest(self._fingerprint, *self._search_roots.layout)
        cached = self._cache.get_entry(CACHE_ENTRY_KIND, _RESULT_ENTRY, _CachedResults)
        old_files = cached.files if cached and cached.key == key else {}
        affected_paths = _find_affected_paths(old_files, files, scans) if old_files else set()
        checked_paths = [
            path for path in files if scans[path].role in _CHECKED_ROLES and not scans[path].unchecked_reason
        ]
        stale_paths = []
        for environment, paths in self._group_paths(checked_paths).items():
            environment_digest = compute_digest(repr(environment))[:16]
            for path in paths:
                old = old_files.get(path, _FileResult("", ""))
                files[path] = structs.replace(
                    files[path], environment_digest=environment_digest, diagnostics=old.diagnostics
                )
                if path in affected_paths or files[path] != old:
                    stale_paths.append(path)
        for path, diagnostics in self._check_files(stale_paths, files):
            files[path] = structs.replace(files[path], diagnostics=self._refine_diagnostics(path, diagnostics))
        if self.is_cacheable and (files != old_files or not files):
            with self._cache.transaction():
                self._cache.save_entry(CACHE_ENTRY_KIND, _FINGERPRINT_ENTRY, self._fingerprint)
                self._cache.save_entry(CACHE_ENTRY_KIND, _RESULT_ENTRY, _CachedResults(key, files))
        return {path: result.diagnostics for path, result in files.items() if result.diagnostics}

    def _group_paths(self, paths: Collection[str]) -> dict[Environment, list[str]]:
        groups = defaultdict(list)
        for path in paths:
            minor = min(max(self._targets[path].python_minor or NEWEST_MINOR, OLDEST_MINOR), NEWEST_MINOR)
            groups[Environment(minor, self._search_roots.get_roots(path))].append(path)
        return groups

    def _check_files(
        self, paths: list[str], visible_paths: Collection[str]
    ) -> Iterator[tuple[str, list[TypeDiagnostic]]]:
        """Yield each of `paths` with its diagnostics. They may import `visible_paths`."""
        results = {}
        checker = None
        if self._early_check and all(path in visible_paths for path in self._modules):
            results = self._early_check.collect_diagnostics()
            checker = self._early_checker
        for environment, group in self._group_paths([path for path in paths if path not in results]).items():
            checker = checker or self.enter_context(TypeChecker(self._roots, (), self._codes))
            checker.copy_files(self._targets[path] for path in visible_paths)
            results |= checker.start_check(environment, group).collect_diagnostics()
        self.is_cacheable = not (checker and checker.changed_paths)
        return ((path, results[path]) for path in paths)

    def _refine_diagnostics(self, path: str, diagnostics: list[TypeDiagnostic]) -> list[TypeDiagnostic]:
        """Apply the analysis that needs the syntax tree, so that its result is cached with the diagnostics."""
        if not any(diagnostic.code == POSSIBLY_UNBOUND for diagnostic in diagnostics):
            return diagnostics
        with suppress(NotCheckedError, RecursionError):
            source = load.read_source(self._roots[0], self._targets[path])
            if isinstance(source, Python):
                return refine_unbound_reads(source, diagnostics)
        return diagnostics


def _find_affected_paths(
    old_files: Mapping[str, _FileResult], files: Mapping[str, _FileResult], scans: Mapping[str, Scan]
) -> set[str]:
    """Return the files that import, directly or not, a module that was added or removed or has a new interface."""
    added_or_removed = old_files.keys() ^ files.keys()
    pending = [
        path for path in old_files.keys() & files if old_files[path].interface_digest != files[path].interface_digest
    ]
    pending += [*added_or_removed, *(posixpath.dirname(path) for path in added_or_removed)]
    if not pending:
        return set()
    pending += [path for path in files if scans[path].role not in _CHECKED_ROLES]  # their imports are not recorded
    importers = defaultdict(set)
    for path in files:
        for name in scans[path].imports.split():
            for stem in _list_imported_stems(path, name):
                importers[stem].add(path)
    affected_paths: set[str] = set()
    while pending:
        parts = re.sub(r"(/__init__)?\.pyi?$", "", pending.pop()).split("/")
        for start in range(len(parts)):  # any directory may be a search root
            new_paths = importers.pop("/".join(parts[start:]), set()) - affected_paths
            affected_paths |= new_paths
            pending += new_paths
    return affected_paths


def _list_imported_stems(importer: str, name: str) -> list[str]:
    """Return `a`, `a/b` and `a/b/c` for `a.b.c`. A relative `name` is resolved from the path `importer`."""
    level = len(name) - len(name.lstrip("."))
    base = importer.split("/")[:-level] if level else []
    parts = [*base, *name[level:].split(".")]
    return ["/".join(parts[:end]) for end in range(len(base) or 1, len(parts) + 1)]
