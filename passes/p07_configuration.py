"""Values that are hard-coded and that someone will need to change."""

import ast
import posixpath
import re

from pytest_upkeep.analysis.project.environment import iter_started_programs
from pytest_upkeep.analysis.python import dataflow, literals
from pytest_upkeep.analysis.python.ast_helpers import format_node, get_receiver, is_constant, is_same_code
from pytest_upkeep.api import Hit, Hits, Index, Pass, Python, Source
from pytest_upkeep.sources.python import get_argument, get_string_value, has_unpacked_arguments

PASS = Pass(
    "p07",
    "configuration",
    brief="Which value will someone need to change? Report paths, hosts, ports, limits and names that fit only one "
    "machine or deployment, and literals that repeat or bypass an existing constant, parameter or setting. Values "
    "fixed by a protocol or format, and defaults that can already be overridden, are fine.",
)

_HOME_PATH = re.compile(r"(?:^|=|sqlite:///)((?:/home/|/Users/|[A-Z]:[\\/]+Users[\\/]+)([\w.-]+)[\\/][\w./\\-]*)")
_NON_PERSONAL_ACCOUNT = re.compile(  # placeholders, and the accounts of container images and CI services
    r"(?i)user(name)?|me|you\w*|name|foo|bar|example|runner|linuxbrew|shared|public|default|app\w*|[xj]\w?doe|x+|"
    r"ubuntu|vagrant|travis|circleci|jovyan|node|git|pi|vscode|ec2-user|docker|build\w*|www\w*|site|\.+"
)
_PRIVATE_ADDRESS = re.compile(r"[a-z+]+://((?:10\.\d+|192\.168|172\.(?:1[6-9]|2\d|3[01]))\.\d+\.\d+)")
_SEARCH_PATHS = {"PATH", "PYTHONPATH"}


@PASS.rule(
    Source,
    name="personal-path",
    category="hardening",
    roles="main",
    cwe=1051,
    why="A path in one user's home directory exists on no other machine.",
    remedy="Derive the path from the home directory or the file's location, or read it from a setting.",
    bad={"app.py": 'DATA = "/home/box7/data/rows.csv"\n'},
    good={"app.py": 'DATA = "~/data/rows.csv"\n'},
)
def check_personal_path(source: Source) -> Hits:
    """A Python string or a shell word is a path in a named user's home directory. Placeholders and the standard
    accounts of container images and CI services are exempt."""
    for line, value in literals.iter_string_literals(source) if source.has("/home/", "Users") else ():
        match = _HOME_PATH.search(value)
        if match and not _NON_PERSONAL_ACCOUNT.fullmatch(match[2]):
            yield Hit(line, f"{match[1]} is in one user's home directory")


@PASS.rule(
    Source,
    name="private-host",
    category="hardening",
    roles="main",
    cwe=1051,
    why="An address on a private network is another host, or none, on every other network.",
    remedy="Read the address from a setting.",
    bad={"app.py": 'API = "http://192.168.4.17:8080/v1"\n'},
    good={"app.py": 'PRIVATE = "192.168.0.0/16"\n'},
)
def check_private_host(source: Source) -> Hits:
    """A Python string or a shell word is a URL whose host is a private IPv4 address."""
    for line, value in literals.iter_string_literals(source) if source.has("//10.", "//192.168.", "//172.") else ():
        if match := _PRIVATE_ADDRESS.match(value):
            yield Hit(line, f"{match[1]} is an address on a private network")


@PASS.rule(
    Python,
    name="repeats-constant",
    category="hardening",
    roles="main",
    cwe=547,
    why="When the constant changes, the literal keeps the old value.",
    remedy="Use the constant.",
    bad='STATE = "state.json"\n\n\ndef reset():\n    remove("state.json")\n',
    good='STATE = "state.json"\n\n\ndef reset():\n    remove(STATE)\n',
)
def check_repeats_constant(source: Python) -> Hits:
    """A string in a function equals a constant of the module that holds a URL, a path or a file name."""
    names = literals.find_location_constants(source)
    for node in source.nodes(ast.Constant) if names else ():
        if type(node.value) is str and node.value in names and source.get_enclosing_function(node):
            yield Hit(node, f"{node.value!r} repeats the value of `{names[node.value]}`")


