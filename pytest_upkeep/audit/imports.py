"""Which files the project imports. An imported module is source, whatever its directory suggests."""

import ast
import posixpath
import re
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress

from ..records import Scan, Target
from ..sources import file_types
from ..sources.python import Python, get_string_value
from .targets import PRESUMED_EXCLUSIONS, VENDOR_DIRECTORY

_IMPORT_STATEMENT = re.compile(r"(?m)^[ \t]*(?:lazy )?((?:from [\w.]+ )?import (?:\([^()]*\)|[\w., ]+))")
_DYNAMIC_IMPORT = re.compile(r"""\bimport_module\(\s*["']([\w.]+)["']""")
_STANDARD_MODULES = sys.stdlib_module_names - {"test"}


def list_imports(source: Python) -> list[str]:
    """Return the dotted names that `source` imports. A relative name keeps its leading dots."""
    if source.parse_error:
        recovered = [name for statement in _recover_imports(source.text) for name in _list_names(statement)]
        return sorted({*recovered, *_DYNAMIC_IMPORT.findall(source.text)})
    statements: list[ast.Import | ast.ImportFrom] = [*source.nodes(ast.Import), *source.nodes(ast.ImportFrom)]
    names = {name for node in statements if not _is_expected_to_raise(source, node) for name in _list_names(node)}
    for call in source.calls("importlib.import_module"):
        if call.args and not _is_expected_to_raise(source, call):
            names.add(get_string_value(call.args[0]) or "")
    return sorted(name for name in names if re.fullmatch(r"[\w.]+", name))


def _recover_imports(text: str) -> Iterator[ast.Import | ast.ImportFrom]:
    """Parse each import statement alone, so that a syntax error in a file does not reclassify its dependencies."""
    for match in _IMPORT_STATEMENT.finditer(text):
        with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            statement = ast.parse(match[1]).body[0]
            if isinstance(statement, ast.Import | ast.ImportFrom):
                yield statement


def _list_names(statement: ast.Import | ast.ImportFrom) -> list[str]:
    if isinstance(statement, ast.Import):
        return [alias.name for alias in statement.names]
    prefix = "." * statement.level + (f"{statement.module}." if statement.module else "")
    return [prefix + alias.name.replace("*", "__all__") for alias in statement.names]


def _is_expected_to_raise(source: Python, node: ast.AST) -> bool:
    """Return whether `node` is the body of `with pytest.raises(...)` or `with self.assertRaises(...)`."""
    contexts = [
        item.context_expr
        for ancestor in source.iter_ancestors(node)
        if type(ancestor) is ast.With
        for item in ancestor.items
    ]
    return any(type(call) is ast.Call and "raises" in source.dotted(call.func).lower() for call in contexts)


class _ImportResolver:
    """Maps an imported name to the files that the import executes."""

    def __init__(self, scans: Mapping[str, Scan]) -> None:
        self._paths = {path for path in scans if path.endswith(".py")}
        self._roots_by_name: dict[str, set[str]] = defaultdict(set)  # importable from anywhere in the project
        for path in self._paths:
            directory, filename = posixpath.split(path)
            parent, package = posixpath.split(directory)
            is_top_package = filename == "__init__.py" and not self._is_package(parent)
            if vendor_match := VENDOR_DIRECTORY.search(path):
                name = path[vendor_match.end() :].partition("/")[0].removesuffix(".py")
                if not self._is_package(path[: vendor_match.end() - 1]):
                    self._roots_by_name[name].add(path[: vendor_match.end() - 1])
            elif is_top_package and scans[path].default_role == "main":
                self._roots_by_name[package].add(parent)

    def _is_package(self, directory: str) -> bool:
        return posixpath.join(directory, "__init__.py") in self._paths

    def resolve_imports(self, importer: str, names: list[str]) -> Iterator[str]:
        """Yield the files that `importer` executes by importing `names`, and its own package's `__init__.py`."""
        directories = [posixpath.dirname(importer)]
        while directories[-1]:
            directories.append(posixpath.dirname(directories[-1]))
        if self._is_package(directories[0]):
            yield posixpath.join(directories[0], "__init__.py")
        local_roots = [*(directory for directory in directories[:-1] if not self._is_package(directory)), "", "src"]
        for name in names:
            parts = name.lstrip(".").split(".")
            level = len(name) - len(name.lstrip("."))
            if level:
                roots = directories[level - 1 : level]
                yield from (posixpath.join(root, "__init__.py") for root in roots if self._is_package(root))
            elif parts[0] in _STANDARD_MODULES:
                continue
            else:
                roots = [*local_roots, *sorted(self._roots_by_name.get(parts[0], ()))]
            for root in roots:
                if modules := self._find_modules(root, parts):
                    yield from modules
                    break

    def _find_modules(self, root: str, parts: list[str]) -> list[str]:
        modules = []
        stem = root
        for part in parts:
            stem = f"{stem}/{part}" if stem else part
            if f"{stem}/__init__.py" in self._paths:
                modules.append(f"{stem}/__init__.py")
            elif f"{stem}.py" in self._paths:
                return [*modules, f"{stem}.py"]
        return modules


def compute_imported_roles(targets: Mapping[str, Target], scans: Mapping[str, Scan]) -> dict[str, str]:
    """Return the role, by path, of each file whose scan depends on its being imported.

    Imports are followed transitively from the files that are source by their own path and content.
    """
    resolver = _ImportResolver(scans)
    sources = [
        path
        for path, scan in scans.items()
        if scan.language == "python" and scan.default_role != "fixture" and not targets[path].excluded
    ]
    shipped = [path for path in sources if scans[path].default_role == "main" and not file_types.is_auxiliary(path)]
    roles: dict[str, str] = {}
    visited: set[str] = set()
    for importer_role, pending in (("main", shipped), ("test", sources)):
        while pending:
            importer = pending.pop()
            if importer in visited:
                continue
            visited.add(importer)
            for path in resolver.resolve_imports(importer, scans[importer].imports.split()):
                exclusion = targets[path].excluded
                if path == importer or path in roles or (exclusion and exclusion not in PRESUMED_EXCLUSIONS):
                    continue
                roles[path] = file_types.get_imported_role(path, scans[path].default_role, importer_role)
                if roles[path] == "main" or importer_role == "test":
                    pending.append(path)
                else:
                    sources.append(path)
    return {
        path: role
        for path, role in roles.items()
        if role != scans[path].default_role
        or targets[path].excluded
        or (role == "test" and scans[path].unchecked_reason)
    }
