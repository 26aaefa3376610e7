"""Assertions that cannot fail, or that never run."""

import ast
from collections.abc import Iterator

from pytest_upkeep.analysis.python.ast_helpers import (
    expects_failure,
    format_node,
    get_dotted_name,
    get_receiver,
    get_unqualified_name,
    is_name_or_attribute,
    is_same_code,
)
from pytest_upkeep.analysis.python.control_flow import BROAD_EXCEPTIONS, get_caught_names, iter_block_nodes
from pytest_upkeep.analysis.python.test_discovery import is_assertion, is_collected_test, is_unconditional_failure
from pytest_upkeep.api import Hit, Hits, Python
from pytest_upkeep.sources.python import FUNCTIONS, get_string_value

from .definition import PASS

MOCK_PREDICATES = frozenset(
    {"called_once", "called_with", "called_once_with", "not_called", "any_call", "has_calls"}
    | {"awaited_once", "awaited_with", "awaited_once_with", "not_awaited", "any_await", "has_awaits"}
)
MOCK_ASSERTIONS = frozenset(f"assert_{name}" for name in (*MOCK_PREDICATES, "called", "awaited"))
MOCK_ASSERTION_PREFIXES = ("assert_call", "assert_not_call", "assert_has_call", "assert_await", "assertCalled")
RAISES_MANAGERS = ("raises", "assertRaises", "assertRaisesRegex", "assertRaisesMessage")


def _iter_asserted_conditions(source: Python) -> Iterator[tuple[ast.AST, ast.expr]]:
    """Yield each `assert` and `assertTrue`, with its condition."""
    yield from ((node, node.test) for node in source.nodes(ast.Assert))
    yield from ((call, call.args[0]) for call in source.find_calls_by_name("assertTrue") if call.args)


@PASS.rule(
    Python,
    name="fake-mock-assertion",
    roles="test",
    aliases="PGH005",
    why="A mock creates any attribute on access, so this does not check how it was called.",
    remedy="Call the mock's real `assert_...` method, as a separate statement.",
    bad={"test_mail.py": "def test_sent(server):\n    assert server.send.called_once_with('hi')\n"},
    good={"test_mail.py": "def test_sent(server):\n    server.send.assert_called_once_with('hi')\n"},
)
def check_fake_mock_assertion(source: Python) -> Hits:
    """A mock assertion is referenced and not called, lacks its `assert_` prefix, or does not exist. A name that the
    file defines is exempt. An asserted `called_once` is hardening, since some libraries have that property."""
    hits = []
    statements = [node.value for node in source.nodes(ast.Expr)]
    for node in (*statements, *(condition for _, condition in _iter_asserted_conditions(source))):
        if isinstance(node, ast.Attribute):
            is_statement = isinstance(source.parent(node), ast.Expr)
            if node.attr in MOCK_ASSERTIONS | MOCK_PREDICATES or (is_statement and node.attr == "called"):
                may_be_property = node.attr == "called_once" and not is_statement
                message = f"`{format_node(node)}` checks nothing on a mock"
                hits.append((node.attr, Hit(node, message, category="hardening" if may_be_property else None)))
    for name in source.called_names:
        if name in MOCK_PREDICATES or (name.startswith(MOCK_ASSERTION_PREFIXES) and name not in MOCK_ASSERTIONS):
            for call in source.find_calls_by_name(name):
                if get_receiver(call) and get_dotted_name(get_receiver(call)) != "self":
                    message = f"`{name}` is not one of a mock's assertions"
                    hits.append((name, Hit(call, message, category=None if name in MOCK_PREDICATES else "hardening")))
    if hits:
        defined_names = {function.name for function in source.functions}
        defined_names.update(node.attr for node in source.nodes(ast.Attribute) if isinstance(node.ctx, ast.Store))
        yield from (hit for name, hit in hits if name not in defined_names)


