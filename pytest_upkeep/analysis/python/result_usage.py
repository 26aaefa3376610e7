"""What Python code does with the result of a call."""

import ast

from ...sources.python import Python
from .dataflow import find_reads

ESCAPES = ""  # stands for a use that is not an attribute access, such as passing or returning the result


def get_accessed_attributes(source: Python, call: ast.Call) -> set[str]:
    """Return the attributes accessed on the result of `call`, and `ESCAPES` if it is used in any other way."""
    value: ast.AST = call
    parent = source.parent(value)
    if isinstance(parent, ast.Await):
        value, parent = parent, source.parent(parent)
    match parent:
        case ast.Expr() | ast.withitem(optional_vars=None):
            return set()
        case (
            ast.Assign(targets=[ast.Name() as target])
            | ast.AnnAssign(target=ast.Name() as target)
            | ast.withitem(optional_vars=ast.Name() as target)
        ):
            users = [source.parent(read) for read in find_reads(source, target)]
        case _:
            users = [parent]
    return {user.attr if isinstance(user, ast.Attribute) else ESCAPES for user in users}
