"""Where the pass applies, and what its reviewer is asked."""

from pytest_upkeep.api import Doc, Pass

PASS = Pass(
    "p26",
    "public-docs",
    scope="pages, and any comment or message with a misspelling",
    applies=lambda source: isinstance(source, Doc),
    reviewed=False,
    brief="Read this as a newcomer with no context. Report instructions that cannot be followed as written, examples "
    "that would fail, statements that contradict each other or the repository, terms never explained, and private "
    "paths or names. Leave tone and taste alone.",
)
