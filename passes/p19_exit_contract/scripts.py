"""Exit statuses and output streams in shell scripts."""

import re

lazy from tree_sitter import Node

from pytest_upkeep.analysis.error_output import PRINT_COMMANDS, get_message_level, get_printed_text, is_failure_message
from pytest_upkeep.analysis.shell.statements import (
    get_command,
    get_command_arguments,
    get_command_name,
    get_functions,
    get_last_statement,
    get_next_statement,
    get_pipe_reader,
    get_previous_statement,
    has_pipefail,
    is_output_captured,
    iter_final_commands,
    list_redirections,
)
from pytest_upkeep.api import Hit, Hits, Shell
from pytest_upkeep.sources.shell import (
    get_enclosing_function,
    get_enclosing_statement,
    get_line_number,
    get_node_text,
    is_status_checked,
    iter_ancestors,
    list_guard_conditions,
)

from .definition import PASS

FILTERS = ("tee", "sed", "cat", "tail", "head", "tr", "cut", "sort", "logger")
_MAX_PRECEDING_COMMANDS = 4
_CONDITION_KEYWORDS = ("if", "elif", "while", "until")
# A test for a missing program, missing privileges or missing arguments.
_FAILED_PRECONDITION = r"! (command -v|which|hash|type) |(UID|id -u\)) (-ne|!=) 0|\$# (-lt|-ne|!=) [1-9]|-z \$[1-9] "


def _list_preceding_commands(command: Node) -> list[Node]:
    """Return the simple commands that run directly before `command` in the same branch, nearest first."""
    commands: list[Node] = []
    statement = get_previous_statement(command)
    is_chained = command.parent is not None and command.parent.type == "list"
    while statement and len(commands) < _MAX_PRECEDING_COMMANDS:
        if is_chained and not get_command(statement):
            return [*commands, *iter_final_commands(statement)]
        if not get_command(statement):
            break
        commands.append(statement)
        statement = get_previous_statement(statement)
    return commands


def _exits_zero(command: Node | None) -> bool:
    """Return whether `command` is `exit 0`, or a bare `exit` that passes on the status of `echo`, `printf` or `cat`."""
    if command is None or get_command_name(command) != "exit":
        return False
    if arguments := get_command_arguments(command):
        return arguments == ["0"]
    return any(get_command_name(node) in (*PRINT_COMMANDS, "cat") for node in _list_preceding_commands(command)[:1])


@PASS.rule(
    Shell,
    name="script-failure-exits-zero",
    cwe=393,
    why="A bare `exit` or `return` passes on the status of the last command, and printing an error succeeds.",
    remedy="End with `exit 1`, or `return 1` in a function.",
    bad='[ -f "$1" ] || { echo "Error: no such file" >&2; exit; }\n',
    good='[ -f "$1" ] || { echo "Error: no such file" >&2; exit 1; }\n',
)
def check_script_failure_exits_zero(source: Shell) -> Hits:
    """A bare `exit` directly follows a failure message. It is a hardening finding if the status is an explicit 0, if
    it is a bare `return`, if other commands intervene, or if the evidence is a test for a missing precondition."""
    for command in source.commands("exit", "return"):
        is_exit, arguments = get_command_name(command) == "exit", get_command_arguments(command)
        if arguments and not (is_exit and arguments == ["0"]):
            continue
        messages = [get_printed_text(previous) for previous in _list_preceding_commands(command)]
        line, text = get_line_number(command), get_node_text(command)
        if any(map(is_failure_message, messages)):
            is_defect = is_exit and not arguments and messages[0]
            message = f"`{text}` does not set a failure status after an error is reported"
            yield Hit(line, message, category=None if is_defect else "hardening")
        elif any(messages) and _exits_zero(command) and _follows_failed_precondition(command):
            yield Hit(line, f"`{text}` gives status 0 when a precondition is not met", category="hardening")


def _follows_failed_precondition(command: Node) -> bool:
    is_in_then_branch = command.parent is not None and command.parent.type == "if_statement"
    return is_in_then_branch and bool(re.search(_FAILED_PRECONDITION, list_guard_conditions(command)[0]))


