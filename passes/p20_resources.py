"""Resources that are never released, and waits and caches that have no bound."""

import ast
import re
from dataclasses import replace

from pytest_upkeep.analysis.python import file_operations
from pytest_upkeep.analysis.python.ast_helpers import format_node, get_unqualified_name, is_constant
from pytest_upkeep.analysis.python.control_flow import LOOPS, iter_enclosing_nodes
from pytest_upkeep.analysis.python.dataflow import get_assigned_name, get_module_scope, get_scope, resolve_values
from pytest_upkeep.analysis.python.resource_lifetime import (
    ResourceProtocol,
    describe_leak,
    find_leak,
    find_unreleased_path,
    trace_uses,
)
from pytest_upkeep.api import Hit, Hits, Pass, Python, Shell, code_with
from pytest_upkeep.sources.python import get_argument
from pytest_upkeep.sources.shell import get_line_number, get_node_text, iter_ancestors

PASS = Pass(
    "p20",
    "resources",
    scope="code that opens or accumulates",
    applies=code_with("open(", "Open(", "connect(", "socket(", "Session(", "Pool", "mkstemp", "_cache", "Queue("),
    brief="Follow each file, socket, connection, pool and child process from where it is made to where it is released, "
    "on failing paths too. Then look for caches, queues, buffers and logs that only ever grow, and for whole inputs "
    "read into memory. Say what runs out, and after how long.",
)

_FILE = ResourceProtocol(
    releases=("close", "aclose", "closing", "aclosing"),
    wrappers=(
        *("fileno", "detach", "buffer", "extractfile", "makefile", "cursor", "__enter__", "TextIOWrapper"),
        *("reader", "writer", "DictReader", "DictWriter", "enumerate", "iter", "map", "filter", "zip", "load_all"),
    ),
    borrowers=(
        *("load", "safe_load", "full_load", "dump", "safe_dump", "parse", "read_file", "read_csv", "copyfileobj"),
        *("print", "list", "set", "tuple", "sorted", "sum", "len", "next", "any", "all", "join", "isinstance"),
        *("call", "check_call", "check_output", "run", "Popen", "post", "select", "write", "writelines"),
    ),
)
_DESCRIPTOR = ResourceProtocol(
    releases=("close", "closerange", "fdopen", "open", "FileIO"),
    borrowers=("read", "write", "fstat", "fsync", "fchmod", "fchown", "ftruncate", "lseek"),
)
_CONNECTION = replace(_FILE, releases=(*_FILE.releases, "quit", "logout", "terminate", "detach"))
_DATABASE = replace(_CONNECTION, is_released_by_with=False)  # `with` ends only the transaction
_RESPONSE = replace(_FILE, releases=(*_FILE.releases, "read", "readlines", "load", "copyfileobj"))
_STREAM = replace(_FILE, releases=(*_FILE.releases, "iter_content", "iter_lines", "content", "text", "json", "raw"))
_PROTOCOLS = {
    **dict.fromkeys(("requests.Session", "requests.session", "httpx.Client", "httpx.AsyncClient"), _CONNECTION),
    **dict.fromkeys(("aiohttp.ClientSession", "socket.socket", "socket.create_connection"), _CONNECTION),
    **dict.fromkeys(("http.client.HTTPConnection", "http.client.HTTPSConnection", "paramiko.SSHClient"), _CONNECTION),
    **dict.fromkeys(("smtplib.SMTP", "smtplib.SMTP_SSL", "imaplib.IMAP4", "imaplib.IMAP4_SSL"), _CONNECTION),
    **dict.fromkeys(("ftplib.FTP", "psycopg.connect", "pymysql.connect", "MySQLdb.connect"), _CONNECTION),
    **dict.fromkeys(("multiprocessing.Pool", "multiprocessing.pool.Pool"), _CONNECTION),
    **dict.fromkeys(("multiprocessing.pool.ThreadPool", "multiprocessing.dummy.Pool"), _CONNECTION),
    **dict.fromkeys(("sqlite3.connect", "psycopg2.connect"), _DATABASE),
    "urllib.request.urlopen": _RESPONSE,
}
_CLOCKS = ("time", "monotonic", "perf_counter", "now", "utcnow")


