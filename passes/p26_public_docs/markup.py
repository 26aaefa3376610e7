"""Invalid markup and code examples."""

from pytest_upkeep.analysis.docs.examples import find_syntax_error
from pytest_upkeep.analysis.docs.markup_errors import find_docstring_errors, find_page_errors
from pytest_upkeep.api import Doc, Hit, Hits, Python
from pytest_upkeep.sources.file_types import is_historical_document

from .definition import PASS


@PASS.rule(
    Doc,
    name="broken-markup",
    aliases="MD011 MD018 MD042",
    why="The page shows raw markup, or nothing, instead of a link or a block.",
    remedy="Correct the markup, and check the rendered page.",
    bad="See (the guide)[https://example.org/guide].\n",
    good="See [the guide](https://example.org/guide).\n",
)
def check_broken_markup(page: Doc) -> Hits:
    """A link, role, directive, heading, list or code block is malformed. In a changelog it is a hardening finding."""
    for line, subject, problem in find_page_errors(page):
        hit = Hit(line, f"{subject} {problem}", cause=f"{page.path} {problem}")
        yield hit._replace(category="hardening") if is_historical_document(page.path) else hit


@PASS.rule(
    Python,
    name="broken-role",
    why="The published docstring shows raw markup instead of a link.",
    remedy="Write the role as :class:`Name`, with a space or punctuation on each side.",
    bad='"""Makes a :class:Row`, or a :class:`Cell`."""\n',
    good='"""Makes a :class:`Row`, or a :class:`Cell`."""\n',
)
def check_broken_role(source: Python) -> Hits:
    """A Sphinx role in a docstring lacks a colon, a backtick or a separator."""
    for line, subject, problem in find_docstring_errors(source):
        yield Hit(line, f"{subject} {problem}", cause=f"{source.path} {problem}")


@PASS.rule(
    Doc,
    name="broken-example",
    why="A reader who copies the example gets a syntax error.",
    remedy="Correct the example, or mark the block as `text` if it is pseudocode.",
    bad='```python\nrun("a", retries=2\n```\n',
    good='```python\nrun("a", retries=2, ...\n```\n',
)
def check_broken_example(page: Doc) -> Hits:
    """A Python or JSON block with no elision or placeholder does not parse. For JSON it is a hardening finding."""
    for block in page.blocks if not is_historical_document(page.path) else ():
        if error := find_syntax_error(block):
            line, reason = error
            message = f"This {block.language} example does not parse: {reason}"
            yield Hit(block.line + line - 1, message, category="hardening" if block.language == "json" else None)
