"""External values that are used without validation."""

import ast
import re

from pytest_upkeep.analysis.python.ast_helpers import format_node, get_receiver, get_unqualified_name, is_same_code
from pytest_upkeep.analysis.python.control_flow import LOOPS, is_exception_caught, iter_enclosing_nodes
from pytest_upkeep.analysis.python.dataflow import find_reaching_bindings, get_scope, resolve_values
from pytest_upkeep.analysis.python.input_origins import (
    Origin,
    find_origin,
    find_unchecked_dereference,
    is_tested_before,
    iter_derivation,
)
from pytest_upkeep.api import Hit, Hits, Python
from pytest_upkeep.sources.python import get_argument, get_string_value

from .definition import PASS

OPTIONAL_HEADER = re.compile(
    r"(?i)(http_)?(content.(length|type|disposition|encoding)|etag|last.modified|retry.after|user.agent|referer|origin"
    r"|authorization|accept(.\w+)?|x.forwarded.\w+)"
)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
BRANCHING_NODES = (*COMPREHENSIONS, *LOOPS, ast.IfExp, ast.BoolOp, ast.If, ast.Match, ast.Try, ast.With)
SEARCH_FUNCTIONS = ("glob", "findall", "listdir", "find_all", "xpath")


def _find_unhandled_dereference(source: Python, call: ast.Call) -> ast.expr | None:
    use = find_unchecked_dereference(source, call)
    if use and not any(is_exception_caught(source, use, name) for name in ("AttributeError", "TypeError")):
        return use
    return None


@PASS.rule(
    Python,
    name="empty-yaml",
    category="hardening",
    cwe=476,
    why="A YAML file that is empty, or has only comments, loads as None.",
    remedy="Check that the result is a mapping; `or {}` covers an empty file.",
    bad="import yaml\n\ndef port(file):\n    settings = yaml.safe_load(file)\n    return settings.get('port')\n",
    good="import yaml\n\ndef port(file):\n    settings = yaml.safe_load(file) or {}\n    return settings.get('port')\n",
)
def check_empty_yaml(source: Python) -> Hits:
    """The first use of a loaded YAML document raises for None, and no handler catches that."""
    for call in source.calls("yaml.safe_load", "yaml.load", "yaml.full_load"):
        if use := _find_unhandled_dereference(source, call):
            yield Hit(use, "The loaded document is used without checking that it is not None")


@PASS.rule(
    Python,
    name="match-not-checked",
    category="hardening",
    cwe=476,
    why="Text that does not match gives only \"'NoneType' object has no attribute 'group'\".",
    remedy="Test the result first, and report the expected format and the actual text.",
    bad="import re\nversion = re.search(r'[\\d.]+', output).group()\n",
    good="import re\nif match := re.search(r'[\\d.]+', output):\n    version = match.group()\n",
)
def check_match_not_checked(source: Python) -> Hits:
    """The first use of the result of `match`, `search` or `fullmatch` raises for None, and no handler catches that."""
    for call in source.find_calls_by_name("match", "search", "fullmatch"):
        is_module_function = source.dotted(call.func).startswith("re.")
        subject = get_argument(call, "string", int(is_module_function))
        use = _find_unhandled_dereference(source, call)
        if not subject or not use or is_tested_before(source, call, subject):
            continue
        if is_module_function or get_unqualified_name(source.parent(use)) in ("group", "groups", "groupdict", "span"):
            yield Hit(use, f"The pattern may not match `{format_node(subject)}`")


@PASS.rule(
    Python,
    name="missing-value-used",
    category="hardening",
    cwe=476,
    why="`get` returns None for a missing key, and the next operation fails without naming the key.",
    remedy="Pass a default, or reject the missing value with an error that names it.",
    bad="import os\npaths = os.environ.get('PLUGINS').split(':')\n",
    good="import os\npaths = os.environ.get('PLUGINS', '').split(':')\n",
)
def check_missing_value_used(source: Python) -> Hits:
    """`get` with no default reads the environment, a request or a response, and the first use of its result raises
    for None. No earlier condition tests the key, and no handler catches the error."""
    for call in source.find_calls_by_name("get", "getenv"):
        key = get_string_value(call.args[0]) if len(call.args) == 1 and not call.keywords else None
        if not key or source.dotted(call.func) in ("requests.get", "httpx.get"):
            continue
        origin = find_origin(source, call.func)
        use = _find_unhandled_dereference(source, call) if origin else None
        if use and not is_tested_before(source, call, call.args[0]):
            yield Hit(use, f"`{key[:60]}` may be missing from {origin}, and is used without a check for None")


def _is_unchecked_lookup(source: Python, node: ast.Subscript) -> bool:
    if not isinstance(node.ctx, ast.Load) or is_exception_caught(source, node, "KeyError"):
        return False
    return not is_tested_before(source, node, node.slice)


