"""Static evaluation of the arguments of `setup()` in setup.py."""

import ast
from collections import defaultdict
from collections.abc import Iterator

from ...sources.python import Python, get_string_value
from ..python import dataflow
from ..python.ast_helpers import get_dotted_name, get_receiver
from ..source_cache import cache_per_source


def iter_elements(source: Python, value: ast.expr) -> Iterator[ast.expr]:
    """Yield the leaves of the collection `value`, through variables: literals, and expressions that are not static."""
    pending, visited_names = [value], set()
    while pending:
        match pending.pop():
            case ast.List(elts=elements) | ast.Tuple(elts=elements) | ast.Set(elts=elements):
                pending += reversed(elements)
            case ast.Dict(values=elements):
                pending += reversed(elements)
            case ast.BinOp(left=first, op=ast.Add(), right=second) | ast.IfExp(body=first, orelse=second):
                pending += [second, first]
            case ast.Starred(value=element):
                pending.append(element)
            case ast.JoinedStr(values=[prefix, *_]) if get_string_value(prefix):
                yield prefix
            case ast.Name(id=name) as variable:
                values = [binding.value for binding in dataflow.find_bindings(source, variable) if binding.value]
                if not values:
                    yield variable
                elif name not in visited_names:
                    visited_names.add(name)
                    pending += reversed([*values, *_index_insertions(source)[name]])
            case leaf:
                yield leaf


def iter_entries(source: Python, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    """Yield each key and value of the dictionary `value`. The key is `*` for entries that are not static."""
    for node in dataflow.resolve_values(source, value):
        if isinstance(node, ast.Dict):
            yield from zip((get_string_value(key) or "*" for key in node.keys), node.values, strict=True)
        elif isinstance(node, ast.Call) and source.dotted(node.func) == "dict":
            yield from ((keyword.arg or "*", keyword.value) for keyword in node.keywords)
        else:
            yield "*", node
    yield from (("*", inserted) for inserted in _index_insertions(source)[get_dotted_name(value)])


@cache_per_source
def _index_insertions(source: Python) -> dict[str, list[ast.expr]]:
    """Return the values that method calls and item assignments add to each variable."""
    insertions: dict[str, list[ast.expr]] = defaultdict(list)
    for call in source.find_calls_by_name("append", "extend", "insert", "update", "add"):
        insertions[get_dotted_name(get_receiver(call))] += call.args[-1:]
    for assignment in source.nodes(ast.Assign):
        if isinstance(assignment.targets[0], ast.Subscript):
            insertions[get_dotted_name(assignment.targets[0].value)].append(assignment.value)
    insertions.pop("", None)
    return insertions
