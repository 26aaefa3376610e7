"""Exporting a ledger as JSON, redacting an export, and merging an export into a ledger."""

import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct, field, json, structs

from ...config_files import read_text
from ...errors import UsageError, check_format_version
from ...records import REPOSITORY, Finding, RunSummary, State
from ..paths import compute_digest
from .queries import VerdictRow, list_verdict_rows
from .store import CACHE_ENTRY_KIND, TOMBSTONE_ENTRY_KIND, Ledger, build_finding_row, build_run_row

EXPORT_VERSION = 1
MAX_EXPORT_BYTES = 500_000_000
REDACTED = "[redacted]"


class RunRow(Struct):
    idle: bool
    summary: RunSummary


class FindingRow(Struct):
    at: float
    finding: Finding


class EventRow(Struct):
    finding: str
    run: str
    state: State
    at: float


class EntryRow(Struct):
    kind: str
    key: str
    at: float
    value: Raw


class _ExportHeader(Struct):
    version: int


class LedgerExport(Struct):
    format: Literal["upkeep-ledger"]
    version: int
    salt: str  # for the digests that replace paths; empty unless redacted
    runs: list[RunRow]
    verdicts: list[VerdictRow]
    findings: list[FindingRow]
    events: list[EventRow]
    entries: list[EntryRow]


class MergeConflict(Struct):
    """A record that both ledgers contain, with different content."""

    record: str
    name: str
    kept: Literal["ours", "theirs"]


class MergeResult(Struct):
    added_count: int = field(name="added", default=0)
    known_count: int = field(name="known", default=0)
    skipped_count: int = field(name="left_out", default=0)  # redacted records that cannot be restored
    conflicts: list[MergeConflict] = []


def export_ledger(ledger: Ledger) -> LedgerExport:
    """Return all of `ledger` except the caches."""
    with ledger.transaction():
        runs = ledger.execute_sql("SELECT idle, summary FROM runs ORDER BY started")
        findings = ledger.execute_sql("SELECT at, finding FROM findings ORDER BY id")
        entries = ledger.execute_sql("SELECT * FROM entries WHERE kind != ? ORDER BY 1, 2", CACHE_ENTRY_KIND)
        events = ledger.execute_sql("SELECT * FROM events ORDER BY finding, run, state")
        verdicts = list_verdict_rows(ledger)
        return LedgerExport(
            format="upkeep-ledger",
            version=EXPORT_VERSION,
            salt="",
            runs=[RunRow(bool(is_idle), json.decode(summary, type=RunSummary)) for is_idle, summary in runs],
            verdicts=verdicts,
            findings=[FindingRow(timestamp, json.decode(finding, type=Finding)) for timestamp, finding in findings],
            events=[EventRow(*row) for row in events],
            entries=[EntryRow(kind, key, timestamp, Raw(value)) for kind, key, timestamp, value in entries],
        )


def redact_export(export: LedgerExport) -> LedgerExport:
    """Return `export` without free text, and with salted digests for paths."""
    salt = os.urandom(16).hex()
    return structs.replace(
        export,
        salt=salt,
        verdicts=[_redact_verdict(row, salt) for row in export.verdicts],
        findings=[FindingRow(row.at, _redact_finding(row.finding, salt)) for row in export.findings],
        entries=[EntryRow(row.kind, compute_digest(salt, row.key), row.at, Raw(b"null")) for row in export.entries],
    )


def _redact_verdict(row: VerdictRow, salt: str) -> VerdictRow:
    return VerdictRow(
        evidence=row.evidence,
        path=compute_digest(salt, row.path),
        label=row.label,
        key="",  # so that a verdict whose text was removed is never reused
        outcome=row.outcome,
        reason=REDACTED if row.reason else "",
        producer="",
        selection_reason="",
        run=row.run,
        at=row.at,
    )


def _redact_finding(finding: Finding, salt: str) -> Finding:
    return Finding(
        rule=finding.rule,
        path=compute_digest(salt, finding.path),
        line=finding.line,
        severity=finding.severity,
        message=REDACTED,
        fingerprint=finding.fingerprint,
        id=finding.id,
        state=finding.state,
        verification_level=finding.verification_level,
    )


def read_export(path: Path) -> LedgerExport:
    text = read_text(path, MAX_EXPORT_BYTES)
    try:
        check_format_version(path.name, json.decode(text, type=_ExportHeader).version, EXPORT_VERSION, UsageError)
        return json.decode(text, type=LedgerExport)
    except (msgspec.DecodeError, RecursionError) as error:
        message = f"{path.name} is not a ledger export: {error}. Create one with `upkeep ledger export`."
        raise UsageError(message) from None


def _restore_paths(export: LedgerExport, local_paths: Collection[str]) -> LedgerExport:
    """Return the records of the redacted `export` that concern `local_paths`, with their real paths."""
    path_by_digest = {compute_digest(export.salt, path): path for path in (*local_paths, REPOSITORY)}
    verdicts = [
        structs.replace(row, path=path_by_digest[row.path]) for row in export.verdicts if row.path in path_by_digest
    ]
    findings = [
        FindingRow(row.at, structs.replace(row.finding, path=path_by_digest[row.finding.path]))
        for row in export.findings
        if row.finding.path in path_by_digest
    ]
    finding_ids = {row.finding.id for row in findings}
    events = [row for row in export.events if row.finding in finding_ids]
    return structs.replace(export, verdicts=verdicts, findings=findings, events=events, entries=[])


