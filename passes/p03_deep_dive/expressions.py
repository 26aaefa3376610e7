"""Conditions and statements that do something other than they appear to."""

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
from pytest_upkeep.analysis.python.builtin_types import PATH, infer_type
from pytest_upkeep.analysis.python.dataflow import find_bindings
from pytest_upkeep.api import Hit, Hits, Python
from pytest_upkeep.sources.python import FUNCTIONS, get_string_value

from .definition import PASS

PREDICATES_BY_TYPE = {
    "str": ("isdigit", "isalpha", "isalnum", "isupper", "islower", "isspace", "isnumeric", "isidentifier"),
    PATH: ("exists", "is_dir", "is_file", "is_symlink", "is_absolute"),
    "threading.Thread": ("is_alive",),
    "threading.Event": ("is_set",),
}
PREDICATES = frozenset({*names for names in PREDICATES_BY_TYPE.values()})
PURE_METHODS_BY_TYPE = {
    "str": ("strip", "lstrip", "rstrip", "lower", "upper", "removeprefix", "removesuffix", "replace", "format", "join"),
    PATH: ("with_suffix", "with_name", "expanduser", "joinpath", "absolute"),
}
STRING_ONLY_METHODS = ("strip", "lstrip", "rstrip", "upper", "removeprefix", "removesuffix")
PURE_FUNCTIONS = (
    "sorted",
    "reversed",
    "map",
    "filter",
    "os.path.join",
    "os.path.abspath",
    "os.path.normpath",
    "re.sub",
)
IN_PLACE_METHODS = ("sort", "reverse", "append", "extend", "insert", "update", "add", "remove", "clear")

PASS.adopt(
    "identity-of-literal",
    "F632 PLW0177",
    cwe=597,
    condition="`is` has a literal operand, or a value is compared with NaN.",
    aliases="literal-comparison",
    remedy="Compare values with `==`, and test for NaN with `math.isnan`.",
    bad="def done(state):\n    return state is 'done'\n",
    good="def done(state):\n    return state == 'done'\n",
    why="`is` compares objects and NaN equals nothing, so the result does not follow the value.",
)

PASS.adopt(
    "broken-raise",
    "F901 B016",
    why="The value is not an exception, so Python raises TypeError instead.",
    condition="`raise` is given a literal or `NotImplemented`.",
    roles="main example",
    remedy="Write `raise` followed by an exception, such as `raise NotImplementedError`.",
    bad="def check(size):\n    if size < 0:\n        raise 'negative'\n",
    good="def check(size):\n    if size < 0:\n        raise ValueError('negative')\n",
)

PASS.adopt(
    "misused-builtin",
    "B002 B003 PLE1132 PLE1507 PLW1501 PLW1507 RUF016 RUF024 PLE0643",
    condition="`++x`, a repeated keyword, or an invalid `open` mode, `getenv` key or index into a literal; "
    "a mutable value for `dict.fromkeys`; an assignment to `os.environ` or a shallow copy of it.",
    why="The construct parses, and then raises or does not have the apparent effect.",
    bad="open('notes', 'rw')\n",
    good="open('notes', 'r+')\n",
    roles="main example",
    remedy="Rewrite it as the message says.",
)


def _is_truth_tested(source: Python, node: ast.AST) -> bool:
    """Return whether only the truth value of `node` is used."""
    match source.parent(node):
        case ast.BoolOp() as operation:
            return _is_truth_tested(source, operation)
        case ast.UnaryOp(op=ast.Not()):
            return True
        case ast.comprehension(ifs=conditions):
            return node in conditions
        case parent:
            return getattr(parent, "test", None) is node


def _has_contradiction(operation: ast.BoolOp) -> bool:
    """Return whether `operation` has the form `x != 1 or x != 2`, or `x == 1 and x == 2`."""
    operator = ast.NotEq if isinstance(operation.op, ast.Or) else ast.Eq
    constants: dict[str, object] = {}
    for operand in operation.values:
        match operand:
            case ast.Compare(left, [actual], [ast.Constant(value)]) if isinstance(actual, operator):
                name = get_dotted_name(left)
                if name and constants.setdefault(name, value) != value:
                    return True
    return False


