"""Operations that fail, or that duplicate their result, when they run a second time."""

import ast
import re
from bisect import bisect_left

from pytest_upkeep.analysis.python import control_flow, file_operations
from pytest_upkeep.analysis.python.ast_helpers import format_node, get_dotted_name, get_receiver, get_unqualified_name
from pytest_upkeep.analysis.python.dataflow import get_scope, resolve_values
from pytest_upkeep.analysis.python.file_operations import EXISTENCE_TESTS, REMOVALS, find_path_calls, get_path_key
from pytest_upkeep.analysis.python.path_conditions import iter_path_conditions
from pytest_upkeep.analysis.shell import file_operations as shell_operations
from pytest_upkeep.api import Hit, Hits, Pass, Python, Shell, Source
from pytest_upkeep.sources.python import get_string_value
from pytest_upkeep.sources.shell import get_line_number, get_node_text, list_guard_conditions


def _changes_state(source: Source) -> bool:
    if source.language == "shell":
        return source.has(">>", "mkdir", "ln ", "useradd", "sed -i", "git clone", "mv ", "cp ")
    return source.is_code and source.has("mkdir", "makedirs", "symlink", "copytree", "CREATE TABLE", "INSERT INTO")


PASS = Pass(
    "p10",
    "idempotency",
    scope="code that changes state",
    applies=_changes_state,
    brief="Run it twice in your head, then once more after a run that stopped half-way. Report steps that fail because "
    "their result is already there, that add a second copy of a line, row or registration, or that are skipped because "
    "half a result looks like a whole one. Check that each guard tests the thing that it guards.",
)

_CONFIGURATION_FILE = re.compile(
    r"/etc/|\.\w*rc\b|\.(bash_|z)?profile\b|\.(conf|cfg|ini|list|env|toml|gitignore)\b|authorized_keys|known_hosts"
)
_LOG_FILE = re.compile(r"\.log\b|/logs?/|\$GITHUB_")
_LINK_TESTS = ("lexists", "islink", "is_symlink", "readlink", "lstat")
_FORCE_OPTIONS = {"mkdir": "p", "ln": "fb", "groupadd": "f", "useradd": "", "mkfifo": ""}


@PASS.rule(
    Shell,
    name="unguarded-append",
    category="hardening",
    why="Each run appends the same lines again to a persistent file.",
    remedy='Test first: `grep -qxF "$line" file || echo "$line" >> file`.',
    bad="#!/bin/sh\necho 'umask 027' >> ~/.profile\n",
    good="#!/bin/sh\ngrep -q umask ~/.profile || echo 'umask 027' >> ~/.profile\n",
)
def check_unguarded_append(source: Shell) -> Hits:
    """`echo`, `printf`, `cat` or `tee` appends to a file that is not a log or temporary, and was not read or reset."""
    writers = {run.node for run in source.runs("echo", "printf", "cat", "tee")}
    for write in source.writes:
        if not write.appends or write.node not in writers or _LOG_FILE.search(source.expand(write.path)):
            continue
        if shell_operations.is_unique_path(source, write.path) or re.search(r"[(`]date\b", get_node_text(write.node)):
            continue
        is_searched = any(re.search(r"\bgrep\b", condition) for condition in list_guard_conditions(write.node))
        if not is_searched and not shell_operations.is_inspected_before(source, write.node, write.path, reads=True):
            message = f"`{write.path}` is appended to with no test of its contents"
            yield Hit(get_line_number(write.node), message, cause=f"{source.path}:{write.path}")


@PASS.rule(
    Shell,
    name="unguarded-create",
    category="hardening",
    why="The second run fails here, because the result of the first run exists.",
    remedy="Use `mkdir -p` or `ln -sfn`, or test for it first.",
    bad="#!/bin/sh\nln -s /opt/tool/bin/tool /usr/local/bin/tool\n",
    good="#!/bin/sh\nln -sfn /opt/tool/bin/tool /usr/local/bin/tool\n",
)
def check_unguarded_create(source: Shell) -> Hits:
    """`mkdir`, `ln`, `mkfifo`, `useradd` or `groupadd` has no force option, earlier test or removal, or `||`."""
    fresh_directories = [
        run.line for run in source.runs("cd", "pushd") if shell_operations.is_unique_path(source, " ".join(run.words))
    ]
    for run in source.runs(*_FORCE_OPTIONS):
        if run.has(_FORCE_OPTIONS[run.name], "--parents", "--force") or len(run.operands) < 1 + (run.name == "ln"):
            continue
        path = run.operands[-1]
        if run.name == "ln" and path.endswith(("/", ".")):
            path = f"{path.rstrip('/')}/{run.operands[0].rpartition('/')[2]}"
        if shell_operations.is_unique_path(source, path) or shell_operations.is_failure_handled(run.node):
            continue
        if fresh_directories and min(fresh_directories) < run.line and not path.startswith(("/", "~", "$")):
            continue
        parents = filter(None, (path.rsplit("/", depth)[0] for depth in range(3)))
        if not any(shell_operations.is_inspected_before(source, run.node, parent) for parent in parents):
            yield Hit(run.line, f"`{run.name}` fails when `{path}` already exists")


