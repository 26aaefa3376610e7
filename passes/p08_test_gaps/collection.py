"""Tests that the runner skips, repeats or cannot run."""

import ast

from pytest_upkeep.analysis.python.ast_helpers import (
    find_duplicates,
    get_namespaces,
    get_unqualified_name,
    is_docstring,
)
from pytest_upkeep.analysis.python.dataflow import get_module_scope
from pytest_upkeep.analysis.python.test_discovery import is_assertion, is_collected_test, is_test_case_class
from pytest_upkeep.api import Hit, Hits, Python
from pytest_upkeep.sources.python import DEFINITIONS, FUNCTIONS, Function

from .definition import PASS

UNITTEST_HOOKS = {name.lower(): name for name in ("setUp", "tearDown", "setUpClass", "tearDownClass")}
PYTEST_HOOKS = ("setup_class", "teardown_class", "setup_method", "teardown_method")
REMOVED_ALIASES = (
    "assert_ assertEquals assertNotEquals assertAlmostEquals assertNotAlmostEquals assertRegexpMatches "
    "assertNotRegexpMatches assertRaisesRegexp assertDictContainsSubset failUnless failIf failUnlessEqual failIfEqual "
    "failUnlessRaises"
)


def _is_referenced(source: Python, name: str) -> bool:
    """Return whether `name` occurs in `source` as a variable, an attribute or a string."""
    return (
        bool(get_module_scope(source).get_references(name))
        or any(node.attr == name for node in source.nodes(ast.Attribute))
        or any(node.value == name for node in source.nodes(ast.Constant))
    )


@PASS.rule(
    Python,
    name="shadowed-test",
    roles="test",
    aliases="F811 function-redefined E0102",
    why="The second definition replaces the first, which then never runs.",
    remedy="Give each test a unique name.",
    bad={"test_sum.py": "def test_total():\n    assert one()\n\ndef test_total():\n    assert two()\n"},
    good={"test_sum.py": "def test_one():\n    assert one()\n\ndef test_two():\n    assert two()\n"},
)
def check_shadowed_test(source: Python) -> Hits:
    """A module or class defines two tests, or two test classes, with the same name."""
    for namespace in get_namespaces(source):
        tests = [
            node
            for node in namespace.body
            if isinstance(node, DEFINITIONS)
            and (node.name.startswith(("test", "Test")) or is_test_case_class(node))
            and {"setter", "deleter", "overload"}.isdisjoint(map(get_unqualified_name, node.decorator_list))
        ]
        for duplicate, original in find_duplicates(tests, lambda node: node.name):
            yield Hit(duplicate, f"`{duplicate.name}` replaces the test on line {original.lineno}")


@PASS.rule(
    Python,
    name="never-run",
    roles="test",
    cwe=561,
    why="The runner does not collect or call it, so its assertions cannot fail.",
    remedy="Rename or move it so that the runner finds it, or delete it.",
    bad={"test_sum.py": "class Sums(TestCase):\n    def tset_total(self):\n        self.assertEqual(total(), 3)\n"},
    good={"test_sum.py": "class Sums(TestCase):\n    def test_total(self):\n        self.assertEqual(total(), 3)\n"},
)
def check_never_run(source: Python) -> Hits:
    """A test is nested in another, is a coroutine in a plain `unittest.TestCase`, or is in a pytest class with
    `__init__`; or a unittest hook is misspelt. An unreferenced `TestCase` method that makes assertions and lacks the
    `test` prefix is hardening, since a subclass may call it."""
    for function in source.functions:
        owner = source.parent(function)
        if isinstance(owner, ast.ClassDef):
            yield from _check_method(source, function, owner)
        elif isinstance(owner, FUNCTIONS) and function.name.startswith("test") and _is_uncalled_check(source, function):
            yield Hit(function, f"`{function.name}` is nested in another function, and nothing calls it")


def _is_uncalled_check(source: Python, function: Function) -> bool:
    has_assertion = any(map(is_assertion, function.body))
    return has_assertion and not function.decorator_list and not _is_referenced(source, function.name)


def _check_method(source: Python, method: Function, owner: ast.ClassDef) -> Hits:
    name = method.name
    if name == "__init__" and owner.name.startswith("Test") and not owner.bases:
        has_tests = any(isinstance(node, FUNCTIONS) and node.name.startswith("test_") for node in owner.body)
        if has_tests and not _is_referenced(source, owner.name):
            yield Hit(method, f"pytest does not collect `{owner.name}`, because it has `__init__`")
    elif name.startswith("test"):
        is_plain_case = [source.dotted(base) for base in owner.bases] == ["unittest.TestCase"]
        is_decorated = method.decorator_list or owner.decorator_list
        if isinstance(method, ast.AsyncFunctionDef) and is_plain_case and not is_decorated:
            yield Hit(method, f"`unittest.TestCase` never awaits `{name}`")
    elif is_test_case_class(owner) and not name.startswith(("_", "assert", "runTest", "async", *PYTEST_HOOKS)):
        hook = UNITTEST_HOOKS.get(name.lower().replace("_", ""))
        is_fixture = any(get_unqualified_name(decorator) != "classmethod" for decorator in method.decorator_list)
        if hook and hook != name and not is_fixture and not _is_referenced(source, name):
            yield Hit(method, f"unittest calls `{hook}`, never `{name}`")
        elif not hook and len(method.args.args) == 1 and _is_uncalled_check(source, method):
            yield Hit(
                method, f"`{name}` makes assertions, but its name does not start with `test`", category="hardening"
            )