@PASS.rule(
    Python,
    name="constant-condition",
    cwe=571,
    why="The condition has the same outcome for every input.",
    aliases="SIM222 F634 PLR0124 comparison-with-itself condition-evals-to-constant",
    remedy="Compare each value in full, or use `in` and `not in` with a tuple.",
    bad="def agreed(answer):\n    return answer == 'y' or 'yes'\n",
    good="def agreed(answer):\n    return answer in ('y', 'yes')\n",
)
def check_constant_condition(source: Python) -> Hits:
    """A string literal is an operand of a boolean test, two comparisons contradict each other, `if` tests a tuple,
    generator, lambda or f-string, or (hardening) a value is compared with itself other than as a test for NaN.
    """
    for operation in source.nodes(ast.BoolOp):
        first, last = operation.values[0], operation.values[-1]
        is_disjunction = isinstance(operation.op, ast.Or)
        if (
            is_disjunction
            and get_string_value(last)
            and (_is_truth_tested(source, operation) or isinstance(first, ast.Compare))
        ):
            yield Hit(operation, f"`{format_node(operation)}` is always true")
        elif not is_disjunction and get_string_value(first) and isinstance(last, ast.Compare):
            yield Hit(operation, f"`{format_node(first)}` is always true, so it is not part of the comparison")
        elif _has_contradiction(operation):
            yield Hit(operation, f"`{format_node(operation)}` is always {str(is_disjunction).lower()}")
    for branch in source.nodes(ast.If):
        if isinstance(branch.test, ast.Tuple | ast.GeneratorExp | ast.Lambda | ast.JoinedStr):
            yield Hit(branch, f"`{format_node(branch.test)}` does not test its contents")
    for comparison in source.nodes(ast.Compare) if source.role != "test" else ():
        left = comparison.left
        is_nan_test = isinstance(comparison.ops[0], ast.NotEq | ast.Eq) and isinstance(left, ast.Name)
        if not is_nan_test and is_same_code(left, comparison.comparators[0]) and is_name_or_attribute(left):
            yield Hit(comparison, f"`{format_node(left)}` is compared with itself", category="hardening")


@PASS.rule(
    Python,
    name="string-for-tuple",
    why="Parentheses alone make no tuple, so every substring matches, including the empty string.",
    remedy="Add a comma to make it a tuple, or compare with `==`.",
    bad="def is_admin(role):\n    return role in ('admin')\n",
    good="def is_admin(role):\n    return role in ('admin',)\n",
)
def check_string_for_tuple(source: Python) -> Hits:
    """The right operand of `in` is a word in parentheses, with no comma."""
    for comparison in source.nodes(ast.Compare):
        right = comparison.comparators[0]
        text = get_string_value(right) or ""
        if isinstance(comparison.ops[0], ast.In | ast.NotIn) and len(text) > 1 and any(map(str.isalpha, text)):
            prefix = source.lines[right.lineno - 1].encode()[: right.col_offset]
            if prefix.rstrip().endswith(b"("):
                yield Hit(comparison, f"`({text!r})` is a string, not a tuple")


def _is_own_method(source: Python, attribute: ast.Attribute) -> bool:
    """Return whether `attribute` is `self.name` for an undecorated method that the class never rebinds."""
    if get_dotted_name(attribute.value) != "self":
        return False
    owner = next((outer for outer in source.iter_ancestors(attribute) if isinstance(outer, ast.ClassDef)), None)
    methods = (
        [node for node in owner.body if isinstance(node, FUNCTIONS) and node.name == attribute.attr] if owner else []
    )
    if not owner or not methods or any(method.decorator_list for method in methods):
        return False
    is_wrapped = any(name.id == attribute.attr for name in source.find_descendants(owner, ast.Name))
    return not is_wrapped and not find_bindings(source, attribute)


@PASS.rule(
    Python,
    name="method-not-called",
    cwe=480,
    why="A bound method is always true, so the test never fails.",
    bad="from pathlib import Path\nif Path('notes').exists:\n    read()\n",
    good="from pathlib import Path\nif Path('notes').exists():\n    read()\n",
    aliases="using-constant-test missing-parentheses-for-call-in-test",
    remedy="Call it.",
)
def check_method_not_called(source: Python) -> Hits:
    """A predicate of a string, path, thread or event, or (hardening) a method of `self`, is tested but not called."""
    method_names = PREDICATES | {function.name for function in source.functions}
    for attribute in source.nodes(ast.Attribute):
        if attribute.attr not in method_names or not _is_truth_tested(source, attribute):
            continue
        message = f"`{format_node(attribute)}` is tested without being called"
        if attribute.attr in PREDICATES_BY_TYPE.get(infer_type(source, attribute.value), ()):
            yield Hit(attribute, message)
        elif attribute.attr in PREDICATES_BY_TYPE["str"] or _is_own_method(source, attribute):
            yield Hit(attribute, message, category="hardening")