@PASS.rule(
    Shell,
    name="script-ends-on-an-error",
    category="hardening",
    cwe=393,
    why="A script's status is that of its last command, so one that ends by printing an error succeeds.",
    remedy="Follow the message with `exit 1`.",
    bad='#!/bin/sh\nmake || echo "Error: the build failed" >&2\n',
    good='#!/bin/sh\nmake || { echo "Error: the build failed" >&2; exit 1; }\n',
)
def check_script_ends_on_an_error(source: Shell) -> Hits:
    """In a script with a shebang, the last command on some path prints a failure message."""
    for command in iter_final_commands(source.tree) if source.text.startswith("#!") else ():
        if is_failure_message(get_printed_text(command)) and not get_enclosing_function(command):
            yield Hit(get_line_number(command), "The script exits with status 0 after this error message")


@PASS.rule(
    Shell,
    name="bad-usage-exits-zero",
    category="hardening",
    cwe=393,
    why="A caller that misspells an option is told that the command succeeded.",
    remedy="Exit with status 2 for arguments that are not recognised, and 0 only for `--help`.",
    bad='usage() { echo "Usage: run [-q]"; exit 0; }\ncase "$1" in\n  -q) quiet=1 ;;\n  *) usage ;;\nesac\n',
    good='usage() { echo "Usage: run [-q]"; }\ncase "$1" in\n  -q) quiet=1 ;;\n  *) usage; exit 2 ;;\nesac\n',
)
def check_bad_usage_exits_zero(source: Shell) -> Hits:
    """The default branch of a `case` prints the usage text and exits with status 0, itself or through a function."""
    functions = get_functions(source)
    for item in source.nodes("case_item"):
        patterns = [get_node_text(value) for value in item.children_by_field_name("value")]
        if patterns not in (["*"], ["?"], ["\\?"], ["-*"]):
            continue
        for statement in item.named_children:
            function = functions.get(get_command_name(statement))
            printed = get_node_text(function) if function else f'"{get_printed_text(statement)}'
            if not re.search(r"(?im)(^|[\"'])\s*usage:", printed) or (function and get_command_arguments(statement)):
                continue
            if _exits_zero(get_next_statement(statement)) or any(map(_exits_zero, iter_final_commands(function))):
                yield Hit(get_line_number(statement), "An unknown argument shows the usage and exits with status 0")


@PASS.rule(
    Shell,
    name="wrapper-exits-zero",
    category="hardening",
    cwe=393,
    why="A wrapper that ends in `exit 0` hides every failure of the program that it runs.",
    remedy="Use `exit $?`, or run the program with `exec`.",
    bad='#!/bin/sh\n./deploy.sh "$@"\nexit 0\n',
    good='#!/bin/sh\nset -e\n./deploy.sh "$@"\nexit 0\n',
)
def check_wrapper_exits_zero(source: Shell) -> Hits:
    """Without `set -e`, `exit 0` directly follows another script or a program that is given `"$@"`; or a trap on
    `EXIT` or `ERR` ends with `exit 0`."""
    functions = get_functions(source)
    for command in source.commands("exit") if not source.exits_on_error else ():
        previous = get_previous_statement(command)
        name, arguments = get_command_name(previous), get_command_arguments(previous)
        if get_command_arguments(command) != ["0"] or is_status_checked(command):
            continue
        if name in functions or name in (*PRINT_COMMANDS, "exec", "set", "source", "."):
            continue
        runs_script = any(word.endswith((".sh", ".py")) for word in (name, *arguments[:1]))
        if (runs_script or "$@" in arguments) and {"-h", "--help", "--version"}.isdisjoint(arguments):
            yield Hit(get_line_number(command), f"`exit 0` discards the status of `{name.rpartition('/')[2]}`")
    for trap in source.runs("trap"):
        action, *signals = trap.words or [""]
        last = get_last_statement(functions[action].child_by_field_name("body")) if action in functions else None
        if {"EXIT", "0", "ERR"} & set(signals) and re.search(r"(^|; *)exit 0\W*$", get_node_text(last) or action):
            message = "The trap ends in `exit 0`, which replaces the status of any failure"
            yield Hit(get_line_number(last or trap.node), message)


