"""Errors in how threads, tasks and callbacks are started."""

import ast

from pytest_upkeep.analysis.python.ast_helpers import format_node, get_receiver, get_unqualified_name, is_constant
from pytest_upkeep.analysis.python.control_flow import (
    BROAD_EXCEPTIONS,
    LOOPS,
    get_caught_names,
    get_following_statements,
    iter_block_nodes,
    iter_enclosing_nodes,
)
from pytest_upkeep.analysis.python.dataflow import find_bindings, get_scope, resolve_values
from pytest_upkeep.api import Hit, Hits, Python
from pytest_upkeep.sources.python import FUNCTIONS, Function, get_argument

from .definition import PASS

# Library functions that return before they call their argument.
_SCHEDULERS = frozenset(
    {"submit", "Thread", "Timer", "apply_async", "map_async", "create_task", "ensure_future", "run_in_executor"}
    | {"call_soon", "call_soon_threadsafe", "call_later", "call_at", "start_soon", "add_done_callback", "on_commit"}
)
_CONTAINER_METHODS = frozenset({"append", "appendleft", "add", "insert", "put", "setdefault"})
_REGISTRATIONS = frozenset({"setattr", "property", "partial", "connect", "bind", "register", "callback", "Process"})
_BLOCKING_METHODS = ("join", "result", "wait")
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp)


def _get_consumer(source: Python, reference: ast.AST, is_coroutine: bool) -> ast.AST | None:
    """Return the node that receives the function `reference`, or None if the function is called at once."""
    parent = source.parent(reference)
    if isinstance(parent, ast.Call) and parent.func is reference:
        return _get_consumer(source, parent, False) if is_coroutine else None
    if isinstance(parent, ast.keyword | ast.Tuple | ast.List | ast.Dict):
        return _get_consumer(source, parent, False)
    return parent


def _is_completed_in_iteration(source: Python, consumer: ast.AST) -> bool:
    """Return whether the iteration that contains `consumer` may wait for the closure, or is the last one."""
    parent = source.parent(consumer)
    if isinstance(parent, ast.Await) or get_unqualified_name(parent) in _BLOCKING_METHODS:
        return True
    for outer, child in iter_enclosing_nodes(source, consumer):
        if isinstance(outer, _COMPREHENSIONS):
            return False
        following = get_following_statements(source, child) if isinstance(child, ast.stmt) else []
        if any(isinstance(statement, ast.Break | ast.Return) for statement in following):
            return True
        for node in iter_block_nodes(source, following):
            if isinstance(node, ast.Await) or get_unqualified_name(node) in _BLOCKING_METHODS:
                return True
        if isinstance(outer, LOOPS):
            break
    return False


def _find_deferring_consumers(source: Python, closure: Function | ast.Lambda) -> list[ast.AST]:
    """Return the nodes that store or schedule `closure`."""
    references: list[ast.AST] = [closure]
    parent = source.parent(closure)
    if not isinstance(closure, ast.Lambda):
        references = [*get_scope(source, closure).get_references(closure.name)]
    elif isinstance(parent, ast.Assign) and isinstance(parent.targets[0], ast.Name):
        names = get_scope(source, closure).get_references(parent.targets[0].id)
        references = [name for name in names if name.lineno > closure.lineno]
    consumers = []
    for reference in references:
        consumer = _get_consumer(source, reference, isinstance(closure, ast.AsyncFunctionDef))
        if isinstance(consumer, ast.Call):
            is_deferred = get_unqualified_name(consumer) in _SCHEDULERS | _CONTAINER_METHODS | _REGISTRATIONS
        elif isinstance(consumer, ast.Assign):
            is_deferred = isinstance(consumer.targets[0], ast.Subscript | ast.Attribute)
        else:
            is_deferred = isinstance(consumer, _COMPREHENSIONS)
        if consumer and is_deferred and not _is_completed_in_iteration(source, consumer):
            consumers.append(consumer)
    return consumers


def _outlives_iteration(source: Python, consumer: ast.AST) -> bool:
    """Return whether `consumer` is a scheduler, or collects the closures of all iterations."""
    name = get_unqualified_name(consumer)
    if name in _SCHEDULERS or isinstance(consumer, _COMPREHENSIONS):
        return True
    container = get_receiver(consumer) if isinstance(consumer, ast.Call) and name in _CONTAINER_METHODS else None
    loop = next((outer for outer, _ in iter_enclosing_nodes(source, consumer) if isinstance(outer, LOOPS)), None)
    if not loop or not isinstance(container, ast.Name):
        return False
    return sum(node.id == container.id for node in source.find_descendants(loop, ast.Name)) == 1


@PASS.rule(
    Python,
    name="late-bound-loop-variable",
    uses="B023",
    roles="main example test",
    aliases="cell-var-from-loop W0640",
    why="A closure reads the variable when it is called, by which time the loop has reassigned it.",
    remedy="Pass the value as an argument, or bind it with `functools.partial`.",
    bad="for job in jobs:\n    pool.submit(lambda: job.run())\n",
    good="for job in jobs:\n    rows.sort(key=lambda row: row[job])\n",
)
def check_late_bound_loop_variable(source: Python) -> Hits:
    """A closure reads a variable that its loop assigns, and is stored or scheduled with no wait in that iteration.

    It is a defect if the closure is scheduled or is collected across iterations, and otherwise a hardening finding.
    """
    flagged = {(hit.line, hit.message.split("`")[1]) for hit in source.reported("B023")}
    reported = set()
    for name in source.nodes(ast.Name) if flagged else ():
        if (name.lineno, name.id) not in flagged:
            continue
        closures = (outer for outer in source.iter_ancestors(name) if isinstance(outer, (*FUNCTIONS, ast.Lambda)))
        closure = next(closures, None)
        if not closure or (closure, name.id) in reported:
            continue
        reported.add((closure, name.id))
        consumers = _find_deferring_consumers(source, closure)
        if consumers:
            is_certain = source.role != "test" and any(_outlives_iteration(source, node) for node in consumers)
            message = f"This function can be called after the loop has reassigned `{name.id}`"
            yield Hit(name, message, category=None if is_certain else "hardening")


