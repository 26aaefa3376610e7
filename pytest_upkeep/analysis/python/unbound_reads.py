"""Deciding which of the possibly unbound reads that ty reports can happen."""

import ast
from collections.abc import Iterator

from ...sources.python import Python
from ..index import TypeDiagnostic
from .ast_helpers import JUMPS, get_dotted_name, get_unqualified_name
from .control_flow import LOOPS, TRY_STATEMENTS, block_contains, is_exception_caught, iter_enclosing_nodes
from .dataflow import find_bindings

POSSIBLY_UNBOUND = "possibly-unresolved-reference"  # ty's code
UNBOUND_AFTER_HANDLER = "unbound-after-handler"  # replaces it where a handled exception certainly leads to the read

_LOGGING_CALLS = {"print", "debug", "info", "warn", "warning", "exception", "print_exc", "write"}
_MAX_BRANCH_NODES = 2000  # keeps the analysis of a huge function linear


def refine_unbound_reads(source: Python, diagnostics: list[TypeDiagnostic]) -> list[TypeDiagnostic]:
    """Return `diagnostics` with only the first feasible unbound read of each local variable."""
    lines = {diagnostic.line for diagnostic in diagnostics if diagnostic.code == POSSIBLY_UNBOUND}
    reads = {
        (name.lineno, name.id): name
        for name in reversed(source.nodes(ast.Name))
        if name.lineno in lines and type(name.ctx) is ast.Load
    }
    refined = [diagnostic for diagnostic in diagnostics if diagnostic.code != POSSIBLY_UNBOUND]
    visited_variables = set()
    for diagnostic in diagnostics:
        read = (
            reads.get((diagnostic.line, diagnostic.message.split("`")[1]))
            if diagnostic.code == POSSIBLY_UNBOUND
            else None
        )
        if not read or (variable := (source.get_enclosing_function(read), read.id)) in visited_variables:
            continue
        visited_variables.add(variable)
        if code := _classify_read(source, read):
            refined.append(diagnostic._replace(code=code))
    return refined


def _classify_read(source: Python, read: ast.Name) -> str:
    """Return the code for `read`, or an empty string if the path on which it is unbound may be infeasible."""
    function = source.get_enclosing_function(read)
    targets = [binding.target for binding in find_bindings(source, read)]
    if not function or not targets or any(source.get_enclosing_function(node) is not function for node in targets):
        return ""
    if is_exception_caught(source, read, "UnboundLocalError") and not is_exception_caught(source, read, "Exception"):
        return ""
    enclosing = {outer for outer, _ in iter_enclosing_nodes(source, read)}
    earlier = [node for node in targets if getattr(node, "lineno", 0) <= read.lineno]
    branches = {outer for node in earlier for outer, _ in iter_enclosing_nodes(source, node)}
    if not earlier or any(isinstance(branch, LOOPS) and branch not in enclosing for branch in branches):
        return ""  # whether a loop runs depends on the data
    tests = [branch.test for branch in branches - enclosing if isinstance(branch, ast.If | ast.IfExp)]
    is_guarded = any(isinstance(outer, ast.If | ast.IfExp | ast.BoolOp | ast.Match) for outer in enclosing - branches)
    if is_guarded or any(isinstance(outer, ast.BoolOp) for outer in branches):
        return ""  # the condition of the read may imply that of the assignment
    if tests and (_has_exit_between(source, earlier[-1], read) or any(isinstance(outer, LOOPS) for outer in enclosing)):
        return ""
    skipping_blocks = [
        block
        for branch in branches
        for block in _iter_blocks(branch)
        if not any(block_contains(block, node) for node in (*earlier, read))
    ]
    open_blocks = [block for block in skipping_blocks if not isinstance(block[-1], JUMPS)]
    if any(_may_not_return(block[-1]) for block in open_blocks):
        return ""
    is_after_handler = any(
        isinstance(source.parent(block[0]), ast.ExceptHandler) and isinstance(block[-1], ast.Pass | ast.Expr)
        for block in open_blocks
    )
    is_in_try = any(isinstance(outer, TRY_STATEMENTS) for outer in enclosing & branches)
    is_certain = is_after_handler and not tests and not is_in_try and not _has_exit_between(source, earlier[-1], read)
    return UNBOUND_AFTER_HANDLER if is_certain else POSSIBLY_UNBOUND


def _iter_blocks(branch: ast.AST) -> Iterator[list[ast.stmt]]:
    """Yield the alternative blocks of an `if`, `try` or `match` statement."""
    if isinstance(branch, ast.If):
        yield from filter(None, (branch.body, branch.orelse))
    elif isinstance(branch, TRY_STATEMENTS):
        yield from (handler.body for handler in branch.handlers)
    elif isinstance(branch, ast.Match):
        yield from (case.body for case in branch.cases)


def _may_not_return(statement: ast.stmt) -> bool:
    """Return whether `statement` may end in a call that always raises. ty knows that only from an annotation."""
    if isinstance(statement, ast.If):
        return any(_may_not_return(block[-1]) for block in _iter_blocks(statement))
    if not isinstance(statement, ast.Expr) or not isinstance(statement.value, ast.Call | ast.Await):
        return False
    callee = get_dotted_name(getattr(statement.value, "func", None))
    return get_unqualified_name(statement.value) not in _LOGGING_CALLS and callee.partition(".")[0] != "logging"


def _has_exit_between(source: Python, target: ast.AST, read: ast.Name) -> bool:
    """Return whether a statement after the branch of `target` may leave the function or loop before `read`."""
    enclosing = {outer for outer, _ in iter_enclosing_nodes(source, read)}
    branch = [target, *(outer for outer, _ in iter_enclosing_nodes(source, target) if outer not in enclosing)][-1]
    nodes = source.get_descendants(source.parent(branch) or branch)
    return len(nodes) > _MAX_BRANCH_NODES or any(
        isinstance(node, (*JUMPS, ast.Assert)) and getattr(branch, "end_lineno", 0) < node.lineno < read.lineno
        for node in nodes
    )
