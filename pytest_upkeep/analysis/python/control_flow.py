"""Control flow within one Python function: blocks, the conditions around a node, and the handlers that cover it."""

import ast
import builtins
from bisect import bisect_left
from collections.abc import Iterator

from ...sources.python import FUNCTIONS, Python
from .ast_helpers import JUMPS, get_unqualified_name

MAX_FOLLOWING_STATEMENTS = 100  # keeps the analysis of a very long block linear
LOOPS = (ast.For, ast.AsyncFor, ast.While)
TRY_STATEMENTS = (ast.Try, ast.TryStar)
BROAD_EXCEPTIONS = frozenset({"Exception", "BaseException"})

_EXCEPTION_ALIASES = {"IOError": "OSError", "EnvironmentError": "OSError"}
_EXIT_FUNCTIONS = frozenset({"sys.exit", "os._exit", "os.abort", "exit", "quit"})


def iter_enclosing_nodes(source: Python, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Yield each ancestor of `node` within its function, innermost first, with the child that leads to `node`."""
    for outer in source.iter_ancestors(node):
        if isinstance(outer, (*FUNCTIONS, ast.Lambda)):
            return
        yield outer, node
        node = outer


def block_contains(block: list[ast.stmt], node: ast.AST) -> bool:
    """Return whether `node` is one of the statements of `block`, or is inside one."""
    if not block:
        return False
    position = (getattr(node, "lineno", 0), getattr(node, "col_offset", 0))
    return (block[0].lineno, block[0].col_offset) <= position and position[0] <= (block[-1].end_lineno or 0)


def get_block_position(source: Python, node: ast.AST) -> tuple[list[ast.stmt], int]:
    """Return the block that holds the statement of `node`, and the index of that statement."""
    statement = next(outer for outer in (node, *source.iter_ancestors(node)) if isinstance(outer, ast.stmt))
    parent = source.parent(statement)
    blocks: list[list[ast.stmt]] = [getattr(parent, name, []) for name in ("body", "orelse", "finalbody")]
    block = next(block for block in blocks if block and (block[-1].end_lineno or 0) >= statement.lineno)
    position = (statement.lineno, statement.col_offset)
    return block, bisect_left(block, position, key=lambda other: (other.lineno, other.col_offset))


def get_following_statements(source: Python, node: ast.AST) -> list[ast.stmt]:
    """Return the statements after that of `node`, in the same block."""
    block, index = get_block_position(source, node)
    return block[index + 1 : index + 1 + MAX_FOLLOWING_STATEMENTS]


def iter_block_nodes(source: Python, block: list[ast.stmt]) -> Iterator[ast.AST]:
    """Yield the statements of `block` and all their descendants."""
    for statement in block:
        yield statement
        yield from source.get_descendants(statement)


def get_enclosing_conditions(source: Python, node: ast.AST) -> list[ast.expr]:
    """Return the tests of the `if` statements, conditional expressions and `while` loops around `node`."""
    return [
        outer.test
        for outer, child in iter_enclosing_nodes(source, node)
        if isinstance(outer, ast.If | ast.IfExp | ast.While) and child is not outer.test
    ]


def get_caught_names(handler: ast.ExceptHandler) -> set[str]:
    """Return the unqualified names of the exceptions that `handler` catches."""
    if handler.type is None:
        return {"BaseException"}
    exceptions = handler.type.elts if type(handler.type) is ast.Tuple else [handler.type]
    return {get_unqualified_name(exception) for exception in exceptions}


def get_covering_handlers(source: Python, node: ast.AST) -> list[ast.ExceptHandler]:
    """Return the `except` clauses that an exception at `node` reaches within its function, innermost first."""
    return [
        handler
        for outer, child in iter_enclosing_nodes(source, node)
        if isinstance(outer, TRY_STATEMENTS) and block_contains(outer.body, child)
        for handler in outer.handlers
    ]


def is_exception_caught(source: Python, node: ast.AST, exception_name: str) -> bool:
    """Return whether an `except` or `suppress` around `node` names `exception_name` or a base class of it."""
    caught = {*get_caught_names(handler) for handler in get_covering_handlers(source, node)}
    for outer, _ in iter_enclosing_nodes(source, node):
        for item in outer.items if isinstance(outer, ast.With) else ():
            if isinstance(item.context_expr, ast.Call) and get_unqualified_name(item.context_expr) == "suppress":
                caught.update(map(get_unqualified_name, item.context_expr.args))
    base_classes = getattr(builtins, exception_name, Exception).__mro__
    names = {exception_name, *(base.__name__ for base in base_classes)}
    return any(_EXCEPTION_ALIASES.get(name, name) in names for name in caught)


def is_in_failure_path(source: Python, node: ast.AST) -> bool:
    """Return whether `node` is in a `finally` or an `except` clause."""
    return any(
        type(outer) is ast.ExceptHandler
        or (isinstance(outer, TRY_STATEMENTS) and block_contains(outer.finalbody, child))
        for outer, child in iter_enclosing_nodes(source, node)
    )


def always_exits(source: Python, block: list[ast.stmt]) -> bool:
    """Return whether every path through `block` ends in `return`, `raise`, `break`, `continue` or an exit call."""
    if not block:
        return False
    last = block[-1]
    if isinstance(last, ast.If):
        return always_exits(source, last.body) and always_exits(source, last.orelse)
    if isinstance(last, ast.Expr) and isinstance(last.value, ast.Call):
        return source.dotted(last.value.func) in _EXIT_FUNCTIONS
    return isinstance(last, JUMPS)