PASS.adopt(
    "dropped-task",
    "RUF006",
    category="hardening",
    condition="The result of `create_task` or `ensure_future` is discarded or never read.",
    why="The event loop holds tasks weakly, so this one can be garbage-collected before it finishes.",
    remedy="Keep the task in a set until it is done, or use a `TaskGroup`.",
    bad="import asyncio\n\nasync def start(job):\n    asyncio.create_task(job())\n",
    good="import asyncio\n\nasync def start(job):\n    return asyncio.create_task(job())\n",
)

PASS.adopt(
    "blocked-event-loop",
    "ASYNC210 ASYNC212 ASYNC221 ASYNC222 ASYNC251",
    category="hardening",
    condition="An `async` function makes a blocking HTTP request, waits for a process, or calls `time.sleep`.",
    why="While this call blocks, no other task on the event loop runs.",
    remedy="Await an asynchronous equivalent, or use `asyncio.to_thread`.",
    bad="import time\n\nasync def pause():\n    time.sleep(1)\n",
    good="import asyncio\n\nasync def pause():\n    await asyncio.sleep(1)\n",
)

PASS.adopt(
    "lock-of-its-own",
    "PLW2101",
    cwe=667,
    aliases="useless-with-lock W2101",
    condition="A `with` statement constructs the `threading` lock that it acquires.",
    why="Each caller creates a new lock, so it excludes no other thread.",
    remedy="Create the lock once, and share it.",
    bad="import threading\n\nwith threading.Lock():\n    pass\n",
    good="import threading\n\nLOCK = threading.Lock()\nwith LOCK:\n    pass\n",
)


def _resolve_function(source: Python, reference: ast.expr) -> ast.FunctionDef | None:
    """Return the undecorated function or method of this file that `reference` names."""
    definitions: list[ast.AST] = []
    if isinstance(reference, ast.Name):
        definitions = [binding.target for binding in find_bindings(source, reference)]
    elif isinstance(reference, ast.Attribute) and format_node(reference.value) == "self":
        members = getattr(get_scope(source, reference, format_node(reference)).node, "body", [])
        definitions = [member for member in members if getattr(member, "name", "") == reference.attr]
    match definitions:
        case [ast.FunctionDef(decorator_list=[]) as function]:
            return function
    return None


@PASS.rule(
    Python,
    name="target-called-at-once",
    why="The function runs synchronously, and the new thread receives its result, `None`, as the target.",
    remedy="Pass the function itself, and its arguments as `args=`.",
    bad="import threading\n\ndef work():\n    print(1)\n\nthreading.Thread(target=work()).start()\n",
    good="import threading\n\ndef work():\n    print(1)\n\nthreading.Thread(target=work).start()\n",
)
def check_target_called(source: Python) -> Hits:
    """The target of a `Thread`, `Timer` or `Process` is a call of a function in the same file that returns no value."""
    for call in source.calls("threading.Thread", "threading.Timer", "multiprocessing.Process"):
        target = get_argument(call, "target", 1) or get_argument(call, "function")
        function = _resolve_function(source, target.func) if isinstance(target, ast.Call) else None
        if not target or not function:
            continue
        results = [statement.value for statement in source.find_descendants(function, ast.Return)]
        if all(result is None or is_constant(result, None) for result in results):
            yield Hit(target, f"`{format_node(target)}` runs before the {get_unqualified_name(call).lower()} starts")


@PASS.rule(
    Python,
    name="future-discarded",
    category="hardening",
    cwe=252,
    why="An executor stores a job's exception in its future. If the future is discarded, the job fails silently.",
    remedy="Keep the future and call `result()` on it.",
    bad="from concurrent.futures import ThreadPoolExecutor\nThreadPoolExecutor().submit(work)\n",
    good="from concurrent.futures import ThreadPoolExecutor\nThreadPoolExecutor().submit(work).result()\n",
)
def check_future_discarded(source: Python) -> Hits:
    """The result of an executor's `submit` or `map` is discarded, and the job has no handler for `Exception`."""
    for call in source.find_calls_by_name("submit", "map") if source.has("PoolExecutor") else ():
        if not call.args or not isinstance(source.parent(call), ast.Expr):
            continue
        executors = [value for value in resolve_values(source, get_receiver(call)) if isinstance(value, ast.Call)]
        if not any(source.dotted(executor.func).startswith("concurrent.futures.") for executor in executors):
            continue
        job = _resolve_function(source, call.args[0])
        handlers = source.find_descendants(job, ast.ExceptHandler) if job else []
        if not any(get_caught_names(handler) & BROAD_EXCEPTIONS for handler in handlers):
            yield Hit(call, f"Nothing retrieves an exception from `{format_node(call.args[0])}`")
