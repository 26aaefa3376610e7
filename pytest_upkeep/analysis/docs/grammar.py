"""Grammatical errors in English that a spelling check cannot detect."""

import re
from collections.abc import Iterator

from ...sources.base import Source
from ...sources.doc import Doc
from .natural_language import is_english
from .prose_extraction import get_prose

_FUNCTION_WORDS = r"the|an?|to|of|is|be|and|for|with|are|will|can|if|by|from|when|should|as|or|this|not|has|have"
_MODAL = r"can|will|should|must|would|could|cannot|can't|won't|shouldn't|does(?:n't| not)"
_TRANSITIVE = "use|call|remove|create|upload|ignore|execute|provide|define|convert|send|generate|specify|raise|replace"
_VERBS = f"{_TRANSITIVE}|return|add|include|handle|contain|allow|require|accept|receive|make|take|exist|need|work"
_PARTICIPLES = "used|called|removed|created|passed|provided|specified|defined|ignored|given|done|found"
# These follow a variable or a label named `a`: "if a equals b", "copy a onto b".
_AFTER_VARIABLE = (
    "into|onto|also|else|after|above|again|against|along|among|around|inside|outside|instead|itself|only|over|under"
    "|unless|until|upon|equal to|either|always|already|[a-z]+[^aisu ]s"
)
_VOWEL_SOUND = rf"(?!one|eu|ewe|(?:once|{_AFTER_VARIABLE})\b)(?:[aeio]|un[^aiu]|up)[a-z]{{3,}}"
_AFTER_NAME = (
    "priori|posteriori|(?:tag|element|keyword|pointer|parameter|argument|attribute|axis|channel|coefficient)s?"
)
_CONSONANT_SOUND = r"(?:[bcdgjkpqtvw][aeiou]|[fmnls][aeiou]|re|[bcfgpt][lr][aeiou]|s[tpch][aeiour]|use)[a-z]{2,}"
_BEFORE_WORD = r"(?= [a-z\0]|[.,]\s)"
_BEFORE_PREPOSITION = r"(?= (?:to|by|in|with|for|as|if|when|on|from|at) |\.\s)"
_INFLECTED_VERB = rf"(?:is|has|(?:{_VERBS})s){_BEFORE_WORD}|(?:{_PARTICIPLES}){_BEFORE_PREPOSITION}"

_ERRORS_BY_PATTERN = {
    rf" a {_VOWEL_SOUND}{_BEFORE_WORD}": "needs `an`",
    rf" an {_CONSONANT_SOUND}{_BEFORE_WORD}": "needs `a`",
    r" it's own\b": "needs `its`",
    r" its (?:an?|the|not|been)(?= [a-z])": "needs `it's`",
    r" then(?:(?<=more then)|(?<=less then)|(?<=rather then)|(?<=greater then))(?= \w)": "needs to be `than`",
    rf" the (?:an?|this|these|its|your|their)(?! (?:{_AFTER_NAME})\b)(?= [a-z]{{3}})": "has a word too many",
    r" a the(?= [a-z]{3})": "has a word too many",
    rf" be (?:{_TRANSITIVE}){_BEFORE_PREPOSITION}": "needs the past participle",
    rf" (?=[cdmsw])(?:{_MODAL}) (?:{_INFLECTED_VERB})": "is the wrong form",
}


def _iter_prose_matches(source: Source, pattern: str) -> Iterator[tuple[int, re.Match[str]]]:
    """Yield the matches of `pattern` in English prose, outside code examples and quotations."""
    if isinstance(source, Doc):
        yield from ((line, match) for line, match in source.said(pattern) if is_english(source, line))
        return
    for line, match in source.matches(pattern) if source.is_code else ():
        before, matched_text, _ = get_prose(source, line).partition(match[0].partition("\n")[0])
        is_quoted = before.count("`") % 2 or before.count('"') % 3 or re.search(r">>>|\.\.\. |[=|]", before)
        if matched_text and not is_quoted and is_english(source, line):
            yield line, match


def find_grammar_errors(source: Source) -> Iterator[tuple[int, str]]:
    """Yield the line and the message of each error."""
    for pattern, error in _ERRORS_BY_PATTERN.items():
        for line, match in _iter_prose_matches(source, pattern):
            yield line, f"`{match[0].strip()}` {error}"


def find_repeated_words(source: Source) -> Iterator[tuple[int, str]]:
    """Yield the line and the word of each repetition. Nouns are exempt, since "the list list" can be correct."""
    separator = r"[ \n]" if isinstance(source, Doc) else r"(?: |\n *(?:# )?)"
    for line, match in _iter_prose_matches(source, rf" ([a-z]++){separator}\1(?= [a-z\0])"):
        word = match[1]
        ends_clause = match.string.endswith(("that", " it"), 0, match.start())
        starts_clause = match.string.startswith((" that", " a "), match.end())
        if word == "really" or (word == "is" and (ends_clause or starts_clause)):
            continue
        preceding_text = match.string[max(0, match.start() - 40) : match.start()]
        if word in ("to", "for", "with", "from") and re.search(r"\bto \w+$", preceding_text):
            continue  # a stranded preposition: "the file to write to to save it"
        if re.fullmatch(
            rf"{_FUNCTION_WORDS}|\w{{3,}}(ed|ly)|also|only|which|into|been|would|must|some|than|does", word
        ):
            yield line, word
