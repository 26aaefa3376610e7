"""Markup that a renderer does not parse as intended."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...sources.doc import Doc
from ...sources.python import Python
from .prose_extraction import is_docstring_line

_ROLE = "(?:ref|doc|class|func|meth|attr|mod|exc)"
_ROLE_ERRORS = {
    rf" {_ROLE}:`[^`\n]{{1,100}}`": "lacks its first colon",
    rf" :{_ROLE}`[^`\n]{{1,100}}`": "lacks its second colon",
    rf":{_ROLE}: `[^`\s]{{1,100}}`(?![_`])": "has a space after its role",
    rf" [a-z]++:{_ROLE}:`[^`\n]{{1,100}}`": "has a word joined to its role",
    rf":{_ROLE}:`[\w.~]{{1,100}}`[a-z]+": "runs into the letters after it",
    r":(?:class|func|meth|attr|mod|exc):`[\w.~]{1,100}(?: [^`<]{0,300})?(?=\n\n)": "is never closed",
    rf":{_ROLE}:[~\w][\w.]{{1,100}}`(?!\w)": "lacks its first backtick",
}
_OUTSIDE_LINK_TEXT = r"(?![^\[\]\n]{0,300}\][(\[])"  # the text of a link may contain balanced brackets
_ERRORS_BY_LANGUAGE = {
    "markdown": {
        r"\[#[a-z][\w-]+\](?![(\[:])" + _OUTSIDE_LINK_TEXT: "is an anchor with no link around it",
        r"\((?<![\w\])]\()[^()\n]{1,100}\)\[(?:https?://|#|\.{1,2}/)[^\]\s]{1,300}\]": "has its brackets swapped",
        r"\[[^\[\]\n]{2,100}\] \((?:https?://|#[a-z])[^\s)]{1,300}\)" + _OUTSIDE_LINK_TEXT: (
            "has a space before its target"
        ),
        r"\[(?!!)(?<!!\[)[^\[\]\n]{1,100}\]\(\)": "has no target",
        r"\]\(\(?https?://[^\s()]{1,300}(?=\s[^\s\"'()]|\n\n)": "is never closed",
        r"\]\(\(https?://[^\s()]{1,300}\)": "has a parenthesis too many",
        r"\]\((?:www\.[\w.-]+|[\w.-]+\.(?:com|org|net|io))(?:/[^\s()]{0,300})?\)": "has no https://, so it is a path",
        r"\n\n#{2,4}[A-Z][a-z]+[\w ]{0,60}$": "needs a space after the marks to be a heading",
    },
    "rst": {
        r"\[[^\[\]\n]{1,100}\]\(https?://[^\s)]{1,300}\)": "is a Markdown link",
        r"`(?<![:`\w]`)[^`<>\s][^`<>]{0,100} <https?://[^`>\s]{1,300}>`(?![_`])": "lacks its closing underscore",
        r"`(?<![:`\w]`)[^`<>\s][^`<>]{0,100}(?<=\w)<https?://[^`>\s]{1,300}>`_": "needs a space before `<`",
        r"\.\. (?:code-block|code|note|warning|image|toctree|auto[a-z]+|version[a-z]+|deprecated|seealso):(?!:)": (
            "needs two colons, or its text is hidden as a comment"
        ),
        r"\.\.(?<![\w.]\.\.)[a-z-]{4,20}::": "needs a space after the dots",
        **_ROLE_ERRORS,
    },
}

# Blocks of reStructuredText that need a blank line before them. The group starts the block.
_UNSEPARATED_BLOCKS = {
    "list": r":\n(?<=[a-z)`\0]:\n)( *[-*] \S[^\n]*+\n)(?>(?: +[^\s*-][^\n]*\n){0,20}) *[-*] ",
    "directive": r"\n( *+\.\. (?:code-block|code|note|warning|version[a-z]+|deprecated|seealso|toctree|image)::)",
}


class MarkupError(NamedTuple):
    line: int
    subject: str  # the malformed markup, or the kind of block
    problem: str  # the same text for each occurrence of one error


def _get_indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def _find_unseparated_blocks(page: Doc) -> Iterator[MarkupError]:
    for kind, pattern in _UNSEPARATED_BLOCKS.items():
        for _, match in page.said(pattern):
            line = page.get_line_number(match.start(1))
            previous_line = page.lines[line - 2]
            if _get_indentation(previous_line) == _get_indentation(match[1]) and re.match(
                r" *[A-Za-z]\S* \w", previous_line
            ):
                problem = "has no blank line before it, so it is shown as part of the paragraph"
                yield MarkupError(line, f"This {kind}", problem)
    for line, _ in page.matches(r"\.\. (?:code-block|code|sourcecode):: *\w+ *\n +[^\s:]"):
        if page.plain_lines[line - 1].lstrip().startswith(".."):
            yield MarkupError(line, "The code", "needs a blank line before it, or the block is dropped")


def find_page_errors(page: Doc) -> Iterator[MarkupError]:
    if page.name.endswith(".txt") and not page.has(".. "):
        return
    for pattern, error in _ERRORS_BY_LANGUAGE[page.language].items():
        for line, match in page.said(pattern):
            if match[0][1:].partition("]")[0].lower() not in page.references:
                markup = page.text[match.start() : match.end()]
                yield MarkupError(line, " ".join(markup.split())[:80], error)
    if page.language == "rst":
        yield from _find_unseparated_blocks(page)
    for block in page.blocks:
        if not block.closed and re.search(r"\n\n#+ \w", block.code):
            yield MarkupError(
                block.line - 1, "This code block", "is never closed, so it contains the sections after it"
            )


def find_docstring_errors(source: Python) -> Iterator[MarkupError]:
    for pattern, error in _ROLE_ERRORS.items() if re.search(f":{_ROLE}:", source.text) else ():
        for line, match in source.matches(pattern):
            is_literal = source.lines[line - 1].partition(match[0])[0].count("``") % 2
            if is_docstring_line(source, line) and not is_literal:
                yield MarkupError(line, " ".join(match[0].split())[:80], error)
