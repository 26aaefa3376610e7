"""The ledger's schema, and the reads and writes that a run performs."""

import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec import DecodeError, json

from ...errors import UpkeepError, check_format_version
from ...records import Evidence, Finding, RunSummary, Verdict
from ..versioned_files import open_database

CACHE_ENTRY_KIND = "cache"  # these entries are not exported, and pruning deletes them
TOMBSTONE_ENTRY_KIND = "lapsed"  # these record when an item was deleted, so that an import does not restore it
REVIEWED_CONDITION = "evidence = 'review' AND outcome NOT IN ('error', 'skipped')"  # selects completed model reviews
TREND_RUN_COUNT = 50

SCHEMA_VERSION = 1
ENTRY_VERSION = 1  # of the entries that have a `version` field
SCHEMA = """
CREATE TABLE IF NOT EXISTS runs (id TEXT PRIMARY KEY, started REAL, command TEXT, idle INTEGER, summary BLOB);
CREATE TABLE IF NOT EXISTS verdicts (
    evidence TEXT, path TEXT, label TEXT, key TEXT, outcome TEXT, reason TEXT, judge TEXT, selected TEXT, run TEXT,
    at REAL, PRIMARY KEY (evidence, path, label)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS findings (
    id TEXT PRIMARY KEY, evidence TEXT, path TEXT, pass TEXT, state TEXT, at REAL, finding BLOB
);
CREATE INDEX IF NOT EXISTS findings_by_item ON findings (path, pass);
CREATE TABLE IF NOT EXISTS events (finding TEXT, run TEXT, state TEXT, at REAL, PRIMARY KEY (finding, run, state));
CREATE TABLE IF NOT EXISTS entries (kind TEXT, key TEXT, at REAL, value BLOB, PRIMARY KEY (kind, key));
CREATE TABLE IF NOT EXISTS scans (path TEXT PRIMARY KEY, scan BLOB);
CREATE TABLE IF NOT EXISTS facts (path TEXT PRIMARY KEY, facts BLOB);
"""


class LedgerError(UpkeepError):
    """The ledger cannot be opened, read or written."""


def build_finding_row(finding: Finding, timestamp: float) -> tuple[object, ...]:
    """Return the row of the findings table for `finding`."""
    evidence = "checks" if finding.verification_level == "checked" else "review"
    return finding.id, evidence, finding.path, finding.pass_id, finding.state, timestamp, json.encode(finding)


def build_run_row(summary: RunSummary, *, is_idle: bool) -> tuple[object, ...]:
    """Return the row of the runs table for `summary`."""
    return summary.id, summary.started, summary.command, is_idle, json.encode(summary)


def _check_entry_version[T](kind: str, entry: T) -> T:
    check_format_version(f"The ledger's {kind} record", getattr(entry, "version", 0), ENTRY_VERSION)
    return entry


