"""Network clients in Python."""

import ast
import re

from pytest_upkeep.analysis.error_output import get_message_text
from pytest_upkeep.analysis.python import control_flow
from pytest_upkeep.analysis.python.ast_helpers import (
    format_node,
    get_dotted_name,
    get_receiver,
    get_unqualified_name,
    is_constant,
)
from pytest_upkeep.analysis.python.dataflow import get_scope, resolve_values
from pytest_upkeep.analysis.python.network import find_http_calls
from pytest_upkeep.analysis.python.result_usage import ESCAPES, get_accessed_attributes
from pytest_upkeep.api import Hit, Hits, Python
from pytest_upkeep.sources.python import get_argument, has_unpacked_arguments

from .definition import PASS

# Functions with no default timeout, each with the position of its `timeout` parameter; None if it is keyword-only.
TIMEOUT_POSITIONS = {
    "urllib.request.urlopen": 2,
    "urllib2.urlopen": 2,
    "six.moves.urllib.request.urlopen": 2,
    "http.client.HTTPConnection": 2,
    "http.client.HTTPSConnection": None,
    "socket.create_connection": 1,
    "smtplib.SMTP": 3,
    "smtplib.SMTP_SSL": None,
    "ftplib.FTP": 4,
    "ftplib.FTP_TLS": None,
    "imaplib.IMAP4": 2,
    "imaplib.IMAP4_SSL": None,
    "poplib.POP3": 2,
    "poplib.POP3_SSL": None,
    "telnetlib.Telnet": 2,
    "httplib2.Http": 1,
    "dns.query.tcp": 2,
    "dns.query.https": 2,
    "dns.query.udp": 2,
    "dns.query.tls": 2,
}
_METHOD_TIMEOUT_POSITIONS = {"build_opener": 2, "SSHClient": 6}  # of `open` and `connect`, by constructor
_BODY_ATTRIBUTES = {"json", "content", "text", "iter_content", "iter_lines", "iter_bytes", "raw"}
_STATUS_ATTRIBUTES = {"raise_for_status", "status_code", "status", "ok", "is_success", "is_error", "reason", ESCAPES}
_REMOTE_COMMAND = r"(git (?:-C \S+ )?(?:clone|fetch|pull|push|ls-remote)|ssh|scp|sftp|curl|wget)(?: |$)"


@PASS.rule(
    Python,
    name="no-timeout",
    category="hardening",
    cwe=1088,
    aliases="S113 B113 missing-timeout W3101",
    roles="main",
    why="A server that accepts the connection and never responds blocks the program indefinitely.",
    remedy="Pass `timeout=` with a number of seconds.",
    bad="import requests\nrequests.get(URL)\n",
    good="import requests\nrequests.get(URL, timeout=10)\n",
)
def check_no_timeout(source: Python) -> Hits:
    """A request, a connection or a TCP socket has `timeout=None`, or has no timeout in a library with no default one.
    A custom session adapter, `settimeout` and `socket.setdefaulttimeout` count as supplying a timeout."""
    has_custom_transport = _has_custom_transport(source)
    for call, library in find_http_calls(source):
        is_session_call = not source.dotted(call.func).startswith("requests.")
        has_default = library == "httpx" or (is_session_call and has_custom_transport)
        if is_constant(get_argument(call, "timeout"), None) or (not has_default and _lacks_timeout(call)):
            yield Hit(call, f"`{source.dotted(call.func).removeprefix('?.')}` has no timeout")
    if source.calls("socket.setdefaulttimeout"):
        return
    for call in source.calls(*TIMEOUT_POSITIONS):
        name = source.dotted(call.func)
        if _lacks_timeout(call, TIMEOUT_POSITIONS[name]) and not get_scope(source, call).find_calls("settimeout"):
            yield Hit(call, f"`{name}` has no timeout")
    for call in source.calls("urllib.request.urlretrieve"):
        yield Hit(call, "`urlretrieve` has no timeout and takes none; `urlopen` does")
    if source.find_calls_by_name("socket", *_METHOD_TIMEOUT_POSITIONS):
        for call in source.find_calls_by_name("open", "connect"):
            constructors = [value for value in resolve_values(source, get_receiver(call)) if type(value) is ast.Call]
            if any(_connects_without_timeout(source, call, constructor) for constructor in constructors):
                yield Hit(call, f"`{format_node(call.func)}` has no timeout")


