"""Attribute reads whose receiver a test has replaced with a mock, so that its declared type does not apply."""

import ast

from ...sources.python import Python, get_string_value
from ..index import fact
from .ast_helpers import get_dotted_name, get_unqualified_name
from .dataflow import resolve_values

_MOCK_FACTORIES = {
    *("Mock", "MagicMock", "AsyncMock", "NonCallableMock", "NonCallableMagicMock", "PropertyMock"),
    *("create_autospec", "mock_open"),
}
_MOCK_MEMBERS = {
    *("called", "call_count", "call_args", "call_args_list", "mock_calls", "method_calls", "await_count", "await_args"),
    *("await_args_list", "return_value", "side_effect", "reset_mock", "configure_mock"),
    *("assert_called", "assert_called_once", "assert_called_with", "assert_called_once_with", "assert_not_called"),
    *("assert_awaited", "assert_awaited_once", "assert_awaited_with", "assert_awaited_once_with", "assert_not_awaited"),
    *("assert_any_call", "assert_has_calls", "assert_any_await", "assert_has_awaits"),
}


@fact(Python, roles="test")
def list_mock_reads(source: Python) -> set[tuple[int, str]]:
    """Return the line and the name of each attribute that may be read from a mock."""
    attributes = source.nodes(ast.Attribute)
    reads = {(node.lineno, node.attr) for node in attributes if node.attr in _MOCK_MEMBERS}
    if not source.has("Mock", "mock"):
        return reads
    replaced_names = _list_replaced_attributes(source)
    for node in attributes:
        receiver = node.value
        if type(receiver) is ast.Attribute and (
            receiver.attr in replaced_names or _has_mock_argument(source, receiver)
        ):
            reads.add((node.lineno, node.attr))
    return reads


def _is_mock(source: Python, node: ast.expr) -> bool:
    calls = (value for value in resolve_values(source, node) if type(value) is ast.Call)
    return any(source.dotted(call.func).rpartition(".")[2] in _MOCK_FACTORIES for call in calls)


def _list_replaced_attributes(source: Python) -> set[str]:
    """Return the names of the attributes that are patched, or assigned a mock from outside their object."""
    names = set()
    for assignment in source.nodes(ast.Assign):
        for target in assignment.targets:
            is_external = type(target) is ast.Attribute and get_dotted_name(target.value) not in ("self", "cls")
            if is_external and _is_mock(source, assignment.value):
                names.add(get_unqualified_name(target))
    for call in source.find_calls_by_name("patch", "object", "setattr"):
        target_path = next(filter(None, map(get_string_value, call.args[:2])), "")
        names.add(target_path.rpartition(".")[2])
    return names


def _has_mock_argument(source: Python, attribute: ast.Attribute) -> bool:
    """Return whether the object that has `attribute` was constructed with a mock, which it may store there."""
    calls = (value for value in resolve_values(source, attribute.value) if type(value) is ast.Call)
    arguments = [*call.args + [keyword.value for keyword in call.keywords] for call in calls]
    return any(_is_mock(source, argument) for argument in arguments)
