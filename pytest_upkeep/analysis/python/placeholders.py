"""Plain strings that have f-string placeholders: which variables they name, and whether they are used as templates."""

import ast
import builtins
import re
import warnings
from collections import defaultdict

from ...sources.python import DEFINITIONS, FUNCTIONS, Python, get_string_value
from ..source_cache import cache_per_source
from .ast_helpers import get_namespace_node, get_receiver, get_unqualified_name
from .dataflow import find_reads, get_scope

_MAX_FLOW_DEPTH = 2
# Escaped braces, Jinja, shell and Plotly interpolation, and LaTeX or regex escapes.
_OTHER_SYNTAX = re.compile(r"\{[{%]|[$%]\{|\\[A-Za-z]+\{")
_FORMAT_METHODS = frozenset({"format", "format_map", "vformat", "substitute", "safe_substitute"})
_TEMPLATE_FUNCTIONS = _FORMAT_METHODS | {
    "_",
    "gettext",
    "gettext_lazy",
    "ngettext",
    "pgettext",
    "lazy_gettext",
    "format_lazy",
    "format_html",
    "format_html_join",
    "Formatter",
    "Template",
    "from_template",
    "SQL",
    "Route",
    "Mount",
    "add_route",
    "add_api_route",
    "eval",
    "exec",
}
_TRANSPARENT_NODES = (ast.BinOp, ast.IfExp, ast.BoolOp, ast.JoinedStr, ast.keyword, ast.List, ast.Tuple, ast.Dict)


def parse_placeholders(text: str) -> list[ast.expr]:
    """Return the expressions that `text` would interpolate as an f-string, or none if it would be invalid."""
    if _OTHER_SYNTAX.search(text) or not re.search(r"\{[A-Za-z_('\"]", text):
        return []
    escaped = text.replace("\\", "\\\\")
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = ast.parse(f'f""" {escaped} """', mode="eval").body
    except SyntaxError, ValueError, MemoryError:
        return []
    parts = [part for part in getattr(parsed, "values", ()) if isinstance(part, ast.FormattedValue)]
    specifications = [getattr(part.format_spec, "values", None) for part in parts]
    if any(
        not re.fullmatch(r"(.?[<>^])?[-+#\d,_.]*[a-zA-Z%]?|%.*", get_string_value(values[0]) or "")
        for values in specifications
        if values
    ):
        return []  # a dict or a CSS rule
    return [part.value for part in parts]


def get_free_names(expression: ast.expr) -> set[str]:
    """Return the variables that `expression` reads. A builtin counts only if it is the whole expression."""
    if isinstance(expression, ast.Name):
        return {expression.id}
    nodes = list(ast.walk(expression))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bound = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    return {name.id for name in names if not hasattr(builtins, name.id)} - bound


@cache_per_source
def _group_variables(source: Python) -> dict[str, set[ast.AST]]:
    """Return the namespaces that bind each variable."""
    namespaces: dict[str, set[ast.AST]] = defaultdict(set)
    targets: list[tuple[str, ast.AST]] = [
        (name.id, name) for name in source.nodes(ast.Name) if isinstance(name.ctx, ast.Store)
    ]
    targets += [(parameter.arg, parameter) for parameter in source.nodes(ast.arg)]
    targets += [(handler.name, handler) for handler in source.nodes(ast.ExceptHandler) if handler.name]
    for name, target in targets:
        namespaces[name].add(get_namespace_node(source, target))
    return namespaces


def is_local(source: Python, node: ast.AST, name: str) -> bool:
    """Return whether a function around `node` binds `name`."""
    namespaces = _group_variables(source).get(name, ())
    return any(outer in namespaces for outer in source.iter_ancestors(node) if isinstance(outer, FUNCTIONS))


def is_global(source: Python, name: str, *, is_bare: bool) -> bool:
    """Return whether the module binds `name`. A function, class or module is not interpolated as a bare name."""
    if source.tree in _group_variables(source).get(name, ()):
        return True
    if is_bare:
        return name in source.imports and (name.isupper() or name.startswith("__"))
    return name in source.imports or any(
        isinstance(node, DEFINITIONS) and node.name == name for node in source.tree.body
    )


@cache_per_source
def get_template_fields(source: Python) -> set[str]:
    """Return the keywords with which the file formats templates that are not literals at the call."""
    calls = [
        call for call in source.find_calls_by_name(*_FORMAT_METHODS) if get_string_value(get_receiver(call)) is None
    ]
    return {keyword.arg for call in calls for keyword in call.keywords if keyword.arg}


def is_template(source: Python, value: ast.AST, names: set[str], depth: int = _MAX_FLOW_DEPTH) -> bool:
    """Return whether the string `value`, whose placeholders read `names`, flows to code that may fill them in."""
    parent = source.parent(value)
    match parent:
        case ast.Attribute(attr=method):
            return method in (*_FORMAT_METHODS, "replace") or is_template(source, parent, names, depth)
        case ast.Call() if parent.func is not value and _supplies_values(source, parent, value, names):
            return True
        case ast.Dict(keys=keys) if names & set(map(get_string_value, keys)) and len(keys) == len(names) + 1:
            return True
        case (
            ast.Assign(targets=[ast.Name() as target])
            | ast.AnnAssign(target=ast.Name() as target)
            | ast.AugAssign(target=ast.Name() as target)
        ):
            return depth > 0 and any(is_template(source, read, names, depth - 1) for read in find_reads(source, target))
        case ast.Call() | ast.Subscript():
            return is_template(source, parent, names, depth)
        case ast.Compare(ops=[ast.In() | ast.NotIn()], left=left) if left is value:
            return bool(get_scope(source, value).find_calls("replace", *_FORMAT_METHODS))
        case ast.arguments() | ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():  # a default or a decorator
            return True
    return isinstance(parent, _TRANSPARENT_NODES) and is_template(source, parent, names, depth)


def _supplies_values(source: Python, call: ast.Call, template: ast.AST, names: set[str]) -> bool:
    """Return whether `call` is a template function, or is also given the value of each of `names`."""
    if get_unqualified_name(call) in _TEMPLATE_FUNCTIONS or source.dotted(call.func).startswith("gettext."):
        return True
    supplied = {keyword.arg for keyword in call.keywords if keyword is not template}
    for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
        if isinstance(argument, ast.Dict):
            supplied.update(map(get_string_value, argument.keys))
        elif get_unqualified_name(argument) in ("locals", "vars"):
            return True
    return names <= supplied or get_unqualified_name(call) in ("replace", "sub")
