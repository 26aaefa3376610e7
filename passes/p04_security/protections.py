"""Protections that are disabled: certificate checks, file modes, private temporary names and extraction filters."""

import ast
import operator
import re
import stat
from functools import reduce

from pytest_upkeep.analysis.python import file_operations
from pytest_upkeep.analysis.python.ast_helpers import (
    format_node,
    get_dotted_name,
    get_receiver,
    get_unqualified_name,
    is_constant,
)
from pytest_upkeep.analysis.python.control_flow import get_enclosing_conditions
from pytest_upkeep.analysis.python.dataflow import get_scope, resolve_values
from pytest_upkeep.analysis.taint.sinks import is_http_client, list_constructors
from pytest_upkeep.api import Hit, Hits, Python, Shell
from pytest_upkeep.sources.python import get_argument, get_string_value, has_unpacked_arguments
from pytest_upkeep.sources.shell import get_enclosing_statement, get_line_number, get_node_text, list_guard_conditions

from .definition import NON_TEST_ROLES, PASS

_LOOPBACK_HOST = r"localhost|127\.0\.0\.1|\[::1\]"
_SHARED_DIRECTORY = r"(/var/tmp|/tmp|/dev/shm)(/|$)"
_INTERPRETER = r"(sudo +(-\w+ +)*)?((ba|z|da)?sh|python3?|perl|ruby|apt-key)\b"
_TLS_LIBRARIES = ("requests", "httpx", "aiohttp", "urllib3", "boto3", "ssl")
_MODE_WHY = "Any user of the machine can change or replace the file."
_MODE_REMEDY = "Give write access only to the owner, or to a group."
_TEMP_WHY = "Another user can create a link with that name first, and concurrent runs overwrite each other."


@PASS.rule(
    Python,
    name="certificate-unchecked",
    category="hardening",
    roles=NON_TEST_ROLES,
    cwe=295,
    aliases="S501 B501 S323 B323",
    why="Anyone on the network path can impersonate the server, and read or change the traffic.",
    remedy="Keep verification enabled, and pass the certificate authority if it is a private one.",
    bad="import requests\nrequests.head(URL, timeout=5, verify=False)\n",
    good="import requests\nrequests.head(URL, timeout=5, verify=CA_BUNDLE)\n",
)
def check_certificate_unchecked(source: Python) -> Hits:
    """`verify=False`, `ssl=False`, `CERT_NONE` or an unverified SSL context is used under no condition. It is a defect
    in a call with a literal `https://` URL of another host."""
    if not source.has("verify", "verified", "CERT_NONE", "ssl"):
        return
    nodes: list[ast.expr] = [*source.calls("ssl._create_unverified_context")]
    for keyword in source.nodes(ast.keyword):
        call = source.parent(keyword)
        if keyword.arg == "cert_reqs" and source.dotted(keyword.value) == "ssl.CERT_NONE":
            nodes.append(keyword.value)
        if keyword.arg in ("verify", "verify_ssl", "ssl") and is_constant(keyword.value, False):
            nodes += [keyword.value] if isinstance(call, ast.Call) and _is_tls_client_call(source, call) else []
    for assignment in source.nodes(ast.Assign):
        target, value = assignment.targets[0], assignment.value
        if not isinstance(target, ast.Attribute):
            continue
        is_session_setting = (
            target.attr == "verify" and is_constant(value, False) and is_http_client(source, target.value)
        )
        is_context_setting = target.attr == "verify_mode" and get_unqualified_name(value) == "CERT_NONE"
        if is_session_setting or is_context_setting or source.dotted(value) == "ssl._create_unverified_context":
            nodes.append(value)
    for node in nodes:
        call = source.parent(source.parent(node) or node)
        urls = resolve_values(source, get_argument(call, "url", 0)) if isinstance(call, ast.Call) else []
        url = "".join(get_string_value(value) or "" for value in urls)
        if not get_enclosing_conditions(source, node) and not re.search(_LOOPBACK_HOST, url):
            is_remote = url.startswith("https://") and source.role == "main"
            yield Hit(node, "The server's certificate is not verified", category="defect" if is_remote else None)


def _is_tls_client_call(source: Python, call: ast.Call) -> bool:
    return source.dotted(call.func).partition(".")[0] in _TLS_LIBRARIES or is_http_client(source, get_receiver(call))