def _list_file_acquisitions(source: Python) -> list[ast.Call]:
    calls = source.calls("tarfile.open", "shelve.open", "dbm.open", "os.popen")
    for call in source.calls("zipfile.ZipFile"):
        values = resolve_values(source, get_argument(call, "file", 0))
        if not any(get_unqualified_name(value) in ("BytesIO", "open") for value in values):
            calls.append(call)
    is_open_redefined = any(node.name == "open" and source.parent(node) is source.tree for node in source.functions)
    for call, path, _ in file_operations.find_open_calls(source):
        if source.dotted(call.func) in file_operations.OPEN_FUNCTIONS:
            is_file = not (is_open_redefined and isinstance(call.func, ast.Name)) and not format_node(path).isdigit()
        else:  # many objects have an `open` method
            is_read = get_unqualified_name(source.parent(call)) in ("read", "readlines", "write")
            has_mode = get_argument(call, "mode", 0) or get_argument(call, "encoding")
            is_file = get_unqualified_name(call) == "open" and bool(is_read or has_mode)
        if is_file:
            calls.append(call)
    return calls


@PASS.rule(
    Python,
    name="unclosed-file",
    category="hardening",
    cwe=775,
    roles="main example test",
    aliases="SIM115 consider-using-with R1732",
    why="Until it is garbage-collected, it holds a descriptor, may be unflushed, and cannot be deleted on Windows.",
    remedy="Open it in a `with` block.",
    bad="def load(path):\n    return open(path, 'rb').read()\n",
    good="def load(path):\n    return open(path, 'rb')\n",
)
def check_unclosed_file(source: Python) -> Hits:
    """A file, archive or partly consumed `os.scandir` iterator does not escape, and some path does not close it."""
    for call in _list_file_acquisitions(source):
        is_null_device = bool(call.args) and source.dotted(call.args[0]).endswith(".devnull")
        leak = find_leak(source, call, replace(_FILE, borrowers=None) if is_null_device else _FILE)
        if leak and (leak == "always" or source.role != "test"):
            yield Hit(call, f"The file from `{format_node(call)}` {describe_leak(leak, 'closed')}")
    for call in source.calls("os.scandir"):
        consumer = source.parent(call)
        if isinstance(consumer, ast.comprehension):
            consumer = source.parent(source.parent(consumer) or consumer)
        has_early_exit = isinstance(consumer, ast.For) and source.find_descendants(consumer, ast.Return)
        if has_early_exit or get_unqualified_name(consumer) in ("any", "all", "next"):
            yield Hit(call, f"`{format_node(call)}` stays open if the iteration ends before the last entry")


@PASS.rule(
    Python,
    name="leaked-descriptor",
    cwe=775,
    why="A raw descriptor is never garbage-collected, so each call consumes one until the process reaches its limit.",
    remedy="Close it with `os.close`, or pass it to `os.fdopen` in a `with` block.",
    bad="import tempfile\n\ndef create():\n    _, path = tempfile.mkstemp()\n    return path\n",
    good="import os, tempfile\n\ndef create():\n    fd, path = tempfile.mkstemp()\n    os.close(fd)\n    return path\n",
)
def check_leaked_descriptor(source: Python) -> Hits:
    """A descriptor from `mkstemp` or `os.open` does not escape, and some path does not close it.

    It is a defect if a function never closes it, and otherwise a hardening finding.
    """
    for call in source.calls("tempfile.mkstemp", "os.open"):
        index = 0 if source.dotted(call.func) == "tempfile.mkstemp" else None
        leak = find_leak(source, call, _DESCRIPTOR, index)
        if leak:
            is_certain = leak == "always" and source.role == "main" and source.get_enclosing_function(call)
            message = f"The descriptor from `{source.dotted(call.func)}` {describe_leak(leak, 'closed')}"
            yield Hit(call, message, category=None if is_certain else "hardening")


