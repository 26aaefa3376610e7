"""The digest of everything in the repository that a file depends on, for the key of its cached review."""

import posixpath
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path

from ...errors import NotCheckedError
from ...host.ledger.store import CACHE_ENTRY_KIND, Ledger
from ...host.paths import compute_digest
from ...records import Target
from ...sources import file_types, load
from .graph_digest import GraphDigest
from .references import MODULE_BODY, WHOLE_FILE, DefinitionSummary, FileSummary, summarize_source

VERSION = "1"  # of the cached summaries and digests
MAX_CANDIDATES = 8  # a name that matches more files in unrelated directories identifies none of them
PACKAGE_FILES = ("__init__", "index", "mod", "init")
HEADER_SUFFIXES = (".h", ".hpp")

type Node = tuple[str, str]  # a path, and the name of a definition in that file


class DependencyGraph:
    """Follows references transitively: by top-level definition in Python, and by file in other languages."""

    def __init__(
        self, root: Path, targets: Mapping[str, Target], is_withheld: Callable[[str], bool], ledger: Ledger
    ) -> None:
        self._root, self._all_targets, self._is_withheld, self._ledger = root, targets, is_withheld, ledger
        self._get_summary = cache(self._load_summary)
        self._resolve_name = cache(self._follow_imports)
        self._find_python_module = cache(self._search_python_module)
        self._graph = GraphDigest(self._get_node_digest, self._get_edges)
        self._digests: dict[str, str] = {}

    def get_digest(self, path: str) -> str:
        """Return the digest of the dependencies of `path`. It does not change when a file is renamed."""
        if path not in self._digests:
            entry = f"dependencies {path}"
            cached = self._ledger.get_entry(CACHE_ENTRY_KIND, entry, tuple[str, str])
            if not cached or cached[0] != self._tree_digest:
                with self._ledger.transaction():
                    cached = self._tree_digest, self._compute_digest(path)
                    self._ledger.save_entry(CACHE_ENTRY_KIND, entry, cached)
            self._digests[path] = cached[1]
        return self._digests[path]

    def _compute_digest(self, path: str) -> str:
        if path not in self._targets:
            return compute_digest()
        nodes = [node for node in self._resolve_references((path, WHOLE_FILE)) if node[0] != path]
        if self._get_summary(path).is_code:
            return compute_digest(*map(self._graph.get_digest, nodes))
        # A document or a configuration file depends only on the files that it names, and a link is no dependency.
        named_paths = [file for file, _ in nodes if not _is_document(file)]
        return compute_digest(*(_get_content_digest(self._targets[file]) for file in named_paths))

    @cached_property
    def _targets(self) -> dict[str, Target]:
        return {path: target for path, target in self._all_targets.items() if not self._is_withheld(path)}

    @cached_property
    def _tree_digest(self) -> str:
        return compute_digest(
            VERSION, *(f"{path} {_get_content_digest(target)}" for path, target in self._targets.items())
        )

    def _load_summary(self, path: str) -> FileSummary:
        target, entry = self._targets[path], f"references {VERSION} {path}"
        content_digest = _get_content_digest(target)
        summary = self._ledger.get_entry(CACHE_ENTRY_KIND, entry, FileSummary)
        if summary and summary.content_digest == content_digest:
            return summary
        opaque = FileSummary(content_digest, {WHOLE_FILE: DefinitionSummary(content_digest)})
        if not target.digest:
            return opaque
        try:
            summary = summarize_source(load.read_source(self._root, target), content_digest)
        except NotCheckedError, OSError, RecursionError:
            return opaque
        self._ledger.save_entry(CACHE_ENTRY_KIND, entry, summary)
        return summary

    def _get_node_digest(self, node: Node) -> str:
        path, name = node
        return self._get_summary(path).definitions[name].digest

    def _get_edges(self, node: Node) -> list[Node]:
        """A document that only a dependency names, such as a README, is too remote to affect a review."""
        if not self._get_summary(node[0]).is_code:
            return []
        return [successor for successor in self._resolve_references(node) if not _is_document(successor[0])]

    def _resolve_references(self, node: Node) -> list[Node]:
        path, name = node
        definition = self._get_summary(path).definitions[name]
        nodes = [target for dotted_name in definition.names for target in self._resolve_name(path, dotted_name)]
        files = [file for reference in definition.paths for file in self._find_files(path, reference)]
        files += [file for module in definition.modules for file in self._find_module_files(path, module)]
        files += self._find_implicit_imports(path, definition)
        return list(dict.fromkeys([*nodes, *((file, WHOLE_FILE) for file in files)]))

    def _follow_imports(self, path: str, dotted_name: str) -> list[Node]:
        """Return the definitions that `dotted_name` may denote in `path`, through any re-exports."""
        nodes: list[Node] = []
        queue = [(path, dotted_name)]
        visited = set()
        for file, chain in queue:
            name, dot, attributes = chain.partition(".")
            if (file, name) in visited:
                continue
            visited.add((file, name))
            summary = self._get_summary(file)
            if not name or MODULE_BODY not in summary.definitions:
                nodes.append((file, WHOLE_FILE))
                continue
            nodes.append((file, MODULE_BODY))
            targets = [target + dot + attributes for target in summary.imports.get(name, ())]
            targets += [target.removesuffix("*") + chain for target in summary.imports.get("*", ())]
            if chain.endswith(".__name__"):  # `import package.module` is recorded under its full name
                targets += [f"{target}.__name__" for target in summary.imports.get(chain.rpartition(".")[0], ())]
            if name in summary.definitions:
                nodes.append((file, name))
            elif "__getattr__" in summary.definitions:
                nodes.append((file, "__getattr__"))
            for target in targets:
                queue += self._split_import(file, target)
        return nodes

    def _split_import(self, path: str, target: str) -> Iterator[tuple[str, str]]:
        """Yield each module file that a prefix of `target` denotes, with the remainder of `target`."""
        parts = target.lstrip(".").split(".")
        level = len(target) - len(target.lstrip("."))
        directory = posixpath.dirname(path)
        for length in range(0 if level else 1, len(parts) + 1):
            for file in self._find_python_module(directory, level, "/".join(parts[:length])):
                yield file, ".".join(parts[length:])

    def _search_python_module(self, directory: str, level: int, module: str) -> list[str]:
        if level:
            stem = posixpath.normpath(posixpath.join(directory, *[".."] * (level - 1), module))
            return self._get_python_files(stem)
        package = module.partition("/")[0]
        for parent in _iterate_parents(directory):
            is_shadowed = package in sys.stdlib_module_names and f"{parent}/__init__.py" in self._targets
            if not is_shadowed and (files := self._get_python_files(posixpath.join(parent, module))):
                return files
        # Any directory that is not a package, such as `src`, may be on `sys.path`.
        stems = [
            stem
            for stem in self._stems_by_suffix.get(module, ())
            if f"{stem.removesuffix(module)}__init__.py" not in self._targets
        ]
        if package in sys.stdlib_module_names or len(stems) > MAX_CANDIDATES:
            return []
        return [file for stem in stems for file in self._get_python_files(stem)]

    def _get_python_files(self, stem: str) -> list[str]:
        return [file for file in self._files_by_stem.get(stem, ()) if file.endswith((".py", ".pyi", ".pyx"))]

    def _find_files(self, path: str, reference: str) -> list[str]:
        return _match_path(path, reference, self._targets, self._paths_by_suffix)

    def _find_module_files(self, path: str, module: str) -> list[str]:
        if path.endswith(".go"):
            directories = _match_path(path, module, self._go_packages, {})
            return [file for directory in directories for file in self._go_packages[directory]]
        # The last component may be a member of the module, or an extension that the compiler replaces.
        for candidate in (module, posixpath.splitext(module)[0], posixpath.dirname(module)):
            stems = _match_path(path, candidate, self._files_by_stem, self._stems_by_suffix if "/" in module else {})
            if stems:
                files = (file for stem in stems for file in self._files_by_stem[stem])
                return [file for file in files if file_types.detect_language(file, b"") in ("other-code", "json")]
        return []

    def _find_implicit_imports(self, path: str, definition: DefinitionSummary) -> list[str]:
        """Return the files that are visible without an import: a package's other files, or a header's source."""
        directory, (stem, suffix) = posixpath.dirname(path), posixpath.splitext(path)
        if suffix == ".go":
            return self._go_packages.get(directory or ".", [])
        if suffix in HEADER_SUFFIXES:
            return self._find_module_files(path, f"./{posixpath.basename(stem)}")
        siblings = (posixpath.join(directory, name + suffix) for name in definition.type_names)
        return [sibling for sibling in siblings if sibling in self._targets]

    @cached_property
    def _go_packages(self) -> dict[str, list[str]]:
        packages = defaultdict(list)
        for path in self._targets:
            if path.endswith(".go") and not path.endswith("_test.go"):
                packages[posixpath.dirname(path) or "."].append(path)
        return packages

    @cached_property
    def _files_by_stem(self) -> dict[str, list[str]]:
        files = defaultdict(list)
        for path in self._targets:
            stem = posixpath.splitext(path)[0]
            files[stem].append(path)
            if posixpath.basename(stem) in PACKAGE_FILES:
                files[posixpath.dirname(stem) or "."].append(path)
        return files

    @cached_property
    def _stems_by_suffix(self) -> dict[str, list[str]]:
        return _index_by_suffix(self._files_by_stem)

    @cached_property
    def _paths_by_suffix(self) -> dict[str, list[str]]:
        return _index_by_suffix(self._targets)