class _MergeTable(Struct, kw_only=True):
    """How to compare and store the rows of one table."""

    name: str  # of the SQL table, and of the `LedgerExport` field
    record_type: str
    get_identity: Callable[[Any], str]
    get_content: Callable[[Any], object] = lambda row: None  # the compared fields that redaction keeps
    get_details: Callable[[Any], object] = lambda row: None  # the compared fields that redaction removes
    get_recency: Callable[[Any], Any] = lambda row: 0  # the row with the greater value wins
    get_columns: Callable[[Any], Sequence[object]] = structs.astuple


def _build_merge_tables(local_paths: Collection[str]) -> list[_MergeTable]:
    return [
        _MergeTable(
            name="runs",
            record_type="run",
            get_identity=lambda row: row.summary.id,
            get_content=lambda row: row.summary,
            get_recency=lambda row: row.summary.seconds,
            get_columns=lambda row: build_run_row(row.summary, is_idle=row.idle),
        ),
        _MergeTable(
            name="verdicts",
            record_type="verdict",
            get_identity=lambda row: f"{row.path}::upkeep[{row.label}] ({row.evidence})",
            get_content=lambda row: row.outcome,
            get_details=lambda row: (row.key, row.reason),
            get_recency=lambda row: row.at,
        ),
        _MergeTable(
            name="findings",
            record_type="finding",
            get_identity=lambda row: row.finding.id,
            get_content=lambda row: (row.finding.path, row.finding.state),
            get_details=lambda row: row.finding,
            get_recency=lambda row: (row.at, row.finding.path in local_paths),  # a rename does not update `at`
            get_columns=lambda row: build_finding_row(row.finding, row.at),
        ),
        _MergeTable(
            name="events",
            record_type="event",
            get_identity=lambda row: f"{row.finding} {row.state} in {row.run}",
        ),
        _MergeTable(
            name="entries",
            record_type="entry",
            get_identity=lambda row: f"{row.kind!r} {row.key}",
            get_content=lambda row: row.at if row.kind == TOMBSTONE_ENTRY_KIND else None,
            get_details=lambda row: json.format(bytes(row.value), indent=-1),
            get_recency=lambda row: row.at,
            get_columns=lambda row: (row.kind, row.key, row.at, bytes(row.value)),
        ),
    ]


def merge_export(ledger: Ledger, export: LedgerExport, local_paths: Collection[str]) -> MergeResult:
    """Merge `export` into `ledger` atomically. In a conflict the newer record wins, unless it is redacted.

    `local_paths` are the repository's files, from which the paths in a redacted export are recovered.
    """
    is_redacted = bool(export.salt)
    incoming = _restore_paths(export, local_paths) if is_redacted else export
    result = MergeResult()
    with ledger.transaction():
        local = export_ledger(ledger)
        entries = sorted([*local.entries, *incoming.entries], key=lambda row: row.at)
        deletion_times = {row.key: row.at for row in entries if row.kind == TOMBSTONE_ENTRY_KIND}

        def is_deleted(row: object) -> bool:
            return isinstance(row, VerdictRow) and row.at < deletion_times.get(f"{row.label} {row.path}", 0)

        ledger.execute_many(
            "DELETE FROM verdicts WHERE evidence = ? AND path = ? AND label = ?",
            [(row.evidence, row.path, row.label) for row in local.verdicts if is_deleted(row)],
        )
        for table in _build_merge_tables(local_paths):
            local_rows = {table.get_identity(row): row for row in getattr(local, table.name) if not is_deleted(row)}
            incoming_rows = getattr(incoming, table.name)
            result.skipped_count += len(getattr(export, table.name)) - len(incoming_rows)
            for row in incoming_rows:
                if is_deleted(row):
                    result.known_count += 1
                elif _resolve_row(table, local_rows.get(table.get_identity(row)), row, result, is_redacted=is_redacted):
                    columns = table.get_columns(row)
                    placeholders = ", ".join("?" * len(columns))
                    ledger.execute_sql(f"REPLACE INTO {table.name} VALUES ({placeholders})", *columns)
    return result


def _resolve_row(
    table: _MergeTable, local_row: object, incoming_row: object, result: MergeResult, *, is_redacted: bool
) -> bool:
    """Count `incoming_row` in `result`, and return whether it replaces `local_row`, which is None if missing."""
    if local_row is None:
        result.added_count += 1
        return True
    should_replace = not is_redacted and bool(table.get_recency(incoming_row) > table.get_recency(local_row))
    is_equal = table.get_content(local_row) == table.get_content(incoming_row)
    if is_equal and not is_redacted:
        is_equal = table.get_details(local_row) == table.get_details(incoming_row)
    if is_equal:
        result.known_count += 1
    else:
        winner: Literal["ours", "theirs"] = "theirs" if should_replace else "ours"
        result.conflicts.append(MergeConflict(table.record_type, table.get_identity(incoming_row), winner))
    return should_replace