def _iter_discarded_values(source: Python) -> Iterator[tuple[ast.expr, bool]]:
    """Yield each expression statement that appears to have no effect, and whether that is certain."""
    for statement in source.nodes(ast.Expr):
        match statement.value:
            case ast.Compare(ops=[ast.Eq() | ast.Is()]) as comparison:
                yield comparison, True
            case ast.Compare() | ast.Attribute() as value:  # an operator or a property may have a side effect
                yield value, False
            case ast.Call() as call if source.dotted(call.func) in PURE_FUNCTIONS:
                is_shadowed = isinstance(call.func, ast.Name) and find_bindings(source, call.func)
                if not is_shadowed:
                    yield call, True
            case ast.Call(func=ast.Attribute(receiver, method)) as call:
                for type_name, methods in PURE_METHODS_BY_TYPE.items():
                    if method in methods and infer_type(source, receiver) == type_name:
                        yield call, True
                        break
                else:
                    if method in STRING_ONLY_METHODS:
                        yield call, False


@PASS.rule(
    Python,
    name="result-discarded",
    cwe=1164,
    aliases="B015 B018 pointless-statement expression-not-assigned W0104 W0106",
    why="The statement computes a value and discards it; an assignment, `return` or call is missing.",
    bad="def clean(name: str):\n    name.strip()\n    return name\n",
    roles="main example",
    remedy="Assign, return or call it, or delete the line.",
    good="def clean(name):\n    name = name.strip()\n    return name\n",
)
def check_result_discarded(source: Python) -> Hits:
    """A statement is only a comparison, an attribute or a call of a pure function, outside a notebook and any block
    that expects an exception. It is hardening where the type is unknown, and so a side effect is possible.
    """
    if "marimo" in source.imports.values():  # the last expression of a cell is its output
        return
    for value, is_certain in _iter_discarded_values(source):
        if not expects_failure(source, value):
            yield Hit(
                value,
                f"The value of `{format_node(value)}` is discarded",
                category="defect" if is_certain and source.role == "main" else "hardening",
            )


@PASS.rule(
    Python,
    name="result-is-none",
    cwe=476,
    why="Methods that modify a list, dict or set in place return None.",
    bad="names = list(users)\nnames = names.sort()\n",
    aliases="assignment-from-no-return assignment-from-none",
    remedy="Call it on a line of its own, or use a form that returns a value, such as `sorted`.",
    good="names = sorted(names)\n",
)
def check_result_is_none(source: Python) -> Hits:
    """The result of `random.shuffle`, or of an in-place method of a list, dict or set, is assigned or iterated over."""
    for call in source.find_calls_by_name("shuffle", *IN_PLACE_METHODS):
        parent = source.parent(call)
        if not isinstance(parent, ast.Assign | ast.For | ast.comprehension | ast.Return):
            continue
        receiver = get_receiver(call)
        if isinstance(parent, ast.Return) and receiver and is_name_or_attribute(receiver):
            continue  # a delegating method, whose caller can see the change
        message = f"`{format_node(call)}` returns None"
        if source.dotted(call.func) == "random.shuffle" or infer_type(source, receiver) in ("list", "dict", "set"):
            yield Hit(call, message)
        elif (
            get_unqualified_name(call) == "sort"
            and not call.args
            and isinstance(parent, ast.Assign)
            and receiver
            and is_same_code(parent.targets[0], receiver)
        ):
            yield Hit(call, f"{message} for a list", category="hardening")


@PASS.rule(
    Python,
    name="find-as-condition",
    cwe=253,
    why="`str.find` returns -1, which is true, for no match, and 0, which is false, for a match at the start.",
    bad="if input().find('error'):\n    report()\n",
    remedy="Use `in`, or compare the result with -1.",
    good="if 'error' in line:\n    report(line)\n",
)
def check_find_as_condition(source: Python) -> Hits:
    """The result of `find` or `rfind` is used as a condition, on a string or with an argument that is no tag name."""
    for call in source.find_calls_by_name("find", "rfind"):
        if len(call.args) != 1 or not _is_truth_tested(source, call):
            continue
        message = f"`{format_node(call)}` is true when there is no match"
        text = get_string_value(call.args[0])
        if infer_type(source, get_receiver(call)) == "str":
            yield Hit(call, message)
        elif text and (" " in text or not any(map(str.isalpha, text))):
            yield Hit(call, message, category="hardening")