@PASS.rule(
    Python,
    name="unclosed-connection",
    category="hardening",
    cwe=772,
    aliases="consider-using-with R1732",
    why="Sockets, worker processes and database locks accumulate with each call.",
    remedy="Use it in a `with` block or `contextlib.closing`, or close it in `finally`.",
    bad="import sqlite3\n\ndef count(path):\n    db = sqlite3.connect(path)\n    return db.execute(COUNT).fetchone()\n",
    good="import sqlite3\n\ndef connect(path):\n    db = sqlite3.connect(path)\n    db.execute(SETUP)\n    return db\n",
)
def check_unclosed_connection(source: Python) -> Hits:
    """A function creates a session, socket, connection or pool that some path neither closes nor lets escape."""
    for call in source.calls(*_PROTOCOLS):
        constructor = source.dotted(call.func)
        leak = find_leak(source, call, _PROTOCOLS[constructor]) if source.get_enclosing_function(call) else None
        if leak:
            yield Hit(call, f"The result of `{constructor}` {describe_leak(leak, 'closed')}")
        elif constructor == "socket.socket":
            uses = trace_uses(source, call, _CONNECTION)
            connects = [method for method in uses.method_calls if get_unqualified_name(method) == "connect"]
            is_returned = any(isinstance(source.parent(node), ast.Return) for node in uses.escapes)
            if connects and is_returned and find_unreleased_path(source, call, uses.releases + uses.escapes):
                yield Hit(connects[0], "The socket is not closed if it fails to connect")


@PASS.rule(
    Python,
    name="unclosed-stream",
    category="hardening",
    cwe=772,
    why="A streamed response holds its connection until it is consumed or closed.",
    remedy="Use the response in a `with` block.",
    bad="import requests\n\ndef exists(url):\n    return requests.get(url, stream=True).ok\n",
    good="import requests\n\ndef exists(url):\n    with requests.get(url, stream=True) as response:\n"
    "        return response.ok\n",
)
def check_unclosed_stream(source: Python) -> Hits:
    """The response to a request with `stream=True` is not read or closed, and does not escape."""
    for call in source.find_calls_by_name("get", "post", "put", "request") if source.has("stream") else ():
        if is_constant(get_argument(call, "stream"), True) and find_leak(source, call, _STREAM) == "always":
            yield Hit(call, "This streamed response is neither read nor closed")


@PASS.rule(
    Python,
    name="undrained-pipe",
    category="hardening",
    cwe=833,
    why="The child process blocks once the pipe is full, and the parent then waits for it indefinitely.",
    remedy="Call `communicate()`, which reads while it waits, or send the output to `DEVNULL`.",
    bad="import subprocess\nchild = subprocess.Popen(ARGV, stdout=subprocess.PIPE)\nchild.wait()\n",
    good="import subprocess\nchild = subprocess.Popen(ARGV, stdout=subprocess.PIPE)\nchild.communicate()\n",
)
def check_undrained_pipe(source: Python) -> Hits:
    """The code waits for a child process before anything can read its `stdout` or `stderr` pipe."""
    for call in source.calls("subprocess.Popen", "subprocess.call", "subprocess.check_call"):
        for stream in ("stdout", "stderr"):
            if source.dotted(get_argument(call, stream)) != "subprocess.PIPE":
                continue
            if source.dotted(call.func) != "subprocess.Popen":
                yield Hit(call, f"Nothing reads the `{stream}` pipe of `{source.dotted(call.func)}`")
                break
            protocol = ResourceProtocol((stream, "communicate", "kill", "terminate"), is_released_by_with=False)
            uses = trace_uses(source, call, protocol)
            wait = next((method for method in uses.method_calls if get_unqualified_name(method) == "wait"), None)
            readers = (*uses.releases, *uses.escapes, *uses.transfers)
            if wait and all(getattr(reader, "lineno", 0) > wait.lineno for reader in readers):
                yield Hit(wait, f"`{format_node(wait)}` runs before anything reads the `{stream}` pipe")
                break