class Ledger:
    """A thread-safe connection to the ledger at `path`, or to an empty in-memory one if `path` is None.

    Besides runs, verdicts and findings it stores entries: arbitrary JSON values, by kind and key.
    """

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self._lock = threading.RLock()
        with self._lock_connection():
            self._connection = open_database(
                path,
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;",
                SCHEMA,
                SCHEMA_VERSION,
                LedgerError,
                timeout=30,
                isolation_level=None,
                check_same_thread=False,
            )

    def close(self) -> None:
        self._connection.close()

    def copy_to_memory(self) -> Ledger:
        """Return an in-memory copy, for a run that must not be recorded."""
        copy = Ledger()
        with self._lock_connection():
            self._connection.backup(copy._connection)
        return copy

    @contextmanager
    def _lock_connection(self) -> Iterator[None]:
        """Hold the connection's lock, and translate I/O and corruption errors to `LedgerError`."""
        with self._lock:
            try:
                yield
            except sqlite3.OperationalError as error:
                hint = "Free disk space, fix its permissions, or choose another directory with --upkeep-state."
                raise LedgerError(f"Cannot use the ledger {self.path}: {error}. {hint}") from None
            except sqlite3.IntegrityError, sqlite3.ProgrammingError:
                raise
            except (sqlite3.DatabaseError, DecodeError) as error:
                hint = "Move it aside; the next run creates a new one."
                raise LedgerError(f"The ledger {self.path} is damaged: {error}. {hint}") from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Run the block atomically. A nested transaction joins the outer one."""
        with self._lock_connection():
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield

    @contextmanager
    def rollback_transaction(self) -> Iterator[None]:
        """Run the block in a transaction that is always rolled back."""
        with self._lock_connection():
            self._connection.execute("BEGIN IMMEDIATE")
            try:
                yield
            finally:
                self._connection.rollback()

    def execute_sql(self, sql: str, *parameters: object) -> list[Any]:
        """Execute `sql` with `parameters`, and return all result rows."""
        with self._lock_connection():
            return self._connection.execute(sql, parameters).fetchall()

    def execute_many(self, sql: str, parameter_rows: Iterable[Iterable[object]]) -> None:
        """Execute `sql` once for each of `parameter_rows`, in one transaction."""
        with self.transaction():
            self._connection.executemany(sql, parameter_rows)  # type: ignore[arg-type]

    def _select_records[T](self, record_type: type[T], sql: str, *parameters: object) -> list[T]:
        """Decode the single JSON column that `sql` selects as `record_type`."""
        with self._lock_connection():
            return [json.decode(value, type=record_type) for (value,) in self.execute_sql(sql, *parameters)]

    def get_entry[T](self, kind: str, key: str, entry_type: type[T]) -> T | None:
        """Return the entry with `kind` and `key`, decoded as `entry_type`, or None if there is none."""
        entries = self._select_records(entry_type, "SELECT value FROM entries WHERE kind = ? AND key = ?", kind, key)
        return _check_entry_version(kind, entries[0]) if entries else None

    def get_entries[T](self, kind: str, entry_type: type[T], prefix: str = "") -> dict[str, T]:
        """Return the entries of `kind` whose key starts with `prefix`, by key, least recently saved first."""
        sql = "SELECT key, value FROM entries WHERE kind = ? AND instr(key, ?) = 1 ORDER BY at"
        rows = self.execute_sql(sql, kind, prefix)
        with self._lock_connection():
            return {key: _check_entry_version(kind, json.decode(value, type=entry_type)) for key, value in rows}

    def save_entry(self, kind: str, key: str, value: object) -> None:
        """Store `value` as JSON, replacing any entry with `kind` and `key`."""
        self.execute_many("REPLACE INTO entries VALUES (?, ?, ?, ?)", [(kind, key, time.time(), json.encode(value))])

    def delete_entry(self, kind: str, key: str) -> None:
        self.execute_many("DELETE FROM entries WHERE kind = ? AND key = ?", [(kind, key)])

    def save_run(self, summary: RunSummary, *, is_idle: bool = False) -> None:
        """Store `summary`. Of consecutive idle runs, which changed nothing in the ledger, only the last is kept."""
        with self.transaction():
            if is_idle:
                self.execute_sql(
                    "DELETE FROM runs WHERE idle AND command = ?1 AND started >"
                    " (SELECT coalesce(max(started), 0) FROM runs WHERE NOT idle AND id != ?2)",
                    summary.command,
                    summary.id,
                )
            self.execute_sql("REPLACE INTO runs VALUES (?, ?, ?, ?, ?)", *build_run_row(summary, is_idle=is_idle))

    def list_runs(self, command: str = "%", limit: int = TREND_RUN_COUNT) -> list[RunSummary]:
        """Return the latest `limit` runs that match the LIKE pattern `command`, oldest first."""
        sql = "SELECT summary FROM runs WHERE command LIKE ? ORDER BY started DESC LIMIT ?"
        return self._select_records(RunSummary, sql, command, limit)[::-1]

    def get_fix_commit_range(self, finding_id: str) -> tuple[str, str]:
        """Return the commits of the run before the last fix of `finding_id`, and of the run that recorded the fix.

        A commit is "" if its run was pruned.
        """
        fix_time = "SELECT max(started) FROM events JOIN runs ON run = id WHERE finding = ? AND state = 'fixed'"
        sql = f"SELECT summary FROM runs WHERE started <= ({fix_time}) ORDER BY started DESC LIMIT 2"
        commits = (run.revision for run in self._select_records(RunSummary, sql, finding_id))
        fixed_commit = next(commits, "")
        previous_commit = next(commits, "")
        return previous_commit, fixed_commit

    def list_findings(self, where: str = "1", *parameters: object) -> list[Finding]:
        """Return the findings that match the SQL condition `where`, by default all of them."""
        sql = f"SELECT finding FROM findings WHERE {where} ORDER BY path, pass, id"
        return self._select_records(Finding, sql, *parameters)

    def save_findings(self, run_id: str, findings: Iterable[Finding]) -> None:
        """Store `findings`, and an event in `run_id` for each state change other than from "new" to "open"."""
        now = time.time()
        with self.transaction():
            for finding in findings:
                rows = self.execute_sql("SELECT state FROM findings WHERE id = ?", finding.id)
                previous_state = rows[0][0] if rows else None
                if previous_state != finding.state and (previous_state, finding.state) != ("new", "open"):
                    self.execute_sql("REPLACE INTO events VALUES (?, ?, ?, ?)", finding.id, run_id, finding.state, now)
                self.execute_sql("REPLACE INTO findings VALUES (?, ?, ?, ?, ?, ?, ?)", *build_finding_row(finding, now))

    def get_verdict_keys(self, evidence: Evidence) -> dict[tuple[str, str], tuple[str, str]]:
        """Return the cache key and the outcome of each item's latest `evidence` verdict, by path and label."""
        rows = self.execute_sql("SELECT path, label, key, outcome FROM verdicts WHERE evidence = ?", evidence)
        return {(path, label): (key, outcome) for path, label, key, outcome in rows}

    def list_labels(self) -> list[str]:
        """Return the distinct labels of the stored verdicts."""
        return [label for (label,) in self.execute_sql("SELECT DISTINCT label FROM verdicts")]

    def save_verdicts(self, run_id: str, verdicts: Iterable[Verdict]) -> None:
        """Store each of `verdicts` as its item's latest. Their findings are stored by `save_findings`."""
        now = time.time()
        rows = (
            (
                verdict.evidence,
                verdict.path,
                verdict.label,
                verdict.key,
                verdict.outcome,
                verdict.reason,
                verdict.producer,
                verdict.selected,
                run_id,
                now,
            )
            for verdict in verdicts
        )
        self.execute_many("REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def delete_verdicts(self, items: Iterable[tuple[str, str]]) -> None:
        """Replace the verdicts of `items`, the (path, label) pairs that no longer exist, with tombstones."""
        sql = "DELETE FROM verdicts WHERE evidence IN ('checks', 'review') AND path = ? AND label = ?"
        with self.transaction():
            for path, label in items:
                self.execute_sql(sql, path, label)
                self.save_entry(TOMBSTONE_ENTRY_KIND, f"{label} {path}", None)

    def check_integrity(self) -> None:
        """Read the whole database, which an audit does not do. Raise `LedgerError` if it is corrupt."""
        with self._lock_connection():
            result = self.execute_sql("PRAGMA quick_check(1)")[0][0]
            if result != "ok":
                raise sqlite3.DatabaseError(result)
            self.list_findings()
            self.list_runs(limit=-1)

    def vacuum_database(self) -> None:
        """Release unused space to the file system."""
        self.execute_sql("VACUUM")
        self.execute_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def rename_paths(self, renames: Mapping[str, str]) -> None:
        """Move findings and review verdicts to new paths. `renames` maps each old path to the new one."""
        path_pairs = [(new_path, old_path) for old_path, new_path in renames.items()]
        with self.transaction():
            self.execute_many(
                "UPDATE OR REPLACE verdicts SET path = ? WHERE evidence = 'review' AND path = ?", path_pairs
            )
            self.execute_many(
                "UPDATE findings SET path = ?1, finding = CAST(json_set(CAST(finding AS TEXT), '$.path', ?1) AS BLOB)"
                " WHERE path = ?2",
                path_pairs,
            )
