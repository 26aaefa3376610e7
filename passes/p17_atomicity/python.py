"""Non-atomic writes and moves in Python code."""

import ast

from pytest_upkeep.analysis.python import control_flow, file_operations
from pytest_upkeep.analysis.python.ast_helpers import format_node, get_dotted_name, get_unqualified_name
from pytest_upkeep.analysis.python.dataflow import get_assigned_name, get_scope
from pytest_upkeep.analysis.python.file_operations import Transfer, find_path_calls, get_path_key
from pytest_upkeep.api import Hit, Hits, Python
from pytest_upkeep.sources.python import get_argument, has_unpacked_arguments

from .definition import PASS

_SERIALISERS = ("dump", "dumps", "safe_dump")
_DOWNLOADS = ("iter_content", "iter_bytes", "urlopen")


def _get_variable_key(source: Python, node: ast.AST, path: ast.expr) -> tuple[str, ast.AST | None]:
    """Return the key of `path`, and the function in which it is valid if it depends on a local variable."""
    scope = get_scope(source, node)
    names = {name.id for name in source.find_descendants(path, ast.Name)} - {"self", "cls"}
    is_local = any(name in scope.parameters or scope.get_assigned_values(name) for name in names)
    return get_path_key(path), scope.node if is_local and scope.name else None


def _is_serialised(source: Python, open_call: ast.Call) -> bool:
    """Return whether a serialiser writes to the file that `open_call` opens."""
    block, index = control_flow.get_block_position(source, open_call)
    statements = block[index : index + (4 if isinstance(block[index], ast.Assign) else 1)]
    return any(get_unqualified_name(node) in _SERIALISERS for node in control_flow.iter_block_nodes(source, statements))


@PASS.rule(
    Python,
    name="state-rewritten-in-place",
    category="hardening",
    why="Opening a file for writing truncates it, so a crash or a full disk loses both the old and the new contents.",
    remedy="Write a temporary file in the same directory, then move it over the old one with `os.replace`.",
    bad="import json\n\ndef save(path, state):\n    path.write_text(json.dumps(state))\n",
    good="import json\n\ndef save(path, new_path, state):\n    new_path.write_text(json.dumps(state))\n"
    "    new_path.replace(path)\n",
)
def check_in_place_write(source: Python) -> Hits:
    """A file that the module also reads, or that holds a serialised document, is overwritten in place.

    Files that are temporary, are known not to exist, or are moved afterwards are not reported.
    """
    file_opens = file_operations.find_open_calls(source)
    first_read_lines: dict[tuple[str, ast.AST | None], int] = {}
    for call, path, mode in sorted(file_opens, key=lambda file_open: file_open.call.lineno):
        if mode.startswith("r"):
            key = _get_variable_key(source, call, path)
            first_read_lines.setdefault(key, call.lineno if key[1] else 0)
    moved_paths = {get_path_key(move.origin) for move in file_operations.find_moves(source)} if file_opens else set()
    for call, path, mode in file_opens:
        if not mode.startswith("w") or source.dotted(call.func) == "os.fdopen" or get_path_key(path) in moved_paths:
            continue
        first_read_line = first_read_lines.get(_get_variable_key(source, call, path), call.lineno + 1)
        if first_read_line > call.lineno and not _is_serialised(source, call):
            continue
        is_new = file_operations.find_existence_guard(source, call, path, exists=False)
        if not is_new and not file_operations.is_unique_path(source, path):
            yield Hit(call, f"`{format_node(path)}` is overwritten in place, so a failed write destroys its contents")


@PASS.rule(
    Python,
    name="old-tail-survives",
    severity="high",
    why="If the new contents are shorter, the end of the old contents remains after them.",
    remedy="Add `os.O_TRUNC`, or call `truncate()` after writing.",
    bad="import json\nwith open(PATH, 'r+') as file:\n    state = json.load(file)\n    file.seek(0)\n"
    "    json.dump(update(state), file)\n",
    good="import os\nos.fdopen(os.open(PATH, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 'wb')\n",
)
def check_missing_truncate(source: Python) -> Hits:
    """A file is rewritten with no truncation: after `os.open` without `O_TRUNC`, or after `seek(0)` in mode `r+`.

    It is a defect if the function writes a serialised document, and otherwise a hardening finding.
    """
    candidates = []
    for call in source.calls("os.open"):
        flags_argument = get_argument(call, "flags", 1) or call
        flags = set(map(get_unqualified_name, file_operations.list_contributing_nodes(source, flags_argument)))
        if {"O_WRONLY", "O_CREAT"} <= flags and flags.isdisjoint(("O_TRUNC", "O_EXCL", "O_APPEND")):
            path = get_argument(call, "path", 0) or call
            if not find_path_calls(source, call, path, "remove", "unlink") and not get_scope(source, call).find_calls(
                "seek", "lseek"
            ):
                candidates.append((call, f"`{format_node(path)}` is opened for writing without `O_TRUNC`"))
    for call, _, mode in file_operations.find_open_calls(source):
        if mode in ("r+", "r+t"):
            name = get_assigned_name(source, call)
            seeks = get_scope(source, call).find_calls("seek")
            rewinds = [seek for seek in seeks if format_node(seek) == f"{name}.seek(0)"]
            candidates += [(seek, f"`{name}` is rewritten from the start and never truncated") for seek in rewinds[-1:]]
    for call, message in candidates:
        scope = get_scope(source, call)
        writes = [
            write
            for write in scope.find_calls("write", "writelines", "fdopen", *_SERIALISERS)
            if write.lineno >= call.lineno
        ]
        if writes and not scope.find_calls("truncate", "ftruncate"):
            is_document = any(get_unqualified_name(write) in _SERIALISERS for write in writes)
            yield Hit(call, message, category=None if is_document else "hardening")


