"""The elements of a document that Markdown and reStructuredText have in common."""

from typing import Literal, NamedTuple

LinkKind = Literal["url", "file", "page", "label"]


class CodeBlock(NamedTuple):
    """A code block. `line` is the number of its first line of code; `code` omits the document's indentation."""

    line: int
    language: str
    code: str
    closed: bool = True


class Heading(NamedTuple):
    line: int
    level: int
    title: str


class Link(NamedTuple):
    """A reference to a URL or relative path, an embedded file, or a Sphinx page or label."""

    line: int
    target: str
    kind: LinkKind = "url"