def _is_always_true(condition: ast.expr) -> bool:
    match condition:
        case ast.Tuple(elts=elements) | ast.List(elts=elements) | ast.Set(elts=elements):
            return any(not isinstance(element, ast.Starred) for element in elements)
        case ast.JoinedStr(values=parts):
            return any(map(get_string_value, parts))
        case ast.BoolOp(op=ast.Or(), values=operands):
            return any(_is_always_true(item) or (type(item) is ast.Constant and item.value) for item in operands)
        case ast.Compare(left=ast.Call(func=ast.Name(id="len")), ops=[ast.GtE()], comparators=[ast.Constant(value=0)]):
            return True
    return isinstance(condition, ast.GeneratorExp | ast.Lambda) or bool(get_string_value(condition))


@PASS.rule(
    Python,
    name="assertion-always-holds",
    roles="test",
    aliases="F631 PLW0129 PLR0124 assert-on-tuple redundant-unittest-assert comparison-with-itself",
    cwe=571,
    why="The assertion passes whatever the code under test returns.",
    remedy="Compare the result with the expected value.",
    bad={"test_sum.py": "class Sums(TestCase):\n    def test_total(self):\n        self.assertTrue(total(), 3)\n"},
    good={"test_sum.py": "class Sums(TestCase):\n    def test_total(self):\n        self.assertEqual(total(), 3)\n"},
)
def check_assertion_always_holds(source: Python) -> Hits:
    """An asserted condition is true by its syntax, or `assertTrue` gets a literal other than a string as its message.
    Comparing a value with itself, which may test `__eq__`, is hardening."""
    comparisons: list[tuple[ast.AST, ast.expr, ast.expr]] = [
        (call, call.args[0], call.args[1]) for call in source.find_calls_by_name("assertEqual") if call.args[1:]
    ]
    for assertion, condition in _iter_asserted_conditions(source):
        if _is_always_true(condition) and not expects_failure(source, assertion):
            yield Hit(assertion, f"`{format_node(condition)}` is always true")
        match condition, assertion:
            case ast.ListComp(elt=ast.Compare()), _:
                yield Hit(assertion, "A list of comparisons is true even when they are all false")
            case ast.Compare(ops=[ast.Eq()], left=left, comparators=[right]), _:
                comparisons.append((assertion, left, right))
            case _, ast.Call(args=[_, ast.Constant() | ast.List() | ast.Dict() | ast.Set() as message]):
                if get_string_value(message) is None and getattr(message, "value", "") is not True:
                    yield Hit(assertion, f"`{format_node(message)}` is the failure message, and is not compared")
    for assertion, left, right in comparisons:
        if is_name_or_attribute(left) and is_same_code(left, right):
            yield Hit(assertion, f"`{format_node(left)}` is compared with itself", category="hardening")


@PASS.rule(
    Python,
    name="missing-assert",
    roles="test",
    aliases="B015 pointless-statement expression-not-assigned",
    why="The result is computed and discarded, so the test passes either way.",
    remedy="Put `assert` before a comparison, and `with` before an expectation.",
    bad={"test_sum.py": "def test_total():\n    total() == 3\n"},
    good={"test_sum.py": "def test_total():\n    assert total() == 3\n"},
)
def check_missing_assert(source: Python) -> Hits:
    """A test discards or returns a comparison, an `isinstance` call or an exception expectation, outside a block
    that expects an exception. It is hardening for an ordering, or directly in a `with`, where evaluation may be the
    purpose."""
    expectations = source.calls("pytest.raises", "pytest.warns")
    expectations += source.find_calls_by_name("assertRaises", "assertWarns")
    expectations = [call for call in expectations if len(call.args) == 1]
    for node in (*source.nodes(ast.Compare), *source.calls("isinstance"), *expectations):
        statement = source.parent(node)
        if not isinstance(statement, ast.Expr | ast.Return) or expects_failure(source, node):
            continue
        function = source.get_enclosing_function(node)
        if not function or not is_collected_test(source, function):
            continue
        is_ordering = isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE)
        may_be_consumed = isinstance(statement, ast.Return) and bool(function.decorator_list)
        is_uncertain = is_ordering or may_be_consumed or isinstance(source.parent(statement), ast.With)
        yield Hit(node, f"Nothing checks `{format_node(node)}`", category="hardening" if is_uncertain else None)


