"""Distinguishing English from other languages in Latin script, by counting function words."""

import re

from ...sources.base import Source
from ..source_cache import cache_per_source
from .prose_extraction import MAX_LINE_LENGTH, get_prose

CONTEXT_LINES = 4
MAX_SAMPLED_LINES = 400
MIN_DECISIVE_SCORE = 2

_ENGLISH_WORDS = (
    "the and that with this these you your are be been it its should would which when can have has of to is not from "
    "if will for by or we they there what each must only does than then into"
)
# Words that are also English, or are common abbreviations in code, are omitted.
_WORDS_BY_LANGUAGE = {
    "French": "le la les des du une un est et dans pour sur avec qui que ce cette sont pas vous nous au aux ou il par",
    "German": "der die das und ist nicht ein eine einen mit von zu den dem wird werden auf sie oder wenn im bitte aus",
    "Spanish": "el los las del una es para por con se como su sus este esta pero de en",
    "Portuguese": "uma um da dos na ao em seu sua pelo pela ser",
    "Italian": "di che della delle gli sono questo questa nel alla dei",
    "Dutch": "het een van voor niet zijn wordt deze dit naar ook je worden",
    "Scandinavian": "och att som av ett inte og ikke til af er det med",
    "Slavic": "jest nie czy dla oraz jak przez aby jako nebo jsou",
    "Turkish and Indonesian": "bir ve bu ile yang dan untuk dengan ini dari tidak adalah",
    "Latin": "lorem ipsum dolor amet ut elit",
}
_SCORES = {
    **dict.fromkeys(" ".join(_WORDS_BY_LANGUAGE.values()).split(), -1),
    **dict.fromkeys(_ENGLISH_WORDS.split(), 1),
}


def is_english(source: Source, line: int) -> bool:
    """Return whether the prose at `line` is English. The line decides, or else its context, or else the file."""
    for radius in (0, CONTEXT_LINES):
        score = _score_lines(source, range(max(1, line - radius), min(len(source.lines), line + radius) + 1))
        if abs(score) >= MIN_DECISIVE_SCORE:
            return score > 0
    return _score_file(source) >= 0


@cache_per_source
def _score_file(source: Source) -> int:
    line_count = len(source.lines)
    return _score_lines(source, range(1, line_count + 1, line_count // MAX_SAMPLED_LINES + 1))


def _score_lines(source: Source, lines: range) -> int:
    """Return the number of English function words in `lines`, minus the number of words of other languages."""
    score = 0
    for line in lines:
        prose = get_prose(source, line)
        code = source.lines[line - 1][:MAX_LINE_LENGTH].removesuffix(prose)
        strings = [string for string in re.findall(r"""["']([^"']*)["']""", code) if " " in string]
        text = " ".join([*strings, prose])
        for word in re.findall(r"(?<![\w./`-])[^\W\d_]++(?![\w/`=-])", text):
            has_diacritic = not word.isascii() and word.islower() and re.search("[à-ž]", word)
            score += -1 if has_diacritic else _SCORES.get(word[0].lower() + word[1:], 0)
    return score
