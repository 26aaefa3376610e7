"""Exit statuses and output streams in Python."""

import ast
from collections.abc import Iterator

from pytest_upkeep.analysis.error_output import (
    EXIT_FUNCTIONS,
    PRINT_FUNCTIONS,
    get_message_level,
    get_message_text,
    get_output_stream,
    get_preceding_statements,
    is_failure_message,
    is_main_guard,
    is_program,
    reports_failure,
)
from pytest_upkeep.analysis.python.ast_helpers import format_node, get_receiver, get_unqualified_name
from pytest_upkeep.analysis.python.control_flow import get_block_position, get_caught_names
from pytest_upkeep.analysis.python.dataflow import resolve_values
from pytest_upkeep.api import Hit, Hits, Python
from pytest_upkeep.sources.python import Function, get_argument

from .definition import PASS

SHUTDOWN_EXCEPTIONS = {"KeyboardInterrupt", "BrokenPipeError", "EOFError", "SystemExit", "CancelledError"}


def _is_success(status: ast.expr | None) -> bool:
    return status is None or (isinstance(status, ast.Constant) and status.value in (0, None))


def _is_failure(source: Python, status: ast.expr | None) -> bool:
    """Return whether `status` may be a non-zero integer literal or the status of a child process."""
    for value in resolve_values(source, status):
        match value:
            case ast.Constant(value=number) | ast.UnaryOp(ast.USub(), ast.Constant(value=number)):
                if type(number) is int and number != 0:
                    return True
            case ast.Attribute(attr="returncode"):
                return True
    return False


def _handles_shutdown(source: Python, node: ast.AST) -> bool:
    handlers = (outer for outer in (node, *source.iter_ancestors(node)) if isinstance(outer, ast.ExceptHandler))
    return any(get_caught_names(handler) <= SHUTDOWN_EXCEPTIONS for handler in handlers)


def _find_entry_points(source: Python) -> dict[Function, ast.Call]:
    """Return the call of each function that is the last statement of the `__main__` block, or is wrapped by it."""
    entry_points = {}
    for guard in filter(is_main_guard, source.tree.body[-1:]):
        functions = {node.name: node for node in source.functions if source.parent(node) is source.tree}
        call = getattr(guard, "body", [])[-1]
        call = call.exc if isinstance(call, ast.Raise) else getattr(call, "value", None)
        while isinstance(call, ast.Call) and call.args and source.dotted(call.func) in (*EXIT_FUNCTIONS, "asyncio.run"):
            call = call.args[0]
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and call.func.id in functions:
            entry_points[functions[call.func.id]] = call
    return entry_points


def _find_main_functions(source: Python) -> list[Function]:
    """Return the entry points, or else a `main` function that the file leaves for a console script to call."""
    if entry_points := _find_entry_points(source):
        return list(entry_points)
    if source.find_calls_by_name("main"):
        return []
    return [node for node in source.functions if node.name == "main" and source.parent(node) is source.tree]


def _iter_branch_ends(statement: ast.stmt) -> Iterator[ast.stmt]:
    """Yield the last statement of each branch, if `statement` is an `if` statement."""
    pending = [statement] if isinstance(statement, ast.If) else []
    for branching in pending:
        for last in (*branching.body[-1:], *branching.orelse[-1:]):
            if isinstance(last, ast.If):
                pending.append(last)
            else:
                yield last


def _find_returns(source: Python, function: Function) -> list[ast.Return]:
    statements = source.find_descendants(function, ast.Return)
    return [statement for statement in statements if source.get_enclosing_function(statement) is function]


