"""Read-only queries on the ledger. `is_visible` selects the paths and rules that the current settings include."""

from collections import Counter, defaultdict
from collections.abc import Callable

from msgspec import Struct, field, json

from ...records import REPOSITORY, Evidence, Finding, Outcome, State, Verdict, compute_outcome
from .store import REVIEWED_CONDITION, Ledger

VisibilityFilter = Callable[[str, str], bool]  # takes a path, and a label or a rule

REGRESSION_WEIGHT = 3  # in the fragility score, where a finding counts 1


class VerdictRow(Struct):
    """A row of the verdicts table."""

    evidence: Evidence
    path: str
    label: str
    key: str
    outcome: Outcome
    reason: str
    producer: str = field(name="judge")
    selection_reason: str = field(name="selected")
    run: str
    at: float


class PassCoverage(Struct):
    label: str
    file_count: int = field(name="files", default=0)
    failing_count: int = field(name="failing", default=0)
    reviewed_count: int = field(name="reviewed", default=0)


class UnreviewedFile(Struct):
    path: str
    passes: list[str]


class FindingEvent(Struct):
    at: float
    state: State
    run: str
    finding: Finding


class FileFragility(Struct):
    path: str
    score: int = 0
    found_count: int = field(name="found", default=0)
    failing_count: int = field(name="failing", default=0)
    fixed_count: int = field(name="fixed", default=0)
    returned_count: int = field(name="returned", default=0)


def list_verdict_rows(ledger: Ledger, where: str = "1", *parameters: object) -> list[VerdictRow]:
    """Return the rows that match the SQL condition `where`."""
    sql = f"SELECT * FROM verdicts WHERE {where} ORDER BY path, label, evidence"
    return [VerdictRow(*row) for row in ledger.execute_sql(sql, *parameters)]


def list_visible_findings(
    ledger: Ledger, is_visible: VisibilityFilter, where: str = "1", *parameters: object
) -> list[Finding]:
    """Return the visible findings that match the SQL condition `where`, by path and line."""
    findings = ledger.list_findings(where, *parameters)
    return sorted(
        (finding for finding in findings if is_visible(finding.path, finding.rule)),
        key=lambda finding: (finding.path, finding.line, finding.rule, finding.fingerprint),
    )


def list_current_verdicts(ledger: Ledger, is_visible: VisibilityFilter) -> list[Verdict]:
    """Return one verdict per item, which combines its checks and its review. Failing files come first."""
    findings_by_item = defaultdict(list)
    for finding in list_visible_findings(ledger, is_visible, "state != 'fixed'"):
        findings_by_item[finding.path, finding.pass_id].append(finding)
    rows_by_item = defaultdict(list)
    for row in list_verdict_rows(ledger):
        if is_visible(row.path, row.label):
            rows_by_item[row.path, row.label].append(row)
    verdicts = [
        _combine_rows(rows, tuple(findings_by_item.get((path, label.partition("-")[0]), ())))
        for (path, label), rows in rows_by_item.items()
    ]
    failing_paths = {verdict.path for verdict in verdicts if verdict.outcome == "failed"}
    return sorted(verdicts, key=lambda verdict: verdict.path not in failing_paths)


def _combine_rows(rows: list[VerdictRow], findings: tuple[Finding, ...]) -> Verdict:
    """Return the verdict of one item from its `rows`: that of the checks, then that of the review."""
    outcomes = {row.outcome for row in rows}
    outcome = "error" if "error" in outcomes else compute_outcome(findings, is_incomplete="skipped" in outcomes)
    reason = " ".join(row.reason for row in rows if row.reason)
    primary = rows[0] if rows[-1].outcome == "skipped" else rows[-1]
    return Verdict(
        primary.path, primary.label, outcome, findings, reason, primary.evidence, primary.key, primary.producer
    )


def _get_reviewed_items(ledger: Ledger) -> set[tuple[str, str]]:
    return set(ledger.execute_sql(f"SELECT path, label FROM verdicts WHERE {REVIEWED_CONDITION}"))


def get_file_review_status(ledger: Ledger, is_visible: VisibilityFilter) -> dict[str, bool]:
    """Return, for each file with a verdict, whether a model has ever reviewed it."""
    reviewed_paths = {path for path, _ in _get_reviewed_items(ledger)}
    rows = ledger.execute_sql("SELECT DISTINCT path FROM verdicts WHERE evidence = 'checks' AND path != ?", REPOSITORY)
    return {path: path in reviewed_paths for (path,) in rows if is_visible(path, "")}


def compute_coverage(ledger: Ledger, is_visible: VisibilityFilter) -> list[PassCoverage]:
    """Return the numbers of checked, failing and reviewed files for each pass."""
    reviewed_items = _get_reviewed_items(ledger)
    coverage_by_label: dict[str, PassCoverage] = {}
    for verdict in list_current_verdicts(ledger, is_visible):
        coverage = coverage_by_label.setdefault(verdict.label, PassCoverage(verdict.label))
        coverage.file_count += 1
        coverage.failing_count += verdict.outcome == "failed"
        coverage.reviewed_count += (verdict.path, verdict.label) in reviewed_items
    return [coverage_by_label[label] for label in sorted(coverage_by_label)]


def list_unreviewed_files(ledger: Ledger, is_visible: VisibilityFilter) -> list[UnreviewedFile]:
    """Return each file with its passes that have no model review. Files with the most such passes come first."""
    reviewed_items = _get_reviewed_items(ledger)
    pass_ids_by_path = defaultdict(list)
    sql = "SELECT path, label FROM verdicts WHERE evidence = 'checks' ORDER BY path, label"
    for path, label in ledger.execute_sql(sql):
        if (path, label) not in reviewed_items and is_visible(path, label):
            pass_ids_by_path[path].append(label.partition("-")[0])
    files = [UnreviewedFile(path, pass_ids) for path, pass_ids in pass_ids_by_path.items()]
    return sorted(files, key=lambda file: -len(file.passes))


def list_finding_events(ledger: Ledger, where: str = "1", *parameters: object) -> list[FindingEvent]:
    """Return the state changes that match the SQL condition `where`, oldest first, each with its current finding."""
    rows = ledger.execute_sql(
        "SELECT events.at, events.state, run, findings.finding FROM events JOIN findings ON events.finding = id"
        f" WHERE {where} ORDER BY events.at, id",
        *parameters,
    )
    return [
        FindingEvent(timestamp, state, run_id, json.decode(finding, type=Finding))
        for timestamp, state, run_id, finding in rows
    ]


def rank_fragile_files(ledger: Ledger, is_visible: VisibilityFilter) -> list[FileFragility]:
    """Rank files by their findings and regressions, highest score first. Notes and dismissed findings do not count."""
    event_counts = Counter(ledger.execute_sql("SELECT finding, state FROM events"))
    fragility_by_path: dict[str, FileFragility] = {}
    for finding in list_visible_findings(ledger, is_visible, "state != 'dismissed'"):
        if finding.is_note:
            continue
        fragility = fragility_by_path.setdefault(finding.path, FileFragility(finding.path))
        fragility.found_count += 1
        fragility.failing_count += finding.fails
        fragility.fixed_count += event_counts[finding.id, "fixed"]
        fragility.returned_count += event_counts[finding.id, "returned"]
        fragility.score = fragility.found_count + REGRESSION_WEIGHT * fragility.returned_count
    return sorted(fragility_by_path.values(), key=lambda fragility: -fragility.score)
