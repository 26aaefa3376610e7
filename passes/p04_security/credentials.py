"""Credentials that code exposes or weakens at run time. A credential is recognised by its name."""

import ast
import re

from pytest_upkeep.analysis.python import file_operations
from pytest_upkeep.analysis.python.ast_helpers import format_node, get_receiver, get_unqualified_name
from pytest_upkeep.analysis.python.dataflow import get_scope, resolve_values
from pytest_upkeep.analysis.taint.sinks import SHELL_FUNCTIONS, SUBPROCESS_FUNCTIONS, list_constructors, qualify_names
from pytest_upkeep.api import Hit, Hits, Python, Shell
from pytest_upkeep.sources.python import get_argument, get_string_value

from .definition import NON_TEST_ROLES, PASS
from .protections import evaluate_mode, list_mode_arguments

MAX_PARTS = 50

_CREDENTIAL_NAME = re.compile(
    r"(?i)(?!(has|is|use|no|ask|need|with)s?_|.*(mask|redact|hash))(\w*_)?"
    r"(password|passwd|passphrase|secret|(secret|api|private)_?key|(access|auth|api|refresh|bearer|session)_?token)"
)
_CREDENTIAL_MARKERS = ("passw", "passphrase", "secret", "key", "token", "PASSW", "SECRET", "KEY", "TOKEN")
_FORMATTERS = ("format", "dumps", "str", "repr", "dict", "join", "pformat", "urlencode", "encode", "decode", "strip")
_LOG_METHODS = ("debug", "info", "warning", "warn", "error", "exception", "critical", "log")
_RANDOM_FUNCTIONS = qualify_names("random", "choice choices sample randint randrange getrandbits randbytes random")
_GENERATED_SECRET_NAME = (
    r"(?i)(^|_)(password|passwd|secret|token|otp|nonce|salt|(api|secret|session)_?key|session_?id)$"
)
_PROOF_NAME = r"(?i)(^|[_-])(hmac|secret|api[_-]?key|(csrf|auth|access|api)[_-]?token)$"
_PASSWORD_OPTIONS = {  # by program
    "mysql mysqldump mysqladmin mariadb mariadb-dump": "-p|--password=",
    "sshpass twine mongo mongosh mongodump": "-p ?|--password[= ]",
    "docker podman helm": "login (?:.* )?(?:-p ?|--password[= ])",
    "redis-cli": "-a |--pass ",
    "openssl": "pass:",
    "wget": "--(?:http-|ftp-)?password[= ]",
    "curl": r"(?:-u ?|--user )[^ :]*:",
}


def _get_value_name(node: ast.AST) -> str:
    """Return the name of the variable, attribute or mapping key that `node` reads."""
    if isinstance(node, ast.Subscript):
        return get_string_value(node.slice) or ""
    if isinstance(node, ast.Call):
        is_lookup = get_unqualified_name(node) in ("get", "getenv") and node.args
        return (get_string_value(node.args[0]) or "") if is_lookup else ""
    return get_unqualified_name(node)


def _find_credential(source: Python, nodes: list[ast.expr]) -> str:
    """Return the name of a credential whose whole value is part of one of `nodes`."""
    parts: list[ast.AST] = [*nodes]
    for index, node in enumerate(parts):
        if index > MAX_PARTS:
            break
        values = resolve_values(source, node) if isinstance(node, ast.Name) else []
        if values and all(isinstance(value, ast.Constant) for value in values):
            continue
        if _CREDENTIAL_NAME.fullmatch(_get_value_name(node)):
            return _get_value_name(node)
        parts += [value for value in values if value not in parts]
        if isinstance(node, ast.Call) and get_unqualified_name(node) in _FORMATTERS:
            parts += [*node.args, *node.keywords, *filter(None, [get_receiver(node)])]
        elif isinstance(node, ast.JoinedStr | ast.FormattedValue | ast.BinOp | ast.Tuple | ast.List | ast.keyword):
            parts += ast.iter_child_nodes(node)
        elif isinstance(node, ast.Dict):
            parts += node.values
    return ""


