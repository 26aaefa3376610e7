"""Deciding which events and runs cause a notification, and composing its text."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..audit.run_state import RunState
from ..errors import UpkeepError, require_extra
from ..host.notifications.outbox import NotificationOutbox, get_outbox_path, open_outbox, start_sender
from ..host.paths import compute_digest
from ..records import Event, Finding, Run
from ..report.overview import Overview, describe_items, sort_by_priority
from ..report.text import format_location, format_outcomes, format_spend
from ..settings import Settings
from ..text_formatting import format_count
lazy from ..host.notifications.text import sanitize_notification_text

MAX_LINES = 5
MAX_BODY_LENGTH = 1500  # below every chat service's limit, so that no message is split
MAX_NAME_LENGTH = 60
HEADINGS = {
    "blocker": "action required",
    "progress": "progress",
    "pull-request": "pull request",
    "finished": "finished",
}


@dataclass(frozen=True)
class _Notifier:
    """Queues the messages of one command. The outbox sends only the first message with a given key."""

    outbox: NotificationOutbox
    root: Path
    command: str

    @property
    def error_key_prefix(self) -> str:
        return f"{compute_digest(str(self.root), self.command.partition(' ')[0])} "

    def enqueue_message(self, key: str, kind: str, lines: Sequence[str], *, heading: str = "", url: str = "") -> None:
        heading = heading or HEADINGS[kind]
        listed_lines = lines[:MAX_LINES]
        line_limit = MAX_BODY_LENGTH // max(len(listed_lines), 1)
        body = [sanitize_notification_text(line, self.root, line_limit) for line in listed_lines]
        if len(lines) > MAX_LINES:
            body.append(f"and {len(lines) - MAX_LINES:,} more")
        if re.fullmatch(r"https?://[\w.:/#?=%~-]{1,300}", url):
            body.append(url)
        repository_name = sanitize_notification_text(self.root.name, self.root, MAX_NAME_LENGTH)
        title = f"{repository_name}, upkeep {self.command}: {heading}"
        self.outbox.add_message(key, kind, title, "\n".join(body) or heading)


def notify_event(event: Event, settings: Settings, root: Path, run_state: RunState) -> None:
    """Send a notification for a workflow's `event`: once per pull request, and otherwise once per run and text."""
    if event.kind not in settings.notify or settings.dry_run:
        return
    if event.kind == "pull-request" and event.url:
        key = f"{event.url} {event.kind} "
    else:
        key = f"{run_state.run_id} {event.kind} {compute_digest(event.stage, event.text)}"
    line = f"[{event.stage}] {event.text}" if event.stage and event.kind == "progress" else event.text
    with _convert_errors_to_notices(run_state.notices), _open_notifier(root, run_state, run_state.notices) as notifier:
        notifier.enqueue_message(key, event.kind, [line], url=event.url)


def notify_failure(reason: str, settings: Settings, root: Path, run_state: RunState) -> None:
    """Send a blocker notification for a command that exited without a report."""
    if "blocker" not in settings.notify:
        return
    with _convert_errors_to_notices(run_state.notices), _open_notifier(root, run_state, run_state.notices) as notifier:
        notifier.enqueue_message(notifier.error_key_prefix + compute_digest(reason), "blocker", [reason])


def notify_run(run: Run, settings: Settings, root: Path, run_state: RunState) -> None:
    """Send the notifications for a finished `run`. One that changed nothing and had no error sends none."""
    if settings.dry_run:
        return
    with _convert_errors_to_notices(run.notices):
        changed = run_state.ledger.list_findings("id IN (SELECT finding FROM events WHERE run = ?)", run.summary.id)
        overview = Overview(run)
        candidates = [*(finding for finding in overview.failing if finding.state == "new"), *changed]
        findings_by_id = {finding.id: finding for finding in candidates}
        new_findings = sort_by_priority(finding for finding in findings_by_id.values() if finding.fails)
        has_fix = any(finding.state == "fixed" for finding in changed)
        has_activity = bool(new_findings or has_fix or run.acted or run.summary.spend.calls)
        if not (has_activity or overview.errors or get_outbox_path().exists()):
            return
        with _open_notifier(root, run_state, run.notices) as notifier:
            if new_findings and "finding" in settings.notify:
                _enqueue_findings(notifier, new_findings, run.summary.id)
            _enqueue_outcome(notifier, overview, settings.notify, has_activity=has_activity)


def _enqueue_findings(notifier: _Notifier, findings: list[Finding], run_id: str) -> None:
    # Without a ledger, every run sees the same findings as new. A finding that returns is announced each time.
    identities = sorted(finding.id + (run_id if finding.state == "returned" else "") for finding in findings)
    key = compute_digest(str(notifier.root), *identities)
    lines = [f"{format_location(finding)} {finding.severity} {finding.rule}: {finding.message}" for finding in findings]
    notifier.enqueue_message(key, "finding", lines, heading=format_count(len(findings), "new finding"))


def _enqueue_outcome(notifier: _Notifier, overview: Overview, kinds: Sequence[str], *, has_activity: bool) -> None:
    summary = overview.run.summary
    # Errors are announced once for as long as the same items have them, however the reasons are worded.
    error_labels = {verdict.label for verdicts in overview.errors.values() for verdict in verdicts}
    error_key = notifier.error_key_prefix + compute_digest(*sorted(error_labels))
    if not overview.errors:
        notifier.outbox.release_keys(notifier.error_key_prefix)
    elif "blocker" in kinds and not notifier.outbox.has_key_prefix(f"{summary.id} blocker"):
        lines = [f"{describe_items(verdicts)}: {reason}" for reason, verdicts in overview.errors.items()]
        notifier.enqueue_message(error_key, "blocker", lines)
    if "finished" in kinds and (has_activity or overview.errors):
        lines = [f"{overview.headline}.", f"{format_outcomes(summary)} in {summary.seconds:,.0f} s"]
        if spend := format_spend(summary.spend):
            lines.append(spend)
        notifier.enqueue_message(f"{summary.id if has_activity else error_key} finished", "finished", lines)


@contextmanager
def _open_notifier(root: Path, run_state: RunState, notices: list[str]) -> Iterator[_Notifier]:
    """Yield a notifier, and then start the sender if the outbox has pending messages."""
    with open_outbox() as outbox:
        yield _Notifier(outbox, root, run_state.command)
        pending = outbox.list_pending()
    if not pending:
        return
    require_extra("notify", "apprise")
    start_sender()
    if delivery_error := next((message.problem for message in pending if message.problem), ""):
        _add_notice(notices, f"Notifications are waiting. {delivery_error} See `upkeep notify list`.")


@contextmanager
def _convert_errors_to_notices(notices: list[str]) -> Iterator[None]:
    try:
        yield
    except (UpkeepError, OSError) as error:
        _add_notice(notices, f"Notifications were not sent. {error}")


def _add_notice(notices: list[str], notice: str) -> None:
    if notice not in notices:
        notices.append(notice)
