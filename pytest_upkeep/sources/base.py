"""The base class of all text files."""

import re
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate
from typing import ClassVar, NamedTuple

from ..host import secret_detection
from ..records import Target
from . import file_types
from .hit import Hit

TOO_DEEPLY_NESTED = "it is nested too deeply"


class Symbol(NamedTuple):
    """A definition or a section, with its first and last line."""

    name: str
    first_line: int
    last_line: int


class Source:
    """A file's text, with `\\n` line ends and with secrets already masked, so that no rule can repeat one."""

    example_path: ClassVar[str] = "notes.txt"

    def __init__(self, target: Target, text: str, language: str) -> None:
        self.path = target.path
        self.name = target.path.rpartition("/")[2]
        self.executable = target.executable
        self.language = language
        self.default_role = file_types.detect_role(target.path, language, text)
        self.role = target.imported_as or self.default_role
        self.secrets = secret_detection.find_secrets(text, target.path)
        self.text = secret_detection.mask_secrets(text, self.secrets)
        self.linter_hits: dict[str, list[Hit]] = {}
        self._has_cache: dict[tuple[str, ...], bool] = {}

    @property
    def is_code(self) -> bool:
        return self.language in file_types.CODE_LANGUAGES

    @property
    def parse_error(self) -> str:
        """The reason why the file cannot be fully analysed, or an empty string."""
        return ""

    def require_within_limits(self) -> None:
        """Raise `NotCheckedError` if the file is too large or too complex for the external linters."""

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def outline(self) -> list[Symbol]:
        """Definitions or sections, outer before inner."""
        return []

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.lines), initial=0))

    def get_line_number(self, offset: int) -> int:
        """Return the number of the line that contains the character at `offset` in `text`."""
        return bisect_right(self._line_starts, offset)

    def has(self, *words: str) -> bool:
        """Return whether `text` contains any of `words`. Use it as a cheap test before an expensive search."""
        if words not in self._has_cache:  # cached, so that one call per node takes linear time in total
            self._has_cache[words] = any(word in self.text for word in words)
        return self._has_cache[words]

    def matches(self, pattern: str) -> list[tuple[int, re.Match[str]]]:
        """Return the line number and match for each match of `pattern`. `^` and `$` match at each line."""
        return [(self.get_line_number(match.start()), match) for match in re.finditer(pattern, self.text, re.MULTILINE)]

    def reported(self, *codes: str) -> list[Hit]:
        """Return the external linters' hits for `codes`, which the rule must list in `uses`."""
        return [hit for code in codes for hit in self.linter_hits.get(code, ())]


class UnparsedSource(Source):
    """Text that is not parsed, whatever its language. Only the text rules read it."""

    @property
    def parse_error(self) -> str:
        return "it was not parsed"
