"""Temporary files, locks, process-wide state and child processes in Python code."""

import ast
from collections.abc import Iterator

from pytest_upkeep.analysis.python import control_flow, file_operations
from pytest_upkeep.analysis.python.ast_helpers import (
    format_node,
    get_dotted_name,
    get_receiver,
    get_unqualified_name,
    is_constant,
)
from pytest_upkeep.analysis.python.dataflow import MAX_FOLLOWED, find_reaching_bindings, get_scope
from pytest_upkeep.analysis.python.resource_lifetime import (
    ResourceProtocol,
    describe_leak,
    find_leak,
    find_unreleased_path,
    trace_uses,
)
from pytest_upkeep.api import Hit, Hits, Python
from pytest_upkeep.sources.python import get_argument

from .definition import PASS

_TEMPORARY_PATH = ResourceProtocol(
    releases=(*file_operations.REMOVALS, "rename", "replace", "move"),
    wrappers=("name", "join", "joinpath", "str", "format", "abspath", "realpath", "resolve", "fsencode", "fsdecode"),
    borrowers=None,
    is_released_by_with=False,
    is_path=True,
)
_RUNNING_CHILD = ResourceProtocol(("kill", "terminate", "send_signal", "killpg"), ("pid",), is_released_by_with=False)
_UNREAPED_CHILD = ResourceProtocol(("wait", "communicate", "poll", "waitpid"), ("pid",))
_RELEASE_FUNCTIONS = frozenset(
    {*file_operations.REMOVALS, "close", "aclose", "release", "unlock", "pop", "reset", "clear", "cleanup", "stop"}
    | {"kill", "terminate", "cancel", "unregister", "disconnect", "shutdown", "dispose", "chdir", "removeHandler"}
)
_PROCESS_SETTERS = (
    *("os.chdir", "os.umask", "os.seteuid", "signal.signal", "locale.setlocale", "socket.setdefaulttimeout"),
    "termios.tcsetattr",
)


@PASS.rule(
    Python,
    name="temp-left-behind",
    category="hardening",
    cwe=459,
    roles="main example test",
    why="Each run leaves more files in the temporary directory, until the disk is full.",
    remedy="Use `TemporaryDirectory` or `NamedTemporaryFile` in a `with` block, or remove it in `finally`.",
    bad="import tempfile\n\ndef check(build):\n    directory = tempfile.mkdtemp()\n    build(directory)\n",
    good="import tempfile\n\ndef check(build):\n    with tempfile.TemporaryDirectory() as directory:\n"
    "        build(directory)\n",
)
def check_temporary_path_leak(source: Python) -> Hits:
    """A path from `mkdtemp`, `mkstemp` or `delete=False` does not escape, and is not always removed or moved."""
    named_files = source.calls("tempfile.NamedTemporaryFile", "tempfile.TemporaryDirectory")
    persistent = [call for call in named_files if is_constant(get_argument(call, "delete"), False)]
    for call in source.calls("tempfile.mkdtemp", "tempfile.mkstemp") + persistent:
        leak = find_leak(source, call, _TEMPORARY_PATH, 1 if source.dotted(call.func) == "tempfile.mkstemp" else None)
        if leak == "always" and get_argument(call, "dir", 2):
            continue  # it may be removed with its parent directory
        if leak and (leak == "always" or source.role != "test"):
            yield Hit(call, f"The temporary path from `{get_unqualified_name(call)}` {describe_leak(leak, 'removed')}")


def _get_effect(statement: ast.AST) -> ast.expr | None:
    """Return the function that `statement` calls, or the attribute or item that it changes."""
    match statement:
        case ast.Expr(ast.Call(function) | ast.Await(ast.Call(function))) if get_dotted_name(function) != "print":
            return function
        case ast.Assign([target, *_]) | ast.AugAssign(target) | ast.Delete([target, *_]):
            return None if isinstance(target, ast.Name) else target
    return None


