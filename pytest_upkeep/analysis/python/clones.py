"""Copied code: functions with equal syntax trees, and repeated runs of statements."""

import ast
import hashlib
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any, NamedTuple

from ...sources.base import Source
from ...sources.python import Function, Python
from ...sources.shell import Shell, get_line_number, get_node_text
from ..index import fact
from ..source_cache import cache_per_source
from .ast_helpers import get_parameter_names, is_docstring

MIN_FUNCTION_STATEMENTS = 5
MIN_BLOCK_STATEMENTS = 10

# What distinguishes two nodes of one type, apart from their children.
_LABEL_GETTERS: dict[type, Callable[[Any], object]] = {
    ast.Name: attrgetter("id"),
    ast.Attribute: lambda node: f".{node.attr}",
    ast.Constant: lambda node: (node.value,),
    ast.keyword: lambda node: (node.arg,),
    ast.alias: attrgetter("name"),
    ast.Call: lambda node: len(node.args),
    ast.Compare: lambda node: tuple(type(operator).__name__ for operator in node.ops),
    **dict.fromkeys((ast.BinOp, ast.BoolOp, ast.UnaryOp, ast.AugAssign), lambda node: type(node.op).__name__),
    **dict.fromkeys((ast.If, ast.For, ast.While, ast.With, ast.Try), lambda node: len(node.body)),
}


class FunctionBody(NamedTuple):
    fingerprint: str
    name: str
    line: int
    last_line: int
    is_method: bool


class CopiedBlock(NamedTuple):
    line: int
    original_line: int
    statement_count: int


@fact(Source, roles="main")
def list_function_bodies(source: Source) -> list[FunctionBody]:
    """Return a fingerprint of each function that is long enough to share. It ignores layout and the names of locals."""
    if isinstance(source, Shell):
        return list(_iter_shell_bodies(source))
    return _list_python_bodies(source) if isinstance(source, Python) else []


def _compute_fingerprint(tokens: object) -> str:
    return hashlib.blake2b(repr(tokens).encode(), digest_size=8).hexdigest()


def _iter_shell_bodies(source: Shell) -> Iterator[FunctionBody]:
    for definition in source.nodes("function_definition"):
        body_lines = map(str.strip, get_node_text(definition.child_by_field_name("body")).split("\n")[1:-1])
        lines = [line for line in body_lines if line and not line.startswith("#")]
        if len(lines) >= MIN_FUNCTION_STATEMENTS:
            name = get_node_text(definition.child_by_field_name("name"))
            yield FunctionBody(
                _compute_fingerprint(lines),
                name,
                get_line_number(definition),
                definition.end_point[0] + 1,
                is_method=False,
            )


@cache_per_source
def _tokenize_functions(source: Python) -> dict[Function, list[tuple[int, list[object]]]]:
    """Return the line and tokens of each statement of each outermost function. Constructors mostly copy arguments."""
    statements_by_function = {}
    for function in source.functions:
        body = function.body[is_docstring(function.body[0]) :]
        if (
            not body
            or function.name == "__init__"
            or (function.end_lineno or 0) - body[0].lineno < MIN_FUNCTION_STATEMENTS - 1
        ):
            continue
        if source.get_enclosing_function(function):
            continue
        statements: list[tuple[int, list[object]]] = []
        tokens: list[object] = []
        for node in [*(statement, *source.get_descendants(statement)) for statement in body]:
            if isinstance(node, ast.stmt):
                tokens = []
                statements.append((node.lineno, tokens))
            node_type = type(node)
            get_label = _LABEL_GETTERS.get(node_type)
            tokens.append(get_label(node) if get_label else node_type.__name__)
        statements_by_function[function] = statements
    return statements_by_function


@cache_per_source
def _list_python_bodies(source: Python) -> list[FunctionBody]:
    bodies = []
    for function, statements in _tokenize_functions(source).items():
        if len(statements) < MIN_FUNCTION_STATEMENTS:
            continue
        assigned = [name.id for name in source.find_descendants(function, ast.Name) if type(name.ctx) is ast.Store]
        aliases: dict[object, object] = {
            name: f"${index}" for index, name in enumerate(dict.fromkeys(get_parameter_names(function) + assigned))
        }
        tokens = [aliases.get(token, token) for _, statement in statements for token in statement]
        is_method = isinstance(source.parent(function), ast.ClassDef)
        bodies.append(
            FunctionBody(
                _compute_fingerprint(tokens), function.name, function.lineno, function.end_lineno or 0, is_method
            )
        )
    return sorted(bodies, key=attrgetter("line"))


def find_copied_blocks(source: Python) -> Iterator[CopiedBlock]:
    """Yield each maximal run of statements in a function that repeats an earlier run in the file."""
    first_windows: dict[tuple[int, ...], tuple[int, int]] = {}  # the first and last line
    identifiers: dict[tuple[object, ...], int] = {}
    for _, statements in sorted(_tokenize_functions(source).items(), key=lambda item: item[0].lineno):
        keys = [identifiers.setdefault(tuple(tokens), len(identifiers)) for _, tokens in statements]
        block = None
        for start in range(len(keys) - MIN_BLOCK_STATEMENTS + 1):
            end = start + MIN_BLOCK_STATEMENTS
            line = statements[start][0]
            original_line, original_end = first_windows.setdefault(
                tuple(keys[start:end]), (line, statements[end - 1][0])
            )
            if original_end < line:
                block = (
                    block._replace(statement_count=block.statement_count + 1)
                    if block
                    else CopiedBlock(line, original_line, MIN_BLOCK_STATEMENTS)
                )
            elif block:
                yield block
                block = None
        if block:
            yield block
