"""Where outside the program a Python value comes from, and whether its function tests the value before using it."""

import ast
import re
from collections.abc import Iterator
from enum import StrEnum

from ...sources.python import Python, get_string_value
from ..source_cache import cache_per_source
from .ast_helpers import get_dotted_name
from .control_flow import iter_enclosing_nodes
from .dataflow import MAX_FOLLOWED, find_reads, get_scope, resolve_values

MAX_DERIVATION_STEPS = 12


class Origin(StrEnum):
    """The values are worded for use in messages."""

    ENVIRONMENT = "the environment"
    COMMAND_LINE = "the command line"
    USER_INPUT = "the user's input"
    REQUEST = "the request"
    RESPONSE = "a response"
    PROCESS_OUTPUT = "a program's output"


# Calls are matched with a trailing `()`. `request` is the name that Django, Flask and Starlette use.
_PATTERNS_BY_ORIGIN = {
    Origin.ENVIRONMENT: re.compile(r"os\.(environ|getenv)"),
    Origin.COMMAND_LINE: re.compile(r"sys\.argv"),
    Origin.USER_INPUT: re.compile(r"input\(\)|sys\.stdin"),
    Origin.REQUEST: re.compile(
        r"(\w+\.)?request\.(GET|POST|META|COOKIES|args|form|values|json|get_json|query_params|cookies|body|headers)"
    ),
    Origin.RESPONSE: re.compile(r"(requests|httpx)\.(get|post|put|patch|delete|head|request)|.*\burlopen|.*\.json"),
    Origin.PROCESS_OUTPUT: re.compile(r"subprocess\.(run|check_output|getoutput)|os\.popen|.*\.communicate"),
}
_CONVERSIONS = frozenset({"str", "list", "sorted", "iter", "json.loads", "json.load"})


def iter_derivation(source: Python, node: ast.expr) -> Iterator[ast.expr]:
    """Yield `node`, then each expression of which it is a part or a conversion, while there is exactly one."""
    for _ in range(MAX_DERIVATION_STEPS):
        yield node
        if isinstance(node, ast.Name):
            values = resolve_values(source, node)
            if len(values) != 1 or values[0] is node:
                return
            node = values[0]
        elif isinstance(node, ast.Call):
            node = node.args[0] if node.args and source.dotted(node.func) in _CONVERSIONS else node.func
        elif isinstance(node, ast.Attribute | ast.Subscript | ast.Await):
            node = node.value
        else:
            return


def find_origin(source: Python, node: ast.expr) -> Origin | None:
    """Return where outside the program the value of `node` comes from, if the file shows it."""
    for step in iter_derivation(source, node):
        name = f"{source.dotted(step.func)}()" if isinstance(step, ast.Call) else source.dotted(step)
        for origin, pattern in _PATTERNS_BY_ORIGIN.items():
            if pattern.fullmatch(name):
                return origin
    return None


def is_dereferenced(source: Python, node: ast.AST) -> bool:
    """Return whether the operation on the value of `node` raises if it is None."""
    match source.parent(node):
        case ast.Attribute(value=operand) | ast.Subscript(value=operand) | ast.keyword(arg=None, value=operand):
            return operand is node
        case ast.For(iter=operand) | ast.comprehension(iter=operand):
            return operand is node
        case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[operand]):
            return operand is node
        case ast.Call(
            func=ast.Name(id="len" | "dict" | "int" | "float") | ast.Attribute(attr="update"), args=[operand]
        ):
            return operand is node
    return False


def find_unchecked_dereference(source: Python, call: ast.Call) -> ast.expr | None:
    """Return the first use of the result of `call`, if that use raises for None."""
    match source.parent(call):
        case ast.Assign(targets=[ast.Name() as target]) | ast.AnnAssign(target=ast.Name() as target):
            reads = [read for read in find_reads(source, target) if read.lineno >= target.lineno]
            reads = [read for read in reads if not isinstance(source.parent(read), ast.FormattedValue)]
            is_unchecked = reads and is_dereferenced(source, reads[0]) and not _is_in_condition_of(source, reads)
            return reads[0] if is_unchecked else None
    return call if is_dereferenced(source, call) else None


def _is_in_condition_of(source: Python, reads: list[ast.Name]) -> bool:
    """Return whether a later read is evaluated before the first, as in `x.group() if x else None`."""
    tests = [outer.test for outer, _ in iter_enclosing_nodes(source, reads[0]) if isinstance(outer, ast.IfExp)]
    return any(read in source.find_descendants(test, ast.Name) for test in tests for read in reads[1:])


def is_tested_before(source: Python, use: ast.expr, *subjects: ast.expr) -> bool:
    """Return whether a condition in the function of `use`, evaluated before it, contains one of `subjects`.

    A subject is a variable, an attribute chain or a string key. Subjects of other kinds are ignored.
    """
    scope = get_scope(source, use)
    own_nodes = {use, *source.get_descendants(use)}
    for subject in subjects:
        key = get_string_value(subject)
        if key is None:
            occurrences: list[ast.expr] = scope.get_references(get_dotted_name(subject))
        else:
            occurrences = [*_group_strings(source).get((source.get_enclosing_function(use), key), ())]
        for occurrence in occurrences:
            condition = _find_condition_owner(source, occurrence) if occurrence not in own_nodes else None
            if condition and (condition.lineno, condition.col_offset) <= (use.lineno, use.col_offset):
                return True
    return False


def _find_condition_owner(source: Python, node: ast.AST) -> ast.expr | ast.stmt | None:
    """Return the branching statement or expression in whose condition `node` is."""
    for outer, child in iter_enclosing_nodes(source, node):
        if isinstance(outer, ast.If | ast.IfExp | ast.While | ast.Assert) and child is outer.test:
            return outer
        if isinstance(outer, ast.BoolOp) and child is not outer.values[-1]:
            return outer
        if isinstance(outer, ast.comprehension) and child in outer.ifs:
            comprehension = source.parent(outer)
            return comprehension if isinstance(comprehension, ast.expr) else None
    return None


@cache_per_source
def _group_strings(source: Python) -> dict[tuple[ast.AST | None, str], list[ast.Constant]]:
    """Return the string literals by enclosing function and value."""
    groups: dict[tuple[ast.AST | None, str], list[ast.Constant]] = {}
    for node in source.nodes(ast.Constant):
        if isinstance(node.value, str):
            group = groups.setdefault((source.get_enclosing_function(node), node.value), [])
            if len(group) < MAX_FOLLOWED:
                group.append(node)
    return groups