@PASS.rule(
    Python,
    name="credential-logged",
    category="hardening",
    roles=NON_TEST_ROLES,
    cwe=532,
    why="Logs are stored, copied and attached to bug reports by people who should not have the credential.",
    remedy="Omit it from the message, or log only whether it is set.",
    bad="def login(user, password):\n    log.debug('logging in as %s with %s', user, password)\n",
    good="def login(user, password):\n    log.debug('logging in as %s, password set: %s', user, bool(password))\n",
)
def check_credential_logged(source: Python) -> Hits:
    """The whole value of a variable, attribute or key with a credential's name is part of a logging call's message."""
    for call in source.find_calls_by_name(*_LOG_METHODS) if source.has(*_CREDENTIAL_MARKERS) else ():
        receiver = get_receiver(call)
        names = [source.dotted(call.func).rpartition(".")[0], get_unqualified_name(receiver)]
        is_logger = "log" in " ".join([*names, *list_constructors(source, receiver)]).lower()
        if is_logger and (name := _find_credential(source, call.args)):
            yield Hit(call, f"`{name}` is written to the log")


@PASS.rule(
    Python,
    name="credential-in-arguments",
    category="hardening",
    roles=NON_TEST_ROLES,
    cwe=214,
    why="Every user of the machine can read a process's arguments, and `CalledProcessError` includes them.",
    remedy="Pass it on standard input, in the environment or in a private file.",
    bad="import subprocess\nsubprocess.run(['vault', '--password', password], check=True)\n",
    good="import subprocess\nsubprocess.run(['vault'], input=password, check=True)\n",
)
def check_credential_in_arguments(source: Python) -> Hits:
    """A value with a credential's name is on a subprocess's command line. A private key is assumed to be a path."""
    for call in source.calls(*SUBPROCESS_FUNCTIONS, *SHELL_FUNCTIONS, "asyncio.create_subprocess_exec"):
        name = _find_credential(source, [*call.args, *filter(None, [get_argument(call, "args")])])
        if name and "private" not in name.lower():
            yield Hit(call, f"`{name}` is passed on a command line")


@PASS.rule(
    Python,
    name="guessable-secret",
    category="hardening",
    severity="high",
    roles=NON_TEST_ROLES,
    cwe=338,
    aliases="S311 B311",
    why="`random` is not a cryptographic generator: its earlier outputs reveal its later ones.",
    remedy="Use the `secrets` module.",
    bad="import random\ntoken = ''.join(random.choices(LETTERS, k=32))\n",
    good="import random\nlabel = ''.join(random.choices(LETTERS, k=32))\n",
)
def check_guessable_secret(source: Python) -> Hits:
    """A result of `random` is assigned to a credential's name, or returned by a function with one. It is a defect if
    the name is that of a session or JWT key."""
    for call in source.calls(*_RANDOM_FUNCTIONS):
        match next(outer for outer in source.iter_ancestors(call) if isinstance(outer, ast.stmt)):
            case ast.Return():
                name = get_scope(source, call).name
            case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target) | ast.AugAssign(target=target):
                name = _get_value_name(target)
            case _:
                continue
        is_selection = get_unqualified_name(call) == "choice" and isinstance(
            source.parent(call), ast.Assign | ast.Return
        )
        if re.search(_GENERATED_SECRET_NAME, name) and not is_selection:
            is_signing_key = re.search(r"(?i)secret_key$|(jwt|session)_secret$", name)
            yield Hit(call, f"`{name}` is generated with `random`", category="defect" if is_signing_key else None)


@PASS.rule(
    Python,
    name="signature-compared-plainly",
    category="hardening",
    roles=NON_TEST_ROLES,
    cwe=208,
    why="`==` stops at the first difference, so its timing can reveal the expected value one byte at a time.",
    remedy="Use `hmac.compare_digest`.",
    bad="import hmac\nvalid = hmac.new(KEY, body, 'sha256').hexdigest() == signature\n",
    good="import hmac\nvalid = hmac.compare_digest(hmac.new(KEY, body, 'sha256').hexdigest(), signature)\n",
)
def check_signature_compared_plainly(source: Python) -> Hits:
    """`==` or `!=` compares a non-constant value with an HMAC, or with a value that is named as a secret, an API key
    or an access token."""
    digests = set(source.calls("hmac.new", "hmac.digest", "hmac.HMAC"))
    for comparison in source.nodes(ast.Compare):
        operands = [comparison.left, comparison.comparators[0]]
        if not isinstance(comparison.ops[0], ast.Eq | ast.NotEq):
            continue
        if any(isinstance(operand, ast.Constant) or get_unqualified_name(operand) == "len" for operand in operands):
            continue
        names = [name for name in map(_get_value_name, operands) if re.search(_PROOF_NAME, name)]
        if digests and not digests.isdisjoint(file_operations.list_contributing_nodes(source, comparison)):
            yield Hit(comparison, "An HMAC is not compared in constant time")
        elif names:
            yield Hit(comparison, f"`{names[0]}` is not compared in constant time")


