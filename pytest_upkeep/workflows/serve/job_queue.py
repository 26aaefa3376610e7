"""The job queue. Each write is durable before it returns, so an acknowledged job survives a crash."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from msgspec import DecodeError, Struct, field, json, structs

from ...errors import UpkeepError
from ...host.versioned_files import open_database

MAX_WAITING_JOBS = 10_000
MAX_FINISHED_JOBS = 1000

VERSION = 1
SCHEMA = """
CREATE TABLE jobs (id INTEGER PRIMARY KEY AUTOINCREMENT, lane TEXT, state TEXT, job BLOB);
CREATE INDEX jobs_by_state ON jobs (state, lane);
CREATE TABLE seen (key TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT);
"""

JobCommand = Literal["review", "simplify", "react", "run", "resume", "ask"]
JobState = Literal["waiting", "running", "passed", "failed", "cancelled"]

# A lane is a FIFO queue with its own worker in each repository, so that a short job never waits for a long run.
LANES: dict[JobCommand, str] = {
    "review": "pr",
    "simplify": "pr",
    "run": "run",
    "resume": "run",
    "ask": "ask",
    "react": "ack",
}
_IS_NOT_REACTION = "lane NOT LIKE 'ack %'"


class QueuedJob(Struct, frozen=True):
    repository: str  # the repository's root
    command: JobCommand = field(name="verb")
    argument: str = field(name="text")  # the objective, the question, or the number of the pull request
    service: str
    reply_to: str = field(name="place")  # the id of the chat, or of the GitHub comment
    user: str
    id: int = 0
    state: JobState = "waiting"
    attempt_count: int = field(name="starts", default=0)
    started: float = 0  # the time of the first attempt
    output: str = ""

    @property
    def repository_name(self) -> str:
        return self.repository.rpartition("/")[2]

    @property
    def lane(self) -> str:
        return f"{LANES[self.command]} {self.repository}"


class JobQueue:
    """A thread-safe queue in SQLite. The caller must ensure that no other process uses the file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._condition = threading.Condition()
        with self._lock_database():
            pragmas = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            self._db = open_database(path, pragmas, SCHEMA, VERSION, check_same_thread=False)
        with self._transaction():
            self._db.execute("INSERT OR IGNORE INTO notes VALUES ('created', ?)", [time.time()])
            for job in self._select_jobs("state = 'running'"):  # interrupted when the previous server exited
                self._save_job(structs.replace(job, state="waiting"))

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _lock_database(self) -> Iterator[None]:
        """Hold the queue's lock, and convert database errors to `UpkeepError`."""
        with self._condition:
            try:
                yield
            except (sqlite3.DatabaseError, DecodeError) as error:
                remedy = "Free disk space, or move the file if it is corrupt."
                raise UpkeepError(f"Cannot use the queue {self._path}: {error}. {remedy}") from None

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._lock_database(), self._db:
            yield

    def enqueue_jobs(self, deduplication_keys: Sequence[str], *jobs: QueuedJob) -> list[QueuedJob] | None:
        """Add `jobs`, and return them with ids. Return None if any of `deduplication_keys` has been seen."""
        with self._transaction():
            if any(map(self.has_seen, deduplication_keys)):
                return None
            if jobs and self.count_jobs("waiting") >= MAX_WAITING_JOBS:
                raise UpkeepError(f"{MAX_WAITING_JOBS:,} jobs are already waiting. Try again later.")
            self._db.executemany("INSERT INTO seen VALUES (?)", [(key,) for key in deduplication_keys])
            queued_jobs = []
            for job in jobs:
                job_id = self._db.execute("INSERT INTO jobs (lane) VALUES (?)", [job.lane]).lastrowid
                queued_jobs.append(self._save_job(structs.replace(job, id=job_id)))
            self._condition.notify_all()
            return queued_jobs

    def has_seen(self, key: str) -> bool:
        with self._lock_database():
            return bool(self._db.execute("SELECT 1 FROM seen WHERE key = ?", [key]).fetchone())

    def claim_next_job(self, lane: str) -> QueuedJob:
        """Wait for a job in `lane`, mark the oldest as running, and return it."""
        with self._transaction():
            (job,) = self._condition.wait_for(
                lambda: self._select_jobs("state = 'waiting' AND lane = ?", lane, limit=1)
            )
            started = job.started or time.time()
            return self._save_job(
                structs.replace(job, state="running", attempt_count=job.attempt_count + 1, started=started)
            )

    def finish_job(self, job_id: int, state: JobState, output: str = "") -> QueuedJob | None:
        """Store a job's final `state`, and return the job. Return None if it is unknown or already finished."""
        with self._transaction():
            job = self.get_unfinished_job(job_id)
            if not job:
                return None
            self._db.execute(
                "DELETE FROM jobs WHERE state NOT IN ('waiting', 'running') AND id < ?", [job_id - MAX_FINISHED_JOBS]
            )
            return self._save_job(structs.replace(job, state=state, output=output))

    def get_unfinished_job(self, job_id: int) -> QueuedJob | None:
        jobs = self._select_jobs("state IN ('waiting', 'running') AND id = ?", job_id)
        return jobs[0] if jobs else None

    def list_jobs(self, limit: int) -> list[QueuedJob]:
        """Return the running jobs, then up to `limit` each of waiting and of finished jobs, excluding reactions."""
        finished = self._select_jobs(
            f"{_IS_NOT_REACTION} AND state NOT IN ('waiting', 'running')", limit=limit, order="id DESC"
        )
        running = self._select_jobs(f"{_IS_NOT_REACTION} AND state = 'running'")
        waiting = self._select_jobs(f"{_IS_NOT_REACTION} AND state = 'waiting'", limit=limit)
        return [*running, *waiting, *finished]

    def count_jobs(self, state: JobState) -> int:
        """Return the number of jobs in `state`, excluding reactions."""
        with self._lock_database():
            sql = f"SELECT count(*) FROM jobs WHERE state = ? AND {_IS_NOT_REACTION}"
            return int(self._db.execute(sql, [state]).fetchone()[0])

    def get_metadata(self, key: str) -> str:
        """Return the value stored for `key`, or an empty string."""
        with self._lock_database():
            row = self._db.execute("SELECT value FROM notes WHERE key = ?", [key]).fetchone()
            return row[0] if row else ""

    def set_metadata(self, key: str, value: str) -> None:
        with self._transaction():
            self._db.execute("REPLACE INTO notes VALUES (?, ?)", [key, value])

    def _select_jobs(self, where: str, *values: object, limit: int = -1, order: str = "id") -> list[QueuedJob]:
        with self._lock_database():
            rows = self._db.execute(f"SELECT job FROM jobs WHERE {where} ORDER BY {order} LIMIT ?", [*values, limit])
            return [json.decode(job, type=QueuedJob) for (job,) in rows.fetchall()]

    def _save_job(self, job: QueuedJob) -> QueuedJob:
        self._db.execute("UPDATE jobs SET state = ?, job = ? WHERE id = ?", [job.state, json.encode(job), job.id])
        return job
