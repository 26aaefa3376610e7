"""The environment variables that code reads, and the programs that it starts."""

import ast
import re
from collections.abc import Iterator

from ...sources.base import Source
from ...sources.python import Python, get_argument, get_string_value
from ...sources.shell import Shell
from ..index import fact
from ..python import dataflow

VARIABLE = r"[A-Z][A-Z0-9]+(?:_[A-Z0-9]+)+"
_PROCESS_FUNCTIONS = (
    *(f"subprocess.{name}" for name in ("run", "call", "check_call", "check_output", "Popen", "getoutput")),
    *("os.system", "os.popen", "asyncio.create_subprocess_exec", "asyncio.create_subprocess_shell"),
)


def iter_started_programs(source: Python) -> Iterator[tuple[ast.Call, ast.expr, str]]:
    """Yield each call that starts a program whose name is a literal, with its command argument and that name."""
    for call in source.calls(*_PROCESS_FUNCTIONS):
        argument = get_argument(call, "args", 0)
        for command in dataflow.resolve_values(source, argument)[:1]:
            while isinstance(command, ast.BinOp):
                command = command.left
            first: ast.expr = command.elts[0] if isinstance(command, ast.List | ast.Tuple) and command.elts else command
            if isinstance(first, ast.JoinedStr) and len(first.values) > 1:
                program = (get_string_value(first.values[0]) or "").rpartition(" ")[0].partition(" ")[0]
            else:
                program = (get_string_value(first) or "").partition(" ")[0]
            if argument and program:
                yield call, argument, program


def iter_variable_reads(source: Python) -> Iterator[tuple[ast.Subscript | ast.Call, str]]:
    """Yield each read of an environment variable whose name is a literal. A subscript requires the variable."""
    for node in source.nodes(ast.Subscript) if source.has("environ") else ():
        name = get_string_value(node.slice)
        if name and isinstance(node.ctx, ast.Load) and source.dotted(node.value) == "os.environ":
            yield node, name
    for call in source.calls("os.environ.get", "os.getenv"):
        if name := get_string_value(get_argument(call, "key", 0)):
            yield call, name


@fact(Source, roles="main")
def variables_read(source: Source) -> list[str]:
    if isinstance(source, Shell):
        return sorted(set(re.findall(rf"\$\{{?({VARIABLE})", source.text)))
    if not isinstance(source, Python) or not source.has("environ", "getenv", "envvar"):
        return []
    names = {name for _, name in iter_variable_reads(source)}
    names |= {get_string_value(keyword.value) or "" for keyword in source.nodes(ast.keyword) if keyword.arg == "envvar"}
    return sorted(name for name in names if re.fullmatch(VARIABLE, name))
