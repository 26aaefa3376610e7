"""The immutable records that the layers, the processes and the ledger exchange."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, field

Severity = Literal["high", "medium", "low"]
Category = Literal["defect", "hardening", "note"]
Evidence = Literal["checks", "review"]
Outcome = Literal["passed", "failed", "xfailed", "skipped", "error"]
VerificationLevel = Literal["checked", "quoted", "confirmed", "reproduced"]
State = Literal["new", "open", "returned", "fixed", "accepted", "dismissed"]

REPOSITORY = "."  # the path of items that are about the whole repository
INLINE_SUPPRESSION_REASON = "inline comment"
CATEGORIES: tuple[Category, ...] = ("defect", "hardening", "note")
SEVERITIES: tuple[Severity, ...] = ("high", "medium", "low")
UNRESOLVED: tuple[State, ...] = ("new", "open", "returned")
CONFLICT_MARKER_RULE, SECRET_RULE = "p03/conflict-marker", "p04/secret"
TEXT_RULES = frozenset({CONFLICT_MARKER_RULE, SECRET_RULE})  # they run on every text file


class Target(Struct, frozen=True):
    """A file that git lists. `path` is relative to the root and escaped by `host.paths.escape_path`."""

    path: str
    digest: str = ""
    size: int = 0
    modified: float = 0
    executable: bool = False
    excluded: str = ""  # why it gets only the text rules or, without a digest, no check at all
    imported_as: str = ""  # the role that other files' imports give it; set while it is scanned
    python_minor: int = 0  # the oldest minor version of Python 3 that its project accepts; 0 if undeclared


class Edit(Struct, frozen=True):
    """Replace a span of text. Lines count from 1, columns from 0, in characters."""

    line: int
    column: int
    end_line: int
    end_column: int
    text: str


class Finding(Struct, frozen=True, omit_defaults=True):
    """One defect. `fingerprint` identifies it within its file; `id` identifies it permanently, across renames."""

    rule: str
    path: str
    line: int
    severity: Severity
    message: str
    fingerprint: str = field(name="mark")
    remedy: str = ""
    why: str = ""
    symbol: str = ""
    quote: str = ""
    id: str = ""
    state: State = "new"
    reason: str = ""  # why it was dismissed, or what fixed it
    verification_level: VerificationLevel = field(name="proof", default="checked")
    reproducer: str = ""
    edits: tuple[Edit, ...] = ()  # a safe mechanical fix
    # A hardening finding has the severity "low" unless the run is strict or the change introduced it.
    category: Category = field(name="class", default="defect")
    cause: str = ""  # findings of one rule with the same cause are reported once

    @property
    def is_suppressed_inline(self) -> bool:
        return self.reason == INLINE_SUPPRESSION_REASON

    @property
    def pass_id(self) -> str:
        return self.rule.partition("/")[0]

    @property
    def is_note(self) -> bool:
        return self.severity == "low" or self.verification_level == "quoted"

    @property
    def fails(self) -> bool:
        return self.state in UNRESOLVED and not self.is_note


class Scan(Struct, frozen=True, array_like=True):
    """The result of checking one file in isolation."""

    key: str
    language: str
    role: str
    passes: tuple[str, ...]
    findings: tuple[Finding, ...] = ()
    unchecked_reason: str = ""  # why some checks could not run
    errors: dict[str, str] = {}  # by pass id; a scan with errors is never reused
    minhash: str = ""
    default_role: str = ""  # by the file's own path and content
    imported_as: str = ""  # see `Target`
    imports: str = ""  # dotted names, separated by spaces
    review_only: tuple[str, ...] = ()  # those of `passes` that have no rule for this file
    restriction: str = ""  # why the file is neither reviewed nor repaired
    site_counts: dict[str, int] = {}  # by rule id, for rules with `count_sites`


class Verdict(Struct, frozen=True, omit_defaults=True):
    """The result of one item. `label` is a pass (`p06-error-handling`), a gate (`gate-disk`) or a workflow's stage."""

    path: str
    label: str
    outcome: Outcome
    findings: tuple[Finding, ...] = ()
    reason: str = ""  # what went wrong, or did not run; a verdict with a reason closes no finding
    evidence: Evidence = "checks"
    key: str = ""  # the cache key, which covers every input of the verdict
    producer: str = field(name="judge", default="")  # the tool versions or the model
    selected: str = ""  # why it was due; empty if the ledger already has this verdict

    @property
    def pass_id(self) -> str:
        return self.label.partition("-")[0]

    @property
    def node_id(self) -> str:
        return f"{self.path}::upkeep[{self.label}]"


