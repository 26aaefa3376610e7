"""Classifying the misspellings that typos reports: words in prose, and words in the names that a file defines."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from ...sources.base import Source
from ...sources.doc import Doc
from ...sources.hit import Hit
from ...sources.python import Python
from ...sources.shell import Shell, get_line_number, get_node_text
from ..index import fact
from ..python.ast_helpers import get_unqualified_name
from .natural_language import is_english
from .prose_extraction import MAX_LINE_LENGTH, get_prose
from .spelling_exceptions import split_identifier

MIN_IDENTIFIER_WORD_LENGTH = 6  # shorter words in identifiers are mostly abbreviations

# Variants that typos rejects, but that dictionaries or established technical usage accept.
_ACCEPTED_VARIANT = (
    r"\w{3,}eable|un\w{3,}able|\w+ueing|(implement|request)ors?|(en|de)crypt[eo]rs?|dependants?|referers?|unsecure"
    r"|(invok|copy|inferr|transferr|interrupt|navigat|(de)?referenc)\w?able|extendible|configurables|un(encrypt|authenticate)"
    r"|re-?use|thru|upto|falsy|seeked|leafs|alikes|datas|childs|crypted|overlayed|lightening|supercede[sd]?|stdio|hist"
    r"|\w*parametri[sz](e[dsr]?|ing|ations?|able)"
)
_FREQUENT_SHORT_TYPOS = frozenset({"teh", "hte", "adn", "tje", "nto", "yuo", "taht", "thsi", "wiht", "whe", "alo"})
_DESCRIPTION_KEY = r"""[ -]*(description|summary|about|help|name(?=: \w+ ))\s?[:=] """
_SUPPRESSION = r"(?i)codespell|spell-?checker|typos?\b|cspell|spelling|\bsic\b| ==> "
_DATA_STRING = r"""\s*(["'])[a-z][^\s"']*( [^\s"']+){0,3}\1[,:]"""  # a short, lower-case item or key on its own line
_LIBRARY_BANNER = r"\s*(/\*!|(/[/*]|\*).*\bv?\d+\.\d+\.\d+\b)"
_BANNER_LINE_COUNT = 6


class Misspelling(NamedTuple):
    line: int
    word: str
    corrections: str  # separated by " or "
    is_certain: bool
    identifier: str = ""  # the defined name that contains `word`; empty in prose


def _iter_candidates(source: Source) -> Iterator[Hit]:
    for hit in source.reported("typos"):
        text = source.lines[hit.line - 1]
        is_accepted = re.fullmatch(_ACCEPTED_VARIANT, hit.key.lower())
        if len(text) < MAX_LINE_LENGTH and not is_accepted and not re.search(_SUPPRESSION, text):
            yield hit


@fact(Source)
def misspelt_words(source: Source) -> list[Misspelling]:
    """The misspelt words in English sentences."""
    if re.match(r"(?i)authors|contributors|credits|thanks", source.name):
        return []
    words_in_code = set()
    prose_hits = []
    for hit in _iter_candidates(source):
        text = source.lines[hit.line - 1]
        column = len(text.encode()[: hit.column].decode(errors="ignore"))
        before, after = text[:column], text[column + len(hit.key) :]
        if _is_truncated(hit, after):
            continue
        if not _is_separate_word(before, after) or not _is_in_prose(source, hit.line, before, after):
            words_in_code.add(hit.key.lower())
        elif _is_common_word(hit.key, before, after) and is_english(source, hit.line):
            prose_hits.append(hit)
    misspellings = []
    is_vendored = _has_library_banner(source)
    for hit in prose_hits:
        is_long = len(hit.key) >= MIN_IDENTIFIER_WORD_LENGTH
        is_in_code = hit.key.lower() in words_in_code
        if is_long or not is_in_code:
            is_distinctive = len(hit.key) > 4 or hit.key in _FREQUENT_SHORT_TYPOS
            is_certain = is_distinctive and not is_in_code and " or " not in hit.message
            is_certain = is_certain and not is_vendored and not _may_be_intentional(source.lines[hit.line - 1], hit)
            misspellings.append(Misspelling(hit.line, hit.key, hit.message, is_certain))
    return misspellings


def _is_truncated(hit: Hit, after: str) -> bool:
    """Return whether the word of `hit` is a prefix of a correction, and `after` starts with an ellipsis."""
    corrections = hit.message.lower().split(" or ")
    return after.startswith(("...", "…")) and any(word.startswith(hit.key.lower()) for word in corrections)


def _has_library_banner(source: Source) -> bool:
    """Return whether `source` is a script or a stylesheet that starts with the banner of a released library."""
    header = source.lines[:_BANNER_LINE_COUNT] if source.name.endswith((".js", ".css")) else []
    return any(re.match(_LIBRARY_BANNER, line[:MAX_LINE_LENGTH]) for line in header)


def _may_be_intentional(text: str, hit: Hit) -> bool:
    """Return whether the word of `hit` is a whole table cell, or the line `text` contrasts it with its correction."""
    if hit.key in map(str.strip, text.split("|")[1:]):
        return True
    return len(hit.key) >= MIN_IDENTIFIER_WORD_LENGTH and hit.message in re.findall(r"\w+", text)


def _is_separate_word(before: str, after: str) -> bool:
    """Return whether the word between `before` and `after` is neither quoted nor part of a name, a path or a URL."""
    has_start = re.search(r"""(^|[\s\["(]|\s['*]{1,2}|[a-z]{2}-)$""", before[-4:])
    has_end = re.match(r"""$|[\s,;!?)\]"*]|'(?!t)|[.:_](\W|$)|\\n|-[a-z]{2}""", after)
    token = before.rpartition(" ")[2] + after.partition(" ")[0]
    is_quoted = before.count("`") % 2 or (before[-1:] in ("'", '"') and before[-1] == after[:1])
    return bool(has_start and has_end) and not is_quoted and not re.search("[/=@]|--", token)


def _is_in_prose(source: Source, line: int, before: str, after: str) -> bool:
    text, column = source.lines[line - 1], len(before)
    if isinstance(source, Doc):
        return source.plain_lines[line - 1][column] == text[column] or "# " in before
    if column >= len(text) - len(get_prose(source, line)):
        return ">>>" not in text
    if not source.is_code:
        return bool(re.match(_DESCRIPTION_KEY, before))
    if source.role == "test" or re.match(_DATA_STRING, text):  # a string in a test is data too
        return False
    neighbour_count = bool(re.search(r"[A-Za-z] $", before[-2:])) + bool(re.match(" [A-Za-z]", after))
    is_in_string = before.count('"') % 2 or before.count("'") % 2
    return neighbour_count >= (1 if is_in_string else 2)


def _is_common_word(word: str, before: str, after: str) -> bool:
    """Return whether `word` is neither an abbreviation nor a proper noun, judging by its length and capitalisation."""
    if word.islower():
        return len(word) > 3 or word in _FREQUENT_SHORT_TYPOS
    precedes_surname = re.match(r" [A-Z][a-z]+\b(?! [A-Z])", after) and not before.startswith("#")
    starts_sentence = not re.search(r"[\w,&] $|[(\[-]$", before[-2:])
    return word.istitle() and not precedes_surname and len(word) > (4 if starts_sentence else 8)


@fact(Source)
def misspelt_names(source: Source) -> list[Misspelling]:
    """The misspelt words in the names that a Python file or a shell script defines."""
    hits_by_line: dict[int, list[Hit]] = {}
    for hit in _iter_candidates(source):
        if _is_misspelt_name_part(hit.key.lower(), hit.message.lower()):
            hits_by_line.setdefault(hit.line, []).append(hit)
    if not hits_by_line or source.parse_error:
        return []
    misspellings = {}
    for line, name, is_public in _iter_definitions(source):
        for hit in hits_by_line.get(line, ()):
            if hit.key in split_identifier(name) and is_english(source, line):
                # Callers or an external schema may depend on a public name, or on one that is also a string.
                is_external = is_public or source.has(f'"{name}"', f"'{name}'")
                is_certain = not is_external and len(hit.key) > MIN_IDENTIFIER_WORD_LENGTH and " or " not in hit.message
                misspellings[line, name] = Misspelling(line, hit.key, hit.message, is_certain, name)
    return sorted(misspellings.values())


def _is_misspelt_name_part(word: str, correction: str) -> bool:
    """Return false for the forms that programmers coin: abbreviations, plurals, and added prefixes or suffixes."""
    if len(word) < MIN_IDENTIFIER_WORD_LENGTH or word[0] != correction[0]:
        return False
    has_suffix = word.startswith(correction) and word != correction + correction[-1]
    return not has_suffix and not correction.startswith(word) and word.endswith("s") == correction.endswith("s")


def _iter_definitions(source: Source) -> Iterator[tuple[int, str, bool]]:
    """Yield the line and the name of each definition, and whether it is a field or part of a public signature."""
    if isinstance(source, Shell):
        for node in source.nodes("function_definition") + source.nodes("variable_assignment"):
            yield get_line_number(node), get_node_text(node.child_by_field_name("name")), False
    elif isinstance(source, Python):
        for definition in (*source.functions, *source.nodes(ast.ClassDef)):
            yield definition.lineno, definition.name, not re.match("_[^_]", definition.name)
        for parameter in source.nodes(ast.arg):
            function = source.parent(source.parent(parameter) or parameter)
            yield parameter.lineno, parameter.arg, not re.match("_[^_]", getattr(function, "name", "_lambda"))
        for name in source.nodes(ast.Name):
            if type(name.ctx) is ast.Store:
                yield name.lineno, name.id, type(source.parent(source.parent(name) or name)) is ast.ClassDef
        for attribute in source.nodes(ast.Attribute):
            if type(attribute.ctx) is ast.Store and get_unqualified_name(attribute.value) == "self":
                yield attribute.lineno, attribute.attr, True
