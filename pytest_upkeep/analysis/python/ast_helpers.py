"""Queries on Python syntax trees that need no scope or flow information."""

import ast
import re
from collections.abc import Callable, Hashable, Iterable, Iterator

from ...sources.python import DEFINITIONS, Function, Python, get_string_value

JUMPS = (ast.Return, ast.Raise, ast.Continue, ast.Break)
MAX_FORMATTED_LENGTH = 60


def get_unqualified_name(node: ast.AST | None) -> str:
    """Return `c` for `a.b.c`, for `c`, and for a call of either. Return an empty string for any other node."""
    if type(node) is ast.Call:
        node = node.func
    if type(node) is ast.Attribute:
        return node.attr
    return node.id if type(node) is ast.Name else ""


def get_dotted_name(node: ast.AST | None) -> str:
    """Return a name or attribute chain as it is written, or an empty string. `Python.dotted` resolves imports."""
    if type(node) is ast.Name:
        return node.id
    if type(node) is ast.Attribute and (owner := get_dotted_name(node.value)):
        return f"{owner}.{node.attr}"
    return ""


def get_receiver(call: ast.Call) -> ast.expr | None:
    """Return the object that a method is called on."""
    return call.func.value if type(call.func) is ast.Attribute else None


def is_constant(node: ast.AST | None, value: bool | None) -> bool:
    return type(node) is ast.Constant and node.value is value


def format_node(node: ast.AST | None) -> str:
    """Return the first line of the code of `node`, truncated for use in a message."""
    text = ast.unparse(node).partition("\n")[0] if node else ""
    return text if len(text) <= MAX_FORMATTED_LENGTH else f"{text[: MAX_FORMATTED_LENGTH - 3]}..."


def is_same_code(first: ast.AST, second: ast.AST) -> bool:
    """Return whether two nodes are equal apart from position and layout."""
    if type(first) is not type(second) or get_unqualified_name(first) != get_unqualified_name(second):
        return False
    if isinstance(first, ast.expr):  # `ast.compare` would distinguish a load from a store
        return ast.unparse(first) == ast.unparse(second)
    return ast.compare(first, second)


def is_name_or_attribute(node: ast.AST) -> bool:
    """Return whether `node` is a name or an attribute chain, and so has the same value when it is read twice."""
    return bool(get_dotted_name(node))


def is_docstring(node: ast.AST | None) -> bool:
    """Return whether `node` is a statement that is only a constant, such as a docstring or `...`."""
    return type(node) is ast.Expr and type(node.value) is ast.Constant


def is_stub(function: Function) -> bool:
    """Return whether the body of `function` has only constants, `pass` and `raise`."""
    return all(is_docstring(node) or type(node) in (ast.Pass, ast.Raise) for node in function.body)


def get_namespace_node(source: Python, node: ast.AST) -> ast.AST:
    """Return the function, class or module in whose namespace a statement binds."""
    return next((outer for outer in source.iter_ancestors(node) if isinstance(outer, DEFINITIONS)), source.tree)


def get_namespaces(source: Python) -> list[ast.Module | ast.ClassDef]:
    return [source.tree, *source.nodes(ast.ClassDef)]


def get_parameter_names(function: Function | ast.Lambda) -> list[str]:
    arguments = function.args
    parameters = (*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs, arguments.kwarg)
    return [parameter.arg for parameter in parameters if parameter]


def iter_blocks(source: Python) -> Iterator[list[ast.stmt]]:
    """Yield the module's body, and each other block outside class bodies that has more than one statement."""
    with_else = source.nodes(ast.If) + source.nodes(ast.For) + source.nodes(ast.While) + source.nodes(ast.Try)
    without_else = source.functions + source.nodes(ast.With) + source.nodes(ast.ExceptHandler)
    yield source.tree.body
    yield from (node.body for node in without_else + with_else if len(node.body) > 1)
    yield from (node.orelse for node in with_else if len(node.orelse) > 1)


def expects_failure(source: Python, node: ast.AST) -> bool:
    """Return whether `node` is where an exception is caught or asserted, so that it may raise on purpose."""
    for outer in source.iter_ancestors(node):
        if type(outer) is ast.Try and outer.handlers and getattr(node, "lineno", 0) < outer.handlers[0].lineno:
            return True
        if type(outer) is ast.With and any(is_expectation(item.context_expr) for item in outer.items):
            return True
    return False


def is_expectation(node: ast.AST) -> bool:
    """Return whether `node` is a context manager that asserts or suppresses an exception or a warning."""
    name = get_unqualified_name(node).lower()
    return "raises" in name or "warns" in name or name in ("suppress", "deprecated_call")


def is_conditional(source: Python, node: ast.AST) -> bool:
    """Return whether `node` is under any `if` or `try`, which may test the platform or the version."""
    return any(type(outer) in (ast.If, ast.IfExp, ast.Try) for outer in source.iter_ancestors(node))


def find_duplicates[T](items: Iterable[T], key: Callable[[T], Hashable]) -> Iterator[tuple[T, T]]:
    """Yield each item whose key was seen before, with the first item that had it. An empty key matches nothing."""
    first_by_key: dict[Hashable, T] = {}
    for item in items:
        item_key = key(item)
        if item_key and first_by_key.setdefault(item_key, item) is not item:
            yield item, first_by_key[item_key]


def find_interpolations(node: ast.AST) -> list[tuple[str, ast.expr]]:
    """Return the values that an f-string, `%`, `+` or `format` puts into a string, each with the text before it."""
    if type(node) is ast.JoinedStr:
        pairs = zip([None, *node.values], node.values, strict=False)
        return [(get_string_value(text) or "", part.value) for text, part in pairs if type(part) is ast.FormattedValue]
    if type(node) is ast.BinOp and type(node.op) is ast.Mod and (template := get_string_value(node.left)):
        values = node.right.elts if type(node.right) is ast.Tuple else [node.right]
        placeholders = re.findall(r"([^%]*+)%[-\d.]*(?:\(\w+\))?(.?)", template.replace("%%", "") + "%")
        slots = zip(placeholders, values, strict=False)
        return [(text, value) for (text, conversion), value in slots if conversion in "sr"]
    if type(node) is ast.BinOp and type(node.op) is ast.Add:
        text = get_string_value(node.left.right if type(node.left) is ast.BinOp else node.left) or ""
        return [*_find_operand_interpolations("", node.left), *_find_operand_interpolations(text, node.right)]
    is_format_call = type(node) is ast.Call and get_unqualified_name(node) == "format"
    if is_format_call and isinstance(node, ast.Call) and (template := get_string_value(get_receiver(node))):
        values = [*node.args, *(keyword.value for keyword in node.keywords)]
        return list(zip(re.split(r"\{[^{}]*\}", template), values, strict=False))
    return []


def _find_operand_interpolations(preceding_text: str, operand: ast.expr) -> list[tuple[str, ast.expr]]:
    if type(operand) is ast.Constant:
        return []
    interpolations = find_interpolations(operand)
    if interpolations or type(operand) in (ast.BinOp, ast.JoinedStr):
        return interpolations
    return [(preceding_text, operand)]
