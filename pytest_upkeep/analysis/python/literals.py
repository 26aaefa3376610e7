"""String literals in Python and shell code, and the constants that name them."""

import ast
import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from ...sources.base import Source
from ...sources.python import Python, get_string_value
from ...sources.shell import Shell, get_enclosing_function, get_line_number, get_normalized_word
from ..index import fact
from .ast_helpers import get_dotted_name

_LOCATION = r"https?://[\w.-]+\.\w+\S*|~?/[\w.-]+/[\w./-]+|[\w./-]+\.(json|toml|ya?ml|ini|cfg|conf|txt|db|sqlite3?|log)"
_SYSTEM_PATH = r"/(usr(/local)?(/s?bin|/lib|/share|/include)?|var/(log|run|lib|tmp)|etc/\w+\.d|(dev|proc|sys|s?bin)/.*)"


class Constant(NamedTuple):
    line: int
    name: str
    value: str


class ScriptPaths(NamedTuple):
    constants: list[Constant]  # variables that are assigned once, outside functions, to an absolute path
    literals: list[tuple[int, str]]  # the absolute paths in arguments, redirections and tests
    sourced_names: list[str]  # the base names of the files that the script sources


def iter_string_literals(source: Source) -> Iterator[tuple[int, str]]:
    """Yield the line and value of each Python string other than a docstring, or of each shell word."""
    if isinstance(source, Python):
        for node in source.nodes(ast.Constant):
            if type(node.value) is str and type(source.parent(node)) is not ast.Expr:
                yield node.lineno, node.value
    elif isinstance(source, Shell):
        for word in (*source.nodes("word"), *source.nodes("string"), *source.nodes("raw_string")):
            yield get_line_number(word), get_normalized_word(word)


def find_location_constants(source: Python) -> dict[str, str]:
    """Return the names of the module's constants that hold a URL, a path or a file name, by value."""
    names = {}
    for statement in source.tree.body:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            name = get_dotted_name(statement.targets[0] if isinstance(statement, ast.Assign) else statement.target)
            value = get_string_value(statement.value) or ""
            if name.isupper() and len(value) < 300 and re.fullmatch(_LOCATION, value):
                names[value] = name
    return names


@fact(Shell, roles="main")
def script_paths(script: Shell) -> ScriptPaths:
    constants = []
    for node in script.nodes("variable_assignment"):
        name = get_normalized_word(node.child_by_field_name("name"))
        value = get_normalized_word(node.child_by_field_name("value")).rstrip("/")
        is_path = re.fullmatch(r"(/[\w.-]+){2,}", value) and not re.fullmatch(_SYSTEM_PATH, value)
        if is_path and len(script.values[name]) == 1 and not get_enclosing_function(node):
            constants.append(Constant(get_line_number(node), name, value))
    words = [
        (get_line_number(word), get_normalized_word(word))
        for node_type in ("command", "file_redirect", "unary_expression")
        for node in script.nodes(node_type)
        for word in node.named_children
    ]
    literals = [(line, text) for line, text in words if re.fullmatch(r"(/[\w.*-]+){2,20}/?", text)]
    sourced = [script.expand(word) for invocation in script.runs("source", ".") for word in invocation.words[:1]]
    return ScriptPaths(constants, literals, [posixpath.basename(path) for path in sourced])
