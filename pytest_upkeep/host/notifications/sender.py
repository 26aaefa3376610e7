"""Delivery of the outbox's messages. A run starts this module as a detached process."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from ...errors import UpkeepError
from ..locks import LockHeldError, acquire_lock
from .outbox import Notification, NotificationOutbox, get_sender_lock_path, open_outbox
from .services import NotificationDestination, load_destinations

ROUND_INTERVAL = 3  # seconds; Telegram allows 20 messages a minute in a group
RETRY_DELAYS = (0, 15, 60, 240)  # seconds; after the last retry, messages stay pending until the next run
MAX_PROGRESS_LENGTH = 1500  # characters in one batch


def _get_ids(messages: Iterable[Notification]) -> set[int]:
    return {message.id for message in messages}


def _can_extend_batch(batch: Sequence[Notification], message: Notification) -> bool:
    is_same_series = batch[0].kind == message.kind == "progress" and batch[0].title == message.title
    return is_same_series and sum(len(member.body) + 1 for member in (*batch, message)) <= MAX_PROGRESS_LENGTH


def _batch_messages(messages: Sequence[Notification]) -> Iterator[list[Notification]]:
    """Group consecutive progress messages with the same title. Any other message is a batch of one."""
    batch: list[Notification] = []
    for message in messages:
        if batch and not _can_extend_batch(batch, message):
            yield batch
            batch = []
        batch.append(message)
    if batch:
        yield batch


def _send_pending(outbox: NotificationOutbox, destination: NotificationDestination) -> bool:
    """Send the pending messages of `destination` in order. Stop and return False at the first failure."""
    for batch in _batch_messages(outbox.list_pending(destination.id)):
        claimed = outbox.claim_messages(batch, destination.id)
        if not claimed:
            continue
        body = "\n".join(message.body for message in claimed)
        result = destination.send_notification(claimed[0].kind, claimed[0].title, body)
        outbox.record_delivery(claimed, destination.id, result.status)
        if result.error:
            outbox.record_error(claimed, result.error)
            return False
    return True


def flush_outbox(outbox: NotificationOutbox) -> None:
    """Try each destination once, and wait for the deliveries that another sender has in progress."""
    destinations = load_destinations()
    _wait_for_active_deliveries(outbox)
    for destination in destinations:
        _send_pending(outbox, destination)
    _wait_for_active_deliveries(outbox)
    outbox.mark_completed({destination.id for destination in destinations})


def _wait_for_active_deliveries(outbox: NotificationOutbox) -> None:
    while outbox.has_active_delivery():
        time.sleep(0.1)


def _send_with_retries(outbox: NotificationOutbox) -> set[int]:
    """Send until each destination is up to date or out of retries. Return the ids of the messages still pending."""
    try:
        destinations = load_destinations()
    except UpkeepError as error:
        pending = outbox.list_pending()
        outbox.record_error(pending, str(error))
        return _get_ids(pending)
    failure_counts: Counter[str] = Counter()
    next_attempt_times = dict.fromkeys(destinations, 0.0)
    while True:
        now = time.monotonic()
        for destination, next_attempt_time in list(next_attempt_times.items()):
            if next_attempt_time > now:
                continue
            if _send_pending(outbox, destination):
                failure_counts[destination.id] = 0
            elif destination.config_error or failure_counts[destination.id] == len(RETRY_DELAYS):
                del next_attempt_times[destination]
            else:
                next_attempt_times[destination] = time.monotonic() + RETRY_DELAYS[failure_counts[destination.id]]
                failure_counts[destination.id] += 1
        outbox.mark_completed({destination.id for destination in destinations})
        pending = outbox.list_pending()
        if not any(outbox.list_pending(destination.id) for destination in next_attempt_times):
            return _get_ids(pending)
        time.sleep(ROUND_INTERVAL)


def run_sender(*, lock_timeout: float = 0) -> None:
    """Send the pending messages. If another sender is running, only wait up to `lock_timeout` seconds for it."""
    undeliverable_ids: set[int] = set()
    with open_outbox() as outbox:
        try:
            # Check again after releasing the lock: a run that saw it held queued its message but started no sender.
            while _get_ids(outbox.list_pending()) - undeliverable_ids:
                with acquire_lock(get_sender_lock_path()):
                    undeliverable_ids = _send_with_retries(outbox)
        except LockHeldError:
            with suppress(LockHeldError), acquire_lock(get_sender_lock_path(), lock_timeout):
                pass


if __name__ == "__main__":
    run_sender()
