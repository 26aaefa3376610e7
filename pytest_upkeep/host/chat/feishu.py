"""Feishu and Lark. The API has no update queue, so each poll lists the latest messages of each configured chat."""

import re
import time
import uuid
from collections.abc import Iterator, Sequence
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from ...errors import UpkeepError
from ..retry import TransientError, call_with_retries
from .base import ChatMessage, request_json

DEFAULT_API_URL = "https://open.feishu.cn"
PAGE_SIZE = 50
OVERLAP_SECONDS = 10  # consecutive listings overlap, because messages may become visible out of order
TOKEN_REFRESH_MARGIN = 300  # seconds before expiry
RATE_LIMIT_ERROR_CODE = 99991400


class _Sender(Struct):
    id: str = ""
    sender_type: str = ""


class _Body(Struct):
    content: str = ""


class _FeishuMessage(Struct):
    message_id: str
    create_time: int  # milliseconds
    msg_type: str = ""
    deleted: bool = False
    upper_message_id: str = ""  # set if the message is part of a forwarded message
    sender: _Sender = msgspec.field(default_factory=_Sender)
    body: _Body = msgspec.field(default_factory=_Body)


class _MessagePage(Struct):
    items: list[_FeishuMessage] | None = None
    has_more: bool = False
    page_token: str = ""


class _FeishuResponse(Struct):
    code: int
    msg: str = ""
    data: _MessagePage | None = None
    tenant_access_token: str = ""
    expire: int = 0


class FeishuChat:
    """Polls `chat_ids` every `poll_interval` seconds for messages sent at or after the timestamp `start_time`."""

    name = "Feishu"

    def __init__(
        self,
        api_url: str,
        app_id: str,
        app_secret: str,
        chat_ids: Sequence[str],
        start_time: float,
        poll_interval: float,
    ) -> None:
        self._api_url = f"{api_url.rstrip('/')}/open-apis"
        self._credentials = {"app_id": app_id, "app_secret": app_secret}
        self._start_time = start_time
        self._poll_interval = poll_interval
        self._cursor_by_chat = dict.fromkeys(chat_ids, start_time)
        self._seen_ids_by_chat: dict[str, set[str]] = {chat_id: set() for chat_id in chat_ids}
        self._token = ""
        self._token_refresh_time = 0.0

    def poll_messages(self) -> Iterator[ChatMessage]:
        time.sleep(self._poll_interval)
        last_error = None
        for chat_id in self._cursor_by_chat:
            try:
                messages = list(self._list_messages(chat_id))
            except UpkeepError as error:  # the bot may have been removed from this chat only
                last_error = error
                continue
            for message in messages:
                is_seen = message.message_id in self._seen_ids_by_chat[chat_id]
                if is_seen or message.create_time < 1000 * self._start_time:
                    continue
                if text := _extract_text(message):
                    yield ChatMessage(message.message_id, chat_id, message.sender.id, message.create_time / 1000, text)
            self._seen_ids_by_chat[chat_id] = {message.message_id for message in messages}
            cursors = [message.create_time / 1000 - OVERLAP_SECONDS for message in messages]
            self._cursor_by_chat[chat_id] = max([self._cursor_by_chat[chat_id], *cursors])
        if last_error:
            raise last_error

    def send_message(self, chat_id: str, text: str) -> None:
        # Feishu parses tags and links in a `text` message, so this sends a `post`. The uuid makes retries idempotent.
        content = msgspec.json.encode({"zh_cn": {"content": [[{"tag": "text", "text": text}]]}}).decode()
        fields = {"receive_id": chat_id, "msg_type": "post", "content": content, "uuid": str(uuid.uuid4())}
        path = "im/v1/messages?receive_id_type=chat_id"
        call_with_retries(lambda: self._call_api(path, self._get_auth_headers(), fields))

    def _list_messages(self, chat_id: str) -> Iterator[_FeishuMessage]:
        query = {
            "container_id_type": "chat",
            "container_id": chat_id,
            "start_time": int(self._cursor_by_chat[chat_id]),
            "sort_type": "ByCreateTimeAsc",
            "page_size": PAGE_SIZE,
        }
        while page := self._call_api(f"im/v1/messages?{urlencode(query)}", self._get_auth_headers()).data:
            yield from page.items or ()
            if not page.has_more or page.page_token == query.get("page_token"):
                return
            query["page_token"] = page.page_token

    def _get_auth_headers(self) -> dict[str, str]:
        if time.time() >= self._token_refresh_time:
            payload = self._call_api("auth/v3/tenant_access_token/internal", {}, self._credentials)
            self._token = payload.tenant_access_token
            self._token_refresh_time = time.time() + payload.expire - TOKEN_REFRESH_MARGIN
        return {"Authorization": f"Bearer {self._token}"}

    def _call_api(self, path: str, headers: dict[str, str], fields: dict[str, str] | None = None) -> _FeishuResponse:
        body = None if fields is None else msgspec.json.encode(fields)
        response, payload = request_json(self.name, f"{self._api_url}/{path}", headers, body, _FeishuResponse)
        if not payload.code:
            return payload
        detail = payload.msg.replace(self._token, "") if self._token else payload.msg
        message = f"Feishu request {path.partition('?')[0]} failed with error {payload.code}: {detail.rstrip('.')}."
        if response.status == 429 or payload.code == RATE_LIMIT_ERROR_CODE:
            retry_after = response.headers.get("x-ogw-ratelimit-reset", "")
            raise TransientError(message, int(retry_after) if retry_after.isdecimal() else 0)
        self._token_refresh_time = 0  # the token may have been revoked
        raise UpkeepError(f"{message} Check the app's id, secret and permissions, and that its bot is in the chat.")


def _extract_text(message: _FeishuMessage) -> str:
    """Return the text that a user typed, without a leading mention of the bot. Return "" for any other message."""
    is_user_text = message.msg_type == "text" and message.sender.sender_type == "user"
    if not is_user_text or message.deleted or message.upper_message_id:
        return ""
    try:
        text = msgspec.json.decode(message.body.content, type=dict[str, str]).get("text", "")
    except msgspec.DecodeError:
        return ""
    return re.sub(r"^\s*@_user_\d+\s*", "", text)
