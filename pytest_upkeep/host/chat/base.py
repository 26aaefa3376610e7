"""The interface of a chat service, and the HTTP call that the implementations share."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

import msgspec

from ...errors import UpkeepError
from .. import http
from ..retry import TransientError

REQUEST_TIMEOUT = 30


@dataclass(frozen=True)
class ChatMessage:
    id: str  # unique within its service
    chat_id: str
    user_id: str
    sent_at: float
    text: str
    is_direct: bool = False  # known to be in a private chat with the bot
    download_voice: Callable[[], bytes] | None = None  # set for a voice message


class ChatService(Protocol):
    name: str

    def poll_messages(self) -> Iterator[ChatMessage]:
        """Wait briefly, and yield new messages. They may be redelivered unless the caller exhausts the iterator."""

    def send_message(self, chat_id: str, text: str) -> None:
        """Send `text`, at most 2,000 characters, to `chat_id` as plain text."""


def request_json[T](
    service: str,
    url: str,
    headers: Mapping[str, str],
    body: bytes | None,
    response_type: type[T],
    timeout: float = REQUEST_TIMEOUT,
) -> tuple[http.HttpResponse, T]:
    """POST `body` to `url`, or GET if it is None. Return the response and its JSON, decoded as `response_type`.

    A 4xx response is decoded too, because these services describe errors in JSON. Error messages name `service`.
    """
    method = "GET" if body is None else "POST"
    headers = {"Content-Type": "application/json; charset=utf-8", **headers}
    try:
        response = http.send_request(method, url, headers, body, timeout=timeout)
    except http.NetworkError as error:
        raise TransientError(f"Cannot reach {service}: {error}. Check the network.") from None
    if response.status >= 500:
        raise TransientError(f"{service} returned HTTP {response.status}. Try again later.")
    try:
        return response, msgspec.json.decode(response.text, type=response_type, strict=False)
    except msgspec.DecodeError:
        raise UpkeepError(f"Invalid response from {service} (HTTP {response.status}). Check its URL.") from None