@PASS.rule(
    Python,
    name="endless-wait",
    category="hardening",
    cwe=835,
    why="If the condition never changes, the program hangs with no message.",
    remedy="Raise an error after a deadline.",
    bad="import os, time\nwhile not os.path.exists(SOCKET):\n    time.sleep(1)\n",
    good="import os, time\nwhile not os.path.exists(SOCKET) and time.monotonic() < deadline:\n    time.sleep(1)\n",
)
def check_unbounded_wait(source: Python) -> Hits:
    """A `while` loop polls a call that reads no clock, and its body only sleeps and makes calls."""
    loops = {
        next((outer for outer, _ in iter_enclosing_nodes(source, call) if isinstance(outer, LOOPS)), None): None
        for call in source.calls("time.sleep", "asyncio.sleep")
    }
    for loop in loops:
        if not isinstance(loop, ast.While) or not all(isinstance(statement, ast.Expr) for statement in loop.body):
            continue
        polled = set(map(get_unqualified_name, source.find_descendants(loop.test, ast.Call)))
        has_timeout = get_scope(source, loop).find_calls("timeout", "fail_after", "move_on_after")
        if polled and polled.isdisjoint((*_CLOCKS, "is_set")) and not has_timeout:
            yield Hit(loop, f"The wait on `{format_node(loop.test)}` has no deadline")


@PASS.rule(
    Shell,
    name="endless-poll",
    category="hardening",
    cwe=835,
    why="If the condition never changes, the script hangs with no message.",
    remedy="Count the attempts, and exit with an error after the last.",
    bad="#!/bin/sh\nuntil nc -z db 5432; do\n  sleep 1\ndone\n",
    good="#!/bin/sh\nfor attempt in 1 2 3 4 5; do\n  nc -z db 5432 && break\n  sleep 1\ndone\n",
)
def check_unbounded_poll(source: Shell) -> Hits:
    """A loop with a condition sleeps, and has no assignment, arithmetic, `read`, `break`, `return` or `exit`."""
    sleeping = {outer for run in source.runs("sleep") for outer in iter_ancestors(run.node)}
    bounds = [run.node for run in source.runs("break", "exit", "return", "read", "let", "shift")]
    bounds += (
        source.nodes("variable_assignment") + source.nodes("postfix_expression") + source.nodes("binary_expression")
    )
    bounded = {outer for node in bounds if sleeping for outer in iter_ancestors(node)}
    for loop in source.nodes("while_statement"):
        condition = get_node_text(loop.child_by_field_name("condition"))
        if loop in sleeping and loop not in bounded and not re.fullmatch(r"true|:", condition):
            yield Hit(get_line_number(loop), "This loop waits with no deadline")


PASS.adopt(
    "cache-keeps-instances",
    "B019",
    category="hardening",
    cwe=401,
    aliases="method-cache-max-size-none W1518",
    condition="A method is decorated with `functools.cache` or `lru_cache`.",
    why="The cache belongs to the class and references `self`, so cached instances are not freed.",
    remedy="Use `cached_property`, or keep the cache on the instance.",
    bad="import functools\n\nclass Page:\n    @functools.cache\n    def size(self):\n        return 1\n",
    good="import functools\n\nclass Page:\n    @functools.cached_property\n    def size(self):\n        return 1\n",
)


@PASS.rule(
    Python,
    name="cache-only-grows",
    category="note",
    cwe=770,
    why="In a long-running process, every distinct key stays in memory.",
    remedy="Use `functools.lru_cache` with a size, or evict old entries.",
    bad="_PAGES = {}\n\ndef get_page(url):\n    if url not in _PAGES:\n        _PAGES[url] = fetch(url)\n"
    "    return _PAGES[url]\n",
    good="import functools\n\n@functools.lru_cache(maxsize=100)\ndef get_page(url):\n    return fetch(url)\n",
)
def check_unbounded_cache(source: Python) -> Hits:
    """One function both reads and stores entries of an initially empty global dict, and nothing removes any."""
    for statement in source.tree.body:
        value = getattr(statement, "value", None)
        if not isinstance(value, ast.Dict) or value.keys:
            continue
        name = get_assigned_name(source, value)
        users = [source.parent(reference) for reference in get_module_scope(source).get_references(name)]
        accesses = {
            (type(user.ctx), source.get_enclosing_function(user)) for user in users if isinstance(user, ast.Subscript)
        }
        is_evicted = any(get_unqualified_name(user) in ("pop", "popitem", "clear") for user in users)
        if is_evicted or any(context is ast.Del for context, _ in accesses):
            continue
        if any(
            function and context is ast.Store and (ast.Load, function) in accesses for context, function in accesses
        ):
            yield Hit(statement, f"`{name}` grows and no entry is ever removed")
