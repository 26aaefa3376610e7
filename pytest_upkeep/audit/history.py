"""The argument of rules about the clone and its history. Their verdicts are recomputed on every run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..host.git import Git
from ..host.ledger.store import Ledger
from ..records import Finding, Target


@dataclass(frozen=True)
class History:
    git: Git
    ledger: Ledger
    targets: Mapping[str, Target]
    file_types: Mapping[str, tuple[str, str]]  # each text file's language and role
    findings: Sequence[Finding]  # all current findings, with their states
    _cache: dict[Callable[..., Any], Any] = field(default_factory=dict)

    def compute_once[T](self, compute: Callable[[History], T]) -> T:
        """Return `compute(history)`, which is cached for all rules."""
        if compute not in self._cache:
            self._cache[compute] = compute(self)
        result: T = self._cache[compute]
        return result
