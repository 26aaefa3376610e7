"""The Python names, settings and environment variables that pages and comments mention."""

import re
from collections import Counter
from typing import NamedTuple

from ...sources import file_types
from ...sources.base import Source
from ...sources.doc import Doc
from ...sources.python import Python
from ..index import Index, fact
from .prose_extraction import PLACEHOLDER_PREFIXES, describes_removal, iter_prose_lines

MIN_REFERENCE_ENTRIES = 4

_PLACEHOLDER = rf"(?i)(^|[._])({PLACEHOLDER_PREFIXES})|name$|xx"
_EDITOR_SETTING = r"[a-z]+\.[a-z]+[A-Z]\w*"  # as in `python.defaultInterpreterPath`
_SETTING = r"[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)+"
_SETTING_ENTRY_PATTERNS = (
    rf"\n(?:#+ |[-*] |\| ?)\*{{0,2}}`+({_SETTING})`+\*{{0,2}} *(?:$|[:|(-])",
    rf"\n(?:#+ |[-*] \*\*|\.\. (?:confval|envvar|data|option|setting):: )({_SETTING})(?:$|\*\*)",
    rf"\n\n`*({_SETTING})`*(?=\n(?:  +\w|[-~^=\"]{{3}}|: ))",
)


class Mention(NamedTuple):
    line: int
    name: str


def _select_current(source: Source, mentions: list[Mention], following_lines: int = 1) -> list[Mention]:
    """Return `mentions` without placeholders, and without names that the text describes or introduces as removed."""
    if file_types.is_historical_document(source.path):
        return []
    is_current_by_name: dict[str, bool] = {}
    current = []
    for mention in mentions:
        is_current = not describes_removal(source, mention.line, following_lines)
        is_first_current = is_current_by_name.setdefault(mention.name, is_current)
        if is_current and is_first_current and not re.search(_PLACEHOLDER, mention.name):
            current.append(mention)
    return current


def _exclude_defined(page: Doc, mentions: list[Mention]) -> list[Mention]:
    """Return `mentions` without the names that the examples of `page` define."""
    defined_names = set(re.findall(r"(?:def|class) (\w+)", page.text)) if mentions else set()
    return [mention for mention in mentions if mention.name.rpartition(".")[2] not in defined_names]


@fact(Doc, roles="main")
def documented_imports(page: Doc) -> list[Mention]:
    """The qualified names that an example imports, or that autodoc or mkdocstrings must import."""
    mentions = []
    for line, match in page.matches(r"from ([\w.]+) import (\w[\w, ]*)$"):
        if page.lines[line - 1].lstrip(" >").startswith(("from", "lazy from")):
            mentions += [Mention(line, f"{match[1]}.{name.split()[0]}") for name in match[2].split(",") if name.strip()]
    directives = page.matches(r"(?:\.\. auto[a-z]+::|\n:::) +(\w+\.[\w.]+)$") if page.has(" auto", ":::") else []
    mentions += [Mention(page.get_line_number(match.start(1)), match[1]) for _, match in directives]
    return _select_current(page, _exclude_defined(page, mentions), following_lines=3)


@fact(Doc, roles="main")
def documented_names(page: Doc) -> list[Mention]:
    """The qualified names in inline code whose last part has several words."""
    template_variables = set(re.findall(r"\{[{%][^{}\n]*?(\w+\.\w+)", page.text))
    mentions = []
    for line, match in page.matches(r"`(?<!:ref:`)(?<! _`)[~.]?([a-z_]\w*(?:\.\w+)+)(?<!_)(?:\(\))?`"):
        name = match[1]
        is_compound = re.search("[a-z][_A-Z]", name.rpartition(".")[2])
        if is_compound and not re.fullmatch(_EDITOR_SETTING, name) and name not in template_variables:
            mentions.append(Mention(line, name))
    return _select_current(page, _exclude_defined(page, mentions))


