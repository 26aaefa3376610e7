"""The tests that a value has passed on every path to the place where it is read."""

import ast
from collections.abc import Iterator
from typing import Literal

from ...sources.python import Python, get_string_value
from ..python.ast_helpers import get_dotted_name, get_unqualified_name
from ..python.control_flow import always_exits, block_contains, get_block_position, get_covering_handlers
from ..python.dataflow import get_scope
from .inputs import split_words
from .names import resolve_definition
from .sinks import SINK_FUNCTION_NAMES

MAX_DERIVATION_DEPTH = 2
MAX_DERIVED_READS = 5

_CHARACTER_TESTS = split_words("isdigit isdecimal isnumeric isalnum isalpha isidentifier")
_VALIDATORS = split_words("fullmatch url_has_allowed_host_and_scheme is_safe_url")
_PARSERS = split_words("int float UUID Decimal ip_address fromisoformat")  # they raise for any other text
_CASE_METHODS = split_words("lower upper casefold strip")
# Calls that say nothing about the characters in their argument or receiver.
_NON_VALIDATORS = split_words(
    "len bool str isinstance exists isfile isdir is_file is_dir endswith get getlist format join print append open "
    "debug info warning error exception write read execute add flash b64decode loads Path text"
)


def find_guard(source: Python, node: ast.expr) -> Literal["allowlist", "condition", "call", ""]:
    """Return the strongest test of the variable, attribute or item `node` that precedes it."""
    occurrences = list(_iter_earlier_occurrences(source, node))
    if any(_is_allowlisted(source, occurrence, node) for occurrence in occurrences):
        return "allowlist"
    if any(_is_inspected(source, occurrence, node, 0) for occurrence in occurrences):
        return "condition"
    return "call" if any(_may_be_rejected(source, occurrence, node) for occurrence in occurrences) else ""


def confines_paths(source: Python, node: ast.expr) -> bool:
    """Return whether the function around `node` handles `..`, without which a test of a path proves nothing."""
    scope = get_scope(source, node)
    if scope.find_calls("resolve", "realpath", "normpath", "abspath", "commonpath"):
        return True
    has_literal = source.has('".."', "'..'")
    return has_literal and any(constant.value == ".." for constant in source.find_descendants(scope.node, ast.Constant))


def _may_be_rejected(source: Python, occurrence: ast.AST, use: ast.expr) -> bool:
    """Return whether `occurrence` is an argument of a call statement before `use` that may raise if it is invalid."""
    call = source.parent(occurrence)
    if not isinstance(call, ast.Call) or (call.end_lineno or 0) >= use.lineno:
        return False
    statement = source.parent(call)
    is_statement = isinstance(source.parent(statement) if isinstance(statement, ast.Await) else statement, ast.Expr)
    is_candidate = is_statement and get_unqualified_name(call) not in _NON_VALIDATORS | SINK_FUNCTION_NAMES
    return is_candidate and bool(resolve_definition(source, call.func))


def _iter_earlier_occurrences(source: Python, node: ast.expr) -> Iterator[ast.AST]:
    """Yield the other reads of the same code as `node`, up to the end of its statement."""
    root, depth = node, 0
    while isinstance(root, ast.Attribute | ast.Subscript | ast.Call) and not get_dotted_name(root):
        root = root.func if isinstance(root, ast.Call) else root.value
        depth += 1
    name = get_dotted_name(root)
    references = get_scope(source, node).get_references(name) if name else []
    if len(references) < 2:
        return
    statement = next(outer for outer in source.iter_ancestors(node) if isinstance(outer, ast.stmt))
    for reference in references:
        if reference.lineno > (statement.end_lineno or 0):
            return
        if reference.lineno >= statement.lineno and isinstance(source.parent(reference), ast.BinOp):
            continue  # another operand of the same expression
        occurrence: ast.AST = reference
        for _ in range(depth):
            occurrence = source.parent(occurrence) or occurrence
        if occurrence is not node and (not depth or ast.compare(occurrence, node)):
            yield occurrence


def _is_allowlisted(source: Python, occurrence: ast.AST, use: ast.expr) -> bool:
    """Return whether `occurrence` is in a test that limits it to known values or characters wherever `use` runs."""
    test = source.parent(occurrence)
    if isinstance(test, ast.Attribute) and test.attr in _CASE_METHODS:
        return _is_allowlisted(source, source.parent(test) or test, use)
    if isinstance(test, ast.Match):
        cases = [case for case in test.cases if block_contains(case.body, use)]
        return any(isinstance(case.pattern, ast.MatchValue | ast.MatchOr) for case in cases)
    if isinstance(test, ast.Compare) and test.left is occurrence:
        if isinstance(test.ops[0], ast.In | ast.NotIn) or isinstance(test.comparators[0], ast.Constant):
            is_positive = isinstance(test.ops[0], ast.In | ast.Eq | ast.Is)
            return _has_outcome(source, test, is_positive, use)
        return False
    if isinstance(test, ast.Attribute) and test.attr in _CHARACTER_TESTS:
        return _has_outcome(source, source.parent(test) or test, True, use)
    if isinstance(test, ast.Call) and get_unqualified_name(test) == "isinstance":
        is_text = any(name.id in ("str", "bytes", "list", "dict") for name in source.find_descendants(test, ast.Name))
        return not is_text and _has_outcome(source, test, True, use)
    if isinstance(test, ast.Call) and get_unqualified_name(test) in _PARSERS:
        handlers = get_covering_handlers(source, test)
        is_enforced = all(
            _discards_value(source, handler.body, use) and not block_contains(handler.body, use) for handler in handlers
        )
        return (test.end_lineno or 0) < use.lineno and is_enforced
    if isinstance(test, ast.keyword):
        test = source.parent(test)
    if isinstance(test, ast.Call) and get_unqualified_name(test) in _VALIDATORS:
        return _has_outcome(source, test, True, use)
    return False


