"""A Markdown or reStructuredText page."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property

from .base import Source, Symbol
from .markdown import MarkdownDocument
from .markup import CodeBlock, Heading, Link, LinkKind
from .rst import RstDocument

_LINK_KINDS_BY_ROLE: dict[str, LinkKind] = {"doc": "page", "ref": "label", "download": "file"}

# Lines that a site generator replaces with generated or included text.
_BUILD_DIRECTIVE = (
    r"^[ \t]*+(?:::: \S"  # mkdocstrings, mkdocs-click
    r"|\[\[autodoc\]\]|<include>"  # doc-builder
    r"|(?:`{3,}+|:{3,}+)\{(?:auto\w+|click|argparse|doxygen\w+)"  # MyST
    r"|<!-- ?@include:|\{\{[<%] ?(?:include|readfile)|\{%include|\[?!(?:include|INCLUDE)\b"
    r"""|import \w+ from ["'][^"'\n]+\.mdx?["'])"""  # an MDX partial
)


class Doc(Source):
    example_path = "README.md"

    @cached_property
    def _markup(self) -> MarkdownDocument | RstDocument:
        return MarkdownDocument(self.lines) if self.language == "markdown" else RstDocument(self.lines)

    @property
    def blocks(self) -> list[CodeBlock]:
        return self._markup.blocks

    @property
    def headings(self) -> list[Heading]:
        return self._markup.headings

    @cached_property
    def labels(self) -> list[str]:
        """The explicitly named anchors."""
        return list(self._markup.labels)

    @cached_property
    def references(self) -> set[str]:
        """The lower-case names that a link may use instead of a target."""
        return self._markup.references

    @property
    def is_assembled(self) -> bool:
        """Whether a site generator adds text, and therefore anchors and link targets, that is not in this file."""
        markers = ("\n::: ", "--8<--", "{% ", "{%-", "{!", "{include}", "{eval-rst}", ".. include::", "{{#include")
        return self.has(*markers) or "includes/" in self.path or bool(self.matches(_BUILD_DIRECTIVE))

    @cached_property
    def prose(self) -> str:
        """The text with code blocks and HTML comments blanked, so that each character keeps its offset."""
        lines = self.lines.copy()
        for block in self.blocks:
            span = slice(block.line - 1, block.line + block.code.removesuffix("\n").count("\n"))
            lines[span] = [" " * len(line) for line in lines[span]]
        return re.sub(r"(?s)<!--.*?(?:-->|\Z)", lambda comment: re.sub(".", " ", comment[0]), "\n".join(lines))

    @cached_property
    def plain(self) -> str:
        """The prose with inline code masked too."""
        return re.sub(self._markup.code_span_pattern, lambda span: "\0" * len(span[0]), self.prose)

    @cached_property
    def plain_lines(self) -> list[str]:
        return self.plain.split("\n")

    @cached_property
    def spans(self) -> list[tuple[int, str]]:
        """The line number and text of each inline code span."""
        return [
            (self.get_line_number(span.start()), span[1].strip())
            for span in re.finditer(self._markup.code_span_pattern, self.prose)
        ]

    def said(self, pattern: str) -> list[tuple[int, re.Match[str]]]:
        """Return the line number and match for each match of `pattern` outside code blocks and inline code."""
        return [
            (self.get_line_number(match.start()), match) for match in re.finditer(pattern, self.plain, re.MULTILINE)
        ]

    @cached_property
    def links(self) -> list[Link]:
        return [*self._markup.links, *(self._find_inline_links() if self.language == "rst" else ())]

    def _find_inline_links(self) -> Iterator[Link]:
        for line, match in self.said(r"<([^<>`\s]+)(?<!_)>`_"):
            yield Link(line, match[1])
        for line, match in self.said(r":(?<![\w`]:)(doc|ref|download):`([^`]{1,300})`"):
            target = " ".join(match[2].rpartition("<")[2].removesuffix(">").split())
            yield Link(line, target, _LINK_KINDS_BY_ROLE[match[1]])

    @cached_property
    def anchors(self) -> set[str]:
        """Every lower-case URL fragment that a common renderer generates for this page."""
        return self.github_anchors | self._compute_anchors(_compute_site_slugs)

    @cached_property
    def github_anchors(self) -> set[str]:
        """The lower-case URL fragments that GitHub generates for this page."""
        return self._compute_anchors(_compute_github_slugs)

    def _compute_anchors(self, compute_slugs: Callable[[str], set[str]]) -> set[str]:
        anchors = {label.lower() for label in self.labels}
        titles = [heading.title for heading in self.headings]
        html_titles = re.findall(r"(?s)<h\d[^<>]*>(.{1,300}?)</h", self.text)
        titles += [re.sub("<[^<>]*>", "", title) for title in html_titles]
        titles += re.findall(r"\n {4,12}#+ (.+)", self.text)  # inside admonitions, tabs and components
        slug_counts: Counter[str] = Counter()
        for title in titles:
            for slug in compute_slugs(title.lower()):
                count = slug_counts[slug]
                anchors |= {f"{slug}-{count}", f"{slug}_{count}"} if count else {slug}
                slug_counts[slug] += 1
        return anchors

    @cached_property
    def outline(self) -> list[Symbol]:
        sections: list[Symbol] = []
        end_by_level = [len(self.lines)] * 100
        for line, level, title in reversed(self.headings):
            sections.append(Symbol(title[:100], line, end_by_level[level]))
            end_by_level[level:] = [line - 1] * (100 - level)
        return sections[::-1]


def _compute_github_slugs(title: str) -> set[str]:
    """Return GitHub's slug for `title`, with and without surrounding spaces and zero-width joiners."""
    text = re.sub(r"[^\w\- \u200c\u200d]", lambda match: match[0] if _is_combining_mark(match[0]) else "", title)
    leading_count, trailing_count = len(title) - len(title.lstrip()), len(title) - len(title.rstrip())
    variants = (text, text[leading_count : len(text) - trailing_count], re.sub(r"[\u200c\u200d]", "", text))
    return {variant.replace(" ", "-") for variant in variants}


def _is_combining_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")


def _compute_site_slugs(title: str) -> set[str]:
    """Return the slugs that Python-Markdown, GitLab, docutils and similar renderers generate for `title`."""
    slugs = set()
    for text in {title, re.sub(r":[\w+-]+:|\{[^{}]*\}", "", title)}:  # without emoji short codes and attribute lists
        slug = re.sub(r"[^\w\- ]", "", text).replace(" ", "-")
        unaccented = unicodedata.normalize("NFKD", slug).encode("ascii", "ignore").decode()
        slugs |= {slug, *(re.sub("-+", "-", variant) for variant in (slug, unaccented, re.sub(r"[\W_]", "-", text)))}
    return slugs | {slug.strip("-") for slug in slugs}