@PASS.rule(
    Shell,
    name="wrong-status-read",
    cwe=253,
    uses="SC2319 SC2320",
    why="`$?` is the status of the most recent command, which here is not the one that can fail.",
    remedy="Save the status directly after the command, as in `command || status=$?`.",
    bad="if ! make; then\n  exit $?\nfi\n",
    good="make || exit $?\n",
)
def check_wrong_status_read(source: Shell) -> Hits:
    """`$?` is read first in the branch of `if ! command`, or after `echo` or `printf`. It is a hardening finding after
    a test, or after a pipeline that ends in a filter such as `tee` without `pipefail`."""
    for hit in source.reported("SC2320"):
        yield Hit(hit.at, "`$?` is the status of the `echo` or `printf` before it")
    for hit in source.reported("SC2319"):
        yield Hit(hit.at, "`$?` is the status of the test before it", category="hardening")
    for variable in source.nodes("special_variable_name"):
        statement = _get_reading_statement(variable) if get_node_text(variable) == "?" else None
        if statement is None or statement.parent is None:
            continue
        line, previous, block = get_line_number(variable), get_previous_statement(statement), statement.parent
        if previous is None and block.type == "if_statement" and block.named_children[0].type == "negated_command":
            yield Hit(line, "`$?` is the status of `!`, which is always 0 in this branch")
        elif previous and previous.type == "pipeline":
            filter_name = get_command_name(get_last_statement(previous))
            if filter_name in FILTERS and not has_pipefail(source):
                yield Hit(line, f"`$?` is the status of `{filter_name}`, which ends the pipeline", category="hardening")


def _get_reading_statement(variable: Node) -> Node | None:
    """Return the statement that reads `variable` before it runs any other command."""
    statement = variable
    for outer in iter_ancestors(variable):
        if outer.type in ("elif_clause", "while_statement", "subshell", "command_substitution"):
            return None
        if outer.type == "list" and outer.children[0] != statement:
            return None
        if outer.type in ("program", "compound_statement", "do_group", "else_clause", "case_item"):
            break
        if outer.type == "if_statement" and outer.named_children[0] != statement:
            break
        statement = outer
    return statement


@PASS.rule(
    Shell,
    name="exit-in-subshell",
    cwe=705,
    why="`exit` inside parentheses ends only the subshell, and the script continues.",
    remedy="Group the commands with `{ ...; }`.",
    bad='cd build || (echo "No build directory" >&2; exit 1)\nmake\n',
    good='cd build || { echo "No build directory" >&2; exit 1; }\nmake\n',
)
def check_exit_in_subshell(source: Shell) -> Hits:
    """Without `set -e`, a subshell after `||` or `&&` ends with `exit`, and the next statement ignores its status."""
    for subshell in source.nodes("subshell") if not source.exits_on_error else ():
        chain = subshell.parent
        if (
            not chain
            or chain.type != "list"
            or chain.children[-1] != subshell
            or get_enclosing_statement(chain) != chain
        ):
            continue
        next_statement = get_next_statement(chain)
        is_condition = chain.prev_sibling and chain.prev_sibling.type in _CONDITION_KEYWORDS
        if not next_statement or is_condition or "$?" in get_node_text(next_statement).partition("\n")[0]:
            continue
        for command in iter_final_commands(get_last_statement(subshell)):
            if get_command_name(command) == "exit":
                yield Hit(get_line_number(command), "This `exit` ends only the subshell")