def _lacks_timeout(call: ast.Call, position: int | None = None) -> bool:
    timeout = get_argument(call, "timeout", position)
    return is_constant(timeout, None) if timeout else not has_unpacked_arguments(call)


def _has_custom_transport(source: Python) -> bool:
    """Return whether the file mounts an adapter other than `HTTPAdapter`, or replaces the method that sends."""
    if not find_http_calls(source):
        return False
    for mount in source.find_calls_by_name("mount"):
        adapters = resolve_values(source, get_argument(mount, "adapter", 1))
        if any(get_unqualified_name(adapter) != "HTTPAdapter" for adapter in adapters):
            return True
    return any(type(node.ctx) is ast.Store and node.attr in ("request", "send") for node in source.nodes(ast.Attribute))


def _connects_without_timeout(source: Python, call: ast.Call, constructor: ast.Call) -> bool:
    """Return whether `call`, a method of the object that `constructor` creates, connects with no timeout."""
    if source.dotted(constructor.func) != "socket.socket":
        position = _METHOD_TIMEOUT_POSITIONS.get(get_unqualified_name(constructor))
        return position is not None and _lacks_timeout(call, position)
    constants = {get_unqualified_name(node) for node in source.get_descendants(constructor)}
    scope = get_scope(source, call, get_dotted_name(get_receiver(call)))
    return constants.isdisjoint(("SOCK_DGRAM", "AF_UNIX")) and not scope.find_calls("settimeout", "setblocking")


@PASS.rule(
    Python,
    name="status-unchecked",
    category="hardening",
    cwe=252,
    roles="main",
    why="An error response is treated as the result, so the failure appears later as a different error, or never.",
    remedy="Call `raise_for_status()` before using the response.",
    bad="import requests\nreply = requests.get(URL, timeout=5)\nsave(reply.content)\n",
    good="import requests\nreply = requests.get(URL, timeout=5)\nreply.raise_for_status()\nsave(reply.content)\n",
)
def check_status_unchecked(source: Python) -> Hits:
    """The body of a response from requests or httpx is read, or the response to a write is discarded, and the status
    is never read. A response that is passed on or returned is exempt, as is a client with response hooks."""
    calls = [call for call, _ in find_http_calls(source) if not get_argument(call, "hooks")]
    if not calls:
        return
    has_client_hooks = any(node.attr in ("hooks", "event_hooks") for node in source.nodes(ast.Attribute))
    has_client_hooks |= any(keyword.arg == "event_hooks" for keyword in source.nodes(ast.keyword))
    for call in calls:
        if has_client_hooks and not source.dotted(call.func).startswith(("requests.", "httpx.")):
            continue
        attributes = get_accessed_attributes(source, call)
        if attributes & _BODY_ATTRIBUTES and attributes.isdisjoint(_STATUS_ATTRIBUTES):
            yield Hit(call, f"The body from `{format_node(call.func)}` is used without a check of its status")
        elif not attributes and source.dotted(call.func).endswith((".post", ".put", ".patch", ".delete")):
            yield Hit(call, f"Nothing checks whether `{format_node(call.func)}` succeeded")


def _find_network_calls(source: Python) -> list[ast.Call]:
    return [*(call for call, _ in find_http_calls(source)), *source.calls(*TIMEOUT_POSITIONS)]