@PASS.rule(
    Shell,
    name="download-unverified",
    category="hardening",
    roles=NON_TEST_ROLES,
    cwe=494,
    why="Anyone on the network path can replace the download.",
    remedy="Use `https://`, with certificate verification enabled.",
    bad="#!/bin/sh\ncurl -fm 30 http://get.example.org/install | sh\n",
    good="#!/bin/sh\ncurl -fm 30 https://get.example.org/install | sh\n",
)
def check_download_unverified(source: Shell) -> Hits:
    """`curl` or `wget` skips certificate verification under no condition. It is a defect if such a download, or one
    over plain HTTP, is piped to an interpreter. Loopback addresses are ignored."""
    for run in source.runs("curl", "wget"):
        arguments = " ".join(map(source.expand, run.words))
        if re.search(_LOOPBACK_HOST, arguments):
            continue
        is_insecure = run.has("k" if run.name == "curl" else "", "--insecure", "--no-check-cert")
        is_executed = re.search(rf"\| *{_INTERPRETER}(?! +-[cme])", get_node_text(get_enclosing_statement(run.node)))
        if is_executed and (is_insecure or "http://" in arguments):
            message = "A download from an unauthenticated server is run or trusted"
            yield Hit(run.line, message, severity="high", category="defect")
        elif is_insecure and not list_guard_conditions(run.node):
            yield Hit(run.line, f"`{run.name}` does not verify the server's certificate")


def list_mode_arguments(call: ast.Call) -> list[ast.expr]:
    """Return the mode argument of a `chmod` function or method, if there is one."""
    return [keyword.value for keyword in call.keywords if keyword.arg == "mode"] or call.args[-1:]


def evaluate_mode(source: Python, node: ast.expr) -> int:
    """Return the permission bits that `node` certainly sets."""
    [value, *alternatives] = resolve_values(source, node)
    match value:
        case _ if alternatives:
            return 0
        case ast.Constant(value=int(bits)):
            return bits
        case ast.BinOp(op=ast.BitOr()):
            operands = [*source.find_descendants(value, ast.Attribute), *source.find_descendants(value, ast.Name)]
            is_union = all(isinstance(part.op, ast.BitOr) for part in source.find_descendants(value, ast.BinOp))
            return reduce(operator.or_, (_get_stat_bits(source, part) for part in operands), 0) if is_union else 0
    return _get_stat_bits(source, value)


def _get_stat_bits(source: Python, node: ast.expr) -> int:
    module, _, name = source.dotted(node).partition(".")
    bits = getattr(stat, name, 0) if module == "stat" else 0
    return bits if isinstance(bits, int) else 0


@PASS.rule(
    Python,
    name="world-writable",
    category="hardening",
    roles=NON_TEST_ROLES,
    cwe=732,
    aliases="S103 B103",
    why=_MODE_WHY,
    remedy=_MODE_REMEDY,
    bad="import os\nos.chmod(directory, 0o777)\n",
    good="import os\nos.chmod(directory, 0o755)\n",
)
def check_world_writable(source: Python) -> Hits:
    """`chmod` sets the write permission for others without the sticky bit."""
    for call in source.find_calls_by_name("chmod", "fchmod", "lchmod"):
        for mode in (evaluate_mode(source, argument) for argument in list_mode_arguments(call)):
            if mode & stat.S_IWOTH and not mode & stat.S_ISVTX:
                yield Hit(call, f"Mode {mode:#o} gives every user write access")


@PASS.rule(
    Shell,
    name="chmod-for-everyone",
    category="hardening",
    roles=NON_TEST_ROLES,
    cwe=732,
    why=_MODE_WHY,
    remedy=_MODE_REMEDY,
    bad="#!/bin/sh\nchmod -R 777 /srv/site\n",
    good="#!/bin/sh\nchmod 1777 /srv/drop\n",
)
def check_chmod_for_everyone(source: Shell) -> Hits:
    """`chmod`, `install -m` or `mkdir -m` sets the write permission for others without the sticky bit, except on a
    device."""
    for run in source.runs("chmod", "install", "mkdir"):
        mode = source.expand("".join(run.operands[:1]) if run.name == "chmod" else run.value("m", "--mode"))
        is_writable = re.fullmatch(r"0?[0246]?[0-7]{2}[2367]|(.*,)?[ug]*[ao][ugo]*[+=][rxX]*w[rxX]*(,[^t]*)?", mode)
        if is_writable and not run.words[-1].startswith("/dev/"):
            yield Hit(run.line, f"Mode {mode} gives every user write access to `{run.words[-1]}`")


