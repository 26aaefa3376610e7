"""Logging calls that lose their message, and leftover debugging code."""

import ast
import re

from pytest_upkeep.analysis.python.ast_helpers import (
    format_node,
    get_dotted_name,
    get_receiver,
    get_unqualified_name,
    is_conditional,
)
from pytest_upkeep.analysis.python.control_flow import get_enclosing_conditions, is_in_failure_path
from pytest_upkeep.analysis.python.dataflow import resolve_values
from pytest_upkeep.analysis.source_cache import cache_per_source
from pytest_upkeep.api import Hit, Hits, Pass, Python, code_with
from pytest_upkeep.sources.file_types import is_auxiliary
from pytest_upkeep.sources.python import get_argument, get_string_value

PASS = Pass(
    "p09",
    "observability",
    scope="code that logs or prints",
    applies=code_with("log", "LOG", "print", "echo "),
    brief="Imagine this failed last night and only its output is left. Report failures and fallbacks that leave no "
    "trace, messages that omit the file, key or cause, levels that bury an error or cry wolf, and debugging output "
    "that reaches users. Do not ask for logging where nothing would be learnt.",
)

LEVELS = ("debug", "info", "warning", "warn", "error", "exception", "critical")
COMMAND_LINE_MODULES = frozenset({"argparse", "optparse", "click", "typer", "docopt", "fire", "cmd", "invoke"})
PLACEHOLDER = re.compile(r"%(\(\w+\))?[-+#0]*(\*|\d*)(?:\.(\*|\d+))?[sdrfixXeEgGoca]")


def _is_standard_logger(source: Python, receiver: ast.expr | None) -> bool:
    """Return whether `receiver` is the `logging` module or a result of `logging.getLogger`."""
    if source.dotted(receiver) == "logging":
        return True
    values = resolve_values(source, receiver)
    return bool(values) and all(
        isinstance(value, ast.Call) and source.dotted(value.func) == "logging.getLogger" for value in values
    )


def _get_literal_text(message: ast.expr) -> str:
    parts = message.values if isinstance(message, ast.JoinedStr) else [message]
    return "".join(get_string_value(part) or "" for part in parts).replace("%%", "")


@cache_per_source
def _find_log_calls(source: Python) -> list[ast.Call]:
    """Return the calls on standard loggers, and on other objects that the file gives `%s` and arguments."""
    calls = [call for call in source.find_calls_by_name(*LEVELS) if call.args and get_receiver(call)]
    percent_style = {
        get_dotted_name(get_receiver(call))
        for call in calls
        if len(call.args) > 1 and "%s" in _get_literal_text(call.args[0])
    } - {""}
    return [
        call
        for call in calls
        if get_dotted_name(get_receiver(call)) in percent_style or _is_standard_logger(source, get_receiver(call))
    ]


def _count_calls_with_arguments(source: Python) -> int:
    return sum(len(call.args) > 1 or "%" in _get_literal_text(call.args[0]) for call in _find_log_calls(source))


@PASS.rule(
    Python,
    name="log-arguments",
    cwe=685,
    count_sites=_count_calls_with_arguments,
    why="Logging cannot format the record, so it prints its own traceback and the message is lost.",
    roles="main example test",
    aliases="PLE1205 PLE1206 logging-too-many-args logging-too-few-args E1205 E1206",
    remedy="Give the message one `%s` for each argument.",
    bad="import logging\nlogging.info('Saved', path)\n",
    good="import logging\nlogging.info('Saved %s', path)\n",
)
def check_log_arguments(source: Python) -> Hits:
    """The number of `%` placeholders in a log message differs from the number of arguments. It is hardening if the
    message has braces, which a project's own logger class may format.
    """
    for call in _find_log_calls(source):
        message, *arguments = call.args
        text = _get_literal_text(message)
        fields = PLACEHOLDER.findall(text)
        if not text or any(isinstance(argument, ast.Starred) for argument in arguments):
            continue
        if len(fields) == len(arguments) or any(key or "*" in (width, precision) for key, width, precision in fields):
            continue
        if arguments or (isinstance(message, ast.Constant) and re.search(r"%[sdr]\b", text)):
            is_brace_style = "{" in text and not fields and source.dotted(get_receiver(call)) != "logging"
            yield Hit(
                call,
                f"The message has {len(fields)} `%` placeholder(s) for {len(arguments)} argument(s)",
                category="hardening" if is_brace_style else "defect",
            )


@PASS.rule(
    Python,
    name="deprecated-warn",
    cwe=477,
    why="`warn` is a deprecated alias, and raises wherever warnings are errors.",
    aliases="G010 PGH002 deprecated-method",
    remedy="Call `warning`.",
    bad="import logging\nlogging.warn('Disk is full')\n",
    good="import logging\nlogging.warning('Disk is full')\n",
)
def check_deprecated_warn(source: Python) -> Hits:
    """`warn` is called on the `logging` module or on a result of `logging.getLogger`."""
    for call in source.find_calls_by_name("warn"):
        if source.dotted(call.func) == "logging.warn" or _is_standard_logger(source, get_receiver(call)):
            yield Hit(call, f"`{format_node(call.func)}` is deprecated")


