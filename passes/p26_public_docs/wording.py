"""Errors of spelling and grammar."""

import ast
import re

from pytest_upkeep.analysis.docs import grammar
from pytest_upkeep.analysis.docs.prose_extraction import get_prose, is_docstring_line
from pytest_upkeep.analysis.docs.spelling import misspelt_words
from pytest_upkeep.analysis.docs.spelling_exceptions import SpellingExceptions
from pytest_upkeep.api import Doc, Hit, Hits, Index, Python, Source
from pytest_upkeep.sources.file_types import is_historical_document

from .definition import PASS


def _is_published(source: Source, line: int) -> bool:
    """Return whether `line` is in a current page, or in a docstring of the main code."""
    if isinstance(source, Doc):
        return not is_historical_document(source.path)
    return source.role == "main" and is_docstring_line(source, line)


@PASS.rule(
    Index,
    name="typo",
    uses="typos",
    roles="main example test",
    why="A misspelt word distracts readers, and a search for the correct one misses it.",
    remedy="Correct the spelling, or add the word to the project's typos or codespell configuration.",
    bad={"README.md": "Run it to rec" + "ieve mail.\n"},
    good={"README.md": "Call `rec" + "ieve()` for mail.\n"},
)
def check_typo(index: Index) -> Hits:
    """English prose has a word that typos rejects, and that is not a package name or a spelling exception.

    Exceptions come from word lists and from the configuration of typos, codespell and cspell. It is a hardening finding
    in tests, changelogs and vendored libraries, or if the word is short, is also used in code, is a whole table cell,
    has several corrections, or is on a line with its correction.
    """
    for path, misspellings in index.facts(misspelt_words).items():
        is_maintained = index.get_role(path) != "test" and not is_historical_document(path)
        for line, word, corrections, is_certain, _ in misspellings:
            if not index.compute_once(SpellingExceptions).allows(path, word):
                message = f"`{word}` should be {corrections}"
                is_defect = is_certain and is_maintained
                yield Hit(
                    line, message, path, key=word, category=None if is_defect else "hardening", cause=word.lower()
                )


@PASS.rule(
    Source,
    name="repeated-word",
    why="The repetition is an error, and often replaces another word.",
    remedy="Remove one of them, or write the intended word.",
    bad={"README.md": "Open the " + "the file.\n"},
    good={"README.md": "Note that that file is open.\n"},
)
def check_repeated_word(source: Source) -> Hits:
    """English prose repeats a function word, an adverb or a participle. In comments it is a hardening finding."""
    for line, word in grammar.find_repeated_words(source):
        yield Hit(line, f"`{word}` is written twice", category=None if _is_published(source, line) else "hardening")


@PASS.rule(
    Source,
    name="wrong-word",
    why="Each word is spelt correctly, but the sentence is ungrammatical.",
    remedy="Correct the sentence.",
    bad={"README.md": "It is a " + "empty file.\n"},
    good={"README.md": "It is a one-line file, or an hour's work.\n"},
)
def check_wrong_word(source: Source) -> Hits:
    """English prose has a wrong article, homophone or verb form. In comments it is a hardening finding."""
    for line, message in grammar.find_grammar_errors(source):
        yield Hit(line, message, category=None if _is_published(source, line) else "hardening")


@PASS.rule(
    Python,
    name="missing-space",
    why="The message is shown with two words joined.",
    remedy="End the first literal with a space.",
    bad='log(\n    "Cannot read the"\n    "file you named"\n)\n',
    good='log(\n    "Cannot read the "\n    "file you named"\n)\n',
)
def check_missing_space(source: Python) -> Hits:
    """String literals with several words are concatenated across lines, with no space at the boundary."""
    boundaries = source.matches(r"""["'](?<=[a-z][a-z,.]["'])\n +f?["']([A-Z]?[a-z]+|\{\w+\}|%s) [\w{%]""")
    if not boundaries:
        return
    strings: list[ast.expr] = [*source.nodes(ast.Constant), *source.nodes(ast.JoinedStr)]
    # In a collection, the missing character is more probably a comma.
    strings = [node for node in strings if type(source.parent(node)) not in (ast.List, ast.Tuple, ast.Set)]
    continued_lines = {line for node in strings for line in range(node.lineno, node.end_lineno or 0)}
    for line, boundary in boundaries:
        last_word = re.search(r"[A-Za-z] ([A-Za-z]+[,.]?).$", source.lines[line - 1][-60:])
        if last_word and line in continued_lines and not get_prose(source, line):
            yield Hit(line, f"The text reads `{last_word[1]}{boundary[1]}`")