def _is_document(path: str) -> bool:
    return file_types.detect_language(path, b"") in ("markdown", "rst")


def _get_content_digest(target: Target) -> str:
    """A binary file has no digest, and that of an oversized file covers only its beginning."""
    return f"{target.digest} {target.size}"


def _iterate_parents(directory: str) -> Iterator[str]:
    yield directory
    while directory:
        directory = posixpath.dirname(directory)
        yield directory


def _iterate_suffixes(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.partition("/")[2]


def _index_by_suffix(paths: Mapping[str, object]) -> dict[str, list[str]]:
    index = defaultdict(list)
    for path in paths:
        for suffix in _iterate_suffixes(path):
            index[suffix].append(path)
    return index


def _match_path(
    origin: str, reference: str, paths: Mapping[str, object], by_suffix: Mapping[str, list[str]]
) -> list[str]:
    """Match the longest suffix of `reference`, whose prefix may be a variable, preferring paths near `origin`."""
    for suffix in _iterate_suffixes(reference.lstrip("/")):
        for parent in _iterate_parents(posixpath.dirname(origin)):
            candidate = posixpath.normpath(posixpath.join(parent, suffix))
            if candidate in paths:
                return [candidate]
        if 0 < len(by_suffix.get(suffix, ())) <= MAX_CANDIDATES:
            return by_suffix[suffix]
    return []
