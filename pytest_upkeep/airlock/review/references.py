"""Extraction of the definitions in one file, and of the names, modules and paths that they reference."""

import ast
import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from ...host.paths import compute_digest
from ...sources.base import Source
from ...sources.python import DEFINITIONS, Python, get_string_value

WHOLE_FILE = "*"
MODULE_BODY = ""  # the statements that run on import and may change any name

_PATH = re.compile(r"[\w./@+-]+")
_IMPORT_LINE = re.compile(
    r"(?m)^.*\b(?:import|from|require|require_relative|include|use|using|mod|alias|source|load)\b.*$"
)
_MODULE = re.compile(r"[\w./@\\:-]+")
_QUOTED = re.compile(r'"([^"\s]+)"')
_TYPE_NAME = re.compile(r"\b[A-Z]\w+")
_SOURCED = re.compile(r"(?m)(?:^|[\s;])(?:source|\.)[ \t]+(.+)")


class DefinitionSummary(Struct, frozen=True, omit_defaults=True):
    digest: str
    names: list[str] = []  # Python names and attribute chains, as written
    paths: list[str] = []  # strings that may be file paths
    modules: list[str] = []  # imports of other languages, with `/` as the separator
    type_names: list[str] = []  # which some languages resolve in the same directory without an import


class FileSummary(Struct, frozen=True, omit_defaults=True):
    content_digest: str
    definitions: dict[str, DefinitionSummary]
    imports: dict[str, list[str]] = {}  # the dotted targets of each imported name; `*` holds the star imports
    is_code: bool = False


def summarize_source(source: Source, content_digest: str) -> FileSummary:
    """Summarize Python by top-level name, and any other file as a whole."""
    if isinstance(source, Python) and not source.parse_error:
        return _summarize_python(source, content_digest)
    paths = {word.rstrip(".") for word in _PATH.findall(source.text) if "." in word or "/" in word}
    modules: list[str] = []
    type_names: list[str] = []
    if source.language == "shell":
        paths.update(word for line in _SOURCED.findall(source.text) for word in _PATH.findall(line))
    elif source.is_code:
        modules = _find_modules(source)
        type_names = sorted(set(_TYPE_NAME.findall(source.text)))
    definition = DefinitionSummary(content_digest, [], sorted(paths), modules, type_names)
    return FileSummary(content_digest, {WHOLE_FILE: definition}, is_code=source.is_code)


def _find_modules(source: Source) -> list[str]:
    if source.path.endswith(".go"):  # an import block has no keyword on each line
        return sorted({text for text in _QUOTED.findall(source.text) if "/" in text})
    words = {word for line in _IMPORT_LINE.findall(source.text) for word in _MODULE.findall(line)}
    return sorted({word if "/" in word else re.sub(r"[.:\\]+", "/", word).strip("/") for word in words})


def _summarize_python(source: Python, content_digest: str) -> FileSummary:
    imports = _collect_imports(source)
    statements: dict[str, list[DefinitionSummary]] = defaultdict(list, {MODULE_BODY: [], WHOLE_FILE: []})
    for statement in source.tree.body:
        nodes = [statement, *source.get_descendants(statement)]
        definition = _summarize_statement(source, nodes)
        for name in (WHOLE_FILE, *_get_bound_names(statement, nodes)):
            statements[name].append(definition)
    for name, targets in imports.items():
        # An import depends on its target even if the name is unused. `__name__` selects no member of a module.
        names = [f"{name}.__name__"]
        statements[WHOLE_FILE].append(DefinitionSummary("", names))
        statements[name].append(DefinitionSummary(compute_digest(*targets)))
    definitions = {name: _merge_definitions(parts) for name, parts in statements.items()}
    return FileSummary(content_digest, definitions, imports, is_code=True)


def _collect_imports(source: Python) -> dict[str, list[str]]:
    """Unlike `Python.imports`, keep every target of a name that is imported more than once."""
    imports: dict[str, set[str]] = defaultdict(set)
    for plain_import in source.nodes(ast.Import):
        for alias in plain_import.names:
            package = alias.name.partition(".")[0]
            imports[alias.asname or package].add(alias.name if alias.asname else package)
            imports[alias.name].add(alias.name)
    for from_import in source.nodes(ast.ImportFrom):
        prefix = "." * from_import.level + (f"{from_import.module}." if from_import.module else "")
        for alias in from_import.names:
            imports[alias.asname or alias.name].add(prefix + alias.name)
    return {name: sorted(targets) for name, targets in imports.items()}


def _get_bound_names(statement: ast.stmt, nodes: Sequence[ast.AST]) -> set[str]:
    """Return the top-level names whose value `statement` may determine."""
    if isinstance(statement, DEFINITIONS):
        return {statement.name, *(name for node in nodes if isinstance(node, ast.Global) for name in node.names)}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return set()
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
        return set()
    if isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'":
        return set()
    targets = [node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)]
    names = {node.id for node in targets if isinstance(node, ast.Name)}
    is_assignment = isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.TypeAlias)
    if is_assignment and not any(isinstance(node, ast.Attribute | ast.Subscript) for node in targets):
        return names
    return {MODULE_BODY}


def _summarize_statement(source: Python, nodes: Sequence[ast.AST]) -> DefinitionSummary:
    names: set[str] = set()
    paths: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Name):
            names.add(_get_attribute_chain(source, node))
        elif (text := get_string_value(node)) and not isinstance(source.parent(node), ast.Expr):
            paths.update(word for word in _PATH.findall(text) if "." in word or "/" in word)
    # The syntax tree omits comments and formatting, so a change to those alone keeps the digest.
    return DefinitionSummary(compute_digest(ast.dump(nodes[0])), sorted(names), sorted(paths))


def _get_attribute_chain(source: Python, name: ast.Name) -> str:
    parts = [name.id]
    for ancestor in source.iter_ancestors(name):
        if not isinstance(ancestor, ast.Attribute):
            break
        parts.append(ancestor.attr)
    return ".".join(parts)


def _merge_definitions(parts: Sequence[DefinitionSummary]) -> DefinitionSummary:
    return DefinitionSummary(
        compute_digest(*(part.digest for part in parts)),
        sorted({name for part in parts for name in part.names}),
        sorted({path for part in parts for path in part.paths}),
    )
