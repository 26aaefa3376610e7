"""The conditions whose result is known whenever a Python node runs."""

import ast
from collections.abc import Iterator

from ...sources.python import FUNCTIONS, Python
from .control_flow import always_exits, block_contains, get_block_position

MAX_PRECEDING_STATEMENTS = 20


def iter_path_conditions(source: Python, node: ast.AST) -> Iterator[tuple[ast.expr, bool]]:
    """Yield each test with the result that leads to `node`, from branches, `and`, `or` and guard clauses."""
    for outer, child in _iter_parent_child_pairs(source, node):
        if isinstance(child, ast.stmt):
            block, index = get_block_position(source, child)
            for statement in block[max(0, index - MAX_PRECEDING_STATEMENTS) : index]:
                if isinstance(statement, ast.If) and always_exits(source, statement.body):
                    yield from _split_condition(statement.test, False)
        if isinstance(outer, ast.If | ast.While) and child is not outer.test:
            yield from _split_condition(outer.test, block_contains(outer.body, child))
        elif isinstance(outer, ast.IfExp) and child is not outer.test:
            yield from _split_condition(outer.test, child is outer.body)
        elif isinstance(outer, ast.BoolOp) and isinstance(child, ast.expr):
            for operand in outer.values[: outer.values.index(child)]:
                yield from _split_condition(operand, isinstance(outer.op, ast.And))


def _split_condition(test: ast.expr, result: bool) -> Iterator[tuple[ast.expr, bool]]:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        yield from _split_condition(test.operand, not result)
    elif isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) == result:
        for operand in test.values:
            yield from _split_condition(operand, result)
    else:
        yield test, result


def _iter_parent_child_pairs(source: Python, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Yield each ancestor of `node` with its child, up to and including the enclosing function."""
    for outer in source.iter_ancestors(node):
        yield outer, node
        if isinstance(outer, (*FUNCTIONS, ast.Lambda)):
            return
        node = outer