@PASS.rule(
    Python,
    name="root-logger",
    category="hardening",
    why="The record bypasses the module's level and handlers, and the call configures the root logger.",
    roles="main",
    aliases="LOG015",
    remedy="Log through the module's own logger.",
    bad="import logging\nlog = logging.getLogger(__name__)\ndef save():\n    logging.info('Saved')\n",
    good="import logging\nlog = logging.getLogger(__name__)\ndef save():\n    log.info('Saved')\n",
)
def check_root_logger(source: Python) -> Hits:
    """A module that has a named logger, and does not call `basicConfig`, logs through the root logger."""
    has_logger = any(
        call.args and not source.get_enclosing_function(call) for call in source.calls("logging.getLogger")
    )
    if has_logger and not source.calls("logging.basicConfig"):
        for call in source.calls(*(f"logging.{level}" for level in LEVELS)):
            yield Hit(call, f"`{format_node(call.func)}` bypasses this module's logger")


def _is_program(source: Python) -> bool:
    """Return whether `source` is an entry point, a maintainer's tool or part of a command-line interface."""
    if source.text.startswith("#!") or source.name in ("__main__.py", "setup.py") or is_auxiliary(source.path):
        return True
    if any(
        name.partition(".")[0] in COMMAND_LINE_MODULES or name.startswith("django.core.management")
        for name in source.imports.values()
    ):
        return True
    return any(get_dotted_name(comparison.left) == "__name__" for comparison in source.nodes(ast.Compare))


@PASS.rule(
    Python,
    name="configured-on-import",
    category="hardening",
    why="The importer's own later call of `basicConfig` is silently ignored.",
    roles="main",
    remedy="Configure logging in the program's entry point.",
    bad={"shop/__init__.py": "import logging\nlogging.basicConfig(level=logging.DEBUG)\n"},
    good={"shop/__init__.py": "import logging\ndef main():\n    logging.basicConfig(level=logging.DEBUG)\n"},
)
def check_configured_on_import(source: Python) -> Hits:
    """A module of a package, which is not a program, calls `logging.basicConfig` unconditionally at import."""
    for call in source.calls("logging.basicConfig"):
        is_in_package = source.name == "__init__.py" or any(node.level for node in source.nodes(ast.ImportFrom))
        if is_in_package and not (
            source.get_enclosing_function(call) or is_conditional(source, call) or _is_program(source)
        ):
            yield Hit(call, "Importing this module configures the root logger")


PASS.adopt(
    "broken-log-call",
    "G101 LOG002",
    condition="`extra` has a key that `LogRecord` reserves, or `getLogger` is given `__file__` or `__cached__`.",
    remedy="Get loggers with `logging.getLogger(__name__)`, and keep a record's own field names out of `extra`.",
    bad="import logging\nlogging.info('Saved', extra={'name': 'report'})\n",
    good="import logging\nlogging.info('Saved', extra={'file': 'report'})\n",
    why="The call raises, or makes a logger that the logging settings never reach.",
)


@PASS.rule(
    Python,
    name="breakpoint-left",
    uses="T100",
    severity="high",
    cwe=489,
    why="The program stops and waits for input from a terminal that may not exist.",
    roles="main example test",
    aliases="forgotten-debug-statement",
    remedy="Delete it.",
    bad="def save(item):\n    breakpoint()\n    item.save()\n",
    good="def save(item, debug):\n    if debug:\n        breakpoint()\n    item.save()\n",
)
def check_breakpoint_left(source: Python) -> Hits:
    """A debugger is started unconditionally with no arguments. It is hardening as the last statement of a function,
    whose purpose it may be.
    """
    reported_lines = {hit.line for hit in source.reported("T100")}
    for call in source.find_calls_by_name("breakpoint", "set_trace"):
        if call.lineno in reported_lines and not call.args and not get_enclosing_conditions(source, call):
            function = source.get_enclosing_function(call)
            is_last = function is not None and function.body[-1] is source.parent(call)
            yield Hit(
                call,
                f"`{format_node(call)}` stops the program in a debugger",
                category="hardening" if is_last else "defect",
            )


def _count_output_calls(source: Python) -> int:
    return len(source.calls("print", "pprint.pprint")) + len(_find_log_calls(source))


def _has_self_documenting_field(call: ast.Call) -> bool:
    """Return whether the first argument of `call` starts with a field such as `{value=}`."""
    match call.args[0]:
        case ast.JoinedStr(values=[ast.Constant(value=str(label)), ast.FormattedValue(value=value), *_]):
            return label.replace(" ", "") == f"{format_node(value)}="
    return False


@PASS.rule(
    Python,
    name="debug-print",
    category="hardening",
    cwe=489,
    count_sites=_count_output_calls,
    why="Output meant for the author reaches users, and breaks programs that read the stream.",
    roles="main",
    aliases="T201 T203",
    remedy="Delete it, or log it at debug level.",
    bad="def match(word):\n    print(f'{word=}')\n    return word.lower()\n",
    good="def greet(word):\n    print(f'Hello, {word}')\n",
)
def check_debug_print(source: Python) -> Hits:
    """A function prints `f"{value=}"`, or prints to standard output in library code: outside a program and an error
    handler, in a module that logs or a function that returns a value.
    """
    calls = [call for call in source.calls("print", "pprint.pprint") if call.args]
    is_library = bool(calls) and not _is_program(source)
    returning = (
        {source.get_enclosing_function(node) for node in source.nodes(ast.Return) if node.value}
        if is_library
        else set()
    )
    for call in calls:
        function = source.get_enclosing_function(call)
        stream = (
            get_argument(call, "file") if get_unqualified_name(call) == "print" else get_argument(call, "stream", 1)
        )
        if not function or stream or is_in_failure_path(source, call):
            continue
        if _has_self_documenting_field(call):
            yield Hit(call, f"`{format_node(call)}` prints debugging output")
        elif is_library and (function in returning or _find_log_calls(source)):
            yield Hit(call, f"`{format_node(call)}` writes to standard output outside an entry point")
