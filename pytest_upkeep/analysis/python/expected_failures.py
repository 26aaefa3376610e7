"""The lines on which a type error is expected: it is caught, asserted, suppressed, or specific to an environment."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from ...sources.python import Python
from ..index import fact
from .ast_helpers import JUMPS, get_unqualified_name, is_expectation
from .control_flow import get_block_position, get_caught_names, iter_enclosing_nodes

ANY_EXCEPTION = "*"

_PROBED_EXCEPTIONS = {"AttributeError", "ImportError", "ModuleNotFoundError", "NameError", "TypeError"}
_ENVIRONMENT_ATTRIBUTES = {"version_info", "hexversion", "python_version", "python_implementation", "PY2", "PY3"}
_VERSION_CONSTANTS = ("PY2", "PY3", "PY_3", "IS_PY", "PYPY")  # the conventional names, as in six
_EXPECTED_FAILURE_DECORATORS = ("xfail", "expectedFailure")
_IGNORE_COMMENT = r"#\s*(?:type|ty|pyright|pyrefly):\s*ignore\b"


class ExpectedFailure(NamedTuple):
    first_line: int
    last_line: int
    exception: str


@fact(Python)
def list_expected_failures(source: Python) -> list[ExpectedFailure]:
    failures = [
        ExpectedFailure(statement.lineno, statement.body[-1].end_lineno or 0, name.replace("ModuleNotFound", "Import"))
        for statement in source.nodes(ast.Try)
        for handler in statement.handlers
        for name in sorted(_get_probed_exceptions(statement, handler))
    ]
    nodes = [*_iter_assertions(source), *_iter_environment_branches(source), *_iter_shadowed_annotations(source)]
    failures += [_cover_nodes(first, last) for first, last in nodes]
    if source.has(": ignore", ":ignore"):
        lines = {line for line, _ in source.matches(_IGNORE_COMMENT)}
        failures += [ExpectedFailure(line, line, ANY_EXCEPTION) for line in sorted(lines)]
        multiline_nodes: list[ast.Call | ast.ImportFrom] = [*source.nodes(ast.Call), *source.nodes(ast.ImportFrom)]
        failures += [_cover_nodes(node, node) for node in multiline_nodes if lines & {node.lineno, node.end_lineno}]
    return failures


def _cover_nodes(first: ast.AST, last: ast.AST) -> ExpectedFailure:
    return ExpectedFailure(getattr(first, "lineno", 0), getattr(last, "end_lineno", 0), ANY_EXCEPTION)


def _get_probed_exceptions(statement: ast.Try, handler: ast.ExceptHandler) -> set[str]:
    """Return the exceptions that `handler` expects. A broad handler expects one only from a single import or read."""
    caught = get_caught_names(handler)
    first = statement.body[0]
    is_read = isinstance(getattr(first, "value", None), ast.Name | ast.Attribute)
    is_probe = isinstance(first, ast.Import | ast.ImportFrom) or (is_read and len(statement.body) == 1)
    return _PROBED_EXCEPTIONS if is_probe and caught & {"Exception", "BaseException"} else caught & _PROBED_EXCEPTIONS


def _iter_assertions(source: Python) -> Iterator[tuple[ast.AST, ast.AST]]:
    for statement in source.nodes(ast.With):
        if any(is_expectation(item.context_expr) for item in statement.items):
            yield statement, statement
    if source.has(*_EXPECTED_FAILURE_DECORATORS):
        for function in source.functions:
            if any(get_unqualified_name(node) in _EXPECTED_FAILURE_DECORATORS for node in function.decorator_list):
                yield function, function
    names = [name for name in source.called_names if name == "raises" or name.startswith("assertRaises")]
    yield from ((call, call) for call in source.find_calls_by_name(*sorted(names)))


def _iter_shadowed_annotations(source: Python) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Yield fields such as `date: date.Range = None`, in whose annotation ty finds the field and not the module."""
    for field in source.nodes(ast.AnnAssign):
        if type(field.target) is ast.Name and field.target.id in source.imports:
            yield field.annotation, field.annotation


def _iter_environment_branches(source: Python) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Yield the first and last node of the code that depends on the Python version or on a module's member."""
    tests: list[ast.AST] = [
        call
        for call in source.calls("hasattr", "getattr")
        if call.args and get_unqualified_name(call.args[0]) in source.imports
    ]
    if source.has(*_ENVIRONMENT_ATTRIBUTES, *_VERSION_CONSTANTS):
        for node in (*source.nodes(ast.Attribute), *source.nodes(ast.Name)):
            name = get_unqualified_name(node)
            if name in _ENVIRONMENT_ATTRIBUTES or name.lstrip("_").startswith(_VERSION_CONSTANTS):
                tests.append(node)
    for test in tests:
        function = source.get_enclosing_function(test)
        if function and test.lineno < function.lineno:  # type: ignore[attr-defined]
            yield function, function  # in a decorator, such as `skipif`
        for outer, child in iter_enclosing_nodes(source, test):
            if isinstance(outer, ast.BoolOp) or (isinstance(outer, ast.If | ast.IfExp) and child is outer.test):
                exits_early = isinstance(outer, ast.If) and isinstance(outer.body[-1], JUMPS)
                yield outer, get_block_position(source, outer)[0][-1] if exits_early else outer