@PASS.rule(
    Python,
    name="yield-without-finally",
    category="hardening",
    cwe=460,
    roles="main example test",
    aliases="RUF075 contextmanager-generator-missing-cleanup W0135",
    why="An exception in the `with` block is raised at the `yield`, so the statements after it do not run.",
    remedy="Put the `yield` in `try` and the cleanup in `finally`.",
    bad="from contextlib import contextmanager\n\n@contextmanager\ndef hold(lock):\n    lock.acquire()\n    yield\n"
    "    lock.release()\n",
    good="from contextlib import contextmanager\n\n@contextmanager\ndef hold(lock):\n    with lock:\n        yield\n",
)
def check_yield_without_finally(source: Python) -> Hits:
    """After a `yield` outside `try`, a context manager releases something or repeats an earlier call or assignment."""
    for node in source.nodes(ast.Yield) if source.has("contextmanager") else ():
        function = source.get_enclosing_function(node)
        decorators = set(map(get_unqualified_name, function.decorator_list)) if function else set()
        if not function or decorators.isdisjoint(("contextmanager", "asynccontextmanager")):
            continue
        if any(isinstance(outer, ast.Try) for outer, _ in control_flow.iter_enclosing_nodes(source, node)):
            continue
        effects = filter(None, map(_get_effect, source.get_descendants(function)))
        earlier_effects = {ast.unparse(effect) for effect in effects if effect.lineno < node.lineno}
        for statement in control_flow.iter_block_nodes(source, control_flow.get_following_statements(source, node)):
            effect = _get_effect(statement)
            if not effect or get_unqualified_name(effect) in ("debug", "info", "write"):
                continue
            if get_unqualified_name(effect) in _RELEASE_FUNCTIONS or ast.unparse(effect) in earlier_effects:
                yield Hit(node, f"`{format_node(statement)}` is skipped when the `with` block raises")
                break


@PASS.rule(
    Python,
    name="release-outside-finally",
    category="hardening",
    cwe=667,
    why="The lock stays held after an error, and every other thread that needs it blocks indefinitely.",
    remedy="Use the lock in a `with` block, or release it in `finally`.",
    bad="def save(lock, store):\n    lock.acquire()\n    store.flush()\n    lock.release()\n",
    good="def save(lock, store):\n    with lock:\n        store.flush()\n",
)
def check_lock_leak(source: Python) -> Hits:
    """A function calls `acquire` and later `release` on the same object, and some path skips the release."""
    for call in source.find_calls_by_name("acquire"):
        lock = get_dotted_name(get_receiver(call))
        releases = [
            release
            for release in get_scope(source, call).find_calls("release")
            if lock and get_dotted_name(get_receiver(release)) == lock and release.lineno > call.lineno
        ]
        leak = find_unreleased_path(source, call, releases) if releases else None
        methods = {get_scope(source, node) for node in get_scope(source, call, lock).get_references(f"{lock}.release")}
        if any(not method.find_calls("acquire") for method in methods):
            continue  # another method takes over the release
        if leak:
            yield Hit(call, f"`{lock}` {describe_leak(leak, 'released')}")


def _iter_global_changes(source: Python) -> Iterator[tuple[str, ast.expr, ast.expr]]:
    """Yield the name, the node and the new value of each change to process-wide state."""
    for call in source.calls("sys.path.insert", "sys.path.append"):
        yield "sys.path", call, call
    for call in source.calls(*_PROCESS_SETTERS):
        if call.args:
            yield " ".join([source.dotted(call.func), *map(format_node, call.args[:-1][:1])]), call, call.args[-1]
    for assignment in source.nodes(ast.Assign):
        target = assignment.targets[0]
        if isinstance(target, ast.Attribute) and get_dotted_name(target).partition(".")[0] in source.imports:
            yield source.dotted(target), target, assignment.value
        elif isinstance(target, ast.Subscript) and source.dotted(target.value) == "os.environ":
            yield format_node(target), target, assignment.value


