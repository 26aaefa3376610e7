"""Imports that neither their own file nor any other needs."""

import ast
import re
import sys
from collections import Counter
from pathlib import PurePosixPath
from typing import NamedTuple

from ...records import Edit
from ...sources.hit import Hit, Hits
from ...sources.python import Python, get_string_value
from ..index import Index, fact, identifiers, outline
from ..project.python_references import has_import_effects, references
from ..project.unused_definitions import MIN_HOOK_MODULES
from .ast_helpers import expects_failure, is_docstring
from .removable_imports import find_external_references, find_shadowed_modules, is_locally_removable

_LINTER_CONFIGURATION_PATHS = ("pyproject.toml", "ruff.toml", ".ruff.toml", "setup.cfg", "tox.ini", ".flake8")
_ENTRY_POINT_PATHS = ("pyproject.toml", "setup.cfg", "setup.py", "Procfile", "Dockerfile")
# By convention, other code or a framework reads the names that these modules import.
_NAMESPACE_PATH = re.compile(r"compat|settings|(^|/)(conftest|api|typing|types|_?imports|shortcuts|[aw]sgi)\.py$")
_MIGRATION_PATH = re.compile(r"(^|/)(migrations|versions)/")  # generated from a template with fixed imports
_STANDARD_MODULES_WITH_EFFECTS = frozenset({"readline", "rlcompleter", "encodings", "site"})
_TYPE_COMMENT_OR_DOCTEST = r"(?:# *type:(?! *ignore)|^ *(?:>>>|\.\.\.) )(.*)"


class UnusedImport(NamedTuple):
    line: int
    name: str  # as it is bound; dotted for `import a.b`
    origin: str  # its qualified name
    may_load_module: bool  # whether deleting it may stop a module from being loaded
    is_plain_import: bool  # `import a`, with no `from` and no `as`
    may_be_exported: bool
    edits: tuple[Edit, ...]


@fact(Python)
def locally_unused_imports(source: Python) -> list[UnusedImport]:
    """The imports that the file itself does not use."""
    hits = source.reported("F401")
    if not hits or source.name.endswith(("__init__.py", ".pyi")) or source.calls("globals", "locals", "eval"):
        return []
    if all(isinstance(node, ast.Import | ast.ImportFrom) or is_docstring(node) for node in source.tree.body):
        return []  # the module exists to re-export them
    aliases = {
        (alias.lineno, name.rpartition(".")[2]): alias
        for alias in source.nodes(ast.alias)
        for name in (alias.asname or alias.name, alias.name)
    }
    origins = [(hit, hit.message.split("`")[1]) for hit in hits]
    unused = [(hit, origin, aliases.get((hit.line, origin.rpartition(".")[2]))) for hit, origin in origins]
    unused_counts = Counter(source.parent(alias) for _, _, alias in unused if alias)
    implicit_uses = _collect_implicit_uses(source)
    imports = []
    for hit, origin, alias in unused:
        statement = source.parent(alias) if alias else None
        if not alias or not isinstance(statement, ast.Import | ast.ImportFrom) or expects_failure(source, alias):
            continue
        name = alias.asname or alias.name
        if name in implicit_uses or name.startswith("__") or isinstance(source.parent(statement), ast.ExceptHandler):
            continue
        is_import = isinstance(statement, ast.Import)
        may_be_exported = origin.startswith("._") or bool(_NAMESPACE_PATH.search(source.path))
        imports.append(
            UnusedImport(
                line=hit.line,
                name=name,
                origin=origin,
                may_load_module=is_import or unused_counts[statement] == len(statement.names),
                is_plain_import=is_import and not alias.asname,
                may_be_exported=may_be_exported,
                edits=hit.edits if not may_be_exported and is_locally_removable(source, alias) else (),
            )
        )
    return imports


def _collect_implicit_uses(source: Python) -> set[str]:
    """Return the names in type comments and doctests, and the fixtures that tests request."""
    names = {*re.findall(r"\w+", match[1]) for _, match in source.matches(_TYPE_COMMENT_OR_DOCTEST)}
    if source.role == "test":
        names.update(parameter.arg for parameter in source.nodes(ast.arg))
        for call in source.find_calls_by_name("usefixtures", "getfixturevalue"):
            names.update(filter(None, map(get_string_value, call.args)))
    return names