@PASS.rule(
    Python,
    name="retry-without-pause",
    category="hardening",
    cwe=799,
    roles="main",
    why="Immediate retries add load to a failing service, and are exhausted before it can recover.",
    remedy="Wait longer after each failure, and limit the number of attempts.",
    bad="import requests\nwhile True:\n    try:\n        requests.head(URL, timeout=5)\n        break\n"
    "    except OSError:\n        continue\n",
    good="import requests, time\nfor attempt in range(5):\n    try:\n        requests.head(URL, timeout=5)\n"
    "        break\n    except OSError:\n        time.sleep(2**attempt)\n",
)
def check_retry_without_pause(source: Python) -> Hits:
    """A `while` or `range` loop repeats the same network call after an exception and ends on success, and it calls
    neither `sleep` nor `wait`."""
    for call in _find_network_calls(source):
        enclosing_nodes = (outer for outer, _ in control_flow.iter_enclosing_nodes(source, call))
        loop = next((outer for outer in enclosing_nodes if isinstance(outer, ast.For | ast.While)), None)
        if loop is None or (isinstance(loop, ast.For) and get_unqualified_name(loop.iter) != "range"):
            continue
        loop_nodes = source.get_descendants(loop)
        if any(get_unqualified_name(node) in ("sleep", "wait") for node in loop_nodes if isinstance(node, ast.Call)):
            continue
        assigned = {node.id for node in loop_nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        if any(name.id in assigned for name in source.find_descendants(call, ast.Name)):
            continue  # a different request in each iteration
        retries = any(
            control_flow.block_contains(loop.body, handler)
            and not isinstance(handler.body[-1], ast.Raise | ast.Return | ast.Break)
            for handler in control_flow.get_covering_handlers(source, call)
        )
        if retries and any(isinstance(node, ast.Break | ast.Return) for node in loop_nodes):
            yield Hit(call, f"`{format_node(call.func)}` is retried with no delay")


@PASS.rule(
    Python,
    name="retry-without-limit",
    category="hardening",
    cwe=674,
    why="While the server is unavailable, the function recurses until it raises `RecursionError`.",
    remedy="Count the attempts, and raise after the last.",
    bad="import requests\n\ndef ping(url):\n    try:\n        return requests.head(url, timeout=5)\n"
    "    except OSError:\n        return ping(url)\n",
    good="import requests\n\ndef ping(url, tries=3):\n    try:\n        return requests.head(url, timeout=5)\n"
    "    except OSError:\n        return ping(url, tries - 1) if tries else None\n",
)
def check_retry_without_limit(source: Python) -> Hits:
    """The handler of a network call calls the enclosing function, which has no conditional branch."""
    handlers = [*control_flow.get_covering_handlers(source, call) for call in _find_network_calls(source)]
    for handler in dict.fromkeys(handlers):
        function = source.get_enclosing_function(handler)
        if not function or any(isinstance(node, ast.If | ast.IfExp) for node in source.get_descendants(function)):
            continue
        recursive_name = f"self.{function.name}" if type(source.parent(function)) is ast.ClassDef else function.name
        for call in source.find_descendants(handler, ast.Call):
            if get_dotted_name(call.func) == recursive_name:
                yield Hit(call, f"`{function.name}` calls itself after each failure, with no limit")


@PASS.rule(
    Python,
    name="remote-command-without-timeout",
    category="hardening",
    cwe=1088,
    roles="main",
    why="The program connects to another machine, and blocks for as long as that machine does not respond.",
    remedy="Pass `timeout=` and handle `TimeoutExpired`.",
    bad="import subprocess\nsubprocess.run(['git', 'fetch'], check=True)\n",
    good="import subprocess\nsubprocess.run(['git', 'fetch'], check=True, timeout=300)\n",
)
def check_remote_command_without_timeout(source: Python) -> Hits:
    """`subprocess` runs ssh, scp, sftp, curl, wget or a remote git command, with no `timeout` argument or option."""
    for call in source.calls("subprocess.run", "subprocess.call", "subprocess.check_call", "subprocess.check_output"):
        for value in resolve_values(source, get_argument(call, "args", 0))[:1] if _lacks_timeout(call) else ():
            arguments = value.elts if isinstance(value, ast.List | ast.Tuple) else [value]
            command = " ".join(get_message_text(argument) or "?" for argument in arguments)
            match = re.match(_REMOTE_COMMAND, command)
            if match and not re.search(r"(?i)timeout|--max-time| -m ", command):
                yield Hit(call, f"`{match[1]}` is run with no timeout")