@PASS.rule(
    Python,
    name="rename-where-replace-is-meant",
    category="hardening",
    cwe=367,
    why="Removing the destination first leaves an interval with no file, and `rename` cannot overwrite on Windows.",
    remedy="Use `os.replace`, which overwrites atomically on every platform.",
    bad="import os\nos.remove(path)\nos.rename(new_path, path)\n",
    good="import os\nos.replace(new_path, path)\n",
)
def check_rename_over_file(source: Python) -> Hits:
    """A file is removed just before another is moved to its path, or `rename` publishes a newly written file."""
    for call, origin, destination in file_operations.find_moves(source):
        conditions = set(control_flow.get_enclosing_conditions(source, call))
        preceding_block, index = control_flow.get_block_position(source, call)
        removals = [
            removal
            for removal in find_path_calls(source, call, destination, "remove", "unlink")
            if control_flow.block_contains(preceding_block[max(0, index - 2) : index], removal)
            and conditions.issubset(control_flow.get_enclosing_conditions(source, removal))
        ]
        if removals and not find_path_calls(source, call, destination, "rmtree"):
            yield Hit(removals[0], f"`{format_node(destination)}` is removed before its replacement is moved in")
        elif get_unqualified_name(call) == "rename" and find_path_calls(
            source, call, origin, "open", "write_text", "write_bytes"
        ):
            yield Hit(call, f"`rename` fails on Windows when `{format_node(destination)}` exists")


def _is_unflushed(source: Python, move: Transfer) -> bool:
    """Return whether `move` is inside the `with` block that writes its origin, which is not flushed or closed."""
    blocks = [outer for outer, _ in control_flow.iter_enclosing_nodes(source, move.call) if isinstance(outer, ast.With)]
    for item in (item for block in blocks for item in block.items):
        manager = item.context_expr
        file_open = file_operations.parse_open_call(source, manager) if isinstance(manager, ast.Call) else None
        written_path = get_path_key(file_open.path) if file_open and file_open.mode.startswith("w") else ""
        if get_path_key(move.origin) in (written_path, f"{get_dotted_name(item.optional_vars)}.name"):
            scope = get_scope(source, move.call)
            return bool(scope.find_calls("write", "writelines", "dump")) and not scope.find_calls("flush", "close")
    return False


@PASS.rule(
    Python,
    name="move-is-not-atomic",
    category="hardening",
    why="A move is atomic only within one file system, and it publishes only the data that has been flushed.",
    remedy="Create the temporary file with `dir=` set to the destination's directory, and close it before moving it.",
    bad="import os, tempfile\nfd, new_path = tempfile.mkstemp()\nos.replace(new_path, path)\n",
    good="import os, tempfile\nfd, new_path = tempfile.mkstemp(dir=path.parent)\nos.replace(new_path, path)\n",
)
def check_non_atomic_move(source: Python) -> Hits:
    """A moved file is in the system's temporary directory or is unflushed, or a failed move falls back to a copy."""
    copies = list(file_operations.iter_transfers(source, "shutil.copyfile", "shutil.copy", "shutil.copy2"))
    for move in file_operations.find_moves(source):
        origin = format_node(move.origin)
        for node in file_operations.list_contributing_nodes(source, move.origin):
            if not isinstance(node, ast.Call) or get_unqualified_name(node) not in ("mkstemp", "NamedTemporaryFile"):
                continue
            if not get_argument(node, "dir", 2) and not has_unpacked_arguments(node):
                yield Hit(node, f"`{origin}` is in the system's temporary directory, which may be another file system")
        if _is_unflushed(source, move):
            yield Hit(move.call, f"`{origin}` is moved before it is closed")
        for handler in control_flow.get_covering_handlers(source, move.call):
            for copy in copies:
                is_same_destination = get_path_key(copy.destination) == get_path_key(move.destination)
                if is_same_destination and control_flow.block_contains(handler.body, copy.call):
                    destination = format_node(copy.destination)
                    yield Hit(
                        copy.call, f"The fallback copies directly to `{destination}`, and may leave a partial file"
                    )


@PASS.rule(
    Python,
    name="partial-download-kept",
    category="hardening",
    cwe=459,
    why="An interrupted download leaves a partial file that the next run treats as complete.",
    remedy="Download to another path, and rename the file when it is complete.",
    bad="import os, urllib.request\nif not os.path.exists(path):\n    urllib.request.urlretrieve(URL, path)\n",
    good="import os, urllib.request\nif not os.path.exists(path):\n    urllib.request.urlretrieve(URL, part)\n"
    "    os.replace(part, path)\n",
)
def check_partial_download(source: Python) -> Hits:
    """A download is streamed directly to a path if that path is missing, and the function never removes it."""
    downloads = [(call, get_argument(call, "filename", 1)) for call in source.find_calls_by_name("urlretrieve")]
    for call, file_path, mode in file_operations.find_open_calls(source) if source.has(*_DOWNLOADS) else ():
        if mode.startswith("w") and get_scope(source, call).find_calls(*_DOWNLOADS):
            downloads.append((call, file_path))
    for call, path in downloads:
        is_skipped_if_present = file_operations.find_existence_guard(source, call, path, exists=False)
        if path and is_skipped_if_present and not find_path_calls(source, call, path, "remove", "unlink"):
            yield Hit(call, f"`{format_node(path)}` is downloaded in place, and is later trusted because it exists")