def find_unused_imports(index: Index) -> Hits:
    """Yield a hit for each import in `locally_unused_imports` that no other file needs either."""
    imports_by_path = index.facts(locally_unused_imports)
    if not imports_by_path:
        return
    used_members = {*file_references.members for file_references in index.facts(references).values()}
    removable = {path: [item.name for item in imports if item.edits] for path, imports in imports_by_path.items()}
    mentioned = find_external_references(index, {path: names for path, names in removable.items() if names})
    shadowed_modules = find_shadowed_modules(index)
    configurations = (index.get_fact(path, identifiers) or b"" for path in _LINTER_CONFIGURATION_PATHS)
    has_linter_exceptions = any(b"F401" in text.split() for text in configurations)
    for path, imports in imports_by_path.items():
        for item in imports:
            if (PurePosixPath(path).stem, item.name) in used_members or _is_for_registration(index, path, item):
                continue
            package = item.origin.partition(".")[0]
            is_standard = package in sys.stdlib_module_names
            is_exempt = has_linter_exceptions and not (is_standard and index.get_role(path) == "main")
            is_boilerplate = index.get_role(path) == "example" or bool(_MIGRATION_PATH.search(path))
            is_uncertain = (
                is_exempt
                or is_boilerplate
                or item.may_be_exported
                or (not is_standard and _may_be_entry_point(index, path, item))
                or (not is_standard and _may_have_effect(index, path, item))
            )
            is_removable = (path, item.name) not in mentioned and package not in shadowed_modules
            yield Hit(
                item.line,
                f"`{item.origin}` is imported and never used",
                path,
                edits=item.edits if is_removable else (),
                key=item.name,
                category="hardening" if is_uncertain else None,
            )


def _is_for_registration(index: Index, path: str, item: UnusedImport) -> bool:
    """Return whether `item` is a module that has an import side effect, a fixture in a `conftest.py`, or a hook.

    A hook is a name that several sibling modules define, and that a host therefore reads from each of them.
    """
    package = item.origin.partition(".")[0]
    if package in sys.stdlib_module_names:
        return package in _STANDARD_MODULES_WITH_EFFECTS
    if path.endswith("conftest.py") or _has_effects(index, item.origin):
        return True
    return index.compute_once(_count_definitions)[path.rpartition("/")[0], item.name] >= MIN_HOOK_MODULES


def _may_be_entry_point(index: Index, path: str, item: UnusedImport) -> bool:
    """Return whether a manifest names both the module at `path` and `item`, as in `shop.cli:main`."""
    words = {PurePosixPath(path).stem.encode(), item.name.encode()}
    texts = (index.get_fact(manifest, identifiers) or b"" for manifest in _ENTRY_POINT_PATHS)
    return any(words.issubset(text.split()) for text in texts)


def _may_have_effect(index: Index, path: str, item: UnusedImport) -> bool:
    """Return whether `item` may be a plugin module, a collected test, or the only import of a module with effects."""
    if item.is_plain_import:  # a library, unlike a plugin, has members that other files use
        return item.name not in index.compute_once(_list_used_modules)
    owner = item.origin.rpartition(".")[0]
    is_test_object = index.get_role(path) == "test" and re.search(r"(?i)(^|\.)(conf)?test|fixture", item.origin)
    return bool(is_test_object) or (item.may_load_module and _has_effects(index, owner))


def _list_used_modules(index: Index) -> set[str]:
    return {module for file_references in index.facts(references).values() for module, _ in file_references.members}


def _count_definitions(index: Index) -> Counter[tuple[str, str]]:
    """Return how many modules of each directory define each name, among those that are not tests."""
    return Counter(
        (path.rpartition("/")[0], symbol.name)
        for path, symbols in index.facts(outline).items()
        if index.get_role(path) == "main"
        for symbol in symbols
    )


def _has_effects(index: Index, module_name: str) -> bool:
    """Return whether a first-party module whose name ends with `module_name` has an import side effect."""
    return module_name.lstrip(".") in index.compute_once(_list_modules_with_effects)


def _list_modules_with_effects(index: Index) -> set[str]:
    names: set[str] = set()
    for path, has_effects in index.facts(has_import_effects).items():
        parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
        names.update(".".join(parts[start:]) for start in range(len(parts)) if has_effects)
    return names