@PASS.rule(
    Python,
    name="private-too-late",
    category="hardening",
    roles=NON_TEST_ROLES,
    cwe=367,
    why="Between the file's creation and the `chmod`, other users can open it.",
    remedy="Create it with that mode: `os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)`.",
    bad="def save(path, key):\n    path.write_bytes(key)\n    path.chmod(0o600)\n",
    good="def save(path, key):\n    path.touch(0o600)\n    path.write_bytes(key)\n",
)
def check_private_too_late(source: Python) -> Hits:
    """A function writes a file with the default mode, and afterwards changes its mode to 0o600 or 0o400."""
    for call in source.find_calls_by_name("chmod"):
        scope = get_scope(source, call)
        is_private = any(evaluate_mode(source, mode) in (0o600, 0o400) for mode in list_mode_arguments(call))
        if not is_private or scope.find_calls("umask", "mkstemp", "touch", "NamedTemporaryFile"):
            continue
        path_key = file_operations.get_path_key(file_operations.get_path_operand(source, call))
        writes = scope.find_calls("write", "writelines", "dump", "write_text", "write_bytes")
        for open_call in scope.find_calls("open", "write_text", "write_bytes"):
            file_open = file_operations.parse_open_call(source, open_call)
            if not file_open or not file_open.mode.startswith(("w", "x")) or get_argument(open_call, "opener"):
                continue
            is_written = any(open_call.lineno <= write.lineno < call.lineno for write in writes)
            if is_written and file_operations.get_path_key(file_open.path) == path_key:
                yield Hit(open_call, f"`{format_node(file_open.path)}` is made private only after it is written")


@PASS.rule(
    Python,
    name="credential-file-readable",
    category="hardening",
    roles=NON_TEST_ROLES,
    cwe=276,
    why="With the usual umask, every user of the machine can read a new file.",
    remedy="Create it with mode 0o600, through `os.open` or the `opener` argument.",
    bad="def save(token_file, token):\n    token_file.write_bytes(token)\n",
    good="def save(token_file, token):\n    token_file.touch(0o600)\n    token_file.write_bytes(token)\n",
)
def check_credential_file_readable(source: Python) -> Hits:
    """A path with a name such as `token_file` is opened for writing in a function that sets no mode or umask."""
    pattern = r"(?i)(^|_)(token|credentials?|creds|secrets?|passw(or)?d|priv(ate)?_?key)_?(file|path|filename)$"
    for call, path, mode in file_operations.find_open_calls(source):
        if not mode.startswith(("w", "x")) or not re.search(pattern, get_unqualified_name(path)):
            continue
        if not get_argument(call, "opener") and not get_scope(source, call).find_calls(
            "chmod", "fchmod", "umask", "touch"
        ):
            yield Hit(call, f"`{format_node(path)}` is created with the default mode")


@PASS.rule(
    Shell,
    name="password-on-command-line",
    category="hardening",
    roles=NON_TEST_ROLES,
    cwe=214,
    why="Every user of the machine can read a process's arguments.",
    remedy="Pass it on standard input, in the environment or in a private file.",
    bad='#!/bin/sh\ndocker login -u ci --password "$PASSWORD"\n',
    good='#!/bin/sh\necho "$PASSWORD" | docker login -u ci --password-stdin\n',
)
def check_password_on_command_line(source: Shell) -> Hits:
    """A variable is passed to the password option of a database client, a registry login, `sshpass` or the like."""
    for programs, pattern in _PASSWORD_OPTIONS.items():
        for run in source.runs(*programs.split()):
            if match := re.search(rf"(?:^| )(?:{pattern})(\$\w+)", " ".join(run.words)):
                yield Hit(run.line, f"`{match[1]}` is passed on the command line of `{run.name}`")