@PASS.rule(
    Shell,
    name="success-exits-nonzero",
    category="hardening",
    cwe=393,
    why="When the test is false, its status of 1 becomes the status of the whole script or function.",
    remedy="Write it as an `if` statement.",
    bad='#!/bin/sh\nmake\n[ -n "$VERBOSE" ] && echo "Built"\n',
    good='#!/bin/sh\nmake\nif [ -n "$VERBOSE" ]; then echo "Built"; fi\n',
)
def check_success_exits_nonzero(source: Shell) -> Hits:
    """`test && command` is the last statement of a script, or of a function that is called unchecked under `set -e`."""
    if source.text.startswith("#!") and (last := _get_conditional_ending(source.tree)):
        yield Hit(get_line_number(last), "The script exits with status 1 whenever this last test is false")
    for name, function in get_functions(source).items() if source.exits_on_error else ():
        last, calls = _get_conditional_ending(function.child_by_field_name("body")), source.commands(name)
        if last and calls and not any(is_status_checked(call) or is_output_captured(call) for call in calls):
            message = f"`{name}` fails whenever this last test is false, and `set -e` ends the script"
            yield Hit(get_line_number(last), message)


def _get_conditional_ending(block: Node | None) -> Node | None:
    last = get_last_statement(block)
    if not last or last.type != "list" or last.children[1].type != "&&":
        return None
    test, action = last.children[0], last.children[-1]
    is_test = test.type == "test_command" or get_command_name(test) == "test"
    is_predicate = action.type == "test_command" or get_command_name(action) in ("test", "exit", "return")
    return last if is_test and not is_predicate else None


@PASS.rule(
    Shell,
    name="script-diagnostic-on-stdout",
    category="hardening",
    why="When the output is piped or captured, the message is mixed into the data and the user does not see it.",
    remedy="Add `>&2`.",
    bad='command -v tool || { echo "Error: no tool"; exit 1; }\n',
    good='command -v tool || { echo "Error: no tool" >&2; exit 1; }\n',
)
def check_script_diagnostic_on_stdout(source: Shell) -> Hits:
    """`echo` or `printf` is not redirected, and its message is labelled as an error or a warning, or states a failure
    before a non-zero `exit` or `return`."""
    if any(">&2" in list_redirections(command) for command in source.commands("exec")):
        return
    for command in source.commands(*PRINT_COMMANDS):
        text, next_statement = get_printed_text(command), get_next_statement(command)
        if text.startswith("::"):
            continue  # a GitHub Actions workflow command
        is_exit = get_command_name(next_statement) in ("exit", "return")
        exits_with_failure = is_exit and get_command_arguments(next_statement) not in ([], ["0"])
        if not get_message_level(text) and not (exits_with_failure and is_failure_message(text)):
            continue
        is_redirected = any(re.match(r"[1&]?>", redirection) for redirection in list_redirections(command))
        if not is_redirected and not get_pipe_reader(command) and not is_output_captured(command):
            yield Hit(get_line_number(command), "This error or warning goes to stdout")


@PASS.rule(
    Shell,
    name="misdirected-errors",
    uses="SC2069",
    why="Standard error does not go where the redirection seems to send it.",
    remedy="Write `>file 2>&1` for both streams, or `2>file` for standard error alone.",
    bad="#!/bin/sh\ncommand -v make 2>&1 >/dev/null\n",
    good="#!/bin/sh\ncommand -v make >/dev/null 2>&1\n",
)
def check_misdirected_errors(source: Shell) -> Hits:
    """A redirection is written `2&>` or `1&>`. `2>&1` before the redirection of stdout is a hardening finding, since a
    caller may capture standard error that way."""
    for hit in source.reported("SC2069"):
        yield Hit(hit.line, "`2>&1` comes first, so standard error goes to the previous stdout", category="hardening")
    for redirect in source.nodes("file_redirect") if source.has("2&>", "1&>") else ():
        row, column = redirect.start_point
        prefix = source.lines[row].encode()[max(column - 2, 0) : column + 3]
        if typo := re.match(rb" ?([12])&>", prefix):
            descriptor = typo[1].decode()
            yield Hit(row + 1, f"`{descriptor}&>` passes `{descriptor}` as an argument, and redirects both streams")
