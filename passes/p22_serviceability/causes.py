"""Errors that omit their cause."""

import ast
import re

lazy from tree_sitter import Node

from pytest_upkeep.analysis.error_output import EXIT_FUNCTIONS, get_preceding_statements, reports_failure
from pytest_upkeep.analysis.python.ast_helpers import (
    expects_failure,
    format_node,
    get_unqualified_name,
    is_constant,
    is_name_or_attribute,
)
from pytest_upkeep.analysis.python.control_flow import get_caught_names, get_covering_handlers
from pytest_upkeep.analysis.python.dataflow import find_reads
from pytest_upkeep.analysis.shell.statements import (
    get_command_arguments,
    get_command_name,
    get_functions,
    iter_final_commands,
    list_redirections,
)
from pytest_upkeep.api import Hit, Hits, Python, Shell
from pytest_upkeep.sources.python import get_argument, get_string_value
from pytest_upkeep.sources.shell import get_enclosing_statement

from .definition import PASS

GENERAL_EXCEPTIONS = {"Exception", "OSError", "IOError", "RequestException", "URLError", "YAMLError"}
TRACEBACK_FUNCTIONS = {"exception", "exc_info", "print_exc", "format_exc", "print_exception", "capture_exception"}
# Programs that have many causes of failure, and state the cause on standard error.
DIAGNOSING_PROGRAMS = (
    *("cp", "mv", "mkdir", "ln", "chmod", "chown", "tar", "unzip", "rsync", "scp", "mount", "curl", "wget"),
    *("make", "cmake", "pip", "pip3", "npm", "apt-get", "python", "python3", "node", "ruby", "perl"),
)


@PASS.rule(
    Python,
    name="cause-not-shown",
    category="hardening",
    cwe=778,
    aliases="TRY400",
    why="This exception has many possible causes, and the only record of the actual one is discarded.",
    remedy="Put the exception in the message, or use `logger.exception`.",
    bad="try:\n    save(path)\nexcept OSError:\n    log.error('Could not save %s', path)\n",
    good="try:\n    save(path)\nexcept OSError as error:\n    log.error('Could not save %s: %s', path, error)\n",
)
def check_cause_not_shown(source: Python) -> Hits:
    """A handler of a general exception such as `OSError` reports a failure or only exits with a number, and it does
    not raise, read the exception or output the traceback."""
    for handler in source.nodes(ast.ExceptHandler):
        exception_name = min(GENERAL_EXCEPTIONS & get_caught_names(handler), default="")
        if not exception_name or any(_keeps_cause(node, handler) for node in source.get_descendants(handler)):
            continue
        if report := next((statement for statement in handler.body if reports_failure(source, statement)), None):
            yield Hit(report, f"The message omits the `{exception_name}` that was caught")
        match handler.body:
            case [ast.Expr(ast.Call(function, [ast.Constant(int(status))]))]:
                if status and source.dotted(function) in EXIT_FUNCTIONS:
                    yield Hit(handler.body[0], f"The program exits on `{exception_name}` with no message")


def _keeps_cause(node: ast.AST, handler: ast.ExceptHandler) -> bool:
    match node:
        case ast.Raise() | ast.keyword(arg="exc_info" | "exception"):
            return True
        case ast.Name():
            return node.id == handler.name
    return isinstance(node, ast.Call) and get_unqualified_name(node) in TRACEBACK_FUNCTIONS


@PASS.rule(
    Python,
    name="output-not-shown",
    category="hardening",
    cwe=778,
    why="`CalledProcessError` shows only the command and its status, so the program's own error message is lost.",
    remedy="Show the captured output with the error, or do not capture stderr.",
    bad="import subprocess\ntry:\n    subprocess.run(command, check=True, capture_output=True)\n"
    "except subprocess.CalledProcessError as error:\n    raise SystemExit(f'Failed: {error}')\n",
    good="import subprocess\ntry:\n    subprocess.run(command, check=True, capture_output=True)\n"
    "except subprocess.CalledProcessError as error:\n    raise SystemExit(f'Failed: {error.stderr}')\n",
)
def check_output_not_shown(source: Python) -> Hits:
    """A checked process has its stderr captured, and the handler of `CalledProcessError` raises or reports a failure
    while using the output only in conditions. It is a note if the function has no handler."""
    for call in source.calls("subprocess.run", "subprocess.check_output"):
        if not _raises_with_captured_stderr(source, call):
            continue
        handlers = get_covering_handlers(source, call)
        if not handlers:
            yield Hit(call, "If the program fails, the traceback omits its stderr", category="note")
        for handler in handlers:
            last = handler.body[-1]
            fails = isinstance(last, ast.Raise) or any(reports_failure(source, node) for node in handler.body)
            if not fails or "CalledProcessError" not in get_caught_names(handler):
                continue
            attributes = source.find_descendants(handler, ast.Attribute)
            outputs = [node for node in attributes if node.attr in ("output", "stderr", "stdout")]
            if not any(_is_used(source, node) for node in outputs if get_unqualified_name(node.value) == handler.name):
                yield Hit(last, "The failure is reported without the output that was captured from the program")


def _raises_with_captured_stderr(source: Python, call: ast.Call) -> bool:
    is_check_output = source.dotted(call.func) == "subprocess.check_output"
    if not is_check_output and not is_constant(get_argument(call, "check"), True):
        return False
    stderr = get_unqualified_name(get_argument(call, "stderr"))
    if stderr == "STDOUT":
        return is_check_output or get_unqualified_name(get_argument(call, "stdout")) == "PIPE"
    return stderr == "PIPE" or is_constant(get_argument(call, "capture_output"), True)


