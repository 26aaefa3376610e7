"""`upkeep notify`."""

import click

from ..host.notifications import sender
from ..host.notifications.outbox import Notification, open_outbox
from ..host.notifications.services import load_destinations
from ..settings import get_user_config_path, load_settings
from ..text_formatting import format_count
from .options import json_option
from .output import RecordPrinter, format_timestamp, print_line


@click.group("notify")
def notify_group() -> None:
    """Test the notification URLs, and manage the outbox."""


@notify_group.command("test")
def send_test_message() -> int:
    """Send a test message to each URL now. Exits 1 if a delivery fails."""
    enabled_events = [event for event in load_settings(None, {}).notify if event != "none"]
    exit_code = 0
    for destination in load_destinations():
        result = destination.send_notification("test", "upkeep: test", "Notifications from upkeep arrive here.")
        print_line(result.error or f"{destination.name} accepted the message.")
        if result.error:
            exit_code = 1
    if enabled_events:
        print_line(f"Runs send these events: {', '.join(enabled_events)}.")
    else:
        example = 'notify = ["blocker", "finding", "pull-request"]'
        print_line(f"Runs send nothing yet. Set {example} in {get_user_config_path()}.")
    return exit_code


@notify_group.command("list")
@json_option
def list_messages(as_json: bool) -> None:
    """List the last week's messages and their delivery state, newest first."""
    with open_outbox() as outbox:
        notifications = outbox.list_recent()[::-1]
    headers = ("Time", "Message", "State", "Error")
    RecordPrinter(as_json).print_records(notifications, headers, _format_notification_row, "The outbox is empty.")


def _format_notification_row(notification: Notification) -> tuple[str, ...]:
    error = "" if notification.state == "sent" else notification.problem
    return format_timestamp(notification.at), notification.title, notification.state, error


@notify_group.command("flush")
@click.option("--resend", is_flag=True, help="also send unconfirmed messages, which may then arrive twice")
def flush_outbox(resend: bool) -> int:
    """Send the pending messages, and wait for the responses. Exits 1 if a message is not sent."""
    with open_outbox() as outbox:
        if resend:
            outbox.requeue_unconfirmed()
        pending_ids = {notification.id for notification in outbox.list_pending()}
        if pending_ids:
            sender.flush_outbox(outbox)
        unsent = [
            notification
            for notification in outbox.list_recent()
            if notification.id in pending_ids and notification.state != "sent"
        ]
    if not unsent:
        print_line("No message is pending.")
        return 0
    for error in dict.fromkeys(notification.problem for notification in unsent if notification.problem):
        print_line(error)
    print_line(f"{format_count(len(unsent), 'message')} not sent.")
    return 1
