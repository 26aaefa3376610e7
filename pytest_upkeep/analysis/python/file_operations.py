"""File system operations in Python code, whether they use `os`, `shutil` or `pathlib`."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from ...sources.python import Python, get_argument, get_string_value, has_unpacked_arguments
from ..source_cache import cache_per_source
from .ast_helpers import get_dotted_name, get_receiver, get_unqualified_name, is_constant
from .dataflow import MAX_FOLLOWED, find_reaching_bindings, get_scope
from .path_conditions import iter_path_conditions

OPEN_FUNCTIONS = ("open", "io.open", "codecs.open", "gzip.open", "bz2.open", "lzma.open", "os.fdopen")
EXISTENCE_TESTS = ("exists", "lexists", "isdir", "isfile", "is_dir", "is_file")
REMOVALS = ("remove", "unlink", "rmdir", "rmtree")

_CONVERSIONS = ("str", "Path", "fspath", "fsencode", "fsdecode")
_PATH_METHOD_MODES = {"write_text": "w", "write_bytes": "wb", "read_text": "r", "read_bytes": "rb"}
_UNIQUE_NAME_MODULES = ("tempfile.", "uuid.", "secrets.", "random.")


class FileOpen(NamedTuple):
    call: ast.Call
    path: ast.expr
    mode: str  # empty if it is not a literal


class Transfer(NamedTuple):
    """A move, copy or link."""

    call: ast.Call
    origin: ast.expr
    destination: ast.expr


def get_path_key(path: ast.AST | None) -> str:
    """Return a string that is equal for equal path expressions, ignoring conversions such as `str(path)`."""
    while isinstance(path, ast.Call) and get_unqualified_name(path) in _CONVERSIONS and len(path.args) == 1:
        path = path.args[0]
    return get_dotted_name(path) or (ast.unparse(path) if path else "")


def get_path_operand(source: Python, call: ast.Call) -> ast.expr | None:
    """Return the path that `call` operates on: `path` in both `os.mkdir(path)` and `path.mkdir()`."""
    receiver = get_receiver(call)
    if receiver is None or source.dotted(receiver) in ("os", "os.path", "shutil"):
        return get_argument(call, "path", 0) or get_argument(call, "name")
    has_path_argument = call.args and not isinstance(call.args[0], ast.Constant)
    if has_path_argument and get_dotted_name(receiver).partition(".")[0] in source.imports:
        return call.args[0]
    return None if has_path_argument else receiver


def parse_open_call(source: Python, call: ast.Call) -> FileOpen | None:
    """Return the path and mode of `call` if it opens a file."""
    name, receiver = get_unqualified_name(call), get_receiver(call)
    if source.dotted(call.func) in OPEN_FUNCTIONS:
        path, mode = get_argument(call, "file", 0), get_argument(call, "mode", 1)
    elif name == "open" and receiver and get_dotted_name(receiver) not in ("self", *source.imports):
        path, mode = receiver, get_argument(call, "mode", 0)
        if mode and (get_string_value(mode) or "?").strip("rwaxbt+"):
            return None
    elif receiver and name in _PATH_METHOD_MODES:
        return FileOpen(call, receiver, _PATH_METHOD_MODES[name])
    else:
        return None
    literal_mode = get_string_value(mode) if mode else "r"
    return FileOpen(call, path, literal_mode or "") if path else None


@cache_per_source
def find_open_calls(source: Python) -> list[FileOpen]:
    calls = source.find_calls_by_name("open", *_PATH_METHOD_MODES)
    return [file_open for call in calls if (file_open := parse_open_call(source, call))]


def find_path_calls(source: Python, node: ast.AST, path: ast.AST, *names: str) -> list[ast.Call]:
    """Return the calls with one of `names` that operate on `path`, in the function around `node`."""
    key = get_path_key(path)
    calls = get_scope(source, node).find_calls(*names)
    return [call for call in calls if get_path_key(get_path_operand(source, call)) == key]


def find_existence_guard(source: Python, node: ast.AST, path: ast.AST | None, *, exists: bool) -> ast.Call | None:
    """Return the existence test of `path` that has returned `exists` whenever `node` runs."""
    for test, result in iter_path_conditions(source, node):
        is_candidate = result == exists and get_unqualified_name(test) in EXISTENCE_TESTS
        if is_candidate and isinstance(test, ast.Call):
            operand = get_path_operand(source, test)
            if operand and get_path_key(operand) == get_path_key(path):
                return test
    return None


def iter_exclusive_mkdirs(source: Python) -> Iterator[tuple[ast.Call, ast.expr]]:
    """Yield each call that creates a directory and fails if it exists, with its path."""
    for call in source.find_calls_by_name("mkdir", "makedirs"):
        is_standard = source.dotted(call.func) in ("os.mkdir", "os.makedirs")
        is_method = get_unqualified_name(call) == "mkdir" and get_dotted_name(call.func) != "self.mkdir"
        exist_ok = get_argument(call, "exist_ok", 2)
        if (exist_ok and not is_constant(exist_ok, False)) or has_unpacked_arguments(call):
            continue
        path = get_path_operand(source, call)
        if path and (is_standard or (is_method and not call.args)):
            yield call, path


def iter_symlinks(source: Python) -> Iterator[tuple[ast.Call, ast.expr]]:
    """Yield each call that creates a symbolic link, with the path of the link."""
    for call in source.calls("os.symlink") + source.find_calls_by_name("symlink_to"):
        link = get_receiver(call) if get_unqualified_name(call) == "symlink_to" else get_argument(call, "dst", 1)
        if link:
            yield call, link


def iter_transfers(source: Python, *functions: str) -> Iterator[Transfer]:
    """Yield the calls of `functions`, which take the parameters `src` and `dst`."""
    for call in source.calls(*functions):
        origin, destination = get_argument(call, "src", 0), get_argument(call, "dst", 1)
        if origin and destination:
            yield Transfer(call, origin, destination)


@cache_per_source
def find_moves(source: Python) -> list[Transfer]:
    moves = list(iter_transfers(source, "os.rename", "os.replace", "shutil.move"))
    for call in source.find_calls_by_name("rename", "replace"):
        receiver = get_receiver(call)
        if receiver and len(call.args) == 1 and not call.keywords:  # `str.replace` takes two arguments
            moves.append(Transfer(call, receiver, call.args[0]))
    return moves


def list_contributing_nodes(source: Python, expression: ast.expr) -> list[ast.AST]:
    """Return the nodes of `expression` and, transitively, of the values that its variables are assigned."""
    nodes: list[ast.AST] = []
    expressions = [expression]
    for current in expressions:
        for node in (current, *source.get_descendants(current)):
            if len(nodes) >= MAX_FOLLOWED:
                return nodes
            nodes.append(node)
            if isinstance(node, ast.Name | ast.Attribute) and get_dotted_name(node):
                values = [binding.value for binding in find_reaching_bindings(source, node)]
                expressions += [value for value in values if value and value not in expressions]
    return nodes


def is_unique_path(source: Python, path: ast.expr) -> bool:
    """Return whether `path` is built from a temporary or random name, and so differs on each run."""
    calls = [node for node in list_contributing_nodes(source, path) if isinstance(node, ast.Call)]
    names = {source.dotted(call.func) for call in calls} - {"tempfile.gettempdir"}
    return any(name.startswith(_UNIQUE_NAME_MODULES) for name in names)