@PASS.rule(
    Python,
    name="restore-outside-finally",
    category="hardening",
    cwe=460,
    why="After an error, the process continues with the changed directory, stream or setting.",
    remedy="Restore it in `finally`, or use a context manager such as `contextlib.chdir`.",
    bad="import os\n\ndef build(path):\n    previous = os.getcwd()\n    os.chdir(path)\n    make()\n"
    "    os.chdir(previous)\n",
    good="import contextlib\n\ndef build(path):\n    with contextlib.chdir(path):\n        make()\n",
)
def check_skipped_restore(source: Python) -> Hits:
    """A function changes process-wide state and later restores a saved value, and some path skips the restoration."""
    generators = {source.get_enclosing_function(node) for node in source.nodes(ast.Yield)}
    changes: dict[tuple[str, ast.AST], list[tuple[ast.expr, ast.expr]]] = {}
    for name, node, value in _iter_global_changes(source):
        function = source.get_enclosing_function(node)
        if function and function not in generators:
            changes.setdefault((name, function), []).append((node, value))
    for (name, _), ((first_change, _), *later_changes) in changes.items():
        restorations = [
            node
            for node, value in later_changes[:MAX_FOLLOWED]
            if isinstance(value, ast.Name)
            and any(
                binding.value and binding.value.lineno <= first_change.lineno
                for binding in find_reaching_bindings(source, value)
            )
        ]
        leak = find_unreleased_path(source, first_change, restorations) if restorations else None
        if leak:
            yield Hit(first_change, f"`{name}` {describe_leak(leak, 'restored')}")


@PASS.rule(
    Python,
    name="child-outlives-timeout",
    category="hardening",
    cwe=772,
    why="The timeout of `wait` and `communicate` ends only the wait, and leaves the child process running.",
    remedy="Handle `TimeoutExpired`: kill the child process, then wait for it.",
    bad="import subprocess\nchild = subprocess.Popen(ARGV)\nchild.wait(timeout=5)\n",
    good="import subprocess\nchild = subprocess.Popen(ARGV)\ntry:\n    child.wait(timeout=5)\n"
    "except subprocess.TimeoutExpired:\n    child.kill()\n    child.wait()\n",
)
def check_child_timeout(source: Python) -> Hits:
    """A child process that does not escape is waited for with a timeout, outside a loop, and is never signalled."""
    for call in source.calls("subprocess.Popen"):
        if find_leak(source, call, _RUNNING_CHILD) != "always":
            continue
        for method in trace_uses(source, call, _RUNNING_CHILD).method_calls:
            position = {"wait": 0, "communicate": 1}.get(get_unqualified_name(method))
            timeout = None if position is None else get_argument(method, "timeout", position)
            is_polled = any(isinstance(outer, ast.While) for outer in source.iter_ancestors(method))
            if timeout and not is_constant(timeout, None) and not is_polled:
                yield Hit(method, f"Nothing terminates `{format_node(get_receiver(method))}` when its timeout expires")


@PASS.rule(
    Python,
    name="child-never-reaped",
    category="hardening",
    cwe=772,
    why="The child process may still be running when the code continues, and then remains a zombie.",
    remedy="Call `wait()` after terminating it.",
    bad="import subprocess\n\ndef probe():\n    child = subprocess.Popen(ARGV)\n    child.kill()\n",
    good="import subprocess\n\ndef probe():\n    child = subprocess.Popen(ARGV)\n    child.kill()\n    child.wait()\n",
)
def check_unreaped_child(source: Python) -> Hits:
    """A child process that does not escape is killed or terminated, and is never waited for."""
    for call in source.calls("subprocess.Popen"):
        if find_leak(source, call, _UNREAPED_CHILD) != "always":
            continue
        for method in trace_uses(source, call, _UNREAPED_CHILD).method_calls:
            if get_unqualified_name(method) in ("kill", "terminate"):
                yield Hit(method, f"Nothing waits for `{format_node(get_receiver(method))}` after it is terminated")