def compute_outcome(findings: Iterable[Finding], *, is_incomplete: bool = False) -> Outcome:
    """Return the outcome of an item that has `findings`. `is_incomplete` means that some checks did not run."""
    has_accepted_finding = False
    for finding in findings:
        if finding.fails:
            return "failed"
        has_accepted_finding |= finding.state == "accepted"
    if is_incomplete:
        return "skipped"
    return "xfailed" if has_accepted_finding else "passed"


class Gate(Struct, frozen=True):
    """A condition that must hold before a token is spent or a file is changed."""

    name: str
    open: bool
    detail: str
    remedy: str = ""

    @property
    def verdict(self) -> Verdict:
        if self.open:
            return Verdict(REPOSITORY, f"gate-{self.name}", "passed")
        return Verdict(REPOSITORY, f"gate-{self.name}", "error", reason=f"{self.detail} {self.remedy}".strip())


REPAIR_ENTRY_KIND = "repair"  # the ledger entry kind of a `RepairRecord`


class RepairRecord(Struct, frozen=True):
    """A repair that was applied to `path`, which then had `digest`. `tests` are the reproducers that it added."""

    path: str
    digest: str
    rules: tuple[str, ...]
    debrief: str
    tests: tuple[str, ...] = ()


class Spend(Struct, frozen=True):
    """The cost of model calls. `dollars` is None if any call's price is unknown."""

    calls: int = 0
    tokens: int = 0
    dollars: float | None = 0
    seconds: float = 0

    def __add__(self, other: Spend) -> Spend:
        dollars = None if self.dollars is None or other.dollars is None else self.dollars + other.dollars
        return Spend(self.calls + other.calls, self.tokens + other.tokens, dollars, self.seconds + other.seconds)


class Event(Struct, frozen=True):
    """A notification from a running workflow. A blocker needs a person's decision; a pull request has a `url`.

    `text` is masked, but may be model output: escape it for the format in which it is displayed.
    """

    kind: Literal["blocker", "progress", "pull-request"]
    text: str
    stage: str = ""
    url: str = ""


class RunSummary(Struct, frozen=True):
    """The ledger record of a run. `counts` has the number of items by outcome."""

    id: str
    command: str
    started: float
    revision: str = ""
    status: Literal["running", "finished", "interrupted"] = "running"
    seconds: float = 0
    counts: dict[str, int] = {}
    open_findings: int = 0
    spend: Spend = Spend()
    shard: str = ""  # the `I/N` of the repository that an audit completed; "1/1" for all of it


class RunScope(Struct, frozen=True):
    """The files that a run covered. Each mapping holds file counts, largest first."""

    file_count: int
    excluded: dict[str, int]  # by reason
    text_only: dict[str, int]  # checked, but with the text checks alone; by language or reason
    is_narrowed: bool  # whether arguments or settings selected a subset of the items
    has_unanalysed_code: bool  # whether `text_only` includes a programming language

    @property
    def checked_count(self) -> int:
        return self.file_count - sum(self.excluded.values())


class Run(Struct, frozen=True):
    """The input of the reports. `trend` has the latest audits, oldest first."""

    summary: RunSummary
    repository: str
    verdicts: list[Verdict]
    trend: list[RunSummary] = []
    notices: list[str] = []
    diff: str = ""  # of the repairs, with secrets masked
    acted: bool = False  # whether a workflow called a model or changed anything
    scope: RunScope | None = None  # None for a run that audited no files
