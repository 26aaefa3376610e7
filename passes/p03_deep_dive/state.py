"""Values that are shared, modified or lost by accident."""

import ast

from pytest_upkeep.analysis.python.ast_helpers import format_node, get_dotted_name, get_receiver, get_unqualified_name
from pytest_upkeep.analysis.python.builtin_types import infer_type
from pytest_upkeep.analysis.python.control_flow import (
    LOOPS,
    always_exits,
    block_contains,
    get_block_position,
    iter_enclosing_nodes,
)
from pytest_upkeep.analysis.python.dataflow import find_reaching_bindings, get_scope
from pytest_upkeep.api import Hit, Hits, Python
from pytest_upkeep.sources.file_types import is_auxiliary

from .definition import PASS

GROWING_METHODS = ("append", "extend", "insert", "add", "update")
SHRINKING_METHODS = ("remove", "pop", "discard", "popitem")
VOLATILE_FUNCTIONS = (
    "time.time",
    "datetime.datetime.now",
    "datetime.datetime.utcnow",
    "datetime.datetime.today",
    "datetime.date.today",
    "django.utils.timezone.now",
    "uuid.uuid1",
    "uuid.uuid4",
)


def _find_default_use(source: Python, parameter: ast.arg) -> tuple[ast.expr, bool] | None:
    """Return a reference that modifies the default of `parameter` or lets it escape, and whether it grows it."""
    for reference in get_scope(source, parameter).get_references(parameter.arg):
        match source.parent(reference):
            case ast.Attribute(attr=method) if method in (*GROWING_METHODS, *SHRINKING_METHODS, "setdefault"):
                is_growth = method in GROWING_METHODS
            case ast.AugAssign(target=target) if target is reference:
                is_growth = True
            case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Return() | ast.Assign(targets=[ast.Attribute()]):
                is_growth = False
            case _:
                continue
        if any(binding.target is parameter for binding in find_reaching_bindings(source, reference)):
            return reference, is_growth
    return None


@PASS.rule(
    Python,
    name="shared-default",
    cwe=665,
    aliases="B006 dangerous-default-value W0102",
    why="A default is created once, so what one call adds to it is still there for the next.",
    remedy="Default to None, and make the object inside the function.",
    bad="def tag(name, tags=[]):\n    tags.append(name)\n    return tags\n",
    good="def tag(name, tags=[]):\n    return [*tags, name]\n",
)
def check_shared_default(source: Python) -> Hits:
    """A list, dict or set default is modified, returned or stored in an attribute. It is a defect if an empty default
    of a top-level function or method grows, and otherwise hardening.
    """
    for function in source.functions:
        arguments = function.args
        positional = zip(reversed(arguments.posonlyargs + arguments.args), reversed(arguments.defaults), strict=False)
        for parameter, default in (*positional, *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)):
            if (
                not default
                or isinstance(default, ast.Constant | ast.Name | ast.Attribute)
                or infer_type(source, default) not in ("list", "dict", "set")
            ):
                continue
            if use := _find_default_use(source, parameter):
                reference, is_growth = use
                is_certain = (
                    is_growth
                    and not source.get_enclosing_function(function)
                    and not source.find_descendants(default, ast.Constant)
                )
                effect = "modifies" if is_growth else "modifies or exposes"
                message = (
                    f"The default of `{parameter.arg}` is shared by all calls, and line {reference.lineno} {effect} it"
                )
                yield Hit(default, message, category="defect" if is_certain else "hardening")


def _get_iterated_name(iterable: ast.expr) -> str:
    """Return the name of the collection that `iterable` is a live view of."""
    match iterable:
        case ast.Call(func=ast.Name(id="enumerate"), args=[collection, *_]):
            return _get_iterated_name(collection)
        case ast.Call(func=ast.Attribute(value=collection, attr="items" | "keys" | "values")):
            return get_dotted_name(collection)
    return get_dotted_name(iterable)


def _find_continuing_loop(source: Python, collection: ast.expr) -> ast.For | None:
    """Return the enclosing loop over `collection`, if it continues after the statement of `collection`."""
    name = get_dotted_name(collection)
    for outer, child in iter_enclosing_nodes(source, collection) if name not in ("", "self") else ():
        if isinstance(child, ast.stmt):
            block, _ = get_block_position(source, child)
            if always_exits(source, block) and not isinstance(block[-1], ast.Continue):
                return None
        if isinstance(outer, ast.For) and _get_iterated_name(outer.iter) == name and block_contains(outer.body, child):
            return outer
    return None