@PASS.rule(
    Shell,
    name="guard-tests-the-source",
    cwe=670,
    why="The command runs only when its input is missing, and nothing stops it when its result exists.",
    remedy="Test the path that the command creates.",
    bad="#!/bin/sh\ntest ! -e /opt/tool && ln -s /opt/tool /bin/tool\n",
    good="#!/bin/sh\ntest ! -e /bin/tool && ln -s /opt/tool /bin/tool\n",
)
def check_guard_on_source(source: Shell) -> Hits:
    """`ln`, `cp` or `mv` is the first command after a test that found its source operand missing."""
    command_starts = [command.start_byte for command in source.nodes("command")]
    for run in source.runs("ln", "cp", "mv"):
        test, exists = next(shell_operations.iter_guards(source, run.node), (None, True))
        if not test or exists or len(run.operands) != 2 or test.path != run.operands[0] or run.has("t"):
            continue
        is_first = command_starts[bisect_left(command_starts, test.node.end_byte)] >= run.node.start_byte
        if is_first and test.operator in "efd":
            message = f"`{run.name}` runs only when `-{test.operator}` is false for its source `{test.path}`"
            yield Hit(run.line, message, category="hardening" if test.operator == "d" else None)


def _may_exist(source: Python, call: ast.Call, path: ast.expr) -> bool:
    """Return whether nothing in the function prevents or handles a `FileExistsError` from creating `path`."""
    if control_flow.is_exception_caught(source, call, "FileExistsError") or file_operations.is_unique_path(
        source, path
    ):
        return False
    nodes = file_operations.list_contributing_nodes(source, path)
    related_paths = {get_path_key(path), *map(get_dotted_name, nodes)}
    return not any(
        other.lineno <= call.lineno
        and get_path_key(file_operations.get_path_operand(source, other)) in related_paths - {""}
        for other in get_scope(source, call).find_calls(*EXISTENCE_TESTS, *_LINK_TESTS, *REMOVALS, "rename", "move")
    )


@PASS.rule(
    Python,
    name="unguarded-mkdir",
    category="hardening",
    why="The second run raises `FileExistsError`, because the directory from the first run exists.",
    remedy="Pass `exist_ok=True`.",
    bad="import os\n\ndef install(path):\n    os.makedirs(path)\n",
    good="import os\n\ndef install(path):\n    os.makedirs(path, exist_ok=True)\n",
)
def check_unguarded_mkdir(source: Python) -> Hits:
    """A directory that is not temporary is created with no `exist_ok`, earlier test or removal, or handler."""
    for call, path in file_operations.iter_exclusive_mkdirs(source):
        if _may_exist(source, call, path):
            yield Hit(call, f"Creating `{format_node(path)}` fails when it already exists")


@PASS.rule(
    Python,
    name="unguarded-link",
    category="hardening",
    why="The second run raises `FileExistsError`, because the link from the first run exists.",
    remedy="Remove the old link first, or handle `FileExistsError`.",
    bad="import os\n\ndef activate(release):\n    os.symlink(release, CURRENT)\n",
    good="import os\n\ndef activate(release):\n    CURRENT.unlink(missing_ok=True)\n    os.symlink(release, CURRENT)\n",
)
def check_unguarded_link(source: Python) -> Hits:
    """A symbolic link that is not temporary is created with no earlier test or removal, and no handler."""
    for call, link in file_operations.iter_symlinks(source):
        if _may_exist(source, call, link):
            yield Hit(call, f"`{format_node(call)}` fails when the link already exists")


@PASS.rule(
    Python,
    name="dangling-link-missed",
    category="hardening",
    cwe=59,
    why="`exists` follows links, so it is false for a dangling link, and creating the link again then fails.",
    remedy="Test with `os.path.lexists` or `is_symlink`, which examine the link itself.",
    bad="def link(path, target):\n    if not path.exists():\n        path.symlink_to(target)\n",
    good="def link(path, target):\n    if not path.is_symlink():\n        path.symlink_to(target)\n",
)
def check_dangling_link(source: Python) -> Hits:
    """Before a symbolic link is created, its path is tested only with functions that follow links."""
    for call, link in file_operations.iter_symlinks(source):
        if find_path_calls(source, call, link, *_LINK_TESTS) or control_flow.is_exception_caught(
            source, call, "FileExistsError"
        ):
            continue
        for test in find_path_calls(source, call, link, *EXISTENCE_TESTS):
            if test.lineno <= call.lineno and not test.keywords:
                yield Hit(test, f"`{format_node(test)}` is false for a dangling link, which is then created again")