@PASS.rule(
    Python,
    name="failure-exits-zero",
    cwe=393,
    why="Scripts, CI jobs and service managers see only the exit status, so they treat the failure as success.",
    remedy="Exit with a status other than 0, as `sys.exit(1)` or `sys.exit(message)` does.",
    bad="import sys\nif not config:\n    print('Error: no config', file=sys.stderr)\n    sys.exit()\n",
    good="import sys\nif not work:\n    print('Nothing to do')\n    sys.exit()\n",
)
def check_failure_exits_zero(source: Python) -> Hits:
    """`sys.exit()` has no argument, and follows an error log or a failure message in the same block. An explicit
    status of 0, and returning from the main function, are hardening findings."""
    exits: list[tuple[ast.AST | None, bool]] = [
        (source.parent(call), not call.args)
        for call in source.calls(*EXIT_FUNCTIONS)
        if _is_success(get_argument(call, "code", 0))
    ]
    for function in _find_main_functions(source):
        exits += [(statement, False) for statement in _find_returns(source, function) if _is_success(statement.value)]
        for last in _iter_branch_ends(function.body[-1]):
            if reports_failure(source, last):
                message = f"`{function.name}` ends after this error, so the program exits with status 0"
                yield Hit(last, message, category="hardening")
    for statement, is_defect in exits:
        if not isinstance(statement, ast.stmt) or _handles_shutdown(source, statement):
            continue
        if any(reports_failure(source, previous) for previous in get_preceding_statements(source, statement)):
            message = f"`{format_node(statement)}` ends the program with status 0 after reporting an error"
            yield Hit(statement, message, category=None if is_defect else "hardening")


@PASS.rule(
    Python,
    name="last-handler-exits-zero",
    category="hardening",
    cwe=393,
    why="A handler around the whole program that only prints turns every crash into a success.",
    remedy="End the handler with `sys.exit(1)`, or let the exception propagate.",
    bad="if __name__ == '__main__':\n    try:\n        work()\n    except OSError as error:\n        print(error)\n",
    good="if __name__ == '__main__':\n    try:\n        work()\n    except KeyboardInterrupt:\n        print('Bye')\n",
)
def check_last_handler_exits_zero(source: Python) -> Hits:
    """The main function or the `__main__` block ends with a `try` statement whose handler only prints or logs."""
    for block in (*_find_main_functions(source), *filter(is_main_guard, source.tree.body[-1:])):
        last = getattr(block, "body", [])[-1]
        for handler in last.handlers if isinstance(last, ast.Try) and not last.finalbody else ():
            only_prints = all(
                _get_statement_stream(source, statement) or reports_failure(source, statement)
                for statement in handler.body
            )
            if only_prints and not _handles_shutdown(source, handler):
                yield Hit(handler, "This handler reports the error, and the program then exits with status 0")


def _get_statement_stream(source: Python, statement: ast.stmt) -> str:
    call = statement.value if isinstance(statement, ast.Expr) else None
    return get_output_stream(source, call) if isinstance(call, ast.Call) else ""


@PASS.rule(
    Python,
    name="status-dropped",
    cwe=252,
    why="If a status is returned but never passed to `sys.exit`, the process exits with status 0.",
    remedy="Pass the result to `sys.exit`.",
    bad="def main():\n    return 1 if failed() else 0\n\nif __name__ == '__main__':\n    main()\n",
    good="def main():\n    return 1 if failed() else 0\n\nif __name__ == '__main__':\n    raise SystemExit(main())\n",
)
def check_status_dropped(source: Python) -> Hits:
    """The `__main__` block discards the result of a function that returns a non-zero status. A status returned by a
    Click or Typer command, and a discarded result of `pytest.main` or `TextTestRunner.run`, are hardening findings."""
    for function, call in _find_entry_points(source).items():
        wrappers = [source.dotted(outer.func) for outer in source.iter_ancestors(call) if isinstance(outer, ast.Call)]
        is_discarded = not function.decorator_list and set(wrappers).isdisjoint(EXIT_FUNCTIONS)
        if is_discarded and any(_is_failure(source, node.value) for node in _find_returns(source, function)):
            yield Hit(call, f"`{function.name}` returns an exit status, which is discarded")
    if not is_program(source):
        return
    uses_click = any(name.partition(".")[0] in ("click", "typer") for name in source.imports.values())
    reads_results = source.find_calls_by_name("result_callback") or any(
        keyword.arg in ("standalone_mode", "result_callback") for keyword in source.nodes(ast.keyword)
    )
    for function in source.functions if uses_click and not reads_results else ():
        if "command" in map(get_unqualified_name, function.decorator_list):
            for statement in _find_returns(source, function):
                if _is_failure(source, statement.value):
                    message = f"Click ignores what `{function.name}` returns, and exits with status 0"
                    yield Hit(statement, message, category="hardening")
    runner_calls = [
        call
        for call in source.find_calls_by_name("run")
        if "TextTestRunner" in map(get_unqualified_name, resolve_values(source, get_receiver(call)))
    ]
    for call in (*source.calls("pytest.main"), *runner_calls):
        if isinstance(source.parent(call), ast.Expr):
            message = f"The result of `{format_node(call.func)}` is discarded, so failing tests exit with status 0"
            yield Hit(call, message, category="hardening")


