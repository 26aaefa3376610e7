"""The entries of Sphinx, Epydoc, Google and NumPy docstrings, parsed by docstring_parser, with their line numbers."""

import ast
import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

lazy from docstring_parser import DocstringStyle, ParseError, parse

from ...sources.python import Function, Python, get_string_value
from ..source_cache import cache_per_source
from .spelling_exceptions import split_identifier

MAX_LINE_LENGTH = 1000

# The lower-case section titles and field names of each kind of entry.
_KEYWORDS_BY_KIND = {
    "parameter": "args, arguments, parameters, params, param, parameter, arg, argument",
    "keyword": "keyword args, keyword arguments, other parameters, kwargs, keyword, kwarg, key",
    "attribute": "attributes, ivar, cvar",
    "return": "returns, return",
    "type": "type",
    "return-type": "rtype",
}
_KINDS = {keyword: kind for kind, keywords in _KEYWORDS_BY_KIND.items() for keyword in keywords.split(", ")}
_MARKERS = (":param", ":arg", ":key", ":r", ":ivar", "@param", "Args:", "Arguments", "Param", "Returns", "Attributes")
_FIELD = r"\s*[:@](\w+)((?:\s[^:]*(?::\w+:`[^`]*`[^:]*)*)?):(?!`)(.*)"
_NAMES = r"\w[\w.]*(?<!\.)(?:(?:, ?|/)\w+)*"
_LABELS = r"None|Notes?|NOTE|Default|Examples?|TODO|https?|Returns?|return|Raises|Yields|Warning|WARNING|Shape|Usage"
_SYNONYMS = ("get fetch download load read", "remove delete drop", "exit quit stop", "make create build", "dir folder")
_LITERAL = r"""[`*]*(?:(true|false|\d+(?:\.\d+)?)|["']([\w.:/-]+)["'])[`*]*"""
_STATED_DEFAULT = rf"(?i)\bdefault(?:s to| is| value is|:| ?=) ?{_LITERAL}(?=[)\]]|\.(?: |$)|$)"


class Entry(NamedTuple):
    kind: str  # a key of `_KEYWORDS_BY_KIND`
    name: str
    line: int
    type_name: str
    description: str


class Docstring(NamedTuple):
    node: Function | ast.ClassDef
    text: str
    entries: list[Entry]

    def get_entries(self, *kinds: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind in kinds]


@cache_per_source
def parse_docstrings(source: Python) -> list[Docstring]:
    """Return the docstrings of functions and classes that have at least one entry."""
    docstrings = []
    definitions: list[Function | ast.ClassDef] = [*source.functions, *source.nodes(ast.ClassDef)]
    for node in definitions if source.has(*_MARKERS) else ():
        statement = node.body[0]
        text = get_string_value(statement.value) if isinstance(statement, ast.Expr) else None
        if not text or not any(marker in text for marker in _MARKERS):
            continue
        raw_lines = source.lines[statement.lineno - 1 : statement.end_lineno]
        raw_lines[-1] = raw_lines[-1].encode()[: statement.end_col_offset].decode()  # without a trailing comment
        lines = [re.sub(r"""[rRu]?("{3}|'{3})""", "", line[:MAX_LINE_LENGTH]).rstrip() for line in raw_lines]
        if entries := list(_iter_entries(lines, statement.lineno)):
            docstrings.append(Docstring(node, text, entries))
    return docstrings


def _get_indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_underlined(lines: list[str], index: int) -> bool:
    return index + 1 < len(lines) and lines[index + 1].lstrip().startswith(("---", "==="))


def _find_block_end(lines: list[str], start: int, min_indentation: int) -> int:
    """Return the index of the first line from `start` that is a NumPy title or has less than `min_indentation`."""
    for index in range(start, len(lines)):
        if lines[index] and (_get_indentation(lines[index]) < min_indentation or _is_underlined(lines, index)):
            return index
    return len(lines)


def _iter_entries(lines: list[str], first_line: int) -> Iterator[Entry]:
    """Split `lines` into items and parse each alone: the library has no line numbers, and stops at a malformed item."""
    index = 0
    while index < len(lines):
        line, indentation = lines[index], _get_indentation(lines[index])
        title = line.strip().lower()
        end = index + 1
        if field := re.match(_FIELD, line):
            while end < len(lines) and _get_indentation(lines[end]) > indentation and not re.match(_FIELD, lines[end]):
                end += 1
            yield from _parse_field(field, lines[index + 1 : end], first_line + index)
        elif title.rstrip(":") in _KINDS and (title.endswith(":") or _is_underlined(lines, index)):
            is_numpy = _is_underlined(lines, index)
            start = index + 1 + is_numpy
            end = _find_block_end(lines, start, indentation + (not is_numpy))
            if line.strip()[0].isupper():
                yield from _parse_section(_KINDS[title.rstrip(":")], lines[start:end], first_line + start, is_numpy)
        elif title.startswith(">>>"):  # the output of an example may be another docstring
            end = next((later for later in range(end, len(lines)) if not lines[later]), len(lines))
        elif re.match(r"\.\. (py:)?(method|function|class|code[\w-]*)::|examples?::?$|(?!\.\. ).*::$", title):
            end = _find_block_end(lines, end, indentation + 1)  # describes another callable
        index = end


