"""The structure of a reStructuredText document, parsed with regexes: docutils is slow and lacks Sphinx's directives."""

import re
from collections.abc import Iterator
from functools import cached_property

from .markup import CodeBlock, Heading, Link

_CODE_DIRECTIVES = {"code", "code-block", "sourcecode", "doctest", "testcode", "testoutput", "console", "ipython"}
_VERBATIM_DIRECTIVES = {"raw", "math", "parsed-literal", "graphviz", "productionlist"}
_FILE_DIRECTIVES = {"include", "literalinclude", "image", "figure"}
_ADORNMENT_CHARACTERS = frozenset("=-~^\"'`#*+_.:")


class RstDocument:
    code_span_pattern = r"``([^\n]{1,300}?)``(?!`)"

    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self.blocks: list[CodeBlock] = []
        self._directive_links: list[Link] = []
        next_index = 0
        for index, line in enumerate(lines):
            if "::" in line and index >= next_index:
                next_index = self._read_directive(index)

    def _read_directive(self, index: int) -> int:
        """Parse the directive or literal block that starts at line `index`. Return the index at which to continue."""
        line = self._lines[index]
        directive = re.match(r" *\.\. +(?:\|[^|]+\| )?([\w:-]+?) ?::(?: +(.*))?$", line)
        if directive:
            name, argument = directive[1], (directive[2] or "").strip()
            is_verbatim = name in _CODE_DIRECTIVES or name in _VERBATIM_DIRECTIVES
        else:
            name = argument = ""
            is_verbatim = line.rstrip().endswith("::")
        if name in _FILE_DIRECTIVES and argument:
            self._directive_links.append(Link(index + 1, argument, "file"))
        if not is_verbatim and name != "toctree":
            return index + 1
        start, body = self._read_body(index, has_options=bool(name))
        if name == "toctree":
            for line_number, entry in enumerate(body, start + 1):
                page = entry.rpartition("<")[2].strip("> ")
                if page and not page.startswith(".. "):
                    self._directive_links.append(Link(line_number, page, "page"))
        elif body:
            language = argument.lower() if name in _CODE_DIRECTIVES else ""
            self.blocks.append(CodeBlock(start + 1, language, "\n".join(body)))
        return start + len(body)

    def _read_body(self, index: int, has_options: bool) -> tuple[int, list[str]]:
        """Return the index of the first line that is indented under line `index`, and the dedented lines."""
        lines = self._lines
        margin = re.match(r"\s*(?:(?:[-*]|#\.|\d+\.) +)?", lines[index])
        width = margin.end() if margin else 0
        start = end = index + 1
        while end < len(lines) and not lines[end][: width + 1].strip():
            end += 1
        while has_options and start < end and lines[start].lstrip().startswith(":"):
            start += 1
        while start < end and not lines[start].strip():
            start += 1
        indent = min((len(line) - len(line.lstrip()) for line in lines[start:end] if line.strip()), default=0)
        return start, [line[indent:] for line in lines[start:end]]

    @cached_property
    def headings(self) -> list[Heading]:
        headings = []
        levels_by_style: dict[tuple[str, bool], int] = {}
        lines = self._lines
        for index, line in enumerate(lines):
            if line[:1] not in _ADORNMENT_CHARACTERS or index == 0:
                continue
            underline, title = line.rstrip(), lines[index - 1].strip()
            character = line[0]
            if len(underline) > 2 and not underline.strip(character) and title.strip(character):
                has_overline = index > 1 and lines[index - 2].rstrip() == underline
                level = levels_by_style.setdefault((character, has_overline), len(levels_by_style) + 1)
                headings.append(Heading(index, level, re.sub(r"[`*\\]", "", title)))
        return headings

    @property
    def links(self) -> Iterator[Link]:
        """The links in directives. `Doc` finds the inline ones, since that requires the text without code blocks."""
        return iter(self._directive_links)

    @cached_property
    def labels(self) -> list[str]:
        text = "\n".join(self._lines)
        block_labels = [*re.findall(r"\.\. +_`?([^`\n]{1,100}?)`?:(?=\s|$)", text), *re.findall(r":name: +(.+)", text)]
        return [*block_labels, *re.findall(r"_`(?<!\w_`)([^`\n]+)`", text)]

    @property
    def references(self) -> set[str]:
        """The names that `name`_ may use."""
        embedded = re.findall(r"`([^`<]{1,200})<[^`>]{1,500}>`_", "\n".join(self._lines))
        names = [*self.labels, *embedded, *(heading.title for heading in self.headings)]
        return {" ".join(name.lower().split()) for name in names}
