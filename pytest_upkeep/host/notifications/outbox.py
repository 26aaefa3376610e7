"""The queue of notifications and their delivery status. All of a user's repositories share one outbox.

It stores digests of the destination URLs, never the URLs.
"""

import os
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from subprocess import DEVNULL
from typing import Literal

from msgspec import Struct

from ...directories import get_user_state_directory
from ...errors import UpkeepError
from ..locks import is_lock_held
from ..paths import compute_digest, create_private_directory
from ..versioned_files import open_database

URLS_VARIABLE = "UPKEEP_NOTIFY_URLS"
RETENTION_SECONDS = 7 * 86_400  # how long a message is retried, and its key deduplicates
PROGRESS_RETENTION_SECONDS = 3600
SEND_TIMEOUT = 60  # seconds

DeliveryStatus = Literal["sent", "unconfirmed"]

SCHEMA_VERSION = 1
# `settled` means that no delivery is pending, `problem` is the last error, and `fate` is the delivery status.
SCHEMA = """
CREATE TABLE IF NOT EXISTS messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT, audience TEXT, key TEXT, at REAL, kind TEXT, title TEXT, body TEXT,
    settled INTEGER DEFAULT 0, problem TEXT DEFAULT '', UNIQUE (audience, key)
);
CREATE TABLE IF NOT EXISTS deliveries (
    message INTEGER REFERENCES messages ON DELETE CASCADE, destination TEXT, fate TEXT, at REAL,
    PRIMARY KEY (message, destination)
);
"""
_UNEXPIRED_CONDITION = (
    f"audience = :audience AND at > :now - iif(kind = 'progress', {PROGRESS_RETENTION_SECONDS}, {RETENTION_SECONDS})"
)
_STATE_EXPRESSION = """CASE WHEN NOT settled THEN 'waiting'
    WHEN EXISTS (SELECT 1 FROM deliveries WHERE message = id AND fate != 'sent') THEN 'unconfirmed' ELSE 'sent' END"""


class Notification(Struct, frozen=True):
    """`upkeep notify list --json` prints these fields by name."""

    id: int
    at: float
    kind: str
    title: str
    body: str
    state: Literal["waiting", "sent", "unconfirmed"]
    problem: str  # the last delivery error


def get_outbox_path() -> Path:
    return get_user_state_directory() / "notifications/outbox.sqlite"


def _get_audience_id() -> str:
    """Return the digest of the URLs in the environment. It keeps a run's messages from reaching another run's URLs."""
    return compute_digest(os.environ.get(URLS_VARIABLE, "").strip())


def get_sender_lock_path() -> Path:
    return get_outbox_path().with_name(f"{_get_audience_id()}.lock")


def start_sender() -> None:
    """Start a detached sender unless one is running, so that the caller never blocks on the keyring or the network."""
    if not is_lock_held(get_sender_lock_path()):
        command = [sys.executable, "-P", "-m", f"{__package__}.sender"]
        subprocess.Popen(command, cwd="/", stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)


@contextmanager
def open_outbox() -> Iterator[NotificationOutbox]:
    path = get_outbox_path()
    create_private_directory(path.parent)
    try:
        with closing(open_database(path, "PRAGMA foreign_keys = ON;", SCHEMA, SCHEMA_VERSION, timeout=2)) as connection:
            yield NotificationOutbox(connection)
    except sqlite3.Error as error:
        raise UpkeepError(f"Cannot use the outbox {path}: {error}. Free disk space, or move it aside.") from None