@PASS.rule(
    Python,
    name="optional-header-required",
    category="hardening",
    cwe=20,
    why="HTTP allows the peer to omit this header, and proxies and chunked responses often do.",
    remedy="Read it with `get`, and handle its absence.",
    bad="size = int(response.headers['Content-Length'])\n",
    good="size = int(response.headers.get('Content-Length', 0))\n",
)
def check_optional_header_required(source: Python) -> Hits:
    """The `headers` or `META` attribute of another object is indexed with the name of an optional HTTP header. No
    earlier condition tests the name, and no handler catches KeyError."""
    for node in source.nodes(ast.Subscript):
        match node:
            case ast.Subscript(ast.Attribute(owner, "headers" | "META"), ast.Constant(str(name))):
                is_own = get_unqualified_name(owner) == "self"
                if OPTIONAL_HEADER.fullmatch(name) and not is_own and _is_unchecked_lookup(source, node):
                    yield Hit(node, f"The header `{name}` may be missing")


@PASS.rule(
    Python,
    name="response-key-assumed",
    category="hardening",
    cwe=20,
    why="An error response or a changed API gives a KeyError that hides what the server sent.",
    remedy="Validate the body, or handle the missing key with an error that includes the response.",
    bad="token = session.post(URL).json()['token']\n",
    good="body = session.post(URL).json()\nif 'token' in body:\n    token = body['token']\n",
)
def check_response_key_assumed(source: Python) -> Hits:
    """The result of a `json()` method is indexed with a string. No earlier condition tests the key, and no handler
    catches KeyError. All lookups in one body are one finding."""
    for node in source.nodes(ast.Subscript) if "json" in source.called_names else ():
        key = get_string_value(node.slice)
        for value in resolve_values(source, node.value) if key else ():
            body = value.value if isinstance(value, ast.Await) else value
            is_json = isinstance(body, ast.Call) and get_receiver(body) and get_unqualified_name(body) == "json"
            if is_json and find_origin(source, body) is Origin.RESPONSE and _is_unchecked_lookup(source, node):
                message = f"{key!r:.60} may be missing from the response"
                yield Hit(node, message, cause=f"{source.path}:{body.lineno}")
                break


@PASS.rule(
    Python,
    name="conversion-not-checked",
    category="hardening",
    cwe=248,
    why="Malformed input causes a traceback or a server error, not a clear rejection.",
    remedy="Catch ValueError, and reject the value with an error that names it.",
    bad="age = int(input('Age? '))\n",
    good="try:\n    age = int(input('Age? '))\nexcept ValueError:\n    age = None\n",
)
def check_conversion_not_checked(source: Python) -> Hits:
    """`int`, `float` or `json.loads` gets a request value, the user's input, or a `Retry-After` header, which may be
    a date. No earlier condition tests the value, and no handler catches ValueError."""
    for call in source.calls("int", "float", "json.loads"):
        if not call.args or any(is_exception_caught(source, call, name) for name in ("ValueError", "JSONDecodeError")):
            continue
        value = call.args[0]
        origin = find_origin(source, value)
        keys = (
            step.args[0] if isinstance(step, ast.Call) and step.args else getattr(step, "slice", None)
            for step in iter_derivation(source, value)
        )
        if origin not in (Origin.REQUEST, Origin.USER_INPUT):
            is_retry_after = any((get_string_value(key) or "").lower() == "retry-after" for key in keys)
            origin = Origin.RESPONSE if is_retry_after else None
        if origin and not is_tested_before(source, call, value):
            yield Hit(call, f"`{format_node(call)}` raises on malformed text from {origin}")


@PASS.rule(
    Python,
    name="assert-validates-input",
    category="hardening",
    aliases="S101 B101",
    cwe=617,
    why="`python -O` removes the check, and otherwise the user gets a bare AssertionError.",
    remedy="Use `if`, and raise an error that describes the problem.",
    bad="import sys\nassert len(sys.argv) == 2\n",
    good="import sys\nif len(sys.argv) != 2:\n    sys.exit('usage: run FILE')\n",
)
def check_assert_validates_input(source: Python) -> Hits:
    """An `assert` tests a value from outside the program. Type narrowing, by `isinstance`, `is not` or a bare
    attribute, is exempt."""
    for node in source.nodes(ast.Assert):
        match node.test:
            case ast.Call(func=ast.Name(id="isinstance")) | ast.Compare(ops=[ast.IsNot()]) | ast.Attribute():
                continue
        operands = [*source.find_descendants(node.test, ast.Name), *source.find_descendants(node.test, ast.Attribute)]
        origin = next(filter(None, (find_origin(source, operand) for operand in operands)), None)
        if origin and not is_exception_caught(source, node, "AssertionError"):
            yield Hit(node, f"`assert` validates a value from {origin}")


