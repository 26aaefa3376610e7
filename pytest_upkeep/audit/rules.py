"""The API for defining a pass and its rules."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

from ..analysis.index import Index
from ..errors import UsageError
from ..records import CATEGORIES, SEVERITIES, Category, Severity
from ..sources.base import Source
from ..sources.file_types import Role
from ..sources.hit import Hit as Hit
from ..sources.hit import Hits as Hits
from ..sources.python import Python
from ..sources.shell import Shell
from .history import History

RuleExample = str | Mapping[str, str]  # one file's text, or several files by path


@dataclass(frozen=True)
class Rule:
    id: str
    on: type
    check: Callable[[Any], Iterable[Hit]]
    severity: Severity
    why: str
    remedy: str
    bad: RuleExample
    good: RuleExample
    roles: frozenset[str]
    uses: tuple[str, ...]
    aliases: tuple[str, ...]
    hardening: bool
    category: Category
    condition: str  # when it fires
    cwe: int
    count_sites: Callable[[Any], int] | None

    @property
    def pass_id(self) -> str:
        return self.id.partition("/")[0]


def code(source: Source) -> bool:
    """The `applies` predicate for every file in a programming language."""
    return source.is_code


def code_with_logic(source: Source) -> bool:
    """The `applies` predicate for code, except Python that defines no function or class."""
    return source.is_code and (source.language != "python" or source.has("def ", "class "))


def code_with(*words: str) -> Callable[[Source], bool]:
    """Return an `applies` predicate for code that contains any of `words`."""
    return lambda source: source.is_code and source.has(*words)


@dataclass(frozen=True)
class Pass:
    """A group of rules, with a review prompt in `brief`, about one concern.

    It is collected for each file for which `applies` is true or one of its rules yields a hit. A pass about the
    repository or its history sets `paths` instead. `tests` includes test files; `scope` describes the files in prose.
    """

    id: str
    name: str
    brief: str = ""
    scope: str = "code"
    applies: Callable[[Source], bool] = code
    paths: Callable[[History], Iterable[str]] | None = None
    tests: bool = False
    reviewed: bool = True  # whether a model reviews the pass even if it is not selected by name
    rules: list[Rule] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z]+\d\d+", self.id) or not re.fullmatch(r"[a-z][a-z0-9-]*", self.name):
            raise UsageError(f"Pass({self.id!r}, {self.name!r}) needs an id like 'p31' and a name like 'my-pass'.")

    @property
    def label(self) -> str:
        return f"{self.id}-{self.name}"

    @property
    def roles(self) -> frozenset[str]:
        return frozenset({"main", "example", "test"} if self.tests else {"main", "example"})

    def rule[S](
        self,
        on: type[S],
        *,
        severity: Severity = "medium",
        remedy: str = "",
        bad: RuleExample = "",
        good: RuleExample = "",
        roles: str = "",
        uses: str = "",
        aliases: str = "",
        hardening: bool = False,
        name: str = "",
        why: str = "",
        category: Category = "defect",
        cwe: int = 0,
        count_sites: Callable[[S], int] | None = None,
        condition: str = "",
    ) -> Callable[[Callable[[S], Iterable[Hit]]], Callable[[S], Iterable[Hit]]]:
        """Add the decorated function as a rule. `name` defaults to the function's name, and `why` to its docstring.

        `on` is the type of its argument: a `Source`, `Python`, `Shell` or `Doc` file, the repository's `Index`, or its
        `History`. `bad` must trigger it and `good`, a near miss, must not. `roles` (of main, test, example and
        fixture) overrides the pass's. `uses` lists the linter codes that it reads with `source.reported`; `aliases`
        lists other linters' names for it, whose suppression comments it respects. Lists are separated by spaces.
        `category` is the rule's class. With `hardening`, its findings are notes in examples and a project's own tools.
        If `why` is given, the docstring is the detection `condition`. `count_sites` returns how many places the rule
        examines; if it fires on most of them in a repository, its findings become one note.
        """
        if not isinstance(on, type) or not issubclass(on, Source | Index | History):
            raise UsageError(f"A rule of {self.id} needs a Source, Index or History class, as in `@PASS.rule(Python)`.")
        self._require_choice(severity, SEVERITIES)
        self._require_choice(category, CATEGORIES)
        for role in roles.split():
            self._require_choice(role, get_args(Role))

        def add_rule(check: Callable[[S], Iterable[Hit]]) -> Callable[[S], Iterable[Hit]]:
            docstring = " ".join((inspect.getdoc(check) or "").split())
            is_note = category == "note" or severity == "low"
            self.rules.append(
                Rule(
                    id=f"{self.id}/{name or check.__name__.replace('_', '-')}",
                    on=on,
                    check=check,
                    severity="low" if is_note else severity,
                    why=why or docstring,
                    remedy=remedy,
                    bad=bad,
                    good=good,
                    roles=frozenset(roles.split()) or self.roles,
                    uses=tuple(uses.split()),
                    aliases=(*uses.split(), *aliases.split()),
                    hardening=hardening,
                    category="note" if is_note else category,
                    condition=condition or (docstring if why else ""),
                    cwe=cwe,
                    count_sites=count_sites,
                )
            )
            return check

        return add_rule

    def _require_choice(self, value: str, choices: tuple[str, ...]) -> None:
        if value not in choices:
            raise UsageError(f"A rule of {self.id} has {value!r}, which is not one of: {', '.join(choices)}.")

    def adopt(self, name: str, codes: str, *, why: str, **details: Any) -> None:
        """Add the ruff or shellcheck `codes` as the rule `name`, unfiltered. `details` are passed to `rule`."""
        code_list = codes.split()
        on: type[Source] = Shell if codes.startswith("SC") else Python
        self.rule(on, name=name, uses=codes, why=why, **details)(lambda source: source.reported(*code_list))