def _is_used(source: Python, node: ast.AST, depth: int = 3) -> bool:
    """Return whether the value of `node`, or a variable that it is assigned to, is used outside a condition."""
    for outer in source.iter_ancestors(node):
        if isinstance(outer, ast.Compare) or getattr(outer, "test", None) is node:
            return False
        if isinstance(outer, ast.Assign) and isinstance(outer.targets[0], ast.Name) and depth:
            return any(_is_used(source, read, depth - 1) for read in find_reads(source, outer.targets[0])[:10])
        if isinstance(outer, ast.stmt):
            break
        node = outer
    return True


@PASS.rule(
    Python,
    name="value-not-named",
    category="hardening",
    why="The user learns that a value was rejected, and needs a debugger to learn which.",
    remedy="Put the value in the message, or its type if the value may be secret.",
    bad="if mode not in MODES:\n    raise ValueError('Unknown mode')\n",
    good="if mode not in MODES:\n    raise ValueError(f'Unknown mode: {mode!r}')\n",
)
def check_value_not_named(source: Python) -> Hits:
    """A branch that is taken when a variable fails `isinstance`, `in` or a chain of `==` tests only raises a built-in
    exception with a constant message."""
    for statement in source.nodes(ast.Raise):
        match statement.exc:
            case ast.Call(ast.Name("ValueError" | "TypeError" | "RuntimeError" | "Exception"), [message], []):
                value = _get_rejected_value(source, statement) if get_string_value(message) else None
                if value and is_name_or_attribute(value) and not expects_failure(source, statement):
                    yield Hit(statement, f"The message does not include the value or type of `{format_node(value)}`")


def _get_rejected_value(source: Python, statement: ast.Raise) -> ast.expr | None:
    branching = source.parent(statement)
    if not isinstance(branching, ast.If) or [statement] not in (branching.body, branching.orelse):
        return None
    test, is_test_false = branching.test, branching.orelse == [statement]
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        test, is_test_false = test.operand, not is_test_false
    match test:
        case ast.Call(ast.Name("isinstance"), [value, _]) | ast.Compare(value, [ast.Eq() | ast.In()]) if is_test_false:
            return value
        case ast.Compare(value, [ast.NotIn()]) if not is_test_false:
            return value
    return None


@PASS.rule(
    Python,
    name="empty-error",
    category="hardening",
    why="A general exception with no message gives the user no information.",
    remedy="State what failed, and for which value.",
    bad="if not name:\n    raise RuntimeError()\n",
    good="if not name:\n    raise RuntimeError('The name is empty')\n",
)
def check_empty_error(source: Python) -> Hits:
    """`Exception` or `RuntimeError` is raised with no message, no cause, no preceding report and no local handler."""
    for statement in source.nodes(ast.Raise):
        match statement:
            case ast.Raise(ast.Name(name) | ast.Call(ast.Name(name), []), None) if name in (
                "Exception",
                "RuntimeError",
            ):
                is_reported = any(reports_failure(source, node) for node in get_preceding_statements(source, statement))
                if not is_reported and not expects_failure(source, statement):
                    yield Hit(statement, f"`{name}` is raised with no message")


@PASS.rule(
    Shell,
    name="stderr-discarded",
    category="hardening",
    cwe=778,
    why="The script stops because the command failed, but has discarded the command's explanation.",
    remedy="Do not redirect stderr, or capture it and print it with the message.",
    bad='if ! tar xf "$archive" >/dev/null 2>&1; then\n  echo "Error: cannot unpack" >&2\n  exit 1\nfi\n',
    good='if ! command -v tar >/dev/null 2>&1; then\n  echo "Error: no tar" >&2\n  exit 1\nfi\n',
)
def check_stderr_discarded(source: Shell) -> Hits:
    """The stderr of a file, network or build command, or of an interpreter, goes to `/dev/null`, and the branch for its
    failure ends with a non-zero `exit`, itself or through a function."""
    functions = get_functions(source)
    for invocation in source.runs(*DIAGNOSING_PROGRAMS):
        if not re.search(r"[2&]>/dev/null|>/dev/null 2>&1", " ".join(list_redirections(invocation.node))):
            continue
        if invocation.has("V", "--version", "--help"):
            continue
        commands = list(iter_final_commands(_get_failure_branch(invocation.node)))
        commands += [*iter_final_commands(functions.get(get_command_name(command))) for command in commands]
        if any(get_command_name(node) == "exit" and get_command_arguments(node) != ["0"] for node in commands):
            yield Hit(invocation.line, f"A failure of `{invocation.name}` is fatal, but its stderr is discarded")


def _get_failure_branch(command: Node) -> Node | None:
    """Return the last statement that runs if `command` fails, where `||` or `if` tests it."""
    statement = get_enclosing_statement(command)
    if statement.type == "list":
        is_left_operand = command.end_byte <= statement.children[0].end_byte
        return statement.children[-1] if is_left_operand and statement.children[1].type == "||" else None
    block = statement.parent
    if not block or block.type != "if_statement" or block.named_children[0] != statement:
        return None
    children = [child for child in block.named_children if child.type != "comment"]
    if command.parent and command.parent.type == "negated_command":
        return [child for child in children if not child.type.endswith("_clause")][-1]
    return children[-1] if children[-1].type == "else_clause" else None