@PASS.rule(
    Python,
    name="value-holds-separator",
    category="hardening",
    cwe=20,
    why="Values such as URLs, passwords and base64 can contain the separator, and then unpacking raises ValueError.",
    remedy="Split once, with `split(separator, 1)` or `partition`.",
    bad="def parse(pair):\n    key, value = pair.split('=')\n    return key, value\n",
    good="def parse(pair):\n    key, value = pair.split('=', 1)\n    return key, value\n",
)
def check_value_holds_separator(source: Python) -> Hits:
    """The result of `split` on `=`, `:` or `.`, with no `maxsplit`, is unpacked into two targets, in a function that
    never calls `count`."""
    for call in source.find_calls_by_name("split"):
        match call, source.parent(call):
            case ast.Call(args=[ast.Constant("=" | ":" | ": " | "." as separator)], keywords=[]), ast.Assign(
                targets=[ast.Tuple(elts=[_, _] as targets)]
            ):
                is_starred = any(isinstance(target, ast.Starred) for target in targets)
                if not is_starred and not get_scope(source, call).find_calls("count"):
                    yield Hit(call, f"`{format_node(call)}` cannot be unpacked if the text has a second `{separator}`")


def _may_be_empty(source: Python, value: ast.expr) -> bool:
    if isinstance(value, ast.Subscript):
        return get_string_value(value.slice) is not None and find_origin(source, value) is Origin.RESPONSE
    if not isinstance(value, ast.Call):
        return False
    name = get_unqualified_name(value)
    if name in ("list", "sorted") and value.args:
        return _may_be_empty(source, value.args[0])
    splits_on_whitespace = name == "splitlines" or (name == "split" and not value.args)
    return name in SEARCH_FUNCTIONS or (splits_on_whitespace and find_origin(source, value) is not None)


@PASS.rule(
    Python,
    name="first-of-nothing",
    category="hardening",
    cwe=129,
    why="The result can be empty, and the IndexError does not say what was searched for.",
    remedy="Handle the empty case first, with a message that says what was not found.",
    bad="import glob\nwheel = glob.glob('dist/*.whl')[0]\n",
    good="import glob\nwheels = glob.glob('dist/*.whl')\nif wheels:\n    wheel = wheels[0]\n",
)
def check_first_of_nothing(source: Python) -> Hits:
    """Index 0 or -1 is read from a search result, a list in a response, or the words or lines of external text. No
    earlier condition tests the list, and no handler catches IndexError."""
    for node in source.nodes(ast.Subscript):
        match node:
            case ast.Subscript(slice=ast.Constant(0) | ast.UnaryOp(ast.USub(), ast.Constant(1)), ctx=ast.Load()):
                if not any(_may_be_empty(source, value) for value in resolve_values(source, node.value)):
                    continue
                subjects = (node.value, getattr(node.value, "slice", node.value))
                if not is_exception_caught(source, node, "IndexError") and not is_tested_before(
                    source, node, *subjects
                ):
                    yield Hit(node, f"`{format_node(node.value)}` may be empty")


@PASS.rule(
    Python,
    name="key-checked-too-late",
    category="hardening",
    cwe=696,
    why="The function allows for a missing key, but only after a lookup that would raise KeyError.",
    remedy="Test for the key before the first lookup, or read it with `get`.",
    bad="def label(item):\n    name = item['name']\n    if 'name' in item:\n        return name\n",
    good="def label(item):\n    if 'name' in item:\n        return item['name']\n",
)
def check_key_checked_too_late(source: Python) -> Hits:
    """A function's first use of a variable with a string key is an unconditional lookup, and it later tests whether
    the same object has that key. It removes no key in between."""
    for test in source.nodes(ast.Compare):
        match test:
            case ast.Compare(ast.Constant(str()) as key, [ast.In() | ast.NotIn()], [ast.Name() as mapping]):
                lookup = _find_first_lookup(source, mapping, key)
                if lookup and not isinstance(source.parent(test), ast.Assert):
                    yield Hit(lookup, f"`{format_node(lookup)}` is read before the test for that key")


def _find_first_lookup(source: Python, mapping: ast.Name, key: ast.Constant) -> ast.Subscript | None:
    """Return an unconditional `mapping[key]` that precedes `mapping` and any other use of it with `key`."""
    scope = get_scope(source, mapping)
    for reference in scope.get_references(mapping.id):
        parent = source.parent(reference)
        if isinstance(parent, ast.Compare):
            return None
        if isinstance(parent, ast.Subscript) and is_same_code(parent.slice, key):
            break
    else:
        return None
    enclosing = [outer for outer, _ in iter_enclosing_nodes(source, parent)]
    is_unconditional = not any(isinstance(outer, BRANCHING_NODES) for outer in enclosing)
    is_same_object = find_reaching_bindings(source, reference) == find_reaching_bindings(source, mapping)
    removes_keys = bool(scope.find_calls("pop", "clear")) or bool(source.find_descendants(scope.node, ast.Delete))
    return parent if type(parent.ctx) is ast.Load and is_unconditional and is_same_object and not removes_keys else None