def _has_lookup(source: Python, assertion: ast.stmt) -> bool:
    """Return whether `assertion` reads a subscript or an attribute, which may be a property that raises."""
    callees = {call.func for call in source.find_descendants(assertion, ast.Call)}
    nodes = source.get_descendants(assertion)
    return any(isinstance(node, ast.Attribute | ast.Subscript) and node not in callees for node in nodes)


@PASS.rule(
    Python,
    name="assertion-after-raise",
    roles="test",
    aliases="PT012",
    cwe=561,
    why="The expected exception exits the block, so an assertion after the statement that raises never runs.",
    remedy="Move the assertion out of the `with` block.",
    bad={"test_sum.py": "with raises(KeyError) as caught:\n    total()\n    assert caught.value.args\n"},
    good={"test_sum.py": "with raises(KeyError) as caught:\n    total()\nassert caught.value.args\n"},
)
def check_assertion_after_raise(source: Python) -> Hits:
    """A block that expects an exception ends with an assertion that reads the caught exception, or that follows a
    call statement and has no call, attribute or subscript that could raise it."""
    for manager in source.find_calls_by_name(*RAISES_MANAGERS):
        item = source.parent(manager)
        block = source.parent(item) if item else None
        if not isinstance(item, ast.withitem) or not isinstance(block, ast.With) or len(block.body) < 2:
            continue
        previous, last = block.body[-2:]
        expected_names = {get_unqualified_name(node) for node in source.get_descendants(manager)}
        expects_assertion = expected_names & {"AssertionError", "failureException", *BROAD_EXCEPTIONS}
        if not is_assertion(last) or is_unconditional_failure(last):
            continue
        reads_exception = get_dotted_name(item.optional_vars) in {
            name.id for name in source.find_descendants(last, ast.Name)
        }
        called_names = map(get_unqualified_name, source.find_descendants(last, ast.Call))
        may_raise = expects_assertion or any(not name.startswith(("assert", "str", "len")) for name in called_names)
        may_raise = may_raise or _has_lookup(source, last)
        follows_call = isinstance(previous, ast.Expr) and not is_assertion(previous)
        if reads_exception or (follows_call and not may_raise):
            yield Hit(last, "This assertion follows the statement that raises, so it never runs")


@PASS.rule(
    Python,
    name="failure-not-noticed",
    roles="test",
    aliases="PT017",
    cwe=390,
    why="The test passes when the expected exception is not raised, or when its own assertion fails.",
    remedy="Use `pytest.raises` or `assertRaises`, which fail when nothing is raised.",
    bad={
        "test_sum.py": "def test_bad():\n    try:\n        total()\n    except KeyError as e:\n        assert e.args\n"
    },
    good={"test_sum.py": "def test_bad():\n    with raises(KeyError):\n        total()\n"},
)
def check_failure_not_noticed(source: Python) -> Hits:
    """A test's `try` has an assertion whose failure a handler discards. Or, as hardening, a test ends with a `try`
    whose only assertions are in a handler."""
    for statement in source.nodes(ast.Try):
        function = source.parent(statement)
        if not isinstance(function, FUNCTIONS) or statement.orelse or not is_collected_test(source, function):
            continue
        body_nodes = list(iter_block_nodes(source, statement.body))
        has_assertion = any(map(is_assertion, body_nodes))
        for handler in statement.handlers:
            catches_assertion = get_caught_names(handler) & {"AssertionError", *BROAD_EXCEPTIONS}
            if has_assertion and catches_assertion:
                if all(isinstance(node, ast.Pass) for node in handler.body):
                    yield Hit(handler, "This handler discards the failure of the assertion above it")
                break
            inspects_error = any(is_assertion(node) and not is_unconditional_failure(node) for node in handler.body)
            can_fail = has_assertion or any(isinstance(node, ast.Raise) for node in body_nodes)
            if inspects_error and not can_fail and function.body[-1] is statement:
                yield Hit(statement, f"`{function.name}` passes when nothing is raised", category="hardening")
                break