@PASS.rule(
    Python,
    name="wrong-status",
    cwe=393,
    why="Only the low eight bits of a status reach the caller, `True` is 1, and any string is a failure.",
    remedy="Exit with 0 for success and a small fixed number for failure.",
    bad="import os, sys\nsys.exit(os.system(command))\n",
    good="import subprocess, sys\nsys.exit(subprocess.call(command))\n",
)
def check_wrong_status(source: Python) -> Hits:
    """The exit status is the result of `os.system` or `wasSuccessful`, a string of digits, or a non-zero multiple of
    256. Any other number above 255 is a hardening finding, since Windows accepts it."""
    for call in source.calls(*EXIT_FUNCTIONS, "os._exit"):
        match resolve_values(source, get_argument(call, "status", 0)):
            case [ast.Call(func=function)] if source.dotted(function) == "os.system":
                yield Hit(call, "On Unix, `os.system` returns the status times 256, so a failure exits with status 0")
            case [ast.Call(func=ast.Attribute(attr="wasSuccessful"))]:
                yield Hit(call, "`wasSuccessful()` is 1 on success, so the status is inverted")
            case [ast.Constant(value=str(text))] if text.isdigit():
                yield Hit(call, f"`{format_node(call)}` prints the string and exits with status 1")
            case [ast.Constant(value=int(status))] if status > 255:
                message = f"On Unix, status {status} reaches the caller as {status % 256}"
                yield Hit(call, message, category="hardening" if status % 256 else None)


PASS.adopt(
    "interactive-exit",
    "PLR1722",
    category="hardening",
    aliases="consider-using-sys-exit R1722",
    condition="The `exit` or `quit` of the `site` module is called.",
    why="`exit` and `quit` exist for the interactive prompt. Frozen programs and `python -S` raise `NameError`.",
    remedy="Use `sys.exit`.",
    bad="def stop():\n    exit(1)\n",
    good="from sys import exit\n\ndef stop():\n    exit(1)\n",
)


@PASS.rule(
    Python,
    name="diagnostic-on-stdout",
    category="hardening",
    aliases="T201",
    roles="main",
    why="When the output is piped, the message is mixed into the data and the user does not see it.",
    remedy="Write it to `sys.stderr`, or log it.",
    bad="print(f'Warning: cannot read {path}')\n",
    good="import sys\nprint(f'Warning: cannot read {path}', file=sys.stderr)\n",
)
def check_diagnostic_on_stdout(source: Python) -> Hits:
    """A message goes to stdout with no `file` argument, and is labelled as an error or a warning, or states a failure
    in an exception handler or in a block that ends with a non-zero exit."""
    for call in source.calls(*PRINT_FUNCTIONS, "sys.stdout.write"):
        if not call.args or get_argument(call, "file") or get_output_stream(source, call) != "stdout":
            continue
        text = get_message_text(call.args[0])
        if get_message_level(text) or (is_failure_message(text) and _is_in_failure_block(source, call)):
            yield Hit(call, "This error or warning goes to stdout")


def _is_in_failure_block(source: Python, call: ast.Call) -> bool:
    block, _ = get_block_position(source, call)
    match block[-1]:
        case ast.Expr(ast.Call(function, [status])) | ast.Raise(ast.Call(function, [status])):
            if source.dotted(function) in EXIT_FUNCTIONS and _is_failure(source, status):
                return True
    return isinstance(source.parent(block[0]), ast.ExceptHandler)
