"""The structure of a Markdown document, parsed by markdown-it."""

import re
from collections.abc import Container, Iterator
from functools import cache, cached_property
from typing import Any
from urllib.parse import unquote

lazy from markdown_it import MarkdownIt
lazy from markdown_it.token import Token

from .markup import CodeBlock, Heading, Link

MAX_PARAGRAPH_LENGTH = 20_000  # characters; markdown-it's run time is superlinear in a paragraph's length


@cache
def _get_parser() -> MarkdownIt:
    """Return a block-level parser. Inline parsing is most of the cost, and most paragraphs contain no link."""
    return MarkdownIt("commonmark").disable(["inline", "text_join"])


def _count_front_matter_lines(lines: list[str]) -> int:
    if lines[0] != "---" or "---" not in lines[1:]:
        return 0
    return lines.index("---", 1) + 1


class MarkdownDocument:
    code_span_pattern = r"(?<!`)``?([^`\n]{1,300})``?(?!`)"

    def __init__(self, lines: list[str]) -> None:
        self._env: dict[str, Any] = {}
        front_matter_length = _count_front_matter_lines(lines)
        self._lines = [""] * front_matter_length + lines[front_matter_length:]
        self._tokens = _get_parser().parse("\n".join(self._lines), self._env)

    def _parse_inline(self, text: str) -> list[Token]:
        tokens: list[Token] = []
        return _get_parser().inline.parse(text[:MAX_PARAGRAPH_LENGTH], _get_parser(), self._env, tokens)

    @cached_property
    def blocks(self) -> list[CodeBlock]:
        blocks = []
        for token in self._tokens:
            if token.type == "fence" and token.map:
                is_closed = token.map[1] - token.map[0] > len(token.content.removesuffix("\n").split("\n")) + 1
                language = re.split(r"[\s,]", token.info.strip().lower())[0]
                blocks.append(CodeBlock(token.map[0] + 2, language, token.content, is_closed or not token.content))
            elif token.type == "code_block" and token.map:
                blocks.append(CodeBlock(token.map[0] + 1, "", token.content))
        return blocks

    @cached_property
    def headings(self) -> list[Heading]:
        return [
            Heading(token.map[0] + 1, int(token.tag[1]), self._strip_markup(self._tokens[index + 1].content))
            for index, token in enumerate(self._tokens)
            if token.type == "heading_open" and token.map
        ]

    def _strip_markup(self, text: str) -> str:
        text_types = ("text", "text_special", "code_inline")
        return "".join(token.content for token in self._parse_inline(text) if token.type in text_types)

    @property
    def links(self) -> Iterator[Link]:
        definition_lines = {entry["href"]: entry["map"][0] + 1 for entry in self._env.get("references", {}).values()}
        yield from (Link(line, unquote(target)) for target, line in definition_lines.items())
        for token in self._tokens:
            if token.map and token.type in ("inline", "html_block") and ("](" in token.content or "<" in token.content):
                yield from self._find_links(token.content[:MAX_PARAGRAPH_LENGTH], token.map[0] + 1, definition_lines)

    def _find_links(self, text: str, first_line: int, defined_targets: Container[str]) -> Iterator[Link]:
        """Yield the links in the paragraph `text`, except references to `defined_targets`."""
        offset = 0
        for target in self._find_link_targets(text):
            target_offset = text.find(target, offset)
            if target_offset >= 0:
                yield Link(first_line + text.count("\n", 0, target_offset), unquote(target))
                offset = target_offset + 1
            elif target not in defined_targets:
                yield Link(first_line + text.count("\n", 0, offset), unquote(target))

    def _find_link_targets(self, text: str) -> Iterator[str]:
        for token in self._parse_inline(text):
            if token.type in ("link_open", "image"):
                yield str(token.attrs.get("href", token.attrs.get("src")))
            elif token.type == "html_inline" and not token.content.startswith("<!"):
                yield from re.findall(r"""\s(?:href|src)=["']([^"']+)""", token.content)

    @property
    def labels(self) -> Iterator[str]:
        """The explicit anchors in HTML, attribute lists and MyST targets."""
        pattern = r"""\b(?:id|name)\s?=\s?["']?([^"'\s>]+)|\{[:/* ]{0,4}#([^\s}]+)|^\(([^()\n]+)\)=|^:name: (\S+)"""
        return ("".join(groups) for groups in re.findall(pattern, "\n".join(self._lines), re.MULTILINE))

    @property
    def references(self) -> set[str]:
        """The names that `[text][name]` may use."""
        return {name.lower() for name in self._env.get("references", {})}
