"""The input and the result of the repair loop."""

from typing import Literal

from msgspec import Struct

from ..records import Finding
from .patch import Patch

type RepairStatus = Literal["done", "unvalidated", "blocked", "stalled", "exhausted", "deferred", "error"]


class Task(Struct, frozen=True):
    """`objective` is trusted. Third-party text belongs in `material`, which the prompt marks as untrusted data."""

    objective: str
    material: str = ""
    paths: tuple[str, ...] = ()  # the files that may change, in addition to their tests; empty for any file
    findings: tuple[Finding, ...] = ()  # the findings to fix
    checks: tuple[str, ...] = ()  # validation commands, in addition to those in the settings
    start: Patch = ()  # the patch to resume from
    feedback: str = ""  # the failures of `start`
    unjudged: str | None = None  # the agent's summary of `start`, if only validation and the judge are pending
    focus: str = ""  # the file to start with, if `paths` is empty
    requires_passing_checks: bool = False  # whether every check must already pass on the unpatched tree


class RepairResult(Struct, frozen=True):
    """`patch` may be applied only if `status` is "done". Otherwise it is the partial work.

    unvalidated: the judge accepted the patch, but there is no validation command. stalled: a round changed nothing.
    exhausted: the round limit was reached. deferred: a spend gate closed.
    """

    status: RepairStatus
    patch: Patch = ()
    reason: str = ""  # the judge's conclusion, or the remaining failures
    summary: str = ""  # the agent's description of the change
    rounds: int = 0
