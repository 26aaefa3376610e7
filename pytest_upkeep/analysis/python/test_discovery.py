"""What pytest and unittest collect as a test, and what counts as an assertion."""

import ast

from ...sources.python import FUNCTIONS, Function, Python
from .ast_helpers import get_unqualified_name


def is_assertion(node: ast.AST) -> bool:
    """Return whether `node` is an `assert` statement, or a statement that calls `assert...` or `fail...`."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return get_unqualified_name(node.value).startswith(("assert", "fail"))
    return isinstance(node, ast.Assert)


def is_unconditional_failure(node: ast.AST) -> bool:
    """Return whether `node` is a statement such as `assert False` or `self.fail()`."""
    match node:
        case ast.Assert(test=ast.Constant(value=value)):
            return not value
        case ast.Expr(value=ast.Call(args=[ast.Constant(value=False), *_]) as call):
            return get_unqualified_name(call) == "assertTrue"
        case ast.Expr(value=ast.Call() as call):
            return get_unqualified_name(call) == "fail"
    return False


def is_test_case_class(node: ast.AST | None) -> bool:
    """Return whether `node` is a class with a base that is named like `unittest.TestCase`."""
    return isinstance(node, ast.ClassDef) and any(
        get_unqualified_name(base).endswith("TestCase") for base in node.bases
    )


def is_collected_test(source: Python, function: Function) -> bool:
    """Return whether a runner collects `function` under the default naming conventions."""
    if not function.name.startswith("test") or "fixture" in map(get_unqualified_name, function.decorator_list):
        return False
    if any(isinstance(outer, FUNCTIONS) for outer in source.iter_ancestors(function)):
        return False
    owner = source.parent(function)
    return not isinstance(owner, ast.ClassDef) or "Test" in owner.name or is_test_case_class(owner)
