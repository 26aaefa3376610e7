"""Telegram's Bot API, with long polling."""

import re
from collections.abc import Iterator
from functools import cached_property, partial
from urllib.parse import quote

import msgspec
from msgspec import Struct, field

from ...errors import UpkeepError
from .. import http
from ..credential_store import format_credential_hint
from ..retry import TransientError, call_with_retries
from .base import REQUEST_TIMEOUT, ChatMessage, request_json

DEFAULT_API_URL = "https://api.telegram.org"
LONG_POLL_TIMEOUT = 25  # seconds
MAX_VOICE_BYTES = 20_000_000  # the Bot API's download limit


class _Peer(Struct):
    """A user or a chat."""

    id: int
    type: str = ""
    username: str = ""


class _File(Struct):
    file_id: str
    file_path: str = ""


class _TelegramMessage(Struct):
    message_id: int
    date: int
    chat: _Peer
    sender: _Peer | None = field(name="from", default=None)
    text: str = ""
    voice: _File | None = None
    forward_origin: object = None


class _Update(Struct):
    update_id: int
    message: _TelegramMessage | None = None


class _TelegramResponse[T](Struct):
    ok: bool
    result: T | None = None
    description: str = ""
    parameters: dict[str, int] = {}


class TelegramChat:
    name = "Telegram"

    def __init__(self, api_url: str, token: str) -> None:
        self._api_url = api_url.rstrip("/")
        self._token = token
        self._offset_parameter: dict[str, int] = {}

    @cached_property
    def _bot_user(self) -> _Peer:
        return self._call_api("getMe", _Peer)

    def poll_messages(self) -> Iterator[ChatMessage]:
        bot_user = self._bot_user
        updates = self._call_api(
            "getUpdates",
            list[_Update],
            timeout=LONG_POLL_TIMEOUT,
            allowed_updates=["message"],
            **self._offset_parameter,
        )
        for update in updates:
            if update.message and (message := self._convert_message(update.message, bot_user)):
                yield message
        # The offset acknowledges these updates. It is sent only once: after a week without updates, ids are random.
        self._offset_parameter = {"offset": updates[-1].update_id + 1} if updates else {}

    def send_message(self, chat_id: str, text: str) -> None:
        # To build a link preview, Telegram would fetch any URL in model output.
        fields = {"chat_id": int(chat_id), "text": text, "link_preview_options": {"is_disabled": True}}
        call_with_retries(lambda: self._call_api("sendMessage", dict[str, object], **fields))

    def _convert_message(self, message: _TelegramMessage, bot_user: _Peer) -> ChatMessage | None:
        """Return None if the sender did not write `message`, or if it is a command for another bot."""
        if not message.sender or message.forward_origin:
            return None
        text = message.text
        if addressed_command := re.match(r"(/\w+)@(\w+)", text):
            command, username = addressed_command.groups()
            if username.lower() != bot_user.username.lower():
                return None
            text = command + text[addressed_command.end() :]
        return ChatMessage(
            id=f"{bot_user.id} {message.chat.id} {message.message_id}",
            chat_id=str(message.chat.id),
            user_id=str(message.sender.id),
            sent_at=message.date,
            text=text,
            is_direct=message.chat.type == "private",
            download_voice=partial(self._download_file, message.voice.file_id) if message.voice else None,
        )

    def _download_file(self, file_id: str) -> bytes:
        file = call_with_retries(lambda: self._call_api("getFile", _File, file_id=file_id))
        url = f"{self._api_url}/file/bot{self._token}/{quote(file.file_path)}"
        content = bytearray()
        with http.stream_request("GET", url, {}, timeout=REQUEST_TIMEOUT) as (response, chunks):
            for chunk in chunks:
                content += chunk
                if len(content) > MAX_VOICE_BYTES:
                    raise UpkeepError("The recording is over 20 MB. Send a shorter one.")
        if not response.is_success:
            raise UpkeepError(f"Telegram returned HTTP {response.status} for the recording. Send it again.")
        return bytes(content)

    def _call_api[T](self, method: str, result_type: type[T], /, **fields: object) -> T:
        response, payload = request_json(
            self.name,
            f"{self._api_url}/bot{self._token}/{method}",
            {},
            msgspec.json.encode(fields),
            _TelegramResponse[result_type],  # type: ignore[valid-type]
            LONG_POLL_TIMEOUT + REQUEST_TIMEOUT,
        )
        if payload.ok and payload.result is not None:
            return payload.result
        detail = payload.description.replace(self._token, "")
        message = f"Telegram request {method} failed with HTTP {response.status}: {detail}."
        if response.status == 429:
            raise TransientError(message, payload.parameters.get("retry_after", 0))
        if response.status == 409:
            message += " Use a dedicated bot that has no webhook and no other polling client."
        elif response.status in (401, 404):
            message += f" {format_credential_hint('telegram')}"
        raise UpkeepError(message)
