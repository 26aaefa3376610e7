"""Fakes of Telegram, Feishu and a transcription endpoint on one loopback port, following their API references."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlsplit

BOT_TOKEN, APP_SECRET, TRANSCRIPTION_KEY = "4242:made-up-bot-token", "made-up-app-secret", "made-up-speech-key"
CHAT_SECRETS = {
    "UPKEEP_TELEGRAM_TOKEN": BOT_TOKEN,
    "UPKEEP_FEISHU_SECRET": APP_SECRET,
    "UPKEEP_TRANSCRIPTION_KEY": TRANSCRIPTION_KEY,
}
TELEGRAM_USER, FEISHU_USER, FEISHU_CHAT = 7, "ou_owner", "oc_group"


class FakeChatServices:
    def __init__(self):
        self.url = ""
        self.condition = threading.Condition()
        self.replies = []  # the bot's messages, on either service
        self.injected_responses = {}  # responses to return first, by the last segment of the request path
        self._read_count = 0
        self._message_ids = count(1)
        # Telegram
        self.updates = []
        self.update_ids = count(500)
        self.recordings = {}
        self.poll_timeout = 30
        # Feishu
        self.history = []
        self.tenant_token = "t-made-up-1"
        self.login_count = 0
        self._uuids = set()

    def post_telegram_message(self, text=None, *, user=TELEGRAM_USER, chat=None, voice=None, age=0, **overrides):
        chat_json = {"id": chat, "type": "group"} if chat else {"id": user, "type": "private"}
        message = {
            "message_id": next(self._message_ids),
            "date": int(time.time() - age),
            "chat": chat_json,
            "from": {"id": user},
        }
        if voice:
            name = f"file_{message['message_id']}"
            self.recordings[name] = b"OggS\0\xff" + voice.encode()
            message["voice"] = {"file_id": name, "file_unique_id": name, "duration": 2}
        return self.post_telegram_update(message | overrides | ({"text": text} if text else {}))

    def post_telegram_update(self, message):
        with self.condition:
            self.updates.append({"update_id": next(self.update_ids), "message": message})
            self.condition.notify_all()
        return message

    def post_feishu_message(self, text, *, user=FEISHU_USER, age=0, **overrides):
        sender = {"id": user, "id_type": "open_id", "sender_type": "user"}
        item = {"message_id": f"om_{next(self._message_ids)}", "create_time": str(int(1000 * (time.time() - age)) + 1)}
        item |= {
            "msg_type": "text",
            "deleted": False,
            "sender": sender,
            "body": {"content": json.dumps({"text": text})},
        }
        self.history.append(item | overrides)

    def wait_for_reply(self):
        """Return the bot's next unread message."""
        with self.condition:
            assert self.condition.wait_for(lambda: len(self.replies) > self._read_count, 90), self.replies
            self._read_count += 1
            return self.replies[self._read_count - 1]

    def send_command(self, *args, **options):
        self.post_telegram_message(*args, **options)
        return self.wait_for_reply()

    def handle_request(self, path, query, headers, data):
        name = path.rpartition("/")[2]
        if self.injected_responses.get(name):
            return self.injected_responses[name].pop(0)
        if path == "/v1/audio/transcriptions":
            return self._handle_transcription_request(headers, data)
        if path.startswith("/open-apis/"):
            return self._handle_feishu_request(name, query, headers, json.loads(data or "null"))
        if path.startswith(f"/file/bot{BOT_TOKEN}/voice/"):
            return 200, self.recordings[name.removesuffix(".oga")]
        if path != f"/bot{BOT_TOKEN}/{name}":
            return 401, {"ok": False, "error_code": 401, "description": "Unauthorized"}
        return 200, {"ok": True, "result": getattr(self, f"_{name}")(**json.loads(data))}

    def _getMe(self):
        return {"id": 4242, "is_bot": True, "first_name": "Upkeep", "username": "upkeep_bot"}

    def _getUpdates(self, timeout, allowed_updates, offset=0):
        self.updates[:] = [update for update in self.updates if update["update_id"] >= offset]
        self.condition.wait_for(lambda: self.updates, min(timeout, self.poll_timeout))
        return self.updates[:100]

    def _getFile(self, file_id):
        return {"file_id": file_id, "file_unique_id": file_id, "file_path": f"voice/{file_id}.oga"}

    def _sendMessage(self, chat_id, text, link_preview_options):
        assert 1 <= len(text.encode("utf-16-le")) // 2 <= 4096 and link_preview_options["is_disabled"]
        return self._record_reply(text)

    def _record_reply(self, text):
        self.replies.append(text)
        self.condition.notify_all()
        return {"message_id": next(self._message_ids)}

    def _handle_transcription_request(self, headers, data):
        form = message_from_bytes(f"Content-Type: {headers['Content-Type']}\r\n\r\n".encode() + data)
        parts = {part.get_param("name", header="content-disposition"): part for part in form.get_payload()}
        if headers["Authorization"] != f"Bearer {TRANSCRIPTION_KEY}":
            return 401, {"error": {"message": f"Incorrect API key provided: {headers['Authorization']}"}}
        assert parts["model"].get_payload() == "whisper-1" and parts["file"].get_filename().endswith(".ogg")
        return 200, {"text": parts["file"].get_payload(decode=True).removeprefix(b"OggS\0\xff").decode()}

    def _handle_feishu_request(self, name, query, headers, body):
        if name == "internal":
            self.login_count += 1
            if body != {"app_id": "cli_upkeep", "app_secret": APP_SECRET}:
                return 200, {"code": 10014, "msg": "app secret invalid"}
            return 200, {"code": 0, "msg": "ok", "tenant_access_token": self.tenant_token, "expire": 7200}
        if headers["Authorization"] != f"Bearer {self.tenant_token}":
            return 400, {"code": 99991663, "msg": f"Invalid access token {headers['Authorization']}"}
        if (body["receive_id"] if body else query["container_id"]) != FEISHU_CHAT:
            return 400, {"code": 230002, "msg": "The bot can not be outside the group."}
        if body:
            assert query == {"receive_id_type": "chat_id"} and body["msg_type"] == "post" and len(body["uuid"]) <= 50
            ((element,),) = json.loads(body["content"])["zh_cn"]["content"]
            if body["uuid"] not in self._uuids:
                self._uuids.add(body["uuid"])
                self.post_feishu_message(
                    element["text"], sender={"id": "cli_upkeep", "id_type": "app_id", "sender_type": "app"}
                )
                self._record_reply(element["text"])
            return 200, {"code": 0, "msg": "success", "data": {"message_id": "om_sent"}}
        size, start = int(query.get("page_size", 20)), int(query.get("page_token", 0))
        assert size <= 50 and query["container_id_type"] == "chat" and query["sort_type"] == "ByCreateTimeAsc"
        items = [item for item in self.history if int(item["create_time"]) >= 1000 * int(query["start_time"])]
        paging = (
            {"has_more": True, "page_token": str(start + size)} if len(items) > start + size else {"has_more": False}
        )
        return 200, {"code": 0, "msg": "success", "data": {"items": items[start : start + size], **paging}}


class _ChatRequestHandler(BaseHTTPRequestHandler):
    def _handle_request(self):
        url, data = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.services.condition:
            status, body = self.server.services.handle_request(url.path, dict(parse_qsl(url.query)), self.headers, data)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        with suppress(OSError):  # the server under test has been killed
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = _handle_request

    def log_message(self, *args):
        pass


@contextmanager
def serve_chat_services():
    with ThreadingHTTPServer(("127.0.0.1", 0), _ChatRequestHandler) as server:
        server.services = FakeChatServices()
        server.services.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.services
        finally:
            server.shutdown()