@PASS.rule(
    Python,
    name="blind-append",
    category="hardening",
    why="Each run appends the same lines again to a configuration file.",
    remedy="Read the file first, and append only what is missing.",
    bad="def install(home):\n    with open(home / '.bashrc', 'ab') as file:\n        file.write(LINE)\n",
    good="def install(home):\n    if LINE not in (home / '.bashrc').read_bytes():\n"
    "        with open(home / '.bashrc', 'ab') as file:\n            file.write(LINE)\n",
)
def check_blind_append(source: Python) -> Hits:
    """A configuration file, known by its file name, is opened for appending and never read in the module."""
    file_opens = file_operations.find_open_calls(source)
    inspected = {get_path_key(path) for _, path, mode in file_opens if not mode.startswith("a")}
    for call, path, mode in file_opens:
        if not mode.startswith("a") or "+" in mode or get_path_key(path) in inspected:
            continue
        literals = filter(None, map(get_string_value, file_operations.list_contributing_nodes(source, path)))
        if any(map(_CONFIGURATION_FILE.search, literals)) and not file_operations.is_unique_path(source, path):
            yield Hit(call, f"`{format_node(path)}` is appended to with no test of its contents")


@PASS.rule(
    Python,
    name="unguarded-table",
    category="note",
    why="The second start fails, because the table from the first start exists.",
    remedy="Write `IF NOT EXISTS`.",
    bad="def start(db):\n    db.execute('CREATE TABLE jobs (id)')\n",
    good="def start(db):\n    db.execute('CREATE TABLE IF NOT EXISTS jobs (id)')\n",
)
def check_unguarded_table(source: Python) -> Hits:
    """Outside migrations, a table or index is created with no `IF NOT EXISTS`, condition, handler or `DROP`."""
    calls = (
        source.find_calls_by_name("execute", "executescript") if not re.search("migrat|alembic", source.path) else []
    )
    statements = {call: get_string_value(call.args[0]) or "" for call in calls if call.args}
    dropped = set(re.findall(r"(?i)\bdrop (?:table|index) (?:if exists )?(\w+)", " ".join(statements.values())))
    for call, statement in statements.items():
        match = re.match(r"(?i)\s*create (?:table|(?:unique )?index) (?!if )(\w+)", statement)
        if not match or match[1] in dropped or any(iter_path_conditions(source, call)):
            continue
        databases = (get_string_value(connect.args[0]) for connect in source.calls("sqlite3.connect") if connect.args)
        if ":memory:" not in databases and not control_flow.get_covering_handlers(source, call):
            yield Hit(call, f"Creating `{match[1]}` fails when it already exists")


@PASS.rule(
    Python,
    name="handler-added-again",
    category="hardening",
    why="`getLogger` returns the same logger each time, so each call adds another copy of every message.",
    remedy="Add the handler only when `logger.handlers` is empty.",
    bad="import logging\n\ndef get_logger(name):\n    log = logging.getLogger(name)\n"
    "    log.addHandler(logging.StreamHandler())\n    return log\n",
    good="import logging\n\ndef get_logger(name):\n    log = logging.getLogger(name)\n    if not log.handlers:\n"
    "        log.addHandler(logging.StreamHandler())\n    return log\n",
)
def check_repeated_handler(source: Python) -> Hits:
    """A constructor, or an undecorated function that returns the logger, unconditionally adds a handler to it."""
    for call in source.find_calls_by_name("addHandler") if "removeHandler" not in source.called_names else ():
        function, logger = source.get_enclosing_function(call), get_receiver(call)
        if not function or function.decorator_list or any(iter_path_conditions(source, call)):
            continue
        if "getLogger" not in map(get_unqualified_name, resolve_values(source, logger)):
            continue
        attributes = {attribute.attr for attribute in source.find_descendants(function, ast.Attribute)}
        results = {format_node(statement.value) for statement in source.find_descendants(function, ast.Return)}
        is_factory = function.name == "__init__" or format_node(logger) in results
        if is_factory and attributes.isdisjoint(("handlers", "hasHandlers", "NullHandler")):
            yield Hit(call, f"Each call of `{function.name}` adds another handler to the same logger")