@PASS.rule(
    Index,
    name="repeats-variable",
    category="hardening",
    roles="main",
    cwe=547,
    why="When the variable changes, the command keeps the old path.",
    remedy="Use the variable.",
    bad={"run.sh": '#!/bin/sh\nDATA=/srv/app/data\nmkdir -p "$DATA"\ncp rows /srv/app/data/rows\n'},
    good={"run.sh": '#!/bin/sh\nDATA=/srv/app/data\nmkdir -p "$DATA"\ncp rows /srv/app/database\n'},
)
def check_repeats_variable(index: Index) -> Hits:
    """An absolute path in a shell command starts with the value of a variable that the script, or one that it
    sources, assigns once and earlier."""
    scripts = index.facts(literals.script_paths)
    constants_by_file = {posixpath.basename(path): script.constants for path, script in scripts.items()}
    for path, script in scripts.items():
        sourced = [entry._replace(line=0) for name in script.sourced_names for entry in constants_by_file.get(name, ())]
        constants = {constant.value: constant for constant in (*sourced, *script.constants)}
        for line, prefix in script.literals:
            while prefix and prefix not in constants:
                prefix = prefix.rpartition("/")[0]
            if prefix and constants[prefix].line < line:
                yield Hit(line, f"{prefix} repeats the value of ${constants[prefix].name}", path)


@PASS.rule(
    Python,
    name="bypassed-parameter",
    why="The function accepts a value and then uses a fixed one, so the caller's argument has no effect.",
    remedy="Pass the parameter on.",
    bad="def fetch(url, timeout=30):\n    return get(url, timeout=30)\n",
    good="def fetch(url, timeout=30):\n    return get(url, timeout=timeout)\n",
)
def check_bypassed_parameter(source: Python) -> Hits:
    """A function never reads a parameter, and passes a literal other than `None` for a keyword of the same name. It
    is a defect if the literal is the parameter's default, unless the function is decorated or is a method, whose
    signature may be dictated. Otherwise it is a hardening finding."""
    for keyword in source.nodes(ast.keyword):
        if type(keyword.value) is not ast.Constant or not keyword.arg or is_constant(keyword.value, None):
            continue
        scope = dataflow.get_scope(source, keyword)
        function = source.get_enclosing_function(keyword)
        if not function or keyword.lineno < function.body[0].lineno:  # in a decorator or the signature
            continue
        signature = function.args
        positional = [*signature.posonlyargs, *signature.args]
        defaults = dict(zip(reversed(positional), reversed(signature.defaults), strict=False))
        defaults |= {
            name: value for name, value in zip(signature.kwonlyargs, signature.kw_defaults, strict=True) if value
        }
        default = next((value for parameter, value in defaults.items() if parameter.arg == keyword.arg), None)
        if default and not scope.get_references(keyword.arg) and not scope.find_calls("locals", "vars"):
            has_fixed_signature = function.decorator_list or isinstance(source.parent(function), ast.ClassDef)
            is_certain = is_same_code(default, keyword.value) and not has_fixed_signature
            message = f"`{keyword.arg}` is fixed at {format_node(keyword.value)}, and that parameter is never used"
            yield Hit(keyword, message, category=None if is_certain else "hardening")


@PASS.rule(
    Python,
    name="fixed-interpreter",
    category="hardening",
    roles="main test",
    cwe=426,
    why="The `python` on PATH may be absent, or may be another interpreter that lacks this program's packages.",
    remedy="Start the command with `sys.executable`.",
    bad='import subprocess\nsubprocess.run(["python", "-m", "build"])\n',
    good='import subprocess\nsubprocess.run(["python", "-m", "build"], env=activated)\n',
)
def check_fixed_interpreter(source: Python) -> Hits:
    """A child process is started as `python` or `pip`, with no `env` or `executable` argument."""
    for call, command, program in iter_started_programs(source):
        is_configured = get_argument(call, "env") or get_argument(call, "executable") or has_unpacked_arguments(call)
        if program in ("python", "python3", "pip", "pip3") and not is_configured:
            yield Hit(command, f"`{program}` is resolved on PATH, and may not belong to this interpreter")


@PASS.rule(
    Python,
    name="fixed-path-separator",
    category="hardening",
    roles="main",
    why="Windows separates search paths with `;`, and its drive letters end in a colon.",
    remedy="Use `os.pathsep`.",
    bad="import os\ndirectories = os.environ['PATH'].split(':')\n",
    good="import os\ndirectories = os.environ['PATH'].split(os.pathsep)\n",
)
def check_fixed_path_separator(source: Python) -> Hits:
    """The value of `PATH` or `PYTHONPATH` is split at, or joined with, a literal colon."""
    for call in source.find_calls_by_name("split", "join") if source.has("PATH") else ():
        operands = [get_receiver(call), *call.args]
        if ":" not in map(get_string_value, operands):
            continue
        parent = source.parent(call)
        roots = [value for operand in operands for value in dataflow.resolve_values(source, operand)]
        roots += parent.targets if isinstance(parent, ast.Assign) else ()
        names = _SEARCH_PATHS & {get_string_value(node) for root in roots for node in source.get_descendants(root)}
        if names:
            yield Hit(call, f"`:` is hard-coded as the separator of `{min(names)}`")
