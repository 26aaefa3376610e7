"""The syntax class of a file, which decides whether an unquoted value is a literal or an expression."""

import re
from bisect import bisect_right
from functools import cached_property
from typing import Literal

# "unknown" is text with no path, such as a prompt or a command's output. It may contain any of the others.
SyntaxFormat = Literal["code", "config", "shell", "prose", "unknown"]

_SUFFIXES: dict[SyntaxFormat, str] = {
    "code": "astro c cc cjs clj coffee cpp cr cs cts cxx dart elm erl ex exs fs go gradle groovy h hcl hpp hs java jl "
    "js jsx kt kts lua m mjs ml mm mts nim nix php pl pm proto ps1 py pyi pyw pyx r rb rs scala sol sql svelte swift "
    "tf ts tsx vb vue zig",
    "config": "cfg cnf conf env ini properties yaml yml",
    "shell": "bash bashrc bat bats cmd containerfile dockerfile envrc fish ksh makefile mk profile service sh zsh",
}
_FORMATS = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}

# Each alternative also matches when unterminated, so no part of the text is scanned twice.
_STRING_OR_COMMENT = r'''(?sx)
    """.*?(?:"""|\Z) | \'\'\'.*?(?:\'\'\'|\Z) | `[^`]*+`? | /\*.*?(?:\*/|\Z)
    | "(?:[^"\\\n]|\\.)*+"? | '(?:[^'\\\n]|\\.)*+'?
    | (?://|\#[ \t]|--[ \t])[^\n]*+
    | <<[<~-]?["']?([A-Z_]{2,40})["']?\n.*?(?:\n[ \t]{0,40}\1|\Z)
'''


def get_format(path: str, text: str) -> SyntaxFormat:
    """Classify by the last known part of the name (`app.ini.example` is config), then by the shebang."""
    if not path:
        return "unknown"
    for part in reversed(path.rpartition("/")[2].lower().split(".")):
        if part in _FORMATS:
            return _FORMATS[part]
    if shebang := re.match(r"#![^\n]{0,200}", text):
        return "shell" if re.search(r"sh\b", shebang[0]) else "code"
    return "prose"


class TextSyntax:
    """The format of `text`, and the positions in it that are program code."""

    def __init__(self, text: str, path: str) -> None:
        self.text = text
        self.format = get_format(path, text)

    @cached_property
    def _boundaries(self) -> list[int]:
        return [offset for match in re.finditer(_STRING_OR_COMMENT, self.text) for offset in match.span()]

    def is_code(self, offset: int) -> bool:
        """Return whether `offset` is in a program, outside its strings and comments."""
        return self.format == "code" and bisect_right(self._boundaries, offset) % 2 == 0