@PASS.rule(
    Python,
    name="copied-test",
    category="hardening",
    roles="test",
    cwe=1041,
    why="Both tests check the same thing, so the case that the second is named for has no test.",
    remedy="Make it test what its name describes, or delete it.",
    bad={"test_sum.py": "def test_empty():\n    assert total([]) == 0\n\ndef test_one():\n    assert total([]) == 0\n"},
    good={"test_sum.py": "def test_empty():\n    assert not total([])\n\ndef test_one():\n    assert total([1])\n"},
)
def check_copied_test(source: Python) -> Hits:
    """Two undecorated tests in one namespace have the same parameters and body, which ends with an assertion."""
    for namespace in get_namespaces(source):
        tests_by_shape: dict[tuple[object, ...], list[Function]] = {}
        for test in namespace.body:
            if isinstance(test, FUNCTIONS) and _is_comparable_test(source, test):
                tests_by_shape.setdefault(_compute_shape(source, test), []).append(test)
        for tests in tests_by_shape.values():
            for copy, original in find_duplicates(tests, _dump_test) if len(tests) > 1 else ():
                if copy.name != original.name and not _is_referenced(source, copy.name):
                    yield Hit(copy, f"`{copy.name}` has the same body as `{original.name}`")


def _is_comparable_test(source: Python, test: Function) -> bool:
    return not test.decorator_list and is_assertion(test.body[-1]) and is_collected_test(source, test)


def _get_statements(test: Function) -> list[ast.stmt]:
    return [statement for statement in test.body if not is_docstring(statement)]


def _compute_shape(source: Python, test: Function) -> tuple[object, ...]:
    """Return a key that is equal for identical tests, and much cheaper to compute than `_dump_test`."""
    nodes = [*source.get_descendants(statement) for statement in _get_statements(test)]
    return len(nodes), *(node.value for node in nodes if type(node) is ast.Constant)


def _dump_test(test: Function) -> tuple[str, ...]:
    return tuple(map(ast.dump, (test.args, *_get_statements(test))))


PASS.adopt(
    "repeated-case",
    "PT014",
    category="hardening",
    roles="test",
    condition="`pytest.mark.parametrize` lists the same case twice.",
    why="The same case runs twice, and the intended case does not run.",
    remedy="Change the duplicate into the intended case, or delete it.",
    bad={"test_sum.py": "import pytest\n@pytest.mark.parametrize('n', [1, 2, 1])\ndef test_total(n):\n    assert n\n"},
    good={"test_sum.py": "import pytest\n@pytest.mark.parametrize('n', [1, 2, 3])\ndef test_total(n):\n    assert n\n"},
)


@PASS.rule(
    Python,
    name="removed-assertion",
    roles="test",
    aliases="UP005 deprecated-method",
    cwe=477,
    why="Python 3.12 removed this alias from unittest, so the test raises AttributeError before it checks anything.",
    remedy="Use the current name, such as `assertEqual`, `assertRegex` or `assertRaisesRegex`.",
    bad={"test_sum.py": "class Sums(TestCase):\n    def test_total(self):\n        self.assertEquals(total(), 3)\n"},
    good={"test_sum.py": "class Sums(TestCase):\n    def test_total(self):\n        self.assertEqual(total(), 3)\n"},
)
def check_removed_assertion(source: Python) -> Hits:
    """A method calls a removed unittest alias that the file does not define. It is hardening unless the class derives
    directly from a unittest or Django class, since another base class may define the alias."""
    for name in REMOVED_ALIASES.split():
        calls = source.calls(f"self.{name}")
        if not calls or get_module_scope(source).get_references(name):
            continue
        if any(function.name == name for function in source.functions):
            continue
        for call in calls:
            classes = (outer for outer in source.iter_ancestors(call) if isinstance(outer, ast.ClassDef))
            bases = [source.dotted(base) for owner in classes for base in owner.bases]
            is_certain = bases and all(base.startswith(("TestCase", "unittest.", "django.")) for base in bases)
            message, cause = f"Python 3.12 removed `{name}`", f"{source.path}:{name}"
            yield Hit(call, message, category=None if is_certain else "hardening", cause=cause)
