"""Coroutines that are never awaited."""

import re

from pytest_upkeep.analysis.project.type_diagnostics import COROUTINE_TYPE, find_diagnostics
from pytest_upkeep.api import Hit, Hits, Index

from .definition import PASS

_MESSAGES = {
    "ty:unused-coroutine": "The call creates a coroutine that is never awaited",
    "ty:redundant-condition": "The condition is a coroutine that is not awaited, so it is always true",
    "ty:missing-attribute": "An attribute is read from a coroutine that is not awaited",
    "ty:not-subscriptable": "A coroutine that is not awaited is subscripted",
    "ty:not-iterable": "A coroutine that is not awaited is iterated over",
    "ty:invalid-context-manager": "A coroutine that is not awaited is used as a context manager",
    "ty:unsupported-operator": "An operand is a coroutine that is not awaited",
}
_CODES = " ".join(_MESSAGES)
_INTERNAL_ATTRIBUTE = re.compile(r"attribute `_")


@PASS.rule(
    Index,
    name="never-awaited",
    severity="high",
    roles="main example test",
    uses=_CODES,
    why="Calling a coroutine function only creates a coroutine. Its body does not run, and it has no result yet.",
    remedy="Await the call, or create a task from it.",
    bad="async def flush():\n    pass\n\nasync def stop():\n    flush()\n",
    good="async def flush():\n    pass\n\nasync def stop():\n    await flush()\n",
)
def check_never_awaited(index: Index) -> Hits:
    """A coroutine is discarded, or is used in place of its result: tested, iterated over, subscripted or read from."""
    for path, diagnostic in find_diagnostics(index, _CODES, "TypeError"):
        is_coroutine = diagnostic.code == "unused-coroutine" or COROUTINE_TYPE.search(diagnostic.message)
        if is_coroutine and not _INTERNAL_ATTRIBUTE.search(diagnostic.message):
            yield Hit(diagnostic.line, _MESSAGES[f"ty:{diagnostic.code}"], path)
