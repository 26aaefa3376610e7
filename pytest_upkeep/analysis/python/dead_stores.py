"""Values that are stored in a function's variables and never read."""

import ast
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...sources.python import FUNCTIONS, Python
from ..source_cache import cache_per_source
from .ast_helpers import expects_failure, get_namespace_node
from .dataflow import MAX_FOLLOWED, find_reads, get_scope

_DYNAMIC_LOOKUPS = ("locals", "vars", "eval", "exec", "currentframe", "_getframe")
_INSERTION_METHODS = frozenset({"append", "add", "extend", "update", "insert"})


class DeadStore(NamedTuple):
    statement: ast.Assign
    name: str
    next_store: ast.Name | None  # the next assignment to `name` in the function, if there is one


def has_dynamic_locals(source: Python, node: ast.AST) -> bool:
    """Return whether the function around `node` can read its variables without naming them."""
    if not any(name in source.called_names for name in _DYNAMIC_LOOKUPS):
        return False
    return bool(get_scope(source, node).find_calls(*_DYNAMIC_LOOKUPS))


@cache_per_source
def find_dead_stores(source: Python) -> list[DeadStore]:
    """Return the assignments of a computed value that reach no read, to local variables that are read elsewhere."""
    names_by_id = defaultdict(list)
    for name in source.nodes(ast.Name):
        names_by_id[name.id].append(name)
    dead_stores = []
    for statement in source.nodes(ast.Assign):
        target = statement.targets[0]
        if type(target) is not ast.Name or len(statement.targets) > 1 or _is_initial_value(statement.value):
            continue
        function = get_namespace_node(source, statement)
        if not isinstance(function, FUNCTIONS):
            continue
        occurrences = names_by_id[target.id]
        end = (statement.end_lineno or 0, statement.end_col_offset or 0)
        index = bisect_left(occurrences, end, key=lambda name: (name.lineno, name.col_offset))
        last_line = function.end_lineno or 0
        following = next((name for name in occurrences[index : index + 1] if name.lineno <= last_line), None)
        if following and type(following.ctx) is not ast.Store:
            continue  # almost always live, so the data-flow query is not worth its cost
        if _is_dead_store(source, target):
            dead_stores.append(DeadStore(statement, target.id, following))
    return dead_stores


def _is_initial_value(value: ast.expr) -> bool:
    """Return whether `value` is a constant or an empty collection, which initialises a variable or releases it."""
    return type(value) is ast.Constant or _is_empty_collection(value)


def _is_empty_collection(value: ast.expr | None) -> bool:
    match value:
        case ast.List(elts=[]) | ast.Dict(keys=[]):
            return True
        case ast.Call(func=ast.Name(id="list" | "dict" | "set"), args=[], keywords=[]):
            return True
    return False


def _is_dead_store(source: Python, target: ast.Name) -> bool:
    references = _list_local_references(source, target)
    if not any(type(name.ctx) is ast.Load for name in references) or find_reads(source, target):
        return False
    for name in references:
        if type(name.ctx) is ast.Del or isinstance(source.parent(name), ast.AugAssign):
            return False
        if any(isinstance(outer, ast.Lambda | ast.GeneratorExp) for outer in source.iter_ancestors(name)):
            return False  # evaluated later than its position suggests
    return not expects_failure(source, target)


def _list_local_references(source: Python, target: ast.Name) -> list[ast.Name]:
    """Return every reference to the local variable `target`, or an empty list if there may be others."""
    scope = get_scope(source, target)
    references = scope.get_references(target.id)
    declarations: list[ast.Global | ast.Nonlocal] = [*source.nodes(ast.Global), *source.nodes(ast.Nonlocal)]
    is_shared = any(target.id in declaration.names for declaration in declarations)
    if is_shared or target.id.startswith("_") or len(references) >= MAX_FOLLOWED or has_dynamic_locals(source, target):
        return []
    return [name for name in references if isinstance(name, ast.Name)]


def find_write_only_collections(source: Python) -> Iterator[ast.Name]:
    """Yield the local variables that are assigned an empty collection and then only added to."""
    for value in (*source.nodes(ast.List), *source.nodes(ast.Dict), *source.calls("list", "dict", "set")):
        match source.parent(value) if _is_empty_collection(value) else None:
            case ast.Assign(targets=[ast.Name() as target]) | ast.AnnAssign(target=ast.Name() as target):
                if not isinstance(get_namespace_node(source, target), FUNCTIONS):
                    continue
                others = [name for name in _list_local_references(source, target) if name is not target]
                if others and all(_is_insertion(source, name) for name in others):
                    yield target


def _is_insertion(source: Python, name: ast.Name) -> bool:
    parent = source.parent(name)
    if isinstance(parent, ast.Subscript):
        return parent.value is name and isinstance(parent.ctx, ast.Store)
    if isinstance(parent, ast.Attribute) and parent.attr in _INSERTION_METHODS:
        call = source.parent(parent)
        return isinstance(call, ast.Call) and call.func is parent and isinstance(source.parent(call), ast.Expr)
    return False
