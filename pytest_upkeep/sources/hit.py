"""The raw result of a rule or an external linter, before it becomes a finding."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from ..records import Category, Edit, Severity


class Hit(NamedTuple):
    """What a rule yields."""

    at: int | ast.AST  # a line number, or a node on that line
    message: str
    path: str = ""  # required only from rules on the `Index` or the `History`
    severity: Severity | None = None  # overrides the rule's, where the evidence is weaker or stronger
    edits: tuple[Edit, ...] = ()  # a fix that is always safe to apply
    key: str = ""  # distinguishes hits on the same line; never a line number
    column: int = 0  # set by external linters, for rules that filter their hits
    category: Category | None = None  # overrides the rule's class, where the claim is more or less certain
    cause: str = ""  # hits of one rule with the same cause become one finding that lists the sites

    @property
    def line(self) -> int:
        return self.at if isinstance(self.at, int) else getattr(self.at, "lineno", 1)


Hits = Iterator[Hit]
