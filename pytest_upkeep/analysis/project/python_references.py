"""The names by which one Python file can refer to the contents of others, and what importing it does."""

import ast
import re
from typing import NamedTuple

from ...sources.python import Python, get_string_value
from ..index import fact
from ..python.ast_helpers import get_dotted_name, get_unqualified_name, is_docstring
from ..source_cache import cache_per_source

# Any other decorator may register what it wraps.
INERT_DECORATORS = frozenset(
    {"staticmethod", "classmethod", "property", "cached_property", "cache", "lru_cache"}
    | {"contextmanager", "asynccontextmanager", "dataclass", "final", "total_ordering"}
)
_REFLECTION_FUNCTIONS = ("getattr", "hasattr", "globals", "locals", "vars", "dir", "getmembers", "eval")
_WORD = re.compile(r"\w+")
_IDENTIFIER_IN_PROSE = re.compile(r"\b\w*[_A-Z]\w*|(?<=\.)\w+")
_CLASS_PATH = re.compile(r"(?:\w++\.){2,}[A-Z]\w*")
_NAME_TEMPLATE = re.compile(r"(\w*)(?:%s|\{\w*\})(\w*)")


class References(NamedTuple):
    names: set[str]  # attributes, imported names and words in strings
    affixes: set[str]  # prefixes and suffixes from which reflection may build a name
    members: set[tuple[str, str]]  # the unqualified module name and the member, for `from m import x` and `m.x`
    class_paths: set[str]  # the last part of each string such as "package.module.Class"


@cache_per_source
def collect_references(source: Python) -> References:
    attributes = source.nodes(ast.Attribute)
    names = {node.attr for node in attributes if type(node.ctx) is not ast.Store or not _is_on_self(node)}
    members = {
        (get_unqualified_name(node.value), node.attr) for node in attributes if type(node.value) is ast.Attribute
    }
    imports = source.imports
    members.update(
        (imports[node.value.id].rpartition(".")[2], node.attr)
        for node in attributes
        if type(node.value) is ast.Name and node.value.id in imports
    )
    for statement in source.nodes(ast.ImportFrom):
        module_name = (statement.module or "").rpartition(".")[2]
        imported_names = {alias.name for alias in statement.names}
        if "*" in imported_names:
            imported_names = {name.id for name in source.nodes(ast.Name)}
            if source.role == "test":  # a test's use of a transitive import does not make it a re-export
                module_name = ""
        names |= imported_names
        members.update((module_name, name) for name in imported_names)
    string_names, affixes = _collect_string_names(source)
    strings = (node.value for node in source.nodes(ast.Constant) if type(node.value) is str)
    class_paths = {text.rpartition(".")[2] for text in strings if _CLASS_PATH.fullmatch(text)}
    return References(names | string_names, affixes, members, class_paths)


@fact(Python)
def references(source: Python) -> References:
    return collect_references(source)


def _is_on_self(attribute: ast.Attribute) -> bool:
    return get_dotted_name(attribute.value) == "self"


def _collect_string_names(source: Python) -> tuple[set[str], set[str]]:
    """Return the names in strings other than docstrings, and the affixes among them if `source` uses reflection."""
    names: set[str] = set()
    affixes: set[str] = set()
    uses_reflection = bool(source.find_calls_by_name(*_REFLECTION_FUNCTIONS))
    for node in source.nodes(ast.Constant):
        text = node.value
        if type(text) is not str:
            continue
        if text.isidentifier():
            names.add(text)
            if uses_reflection and (text[-1] == "_" or type(source.parent(node)) in (ast.BinOp, ast.JoinedStr)):
                affixes.add(text)
        elif " " not in text:
            names.update(_WORD.findall(text))
            template = _NAME_TEMPLATE.fullmatch(text) if uses_reflection else None
            affixes.update(template.groups() if template else ())
        elif ">>>" in text or not is_docstring(source.parent(node)):
            names.update(_IDENTIFIER_IN_PROSE.findall(text))
    return names, {affix for affix in affixes if len(affix.strip("_")) > 1}


def may_register(definition: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
    """Return whether a decorator of `definition` may record it somewhere."""
    return not INERT_DECORATORS.issuperset(map(get_unqualified_name, definition.decorator_list))


def list_declared_exports(source: Python) -> set[str]:
    """Return the names in `__all__`."""
    values = [
        node.value
        for node in source.tree.body
        if isinstance(node, ast.Assign) and get_dotted_name(node.targets[0]) == "__all__"
    ]
    return {*filter(None, map(get_string_value, source.get_descendants(value))) for value in values}


@fact(Python)
def has_import_effects(source: Python) -> bool:
    """Whether importing the module may register or configure something, and not only bind its names."""
    return any(_has_effect(source, statement) for statement in source.tree.body)


def _has_effect(source: Python, statement: ast.AST) -> bool:
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return may_register(statement)
        case ast.ClassDef():
            return may_register(statement) or bool(statement.bases)
        case ast.Assign(targets=[target, *_]):
            return not isinstance(target, ast.Name | ast.Tuple)
        case ast.Import() | ast.ImportFrom():
            return source.name == "__init__.py"  # it loads submodules, which may have effects
        case ast.If(test=ast.Compare(left=ast.Name(id="__name__"))) | ast.AnnAssign() | ast.Pass():
            return False
        case ast.If() | ast.Try() | ast.ExceptHandler():
            children = (child for child in ast.iter_child_nodes(statement) if not isinstance(child, ast.expr))
            return any(_has_effect(source, child) for child in children)
    return not is_docstring(statement)
