"""Fakes of Telegram's sendMessage, a Feishu custom bot, a Slack incoming webhook and an SMTP server, on loopback.

Each `handle_*_request` function returns the HTTP status, the response body, and the delivered text or None.
"""

import email.policy
import html
import json
import queue
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer


def handle_telegram_request(payload):
    text = payload["text"]
    if payload.get("parse_mode") == "HTML":
        text = re.sub(r"</?(b|i|u|s|code|pre)>", "", text)
        if re.search(r"[<>]|&(?!(lt|gt|amp|quot|#\d+|#x[0-9a-f]+);)", text):
            return 400, {"ok": False, "error_code": 400, "description": "Bad Request: can't parse entities"}, None
        text = html.unescape(text)
    if not 0 < len(text) <= 4096 or payload["chat_id"] == 404:
        return 400, {"ok": False, "error_code": 400, "description": "Bad Request"}, None
    return 200, {"ok": True, "result": {"message_id": 1}}, text


def handle_feishu_request(payload):
    """Feishu reports an error with HTTP 200 and a nonzero `code` in the body."""
    if payload.get("msg_type") != "text" or "refuse me" in payload["content"]["text"]:
        return 200, {"code": 9499, "msg": "Bad Request", "data": {}}, None
    return 200, {"code": 0, "msg": "success", "data": {}}, payload["content"]["text"]


def handle_slack_request(payload):
    parts = [part.get(key, "") for part in (payload, *payload.get("attachments", ())) for key in ("title", "text")]
    return (200, "ok", "\n".join(parts)) if any(parts) else (400, "no_text", None)


def handle_json_request(payload):
    return 200, {}, f"{payload['title']}\n{payload['message']}"


REQUEST_HANDLERS = {"telegram": handle_telegram_request, "feishu": handle_feishu_request, "slack": handle_slack_request}


class FakeInboxes:
    """The delivered messages, as (service, text) pairs.

    Each HTTP request consumes one of `scripted_responses`: an error status, an event to block on, or None for success.
    """

    def __init__(self):
        self.messages = queue.Queue()
        self.scripted_responses = []
        self.port = 0
        self.mail_port = 0

    def wait_for_message(self):
        return self.messages.get(timeout=60)

    def drain_messages(self):
        return [self.wait_for_message() for _ in range(self.messages.qsize())]


@contextmanager
def serve_inboxes():
    inboxes = FakeInboxes()

    class HTTPHandler(BaseHTTPRequestHandler):
        def do_POST(self):
            payload = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            service = self.path.split("/")[1]
            status, reply, text = REQUEST_HANDLERS.get(service, handle_json_request)(payload)
            scripted_response = inboxes.scripted_responses.pop(0) if inboxes.scripted_responses else None
            if isinstance(scripted_response, int):
                status, reply, text = scripted_response, {"description": self.path}, None
            if text:
                inboxes.messages.put((service, text))
            if isinstance(scripted_response, threading.Event):
                scripted_response.wait(60)
                return
            self.send_response(status)
            self.end_headers()
            self.wfile.write((reply if isinstance(reply, str) else json.dumps(reply)).encode())

        def log_message(self, *_):
            pass

    class SMTPHandler(StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            while (command := self.rfile.readline()[:4].upper()) not in (b"", b"QUIT"):
                if command == b"DATA":
                    self.wfile.write(b"354 start mail input\r\n")
                    message = email.message_from_bytes(
                        b"".join(iter(self.rfile.readline, b".\r\n")), policy=email.policy.default
                    )
                    inboxes.messages.put(("mail", f"{message['Subject']}\n{message.get_body().get_content()}"))
                self.wfile.write(b"250 ok\r\n")
            self.wfile.write(b"221 bye\r\n")

    with (
        ThreadingHTTPServer(("127.0.0.1", 0), HTTPHandler) as http_server,
        ThreadingTCPServer(("127.0.0.1", 0), SMTPHandler) as smtp_server,
    ):
        inboxes.port, inboxes.mail_port = http_server.server_port, smtp_server.server_address[1]
        for server in (http_server, smtp_server):
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield inboxes
        finally:
            http_server.shutdown()
            smtp_server.shutdown()
