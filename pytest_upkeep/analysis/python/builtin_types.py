"""The standard type of an expression, where a literal, a constructor or an annotation in the same file shows it."""

import ast

from ...sources.python import Python
from .ast_helpers import get_receiver
from .dataflow import find_reaching_bindings, resolve_values

PATH = "pathlib.Path"
_MAX_DEPTH = 3
_TYPE_BY_NODE: dict[type, str] = {
    ast.JoinedStr: "str",
    ast.List: "list",
    ast.ListComp: "list",
    ast.Dict: "dict",
    ast.DictComp: "dict",
    ast.Set: "set",
    ast.SetComp: "set",
}
_TYPE_BY_NAME = {
    **{name: name for name in ("str", "list", "dict", "set", PATH, "threading.Thread", "threading.Event")},
    **dict.fromkeys(("input", "repr", "os.path.join"), "str"),
    **dict.fromkeys(("sorted", "typing.List", "os.listdir"), "list"),
    **dict.fromkeys(("typing.Dict", "collections.defaultdict", "collections.OrderedDict"), "dict"),
    **dict.fromkeys(("pathlib.Path.home", "pathlib.Path.cwd"), PATH),
}
_STRING_METHODS = frozenset({"strip", "lstrip", "rstrip", "lower", "upper", "decode"})
_TYPE_PRESERVING_METHODS = frozenset(
    {"format", "join", "replace", "resolve", "absolute", "expanduser", "joinpath", "with_name", "with_suffix", "copy"}
)


def infer_type(source: Python, node: ast.expr | None, depth: int = _MAX_DEPTH) -> str:
    """Return a name such as `str` or `pathlib.Path` if every value of `node` has that type, or an empty string."""
    if depth < 0:
        return ""
    type_names = {_infer_value_type(source, value, depth - 1) for value in resolve_values(source, node, depth=2)}
    return type_names.pop() if len(type_names) == 1 else ""


def _infer_value_type(source: Python, value: ast.expr, depth: int) -> str:
    match value:
        case ast.Constant():
            return type(value.value).__name__
        case ast.BinOp(op=ast.Div(), right=ast.Constant(value=str()) | ast.JoinedStr()):
            return PATH
        case ast.BinOp(op=ast.Add() | ast.Mod() | ast.Div()):
            return infer_type(source, value.left, depth)
        case ast.Attribute(attr="parent"):
            return PATH if infer_type(source, value.value, depth) == PATH else ""
        case ast.Call(func=ast.Attribute(attr=method)) if method in _STRING_METHODS and not value.args:
            return "str"
        case ast.Call(func=ast.Attribute(attr=method)) if method in _TYPE_PRESERVING_METHODS:
            return _TYPE_BY_NAME.get(source.dotted(value.func)) or infer_type(source, get_receiver(value), depth)
        case ast.Call():
            return _TYPE_BY_NAME.get(source.dotted(value.func), "")
        case ast.Name():
            return _get_annotated_type(source, value)
    return _TYPE_BY_NODE.get(type(value), "")


def _get_annotated_type(source: Python, name: ast.Name) -> str:
    targets = [binding.target for binding in find_reaching_bindings(source, name)]
    match targets:
        case [ast.arg(annotation=ast.Subscript(value=annotation))] | [ast.arg(annotation=ast.expr() as annotation)]:
            return _TYPE_BY_NAME.get(source.dotted(annotation), "")
    return ""
