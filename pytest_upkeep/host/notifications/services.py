"""All use of apprise. Its logs and exceptions may contain a token, so their text is never shown or stored."""

import logging
import re
from typing import NamedTuple

lazy import apprise

from ...errors import UsageError, require_extra
from ..credential_store import format_credential_hint, get_credential
from ..paths import compute_digest
from .outbox import SEND_TIMEOUT, DeliveryStatus

# These must differ: only the value in the log distinguishes a TLS handshake timeout from a read timeout.
CONNECT_TIMEOUT = 10.0
READ_TIMEOUT = 30.0
MAX_URLS = 20
_DISCONNECT_MESSAGES = ("RemoteDisconnected", "Connection unexpectedly closed")  # from http.client and smtplib
_NOTIFY_TYPES = {"blocker": "failure", "finding": "warning", "pull-request": "success"}


class DeliveryResult(NamedTuple):
    status: DeliveryStatus | None  # None if the message was not delivered, so that a retry is safe
    error: str = ""


class NotificationDestination:
    """One notification URL. Messages identify it by `number`. `config_error` is set if the URL is unusable."""

    def __init__(self, number: int, url: str) -> None:
        service = apprise.Apprise.instantiate(url, apprise.AppriseAsset(interpret_emojis=False))
        self._service = service
        self.id = compute_digest(url)
        self.name = f"URL {number}" if service is None else f"URL {number} ({service.service_name})"
        self.config_error = ""
        if service is None:
            self.config_error = f"{self.name} is not a valid apprise URL. See apprise's documentation for the service."
        elif getattr(service, "detect_owner", False):
            self.config_error = f"{self.name} would send to the first user who messaged the bot. Add your chat id."
        elif not re.search(r"[?&][cr]to=", url):
            service.socket_connect_timeout = CONNECT_TIMEOUT
            service.socket_read_timeout = READ_TIMEOUT

    def send_notification(self, kind: str, title: str, body: str) -> DeliveryResult:
        if self.config_error or self._service is None:
            return DeliveryResult(None, self.config_error)
        log_lines: list[str] = []
        result = apprise.Apprise([self._service]).notify(
            body,
            title,
            _NOTIFY_TYPES.get(kind, "info"),
            body_format="text",
            timeout=SEND_TIMEOUT,
            log_level=logging.DEBUG,
            log_callback=lambda entry, _: log_lines.append(entry.message),
        )
        if result:
            return DeliveryResult("sent")
        log_text = "\n".join(line for line in log_lines if not re.match(r"[\w ]*payload", line, re.IGNORECASE))
        no_response_markers = (f"read timeout={self._service.socket_read_timeout})", *_DISCONNECT_MESSAGES)
        has_timed_out = result.status == apprise.AppriseResultStatus.TIMEOUT
        if has_timed_out or any(marker in log_text for marker in no_response_markers):
            return DeliveryResult("unconfirmed", f"{self.name} did not respond, so the delivery is unconfirmed.")
        if re.search(r"(?m)^Sent ", log_text):
            error = f"{self.name} reached only some of its recipients. Use one URL per recipient."
            return DeliveryResult("unconfirmed", error)
        if error_code := re.search(r"(?m)(?:error|: code)=(\d{3,5})(?:\.?$| msg=)", log_text):
            return DeliveryResult(None, f"{self.name} returned error {error_code[1]}. If it persists, check the URL.")
        return DeliveryResult(
            None, f"{self.name} is unreachable or rejected the message. Check the network and the URL."
        )


def load_destinations() -> list[NotificationDestination]:
    """Return a destination for each distinct URL in the `notify` credential."""
    require_extra("notify", "apprise")
    # Only the debug log distinguishes a lost response from a rejection. It must not reach other handlers.
    logger = logging.getLogger("apprise")
    logger.setLevel(logging.DEBUG)
    logger.propagate = False
    fields = re.split(r"[\s,]*\s|,(?=\w+://)", get_credential("notify"))
    urls = list(dict.fromkeys(filter(None, fields)))
    if not urls:
        raise UsageError(f"No notification URL is configured. {format_credential_hint('notify')}")
    if len(urls) > MAX_URLS:
        raise UsageError(f"There are {len(urls)} notification URLs, and the limit is {MAX_URLS}. Remove some.")
    return [NotificationDestination(number, url) for number, url in enumerate(urls, 1)]
