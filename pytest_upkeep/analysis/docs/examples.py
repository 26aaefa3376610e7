"""The code examples of a page: their syntax errors, and their calls into the packages that they import."""

import ast
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...sources import file_types
from ...sources.doc import Doc
from ...sources.markup import CodeBlock
from ..index import fact
from ..python.ast_helpers import get_dotted_name
from .prose_extraction import describes_removal

MAX_EXAMPLE_LENGTH = 20_000  # characters

_PYTHON_LANGUAGES = ("python", "py", "python3")
_ELISION_OR_TEMPLATE = r"(?m)\.\.\.|…|<[\w -]+>|\{[{%]|>>>|^\s*[$%!]|--8<--|\{!"
# Other errors, such as an unexpected indent, are normal in an excerpt.
_DEFINITE_ERROR = (
    "was never closed|unmatched|does not match opening|unterminated string|forgot a comma|expected ':'"
    "|Missing parentheses|invalid character '[\u201c\u2018]|positional argument follows"
)


class ExampleCall(NamedTuple):
    line: int
    callee: str  # the qualified name
    keywords: list[str]


def _parse_python(code: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(code)


def find_syntax_error(block: CodeBlock) -> tuple[int, str] | None:
    """Return the line in `block` and the message of a syntax error, unless `block` is pseudocode or an excerpt."""
    is_json = block.language == "json" and re.match(r"\s*[\[{]", block.code) and not re.search(r"\s[/#|]", block.code)
    if not is_json and block.language not in _PYTHON_LANGUAGES:
        return None
    if len(block.code) > MAX_EXAMPLE_LENGTH or re.search(_ELISION_OR_TEMPLATE, block.code):
        return None
    try:
        (json.loads if is_json else _parse_python)(block.code)
    except SyntaxError as error:
        if re.search(_DEFINITE_ERROR, error.msg) and "f-string" not in error.msg and not _is_signature(error):
            return error.lineno or 1, re.sub(r" \(detected.*| on line \d+", "", error.msg)
    except json.JSONDecodeError as error:
        return None if error.msg == "Extra data" else (error.lineno, error.msg)
    except ValueError, RecursionError, MemoryError:
        return None
    return None


def _is_signature(error: SyntaxError) -> bool:
    """Return whether `error` is in a signature that is shown without a body, or with C-style parameters."""
    text = error.text or ""
    if error.msg == "expected ':'":
        return "->" in text
    invalid_text = text[(error.offset or 1) - 1 : (error.end_offset or 1) - 1]
    return "forgot a comma" in error.msg and bool(re.fullmatch(r"\w+ \w+", invalid_text))


def _iter_example_nodes(page: Doc) -> Iterator[tuple[CodeBlock, ast.AST]]:
    for block in page.blocks:
        code = block.code
        is_python = block.language in ("", "pycon", *_PYTHON_LANGUAGES) and len(code) < MAX_EXAMPLE_LENGTH
        if not is_python or not re.search(r"\w=[^=]|\bimport ", code):
            continue
        if code.startswith(">>>"):
            code = "\n".join(line[4:] if line.startswith((">>> ", "... ")) else "" for line in code.split("\n"))
        try:
            tree = _parse_python(code)
        except SyntaxError, ValueError, MemoryError, RecursionError:
            continue
        yield from ((block, node) for node in ast.walk(tree))


@fact(Doc, roles="main")
def example_calls(page: Doc) -> list[ExampleCall]:
    """The calls with keyword arguments, of names that the page imports from one origin and never rebinds."""
    if file_types.is_historical_document(page.path) or not page.has("import "):
        return []
    origins_by_name = defaultdict(set)
    calls = []
    for block, node in _iter_example_nodes(page):
        if type(node) is ast.ImportFrom:
            for alias in node.names:
                origins_by_name[alias.asname or alias.name].add(f"{'.' * node.level}{node.module}.{alias.name}")
        elif type(node) is ast.Import:
            for alias in node.names:
                name = alias.asname or alias.name.partition(".")[0]
                origins_by_name[name].add(alias.name if alias.asname else name)
        elif type(node) is ast.Call and node.keywords:
            calls.append((block.line + node.lineno - 1, node))
    rebound_names = set(re.findall(r"\n[ >.]*+(?:class |def |(?=\w+ = ))(\w+)", page.text)) if calls else set()
    resolved_calls = []
    for line, call in calls:
        name, dot, attributes = get_dotted_name(call.func).partition(".")
        origins = origins_by_name[name]
        if len(origins) == 1 and name not in rebound_names and not describes_removal(page, line, 3):
            keywords = [keyword.arg for keyword in call.keywords if keyword.arg]
            resolved_calls.append(ExampleCall(line, min(origins) + dot + attributes, keywords))
    return resolved_calls
