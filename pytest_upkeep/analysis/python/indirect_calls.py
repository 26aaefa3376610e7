"""Calls whose callee is selected at run time, so that only its declared type is known."""

import ast

from ...sources.python import Python
from ..index import fact
from .dataflow import resolve_values


@fact(Python)
def list_lookup_call_lines(source: Python) -> set[int]:
    """Return the lines on which a call, or one of its arguments, starts if the callee is the result of a lookup."""
    stored_names = {name.id for name in source.nodes(ast.Name) if type(name.ctx) is ast.Store}
    lines: set[int] = set()
    for call in source.nodes(ast.Call):
        callee = call.func
        if type(callee) is ast.Attribute or (type(callee) is ast.Name and callee.id not in stored_names):
            continue
        if any(_is_lookup(source, value, stored_names) for value in resolve_values(source, callee)):
            lines.update(node.lineno for node in (call, *call.args))
            lines.update(keyword.lineno for keyword in call.keywords)
    return lines


def _is_lookup(source: Python, node: ast.expr, stored_names: set[str]) -> bool:
    """Return whether `node` is a loop variable, an item of a collection or the result of a call, unlike `Box[int]`."""
    if type(node) is ast.Name:
        return node.id in stored_names  # `resolve_values` has already replaced plain assignments
    if type(node) is not ast.Subscript:
        return type(node) is ast.Call
    if type(node.value) is not ast.Name:
        return True
    return all(definition.name != node.value.id for definition in source.nodes(ast.ClassDef))
