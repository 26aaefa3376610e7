"""The parts of a file that are prose: pages, comments and docstrings."""

import ast
import re
from collections.abc import Iterator

from ...sources.base import Source
from ...sources.doc import Doc
from ...sources.python import Python, get_string_value
from ..source_cache import cache_per_source

MAX_LINE_LENGTH = 2000
PLACEHOLDER_PREFIXES = "my|your|foo|bar|baz|some|example|custom|xx"

_REMOVAL_PHRASE = (
    r"deprecat|remove[ds]|renamed|replaced|formerly|previous|no longer|used to|legacy|obsolete|prior to|moved|\bold"
    r"|until \w* ?\d|before (the|version|\d)|versionchanged|compatib|not exist|no such"
)


@cache_per_source
def _get_docstring_lines(source: Python) -> set[int]:
    if source.parse_error:
        return set()
    definitions = (source.tree, *source.functions, *source.nodes(ast.ClassDef))
    statements = [statement for node in definitions for statement in node.body[:1]]
    docstrings = [node for node in statements if isinstance(node, ast.Expr) and get_string_value(node.value)]
    return {line for node in docstrings for line in range(node.lineno, (node.end_lineno or 0) + 1)}


def is_docstring_line(source: Source, line: int) -> bool:
    return isinstance(source, Python) and line in _get_docstring_lines(source)


def get_prose(source: Source, line: int) -> str:
    """Return the suffix of `line` that is a comment or a docstring; in a page, the whole line."""
    text = source.lines[line - 1]
    if isinstance(source, Doc) or is_docstring_line(source, line):
        return text[:MAX_LINE_LENGTH]
    marker = r"(?:^|\s)(?:#|//|/\*)\s|^\s*\* " if source.language == "other-code" else r"^\s*#|\s#\s"
    comment = re.search(marker, text) if len(text) < MAX_LINE_LENGTH else None
    if not comment or text.count('"', 0, comment.start()) % 2 or text.count("'", 0, comment.start()) % 2:
        return ""
    return text[comment.start() :]


def iter_prose_lines(source: Source, pattern: str) -> Iterator[tuple[int, str]]:
    """Yield the number and the prose of each line that matches `pattern`."""
    for line in dict.fromkeys(line for line, _ in source.matches(pattern)):
        if text := get_prose(source, line):
            yield line, text


def describes_removal(source: Source, line: int, following_lines: int = 1) -> bool:
    """Return whether the text around `line` says that something is removed or renamed, and so may name it."""
    context = " ".join(text[:300] for text in source.lines[max(0, line - 2) : line + following_lines])
    return bool(re.search(_REMOVAL_PHRASE, context.lower()))


# Former names, for modules that still import them.