class NotificationOutbox:
    """The messages of the current audience."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def _execute(self, sql: str, **parameters: object) -> sqlite3.Cursor:
        """Execute `sql` in its own transaction. `:audience` and `:now` are bound in addition to `parameters`."""
        with self._connection:
            return self._connection.execute(sql, {"audience": _get_audience_id(), "now": time.time(), **parameters})

    def _select_messages(self, where: str, **parameters: object) -> list[Notification]:
        sql = (
            f"SELECT id, at, kind, title, body, {_STATE_EXPRESSION}, problem FROM messages"
            f" WHERE {_UNEXPIRED_CONDITION} AND {where} ORDER BY id"
        )
        return [Notification(*row) for row in self._execute(sql, **parameters)]

    def add_message(self, key: str, kind: str, title: str, body: str) -> None:
        """Queue a message, unless one with `key` already exists."""
        self._execute("DELETE FROM messages WHERE at < :now - :retention", retention=RETENTION_SECONDS)
        sql = (
            "INSERT OR IGNORE INTO messages (audience, key, at, kind, title, body)"
            " VALUES (:audience, :key, :now, :kind, :title, :body)"
        )
        self._execute(sql, key=key, kind=kind, title=title, body=body)

    def has_key_prefix(self, prefix: str) -> bool:
        return bool(self._select_messages("instr(key, :prefix) = 1", prefix=prefix))

    def release_keys(self, prefix: str) -> None:
        """Allow the keys that start with `prefix` to be reused."""
        if self.has_key_prefix(prefix):
            self._execute("UPDATE messages SET key = NULL WHERE instr(key, :prefix) = 1", prefix=prefix)

    def list_recent(self) -> list[Notification]:
        """Return the unexpired messages, oldest first."""
        return self._select_messages("1")

    def list_pending(self, destination_id: str = "") -> list[Notification]:
        """Return the messages that are pending for `destination_id`, or by default for any destination."""
        claimed_ids = "SELECT message FROM deliveries WHERE destination = :destination"
        return self._select_messages(f"NOT settled AND id NOT IN ({claimed_ids})", destination=destination_id)

    def claim_messages(self, messages: Sequence[Notification], destination_id: str) -> list[Notification]:
        """Claim `messages` for `destination_id`, and return those that no other sender has claimed.

        The claim is stored before the send, so a killed sender causes no duplicate.
        """
        sql = "INSERT OR IGNORE INTO deliveries VALUES (:id, :destination, 'sending', :now)"
        return [
            message for message in messages if self._execute(sql, id=message.id, destination=destination_id).rowcount
        ]

    def record_delivery(
        self, messages: Sequence[Notification], destination_id: str, status: DeliveryStatus | None
    ) -> None:
        """End the claim on `messages`. If `status` is None, they become pending for `destination_id` again."""
        statement = "UPDATE deliveries SET fate = :status" if status else "DELETE FROM deliveries"
        sql = f"{statement} WHERE message = :id AND destination = :destination"
        for message in messages:
            self._execute(sql, id=message.id, destination=destination_id, status=status)

    def record_error(self, messages: Sequence[Notification], error: str) -> None:
        for message in messages:
            self._execute("UPDATE messages SET problem = :error WHERE id = :id", id=message.id, error=error)

    def mark_completed(self, destination_ids: set[str]) -> None:
        """Complete each message whose delivery to all of `destination_ids` is either sent or unconfirmed."""
        self._execute(  # the sender that claimed these has died
            "UPDATE deliveries SET fate = 'unconfirmed' WHERE fate = 'sending' AND at < :now - 2 * :timeout",
            timeout=SEND_TIMEOUT,
        )
        sql = "SELECT destination FROM deliveries WHERE message = :id AND fate != 'sending'"
        for message in self.list_pending():
            finished_ids = {destination_id for (destination_id,) in self._execute(sql, id=message.id)}
            if destination_ids <= finished_ids:
                self._execute("UPDATE messages SET settled = 1 WHERE id = :id", id=message.id)

    def has_active_delivery(self) -> bool:
        sql = "SELECT 1 FROM deliveries WHERE fate = 'sending' AND at > :now - :timeout"
        return bool(self._execute(sql, timeout=SEND_TIMEOUT).fetchall())

    def requeue_unconfirmed(self) -> None:
        sql = "DELETE FROM deliveries WHERE message = :id AND fate = 'unconfirmed'"
        for message in self.list_recent():
            if self._execute(sql, id=message.id).rowcount:
                self._execute("UPDATE messages SET settled = 0 WHERE id = :id", id=message.id)
