"""Python calls that report failure by a status and not by an exception."""

import ast

from pytest_upkeep.analysis.python.ast_helpers import format_node, get_receiver, get_unqualified_name, is_constant
from pytest_upkeep.analysis.python.control_flow import (
    get_caught_names,
    get_covering_handlers,
    is_exception_caught,
    iter_block_nodes,
)
from pytest_upkeep.analysis.python.dataflow import resolve_values
from pytest_upkeep.analysis.python.network import find_http_calls
from pytest_upkeep.analysis.python.result_usage import ESCAPES, get_accessed_attributes
from pytest_upkeep.api import Hit, Hits, Python
from pytest_upkeep.sources.python import get_argument, get_string_value, has_unpacked_arguments

from .definition import PASS

UNCHECKED_RUNNERS = ("subprocess.run", "subprocess.call", "subprocess.Popen", "os.system")
POSIX_PROGRAMS = frozenset({"sh", "ls", "cat", "cp", "mv", "rm", "uname", "test", "ps", "id", "grep", "sed", "kill"})
# The status of a process that the caller terminates carries no information.
_STATUS_ATTRIBUTES = {"returncode", "check_returncode", "poll", "wait", "terminate", ESCAPES}
_PURE_FUNCTIONS = ("print", "str", "int", "len", "json.loads", "shlex.split", "shlex.quote", "os.path.join")
_PURE_METHODS = ("json", "format", "join", "split", "splitlines", "strip", "rstrip", "decode", "communicate", "wait")


def _get_program_name(source: Python, call: ast.Call) -> str:
    """Return the program that `call` runs, if it is a literal."""
    match resolve_values(source, get_argument(call, "args", 0)):
        case [ast.List(elts=[program, *_]) | ast.Tuple(elts=[program, *_])] | [program]:
            return (get_string_value(program) or "").partition(" ")[0]
    return ""


@PASS.rule(
    Python,
    name="exit-status-ignored",
    category="hardening",
    cwe=252,
    aliases="PLW1510 subprocess-run-check W1510",
    why="When the program fails, execution continues as though it had succeeded.",
    remedy="Pass `check=True`, or test the status. `check=False` states that a failure is acceptable.",
    bad="import subprocess\nsubprocess.run(['make', 'install'])\n",
    good="import subprocess\nsubprocess.run(['make', 'install'], check=True)\n",
)
def check_exit_status_ignored(source: Python) -> Hits:
    """The result of `subprocess.run`, `subprocess.call` or `os.system` is discarded, or only the output of a process
    is read, and there is no `check` argument."""
    for call in source.calls(*UNCHECKED_RUNNERS, "asyncio.create_subprocess_exec", "asyncio.create_subprocess_shell"):
        if get_argument(call, "check") or has_unpacked_arguments(call):
            continue
        attributes = get_accessed_attributes(source, call)
        program = _get_program_name(source, call)
        subject = f"`{program}`" if program else f"the program that `{format_node(call.func)}` runs"
        if not attributes and source.dotted(call.func) in ("subprocess.run", "subprocess.call", "os.system"):
            yield Hit(call, f"Nothing checks whether {subject} succeeded")
        elif attributes & {"stdout", "communicate"} and attributes.isdisjoint(_STATUS_ATTRIBUTES):
            yield Hit(call, f"The output of {subject} is used without a check of its exit status")


@PASS.rule(
    Python,
    name="missing-program-unhandled",
    category="hardening",
    cwe=248,
    why="The code handles a failure of the program, but raises `FileNotFoundError` where it is not installed.",
    remedy="Handle `FileNotFoundError` too, or look for the program with `shutil.which` first.",
    bad="import subprocess\ntry:\n    subprocess.check_call(['git', 'describe'])\n"
    "except subprocess.CalledProcessError:\n    use_default()\n",
    good="import subprocess\ntry:\n    subprocess.check_call(['git', 'describe'])\n"
    "except (OSError, subprocess.CalledProcessError):\n    use_default()\n",
)
def check_missing_program_unhandled(source: Python) -> Hits:
    """A program outside POSIX is run by name without a shell. Its exit status is read or `CalledProcessError` is
    caught, but the function does not catch `FileNotFoundError` and the file does not call `which`."""
    if source.find_calls_by_name("which", "find_executable"):
        return
    for call in source.calls(*UNCHECKED_RUNNERS[:3], "subprocess.check_call", "subprocess.check_output"):
        program = _get_program_name(source, call)
        if not program or program in POSIX_PROGRAMS or "/" in program:
            continue
        if get_argument(call, "shell") or has_unpacked_arguments(call):
            continue
        handlers = get_covering_handlers(source, call)
        handles_failure = (
            any("CalledProcessError" in get_caught_names(handler) for handler in handlers)
            or (get_unqualified_name(call) == "call" and isinstance(source.parent(call), ast.Compare))
            or not get_accessed_attributes(source, call).isdisjoint(("returncode", "wait"))
        )
        if handles_failure and not is_exception_caught(source, call, "FileNotFoundError"):
            yield Hit(call, f"A failure of `{program}` is handled here, but not its absence")


@PASS.rule(
    Python,
    name="handler-never-runs",
    cwe=252,
    why="The call does not report that failure by an exception, so it is treated as success.",
    remedy="Make the call raise, with `check=True` or `raise_for_status()`, or catch what it does raise.",
    bad="import subprocess\ntry:\n    subprocess.call(ARGV)\nexcept subprocess.CalledProcessError:\n    undo()\n",
    good="import subprocess\ntry:\n    subprocess.check_call(ARGV)\nexcept subprocess.CalledProcessError:\n"
    "    undo()\n",
)
def check_handler_never_runs(source: Python) -> Hits:
    """A clause catches only `CalledProcessError` around an unchecked process, or only `HTTPError` around a function
    of requests, and nothing else in the `try` block can raise it."""
    candidates = [(call, "CalledProcessError") for call in source.calls(*UNCHECKED_RUNNERS)]
    for call, _ in find_http_calls(source):
        if source.dotted(call.func).startswith("requests."):
            candidates.append((call, "HTTPError"))
    for call, exception_name in candidates:
        check = get_argument(call, "check")
        if (check and not is_constant(check, False)) or get_argument(call, "hooks") or has_unpacked_arguments(call):
            continue
        for handler in get_covering_handlers(source, call):
            statement = source.parent(handler)
            if get_caught_names(handler) != {exception_name} or not isinstance(statement, ast.Try):
                continue
            if not any(_may_raise(source, node) for node in iter_block_nodes(source, statement.body) if node != call):
                message = f"`{format_node(call.func)}` does not raise `{exception_name}` for a failure status"
                yield Hit(call, f"{message}, so its handler never runs")


def _may_raise(source: Python, node: ast.AST) -> bool:
    """Return whether `node` may raise an exception that is defined by a library."""
    if not isinstance(node, ast.Call):
        return isinstance(node, ast.Raise | ast.Yield | ast.Await)
    is_pure_method = get_receiver(node) is not None and get_unqualified_name(node) in _PURE_METHODS
    return not is_pure_method and source.dotted(node.func) not in _PURE_FUNCTIONS