def _has_outcome(source: Python, test: ast.AST, outcome: bool, use: ast.expr) -> bool:
    """Return whether `use` reads the tested value only after `test` has evaluated to `outcome`."""
    parent = source.parent(test)
    match parent:
        case ast.UnaryOp(op=ast.Not()):
            return _has_outcome(source, parent, not outcome, use)
        case ast.BoolOp():
            others = [value for value in parent.values if value is not test]
            tests_presence = all(isinstance(value, ast.Name) for value in others)  # as in `if x and x not in ALLOWED`
            is_implied = isinstance(parent.op, ast.And) == outcome or (tests_presence and not outcome)
            return is_implied and _has_outcome(source, parent, outcome, use)
        case ast.IfExp() if test is parent.test:
            branch = parent.body if outcome else parent.orelse
            return branch is use or branch in source.iter_ancestors(use)
        case ast.comprehension():
            return outcome and source.parent(parent) in list(source.iter_ancestors(use))
        case ast.Assert():
            return outcome and _is_followed_by(source, parent, use)
        case ast.If():
            passed, failed = (parent.body, parent.orelse) if outcome else (parent.orelse, parent.body)
            if block_contains(passed, use):
                return True
            return _is_followed_by(source, parent, use) and _discards_value(source, failed, use)
    return False


def _is_followed_by(source: Python, statement: ast.stmt, use: ast.expr) -> bool:
    """Return whether `statement` runs before `use`, at least whenever the value of `use` is not empty."""
    parent = source.parent(statement)
    if isinstance(parent, ast.If) and ast.compare(parent.test, use) and not block_contains([parent], use):
        return block_contains(parent.body, statement) and _is_followed_by(source, parent, use)
    block, index = get_block_position(source, statement)
    return index + 1 < len(block) and block_contains([block[index + 1], block[-1]], use)


def _discards_value(source: Python, block: list[ast.stmt], use: ast.expr) -> bool:
    """Return whether `block` exits, aborts the request, or assigns another value to the variable `use`."""
    for statement in block:
        if isinstance(statement, ast.Expr) and get_unqualified_name(statement.value) == "abort":
            return True
        if isinstance(statement, ast.Assign) and get_unqualified_name(statement.targets[0]) == get_unqualified_name(
            use
        ):
            return True
    return always_exits(source, block)


def _is_inspected(source: Python, occurrence: ast.AST, use: ast.expr, depth: int) -> bool:
    """Return whether a condition before `use` examines `occurrence`, or a value derived from it."""
    is_examined = depth > 0
    child = occurrence
    for outer in source.iter_ancestors(occurrence):
        match outer:
            case ast.Subscript() if child is occurrence and not depth and get_string_value(outer.slice):
                return False  # one item says nothing about the others
            case ast.Call() if get_unqualified_name(outer) == "get" and child is outer.func:
                return False
            case ast.Call():
                is_examined |= get_unqualified_name(outer) not in _NON_VALIDATORS | _CASE_METHODS
            case ast.Compare(ops=[ast.In() | ast.NotIn()]) if child is not outer.left:
                is_examined |= not (get_string_value(outer.left) or "").isidentifier()  # a substring, and not a key
            case ast.Compare(ops=[ast.In() | ast.NotIn() as operator]):
                is_examined |= isinstance(operator, ast.NotIn) or isinstance(source.parent(outer), ast.UnaryOp)
            case ast.If() | ast.IfExp() | ast.Assert() | ast.While() if child is outer.test:
                is_enclosing = outer in source.iter_ancestors(use)
                is_tested_use = child is use or child in source.iter_ancestors(use)
                return is_examined and not is_tested_use and (is_enclosing or (outer.end_lineno or 0) < use.lineno)
            case ast.Assign(targets=[ast.Name() as target]) if is_examined:
                return _is_variable_inspected(source, target, use, depth + 1)
            case ast.For(target=ast.Name() as target) if (outer.end_lineno or 0) < use.lineno:
                return _is_variable_inspected(source, target, use, depth + 1)
            case ast.Expr(value=ast.Call(func=ast.Attribute(attr="relative_to"))):  # it raises for an outside path
                return (outer.end_lineno or 0) < use.lineno
            case ast.stmt():
                return False
        child = outer
    return False


def _is_variable_inspected(source: Python, target: ast.Name, use: ast.expr, depth: int) -> bool:
    references = get_scope(source, target).get_references(target.id) if depth <= MAX_DERIVATION_DEPTH else []
    reads = [reference for reference in references if target.lineno < reference.lineno <= use.lineno]
    return any(_is_inspected(source, read, use, depth) for read in reads[:MAX_DERIVED_READS])
