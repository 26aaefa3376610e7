"""Check-then-act races, and shared state that changes without synchronisation."""

import ast

from pytest_upkeep.analysis.python import file_operations
from pytest_upkeep.analysis.python.ast_helpers import format_node, get_dotted_name, get_receiver, get_unqualified_name
from pytest_upkeep.analysis.python.control_flow import always_exits, is_exception_caught, iter_enclosing_nodes
from pytest_upkeep.analysis.python.dataflow import get_scope, resolve_values
from pytest_upkeep.analysis.python.file_operations import find_existence_guard, get_path_operand
from pytest_upkeep.analysis.python.path_conditions import iter_path_conditions
from pytest_upkeep.api import Hit, Hits, Python
from pytest_upkeep.sources.python import get_argument

from .definition import PASS

_HASH_CONTAINERS = ("dict", "set", "defaultdict", "OrderedDict", "WeakSet", "WeakValueDictionary", "WeakKeyDictionary")
_REMOVAL_METHODS = ("pop", "remove", "discard", "popitem", "clear")
_MUTATING_METHODS = (*_REMOVAL_METHODS, "append", "add", "update", "extend", "popleft", "setdefault")
_ITERATION_EXAMPLE = (
    "class Hub:\n    def __init__(self):\n        self.peers = set()\n\n    def leave(self, peer):\n"
    "        self.peers.remove(peer)\n\n    async def broadcast(self):\n"
    "        for peer in {}:\n            await peer.send()\n"
)
_LOCK_EXAMPLE = (
    "import threading\n\nclass Jobs:\n    def __init__(self):\n        self.lock = threading.Lock()\n"
    "    def add(self, job):\n        with self.lock:\n            self.jobs.append(job)\n"
    "    def drop(self, job):\n        {}self.jobs.remove(job)\n"
)


@PASS.rule(
    Python,
    name="check-then-create",
    category="hardening",
    cwe=367,
    why="Two processes can both find the directory missing, and the slower one then raises `FileExistsError`.",
    remedy="Remove the test, and pass `exist_ok=True`.",
    bad="import os\nif not os.path.isdir(path):\n    os.makedirs(path)\n",
    good="import os\nos.makedirs(path, exist_ok=True)\n",
)
def check_mkdir_race(source: Python) -> Hits:
    """A directory is created without `exist_ok` after a test found it missing, and `FileExistsError` is not caught."""
    for call, path in file_operations.iter_exclusive_mkdirs(source):
        guard = find_existence_guard(source, call, path, exists=False)
        if guard and not is_exception_caught(source, call, "FileExistsError"):
            yield Hit(guard, f"`{format_node(path)}` can appear between this test and `{get_unqualified_name(call)}`")


@PASS.rule(
    Python,
    name="check-then-lock",
    category="hardening",
    cwe=367,
    why="Two processes can both find the lock file missing, and both proceed.",
    remedy="Create it with mode `x`, which succeeds for only one process, or use a file lock.",
    bad="if not lock.exists():\n    lock.touch()\n    run()\n    lock.unlink()\n",
    good="lock.touch(exist_ok=False)\nrun()\nlock.unlink()\n",
)
def check_lock_file_race(source: Python) -> Hits:
    """A file is created non-exclusively after a test found it missing, and the same function later removes it."""
    creations = [(call, path) for call, path, mode in file_operations.find_open_calls(source) if mode.startswith("w")]
    for call in source.find_calls_by_name("touch"):
        path = get_receiver(call)
        if path and not get_argument(call, "exist_ok", 1):
            creations.append((call, path))
    for call, path in creations:
        guard = find_existence_guard(source, call, path, exists=False)
        removals = file_operations.find_path_calls(source, call, path, "remove", "unlink") if guard else []
        if guard and any(removal.lineno > call.lineno for removal in removals):
            yield Hit(guard, f"Another process can create `{format_node(path)}` between this test and its creation")


@PASS.rule(
    Python,
    name="check-then-remove",
    category="hardening",
    cwe=367,
    why="Another thread or process can remove the file first, and this removal then raises `FileNotFoundError`.",
    remedy="Remove the test, and handle `FileNotFoundError` or pass `missing_ok=True`.",
    bad="import os\nif os.path.exists(path):\n    os.remove(path)\n",
    good="path.unlink(missing_ok=True)\n",
)
def check_removal_race(source: Python) -> Hits:
    """A file is removed without `missing_ok` after a test found it present, and `FileNotFoundError` is not caught."""
    for call in source.calls("os.remove") + source.find_calls_by_name("unlink"):
        path = get_path_operand(source, call)
        guard = find_existence_guard(source, call, path, exists=True)
        allows_missing = path is get_receiver(call) and get_argument(call, "missing_ok", 0)
        if guard and not allows_missing and not is_exception_caught(source, call, "FileNotFoundError"):
            yield Hit(guard, f"`{format_node(path)}` can vanish between this test and `{get_unqualified_name(call)}`")