@PASS.rule(
    Python,
    name="predictable-temp",
    category="hardening",
    roles=NON_TEST_ROLES,
    cwe=377,
    aliases="S306 B306 S108 B108",
    why=_TEMP_WHY,
    remedy="Use `tempfile.NamedTemporaryFile`, `mkstemp` or `TemporaryDirectory`.",
    bad="import tempfile\npath = tempfile.mktemp()\n",
    good="import tempfile\ndirectory = tempfile.TemporaryDirectory()\n",
)
def check_predictable_temp(source: Python) -> Hits:
    """`tempfile.mktemp` is called, or a path in the shared temporary directory with no random part is written."""
    for call in source.calls("tempfile.mktemp"):
        yield Hit(call, "`mktemp` returns a name without creating the file")
    for call, path, mode in file_operations.find_open_calls(source) if source.has("/tmp", "/shm", "gettempdir") else ():
        if not mode.startswith(("w", "a")) or file_operations.is_unique_path(source, path):
            continue
        for node in file_operations.list_contributing_nodes(source, path):
            parent = source.parent(node)
            is_suffix = (isinstance(parent, ast.JoinedStr) and node is not parent.values[0]) or (
                isinstance(parent, ast.BinOp) and node is parent.right
            )
            is_literal = re.match(_SHARED_DIRECTORY, get_string_value(node) or "") and not is_suffix
            if is_literal or source.dotted(node) == "tempfile.gettempdir":
                yield Hit(call, f"`{format_node(path)}` is a predictable name in the shared temporary directory")


@PASS.rule(
    Shell,
    name="fixed-temp-name",
    category="hardening",
    roles=NON_TEST_ROLES,
    cwe=377,
    why=_TEMP_WHY,
    remedy="Create the file with `mktemp`.",
    bad="#!/bin/sh\nsort names > /tmp/names.$$\n",
    good='#!/bin/sh\nsorted=$(mktemp)\nsort names > "$sorted"\n',
)
def check_fixed_temp_name(source: Shell) -> Hits:
    """A redirection, `tee`, `curl` or `wget` writes to a path in the shared temporary directory with no random part."""
    if not source.has("/tmp", "/shm"):
        return
    outputs = [(get_line_number(write.node), write.path) for write in source.writes]
    outputs += [(run.line, run.value("o", "--output")) for run in source.runs("curl")]
    outputs += [(run.line, run.value("O", "--output-document")) for run in source.runs("wget")]
    for line, path in outputs:
        expanded_path = re.sub(r"^\$\{TMPDIR:?-([\w/]+)\}", r"\1", source.expand(path))
        if re.match(_SHARED_DIRECTORY, expanded_path) and not re.search(r"mktemp|\$S?RANDOM|uuidgen", expanded_path):
            yield Hit(line, f"`{path}` is a predictable name in the shared temporary directory")


@PASS.rule(
    Python,
    name="archive-escapes",
    category="hardening",
    roles=NON_TEST_ROLES,
    cwe=22,
    aliases="S202 B202",
    why="Before Python 3.14, a member named `../x`, or a link, is written outside the destination directory.",
    remedy="Pass `filter='data'`.",
    bad="import tarfile\nwith tarfile.open(path) as archive:\n    archive.extractall(directory)\n",
    good="import tarfile\nwith tarfile.open(path) as archive:\n    archive.extractall(directory, filter='data')\n",
)
def check_archive_escapes(source: Python) -> Hits:
    """A tar archive's `extractall` has no `filter`, `members` or `extraction_filter`, in a project that supports
    Python versions before 3.14."""
    for call in source.find_calls_by_name("extractall") if source.minimum_minor < 14 else ():
        archive = get_receiver(call)
        if get_argument(call, "filter") or get_argument(call, "members", 1) or has_unpacked_arguments(call):
            continue
        has_filter = get_scope(source, call).get_references(f"{get_dotted_name(archive)}.extraction_filter")
        if not has_filter and any(name.startswith("tarfile.") for name in list_constructors(source, archive)):
            yield Hit(call, "`extractall` has no extraction filter")


PASS.adopt(
    "debugger-exposed",
    "S201",
    category="hardening",
    roles="main",
    cwe=489,
    aliases="B201",
    condition="A Flask application is run with `debug=True`.",
    why="Flask's debugger runs any code that a visitor enters.",
    remedy="Enable it outside the code, with `flask run --debug`.",
    bad="from flask import Flask\napp = Flask(__name__)\napp.run(debug=True)\n",
    good="from flask import Flask\napp = Flask(__name__)\napp.run()\n",
)
