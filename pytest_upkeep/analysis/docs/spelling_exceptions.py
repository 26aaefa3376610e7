"""The words and paths that a project exempts from spelling checks."""

import posixpath
import re
import tomllib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from ...sources.base import Source
from ..index import Index, fact, identifiers
from ..project.manifests import manifests

_WORD_LIST_PATH = (
    r"(?i)(spell|word.?list|words\.|dictionar|vocab|\.dic$|dict\.txt$|ignore.?words|known.?words|(^|/)\.?typos\.txt)"
)
_CONFIGURATION_LANGUAGES = ("toml", "ini", "yaml", "text")


class SpellingConfiguration(NamedTuple):
    words: list[str]
    word_files: list[str]
    excluded_globs: list[str]


@fact(Source, roles="main test example fixture")
def spelling_configuration(source: Source) -> SpellingConfiguration | None:
    """The exceptions in a word list, or in the configuration of typos, codespell or cspell."""
    configuration = SpellingConfiguration([], [], [])
    is_word_list = source.language in ("text", "rst") and re.search(_WORD_LIST_PATH, source.path)
    if (is_word_list and not source.name.endswith((".rst", "rc"))) or "cspell" in source.name.lower():
        configuration.words.extend(set(_split_words(source.text)))
    if source.language == "toml" and ("typos" in source.name or source.has(".typos")):
        _read_typos_configuration(source, configuration)
    if source.language in _CONFIGURATION_LANGUAGES and source.has("codespell"):
        configuration.words.extend(_split_words(" ".join(_find_option_values(source, "ignore.words.list|-L"))))
        configuration.word_files.extend(_find_option_values(source, "ignore.words(?:.file)?|-I"))
        configuration.excluded_globs.extend(_find_option_values(source, "skip"))
    configuration.words.sort()
    return configuration if any(configuration) else None


def _split_words(text: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"\\[a-zA-Z]", " ", text).lower())


def _find_option_values(source: Source, option: str) -> list[str]:
    """Return the items of a codespell option in INI, TOML, YAML or a command line."""
    separator = r"""["']?(?:[ \t]*[=:,][ \t]*|[ \t]+|\n\s*- )"""
    value = r'''\[[^\]]*\]|"""[^"]*"""|.*(?:\n[ \t]+[\w*.][^\s:=]*(?:, *[^\s:=]*)*$)*'''
    matches = source.matches(rf"(?<!\w)(?:{option})(?![\w-]){separator}({value})")
    return [item for _, match in matches for item in re.findall(r"[\w*./-]+", match[1].partition(" -")[0])]


def _read_typos_configuration(source: Source, configuration: SpellingConfiguration) -> None:
    try:
        document = tomllib.loads(source.text)
    except tomllib.TOMLDecodeError, RecursionError:
        return
    for keys, value in _iter_entries(document, ()):
        if "typos" not in source.name and "typos" not in keys:
            continue
        items = [item for item in value if isinstance(item, str)] if isinstance(value, list) else []
        if keys[-1] == "extend-exclude":
            configuration.excluded_globs.extend(items)
        elif keys[-1].startswith("extend-ignore"):  # a repository's regex could backtrack, so only its words are used
            configuration.words.extend(_split_words(" ".join(items)))
        elif keys[-1] == value and {"extend-words", "extend-identifiers"} & set(keys):
            configuration.words.extend(word.lower() for word in split_identifier(value))


def _iter_entries(table: dict[str, Any], parent_keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _iter_entries(value, (*parent_keys, key))
        else:
            yield (*parent_keys, key), value


def split_identifier(name: str) -> list[str]:
    return re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)


class SpellingExceptions:
    """The exceptions of the whole repository, which include the names of its packages and dependencies."""

    def __init__(self, index: Index) -> None:
        self._words: set[str] = set()
        word_files: set[str] = set()
        self._globs: set[str] = set()
        for configuration in filter(None, index.facts(spelling_configuration).values()):
            self._words.update(configuration.words)
            word_files.update(map(posixpath.normpath, configuration.word_files))
            self._globs.update(glob.removeprefix("./").strip("/") for glob in configuration.excluded_globs)
        for path in word_files & index.paths:
            self._words.update(_split_words((index.get_fact(path, identifiers) or b"").decode(errors="replace")))
        self._words.update(_split_words(" ".join(index.directories)))
        for manifest in index.compute_once(manifests).values():
            self._words.update(_split_words(" ".join([manifest.name, *(need.name for need in manifest.needs)])))

    def allows(self, path: str, word: str) -> bool:
        if word.lower() in self._words:
            return True
        globs = (glob.removeprefix("**/") for glob in self._globs)
        return any(fnmatchcase(f"/{path}/", f"*/{glob}/*") for glob in globs)