@PASS.rule(
    Python,
    name="check-then-get",
    category="hardening",
    cwe=367,
    why="Another consumer can take the last item after the test, and this one then blocks indefinitely.",
    remedy="Call `get_nowait()` and handle `queue.Empty`.",
    bad="def drain(jobs):\n    while not jobs.empty():\n        jobs.get().run()\n",
    good="def drain(jobs):\n    while job := jobs.get():\n        job.run()\n",
)
def check_queue_race(source: Python) -> Hits:
    """A blocking `get()` with no timeout runs because `empty()` on the same queue was false."""
    for call in source.find_calls_by_name("get") if "empty" in source.called_names else ():
        queue = get_dotted_name(get_receiver(call))
        if not queue or call.args or call.keywords or isinstance(source.parent(call), ast.Await):
            continue
        for test, result in iter_path_conditions(source, call):
            if not result and format_node(test) == f"{queue}.empty()":
                yield Hit(test, f"`{queue}` can be emptied between this test and `get()`")


def _get_held_locks(source: Python, node: ast.AST) -> set[str]:
    """Return the context managers around `node` that are attributes of `self`."""
    blocks = [outer for outer, _ in iter_enclosing_nodes(source, node) if isinstance(outer, ast.With | ast.AsyncWith)]
    names = {get_dotted_name(item.context_expr) for block in blocks for item in block.items}
    return {name for name in names if name.startswith("self.")}


def _is_removal(source: Python, container: ast.expr) -> bool:
    parent = source.parent(container)
    if isinstance(parent, ast.Subscript):
        return parent.value is container and isinstance(parent.ctx, ast.Del)
    return isinstance(parent, ast.Attribute) and parent.attr in _REMOVAL_METHODS


def _is_mutation(source: Python, container: ast.expr) -> bool:
    parent = source.parent(container)
    if isinstance(parent, ast.Subscript):
        return parent.value is container and not isinstance(parent.ctx, ast.Load)
    if isinstance(parent, ast.AugAssign):
        return parent.target is container
    return isinstance(parent, ast.Attribute) and parent.attr in _MUTATING_METHODS


@PASS.rule(
    Python,
    name="walked-across-await",
    category="hardening",
    cwe=362,
    why="Other tasks run at each `await`. If one removes an entry, the loop raises `RuntimeError`.",
    remedy="Iterate over a copy, as in `list(self.peers)`.",
    bad=_ITERATION_EXAMPLE.format("self.peers"),
    good=_ITERATION_EXAMPLE.format("list(self.peers)"),
)
def check_iteration_across_await(source: Python) -> Hits:
    """A loop over a dict or set attribute awaits, and another method removes entries with no lock in common."""
    for loop in source.nodes(ast.For) if source.nodes(ast.Await) else ():
        is_view = isinstance(loop.iter, ast.Call) and get_unqualified_name(loop.iter) in ("items", "keys", "values")
        name = get_dotted_name(get_receiver(loop.iter) if is_view and isinstance(loop.iter, ast.Call) else loop.iter)
        if not name.startswith("self.") or is_exception_caught(source, loop, "RuntimeError"):
            continue
        if not source.find_descendants(loop, ast.Await) or always_exits(source, loop.body):
            continue
        class_scope = get_scope(source, loop, name)
        if not any(
            isinstance(value, ast.Dict | ast.Set) or get_unqualified_name(value) in _HASH_CONTAINERS
            for value in class_scope.get_assigned_values(name)
        ):
            continue
        for reference in class_scope.get_references(name):
            method = get_scope(source, reference)
            is_concurrent = _get_held_locks(source, loop).isdisjoint(_get_held_locks(source, reference))
            if is_concurrent and method is not get_scope(source, loop) and _is_removal(source, reference):
                yield Hit(loop, f"`{method.name}` can change `{name}` while this loop is suspended at an `await`")
                break


@PASS.rule(
    Python,
    name="changed-without-lock",
    category="note",
    cwe=667,
    why="A lock protects a value only if every writer holds it.",
    remedy="Hold the same lock here.",
    bad=_LOCK_EXAMPLE.format(""),
    good=_LOCK_EXAMPLE.format("with self.lock:\n            "),
)
def check_mutation_without_lock(source: Python) -> Hits:
    """An attribute is mutated under a lock, and also without it in a public method that its class never calls."""
    locks_by_attribute = {}
    for item in source.nodes(ast.withitem) if source.has("Lock") else ():
        lock = get_dotted_name(item.context_expr)
        constructors = map(get_unqualified_name, resolve_values(source, item.context_expr))
        if not lock.startswith("self.") or {"Lock", "RLock"}.isdisjoint(constructors):
            continue
        for attribute in source.find_descendants(source.parent(item) or item, ast.Attribute):
            name = get_dotted_name(attribute)
            if name.startswith("self.") and _is_mutation(source, attribute):
                locks_by_attribute[get_scope(source, item, name), name] = lock
    for (class_scope, name), lock in locks_by_attribute.items():
        for reference in class_scope.get_references(name):
            method = get_scope(source, reference)
            is_internal = method.name.startswith("_") or class_scope.get_references(f"self.{method.name}")
            if not is_internal and not method.get_references(lock) and _is_mutation(source, reference):
                yield Hit(reference, f"`{name}` is changed here without `{lock}`, which guards it elsewhere")