@fact(Doc, roles="main")
def documented_settings(page: Doc) -> list[Mention]:
    """The identifiers that a reference page lists in headings, definition lists, bullet lists or tables."""
    text = f"\n\n{page.prose}"
    matches = [match for pattern in _SETTING_ENTRY_PATTERNS for match in re.finditer(pattern, text, re.MULTILINE)]
    mentions = [Mention(page.get_line_number(match.start(1) - 2), match[1]) for match in matches]
    return _select_current(page, mentions, following_lines=15) if len(mentions) >= MIN_REFERENCE_ENTRIES else []


@fact(Doc, roles="main")
def documented_variables(page: Doc) -> list[Mention]:
    """The environment variables in inline code, except those that the examples of the page read."""
    matches = page.matches(r"`\$?([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)[`=]")
    example_variables = set(re.findall(r"""(?:env|environ|get)[(\[]["'](\w+)""", page.text)) if matches else set()
    mentions = [Mention(line, match[1]) for line, match in matches if match[1] not in example_variables]
    return _select_current(page, mentions)


@fact(Source, roles="main")
def class_references(source: Source) -> list[Mention]:
    """The unqualified names in Sphinx's class roles that occur in the file only as references."""
    if source.language not in ("rst", "python"):
        return []
    roles = source.matches(r":(?:class|exc):`[~.]*([A-Z][a-z]*[A-Z]\w{4,60})`")
    unquoted_words = set(re.findall(r"\b\w++(?!`)", source.text)) if roles else set()
    return _select_current(source, [Mention(line, role[1]) for line, role in roles if role[1] not in unquoted_words])


@fact(Python, roles="main")
def comment_references(source: Python) -> list[Mention]:
    """The private names, attributes of `self` and Sphinx references that occur only in comments and docstrings."""
    role = r":(?:meth|func|attr|class|exc):`[~.]*(\w+_\w+|[a-z]\w+\.[\w.]+)(?:\(\))?`"
    pattern = rf"{role}|`(?:self\.(\w+_\w+)|(_[a-z]+_\w+))(?:\(\))?`"
    mentions = []
    for line, text in iter_prose_lines(source, r"`[^_.\n`]*+[_.]\w"):
        if not re.search(r">>>|\w's `|\w\.py\b", text):  # an example, or a name in another program
            names = ("".join(groups) for groups in re.findall(pattern, text))
            mentions += [Mention(line, name) for name in names if not name.endswith("_")]
    if not mentions:
        return []
    other_counts = Counter(re.findall(r"\w+", source.text))
    other_counts.subtract(mention.name.rpartition(".")[2] for mention in mentions)
    unused = [mention for mention in mentions if other_counts[mention.name.rpartition(".")[2]] <= 0]
    return _select_current(source, unused)


@fact(Source, roles="main")
def hyphenated_keys(source: Source) -> list[str]:
    """Keys such as "dry-run", which the index splits into words, with underscores for hyphens."""
    if source.language not in ("python", "shell", "yaml", "toml", "ini", "json"):
        return []
    start = "[\"']" if source.language == "python" else r"(?<![\w-])"
    keys = re.findall(rf"{start}([a-z]++(?>(?:-[a-z0-9]++)+))", source.text)
    return sorted({key.replace("-", "_") for key in keys})


def _collect_hyphenated_keys(index: Index) -> set[str]:
    return {key for keys in index.facts(hyphenated_keys).values() for key in keys}


def is_in_code(index: Index, name: str) -> bool:
    """Return whether a code file contains `name`, in either case or with hyphens."""
    if name.lower() in index.compute_once(_collect_hyphenated_keys):
        return True
    return any(index.mentions(spelling, "code") for spelling in (name, name.lower(), name.upper()))


def may_be_assembled(index: Index, name: str) -> bool:
    """Return whether code has a prefix and a suffix of `name`, one of them with the underscore that would join them."""
    offsets = [offset for offset, character in enumerate(name[:100]) if character == "_"]
    return any(
        (index.mentions(name[: offset + 1], "code") or index.mentions(name[offset:], "code"))
        and (is_in_code(index, name[offset + 1 :]) or is_in_code(index, name[:offset]))
        for offset in offsets
    )
