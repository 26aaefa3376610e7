import pytest

from pytest_upkeep.host.notifications.outbox import open_outbox
from pytest_upkeep.plugin import notifications


@pytest.fixture
def get_new_event_kinds(monkeypatch):
    """Subscribe to every event, without a sender. Return a function that lists the kinds queued since its last call.

    The kinds are sorted, and "progress" is listed at most once.
    """
    monkeypatch.setenv("UPKEEP_NOTIFY", "blocker,finding,pull-request,finished,progress")
    monkeypatch.setattr(notifications, "start_sender", lambda: None)
    seen_ids = set()

    def get_kinds():
        with open_outbox() as outbox:
            new_events = [event for event in outbox.list_recent() if event.id not in seen_ids]
        seen_ids.update(event.id for event in new_events)
        kinds = [event.kind for event in new_events if event.kind != "progress"]
        if len(kinds) < len(new_events):
            kinds.append("progress")
        return sorted(kinds)

    return get_kinds