@PASS.rule(
    Python,
    name="shrunk-while-iterated",
    why="A list skips the next item after each removal, and a dict or a set raises RuntimeError.",
    aliases="B909 modified-iterating-list modified-iterating-dict",
    remedy="Loop over a copy, such as `list(items)`, or build a new collection.",
    bad="for job in jobs:\n    if job.done:\n        jobs.remove(job)\n",
    good="for job in list(jobs):\n    if job.done:\n        jobs.remove(job)\n",
)
def check_shrunk_while_iterated(source: Python) -> Hits:
    """A loop removes items from the collection that it iterates over, and continues. It is hardening unless the
    collection is known to be a list, dict or set, or the method is `remove`.
    """
    removals = [
        (get_receiver(call), get_unqualified_name(call)) for call in source.find_calls_by_name(*SHRINKING_METHODS)
    ]
    for statement in source.nodes(ast.Delete):
        removals += [(target.value, "del") for target in statement.targets if isinstance(target, ast.Subscript)]
    for collection, operation in removals:
        if collection and (loop := _find_continuing_loop(source, collection)):
            is_certain = infer_type(source, collection) in ("list", "dict", "set") or operation == "remove"
            message = f"`{format_node(collection)}` loses items while the loop on line {loop.lineno} iterates over it"
            yield Hit(collection, message, category="defect" if is_certain else "hardening")


@PASS.rule(
    Python,
    name="frozen-default",
    roles="main example",
    cwe=665,
    why="A default is evaluated once, so every call gets the same time or identifier.",
    aliases="B008",
    remedy="Default to None, and read the clock inside the function.",
    bad="import time\ndef stamp(when=time.time()):\n    return when\n",
    good="import time\ndef stamp(clock=time.time):\n    return clock()\n",
)
def check_frozen_default(source: Python) -> Hits:
    """The default of a parameter of a top-level function or method reads the clock or generates a UUID. It is
    hardening in examples and tools, whose processes are short-lived.
    """
    for call in source.calls(*VOLATILE_FUNCTIONS):
        owner = next(
            outer for outer in source.iter_ancestors(call) if isinstance(outer, ast.arguments | ast.Lambda | ast.stmt)
        )
        function = source.parent(owner)
        if isinstance(owner, ast.arguments) and function and not source.get_enclosing_function(function):
            message = f"`{format_node(call)}` runs only once, when the function is defined"
            yield Hit(call, message, category="hardening" if is_auxiliary(source.path) else "defect")


@PASS.rule(
    Python,
    name="accidental-tuple",
    category="hardening",
    why="A comma at the end of the line turns the value into a tuple.",
    roles="main example",
    aliases="COM818 trailing-comma-tuple",
    remedy="Delete the comma, or add brackets if a tuple is meant.",
    bad="def setup(self, host):\n    self.host = host,\n",
    good="def setup(self, host):\n    self.hosts = (host,)\n",
)
def check_accidental_tuple(source: Python) -> Hits:
    """A tuple of one item, with no parentheses, is assigned to a variable or an attribute."""
    for node in source.nodes(ast.Tuple):
        match source.parent(node):
            case ast.Assign(targets=[ast.Name() | ast.Attribute() as target], value=ast.Tuple(elts=[item])) if (
                node.lineno,
                node.col_offset,
            ) == (item.lineno, item.col_offset):
                yield Hit(node, f"`{get_unqualified_name(target)}` becomes a tuple of one item")


@PASS.rule(
    Python,
    name="retry-result-lost",
    category="hardening",
    cwe=252,
    why="The result of the recursive call is discarded, so that path returns None.",
    roles="main example",
    aliases="RET503 inconsistent-return-statements",
    remedy="Put `return` before the call.",
    bad="def ask():\n    if answer := input():\n        return answer\n    ask()\n",
    good="def ask():\n    if answer := input():\n        return answer\n    return ask()\n",
)
def check_retry_result_lost(source: Python) -> Hits:
    """A function that returns a value elsewhere ends with a call of itself, as a statement outside any loop."""
    functions = {(function.name, function.end_lineno): function for function in source.functions}
    for call in source.find_calls_by_name(*{name for name, _ in functions}):
        function = functions.get((get_unqualified_name(call), call.end_lineno))
        if not function or get_dotted_name(call.func) not in (function.name, f"self.{function.name}"):
            continue
        ancestors = [outer for outer, _ in iter_enclosing_nodes(source, call) if not isinstance(outer, ast.Await)]
        if (
            not ancestors
            or not isinstance(ancestors[0], ast.Expr)
            or any(isinstance(outer, LOOPS) for outer in ancestors)
        ):
            continue
        returns = [
            node
            for node in source.find_descendants(function, ast.Return)
            if source.get_enclosing_function(node) is function
        ]
        if any(node.value and not isinstance(node.value, ast.Constant) for node in returns):
            yield Hit(call, f"The result of `{format_node(call)}` is not returned")
