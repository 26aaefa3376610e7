"""Messages that report a failure, and the statements that print them, in Python and in shell."""

import ast
import re
from typing import Literal

lazy from tree_sitter import Node

from ..sources.python import Python, get_argument, get_string_value
from ..sources.shell import get_node_text
from .python.ast_helpers import get_receiver, get_unqualified_name, is_constant
from .python.control_flow import get_block_position
from .shell.statements import get_command, get_command_name

EXIT_FUNCTIONS = ("sys.exit", "exit", "quit", "SystemExit")
PRINT_FUNCTIONS = ("print", "rich.print", "click.echo", "click.secho", "typer.echo", "typer.secho")
PRINT_COMMANDS = ("echo", "printf")

_ERROR_LOG_METHODS = ("error", "critical", "fatal", "exception")
_MAX_MESSAGE_LENGTH = 300
_FORMATTING = r"\\(?:033|e|x1b)\[[\d;]*m|\x1b\[[\d;]*m|\\+[nt]|\$\{?\w+\}?|%[sb]|\{\w*\}"
_LABEL = r"(?i)\W*(?:[\w.-]+: )?(error|fatal|critical|warning|warn)\b\W*?(?:[:!\]]|\s-\s)"
_FAILURE = (
    r"(?i)\W*(?:[\w.-]+: )?(?:error\b(?! (?:log|count|rate|code))|fatal|failed\b(?!:)|cannot|can't|can not|could not"
    r"|couldn't|unable to|invalid|unknown|unsupported|unrecogni[sz]ed|illegal|an error)"
    r"|.*\b(?:failed|is required|aborting)\W*$|.*\b(?:must be run as|failed to|failed with)\b"
)
_RECOVERY = r"(?i)skip|ignor|continu|nothing to|already|retry|fall(ing)? ?back|warning|instead"


def _strip_formatting(message: str) -> str:
    return re.sub(_FORMATTING, " ", message[:_MAX_MESSAGE_LENGTH]).strip()


def get_message_level(message: str) -> Literal["error", "warning", ""]:
    """Return the level that `message` is labelled with, as in `Error: ...` or `[WARN] ...`."""
    label = re.match(_LABEL, _strip_formatting(message))
    if not label:
        return ""
    return "warning" if label[1].lower().startswith("warn") else "error"


def is_failure_message(message: str) -> bool:
    """Return whether `message` states that something failed, and does not state that the program recovers."""
    text = _strip_formatting(message)
    return not re.search(_RECOVERY, text) and bool(get_message_level(text) == "error" or re.match(_FAILURE, text))


def get_message_text(node: ast.AST | None) -> str:
    """Return the literal text of a formatted string, also through a wrapping call such as `_()`."""
    match node:
        case ast.JoinedStr():
            return "".join(get_string_value(part) or "{}" for part in node.values)
        case ast.BinOp(left=template) | ast.Call(func=ast.Attribute(value=template, attr="format")):
            return get_message_text(template)
        case ast.Call(args=[template, *_]):
            return get_message_text(template)
    return get_string_value(node) or ""


def get_output_stream(source: Python, call: ast.Call) -> Literal["stdout", "stderr", ""]:
    """Return the standard stream that `call` prints to, if any."""
    if source.dotted(call.func) in PRINT_FUNCTIONS:
        error_flag = get_argument(call, "err")
        if error_flag and not is_constant(error_flag, False):
            return "stderr"
        file = get_argument(call, "file")
        destination = source.dotted(file) if file else "sys.stdout"
    else:
        destination = source.dotted(get_receiver(call)) if get_unqualified_name(call) == "write" else ""
    if destination == "sys.stdout":
        return "stdout"
    return "stderr" if destination == "sys.stderr" else ""


def reports_failure(source: Python, statement: ast.AST) -> bool:
    """Return whether `statement` prints a traceback or a failure message, or logs at error level or above."""
    if not isinstance(statement, ast.Expr) or not isinstance(statement.value, ast.Call):
        return False
    call = statement.value
    if source.dotted(call.func) == "traceback.print_exc":
        return True
    if get_output_stream(source, call):
        return bool(call.args) and is_failure_message(get_message_text(call.args[0]))
    return get_unqualified_name(call) in _ERROR_LOG_METHODS and bool(call.args) and not _is_parser_call(source, call)


def _is_parser_call(source: Python, call: ast.Call) -> bool:
    """Return whether `call` may be `ArgumentParser.error`, which exits with status 2 and is not a logging call."""
    receiver = source.dotted(get_receiver(call))
    parser_calls = source.find_calls_by_name("add_argument", "add_option", "parse_args")
    return any(source.dotted(get_receiver(parser_call)) == receiver for parser_call in parser_calls[:100])


def is_main_guard(node: ast.AST | None) -> bool:
    match node:
        case ast.If(test=ast.Compare(left=ast.Name(id="__name__"), ops=[ast.Eq()], comparators=[value])):
            return get_string_value(value) == "__main__"
    return False


def is_program(source: Python) -> bool:
    return source.text.startswith("#!") or source.name == "__main__.py" or any(map(is_main_guard, source.tree.body))


def get_preceding_statements(source: Python, node: ast.AST, count: int = 3) -> list[ast.stmt]:
    """Return up to `count` statements before that of `node` in the same block."""
    block, index = get_block_position(source, node)
    return block[max(index - count, 0) : index]


def get_printed_text(statement: Node | None) -> str:
    """Return the text that an `echo` or `printf` prints, or an empty string for any other statement."""
    command = get_command(statement)
    if not command or get_command_name(command) not in PRINT_COMMANDS:
        return ""
    # The braces of `${RED}Error` delimit the variable, so the words are not normalised.
    words = (get_node_text(word).strip("\"'") for word in command.children_by_field_name("argument"))
    return " ".join(word for word in words if not re.fullmatch("-[neE]+", word))