def _parse_field(field: re.Match[str], continuation: list[str], line: int) -> Iterator[Entry]:
    kind = _KINDS.get(field[1], "")
    description = " ".join(" ".join([field[3], *continuation]).split())
    if kind in ("return", "return-type"):
        yield Entry(kind, "", line, description if kind == "return-type" else "", description)
    elif kind and not re.search(r"\S  | - |['\"]\w*$", field[2]):  # otherwise the colon belongs to the description
        argument = re.sub(r"[\\*`]|=\S+$| \(.*\)$", "", field[2]).strip()
        type_name, _, name = argument.replace(", ", ",").rpartition(" ")
        text = f"\n:param {type_name.replace(' ', '').replace(':', '')} {name}: {description}"
        for entry in _parse_item(kind, text, DocstringStyle.REST, line):
            yield entry._replace(type_name=description) if kind == "type" else entry


def _parse_section(kind: str, lines: list[str], first_line: int, is_numpy: bool) -> Iterator[Entry]:
    indices = [index for index, line in enumerate(lines) if line]
    if indices and kind == "return":
        yield Entry(kind, "", first_line + indices[0], "", " ".join(" ".join(lines).split()))
        return
    starts = [index for index in indices if _get_indentation(lines[index]) <= _get_indentation(lines[indices[0]])]
    for start, end in pairwise([*starts, len(lines)]):
        heading = re.sub(r"^- |[*\\`]", "", lines[start].strip())
        body = textwrap.indent(" ".join(" ".join(lines[start + 1 : end]).split()), " " * 8)
        if is_numpy:
            text, style = f"\nParameters\n----------\n{heading}\n{body}", DocstringStyle.NUMPYDOC
        else:
            heading = re.sub(r"^(\w+) --? ", r"\1: ", heading)
            heading = re.sub(r":\w+:(?=[~\w])", "", heading)  # the colons of a role in the type
            text, style = f"\nArgs:\n    {heading}\n{body}", DocstringStyle.GOOGLE
        yield from _parse_item(kind, text, style, first_line + start)


def _parse_item(kind: str, text: str, style: DocstringStyle, line: int) -> Iterator[Entry]:
    """Yield an entry for each name in `text`, a docstring with one parameter item."""
    try:
        parameters = parse(text, style).params
    except ParseError:
        return
    for parameter in parameters:
        names = parameter.arg_name.strip()
        description = " ".join((parameter.description or "").split())
        if parameter.default and "default" not in description.lower():  # NumPy states it with the type
            description += f" (default: {parameter.default})"
        if re.fullmatch(_NAMES, names) and not re.fullmatch(_LABELS, names):
            for name in re.findall(r"[\w.]+", names):
                yield Entry(kind, name, line, parameter.type_name or "", description)


def find_contradicted_default(description: str, actual: object) -> str:
    """Return the default that `description` states, if it contradicts `actual`; otherwise an empty string."""
    match = re.search(_STATED_DEFAULT, description)
    if not match or description.lower().count("default") > 1:
        return ""
    literal, string = match.groups("")
    if isinstance(actual, str):
        return repr(string) if actual and string and string.lower() not in actual.lower() else ""
    if not literal or not isinstance(actual, int | float):
        return ""
    is_sentinel = not isinstance(actual, bool) and actual <= 0
    stated = float(literal.lower() == "true") if literal.isalpha() else float(literal)
    return literal if stated != actual and not is_sentinel else ""


def describes_only(description: str, name: str, other_name: str) -> bool:
    """Return whether two names differ in one word, and `description` has that of `name` but not of `other_name`."""
    described_words = set(re.findall(r"[a-z]+", description.lower()))
    described_words |= {word.removesuffix("s") for word in described_words}
    words = {word.lower() for word in split_identifier(name)}
    other_words = {word.lower() for word in split_identifier(other_name)}
    if len(words - other_words) != 1 or len(other_words - words) != 1:
        return False
    word, other_word = min(words - other_words), min(other_words - words)
    is_async_variant = other_word == f"a{word}"
    if is_async_variant or any({word, other_word} <= set(synonyms.split()) for synonyms in _SYNONYMS):
        return False
    return word in described_words and not any(described[:4] == other_word[:4] for described in described_words)
