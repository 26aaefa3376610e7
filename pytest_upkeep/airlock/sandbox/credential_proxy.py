"""The sandbox's only network access. It adds the credential on the host, so the credential never enters the sandbox."""

import hmac
import os
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from ...host import http
from ...host.crashes import print_crash
from ...host.processes import ProcessLimits
from ..backends.base import BackendError, ServiceResponse
from ..budget import quota
from .providers import FORWARDER_PORT, Sandbox, temporary_directory

MAX_REQUEST_BYTES = 50_000_000
_NOT_FORWARDED = {"host", "authorization", "x-api-key", "cookie", "set-cookie", "accept-encoding"}
_HOP_BY_HOP = {"connection", "content-length", "keep-alive", "transfer-encoding", "upgrade", "proxy-authorization"}
_DROPPED_HEADERS = _NOT_FORWARDED | _HOP_BY_HOP


@dataclass(frozen=True)
class Upstream:
    """The model service to which the proxy forwards requests for `allowed_paths`."""

    url: str
    allowed_paths: tuple[str, ...]
    headers: dict[str, str] = field(default_factory=dict, repr=False)  # the credential
    is_subscription: bool = False

    def __post_init__(self) -> None:
        if not http.is_http_url(self.url):
            raise BackendError("The endpoint is not an HTTP address. Write it like http://localhost:11434/v1.")
        if not all(value.isascii() and value.isprintable() for value in self.headers.values()):
            raise BackendError("The key contains a non-ASCII or non-printable character. Copy it again.")

    def redact_credential(self, text: str) -> str:
        """Return `text` without the credential, which some services quote in their errors."""
        for value in self.headers.values():
            text = text.replace(value.removeprefix("Bearer "), "[credential]")
        return text


class CredentialProxy:
    """The address of a running proxy, and the state of its exchanges with `upstream`."""

    def __init__(self, upstream: Upstream, limits: ProcessLimits) -> None:
        self.upstream = upstream
        self.limits = limits
        self.token = f"upkeep-{os.urandom(16).hex()}"  # the agent's substitute key, valid for this call only
        self.last_exchange: ServiceResponse | None = None
        self.has_successful_response = False
        self.quota_windows: tuple[quota.QuotaWindow, ...] = ()
        self.address: Path | int = 0
        self.url = ""


@contextmanager
def start_proxy(upstream: Upstream, sandbox: Sandbox, limits: ProcessLimits) -> Iterator[CredentialProxy]:
    proxy = CredentialProxy(upstream, limits)
    handler = type("Handler", (_ProxyHandler,), {"proxy": proxy})
    with temporary_directory() as directory:
        server: socketserver.ThreadingTCPServer | socketserver.ThreadingUnixStreamServer
        if sandbox.uses_unix_socket:
            proxy.address, port = directory / "model", FORWARDER_PORT
            server = socketserver.ThreadingUnixStreamServer(str(proxy.address), handler)
        else:
            server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler)
            proxy.address = port = server.socket.getsockname()[1]
        proxy.url = f"http://127.0.0.1:{port}"
        server.daemon_threads = True
        with server:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield proxy
            finally:
                server.shutdown()


class _ProxyHandler(BaseHTTPRequestHandler):
    proxy: CredentialProxy

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing: the transcript records the call."""

    def handle(self) -> None:
        try:
            with suppress(OSError):  # the agent may disconnect at any time
                super().handle()
        except Exception as error:  # socketserver would print the traceback
            print_crash(error)

    def do_GET(self) -> None:
        self.send_error(426 if self.headers.get("upgrade") else 404)  # 426 switches Codex from WebSocket to HTTP

    def do_POST(self) -> None:
        proxy = self.proxy
        length = self.headers.get("content-length", "")
        token = self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")
        if not length.isdecimal() or int(length) > MAX_REQUEST_BYTES:
            return self.send_error(413)
        body = self.rfile.read(int(length))
        if not hmac.compare_digest(token.encode(), proxy.token.encode()):
            return self.send_error(401)
        if self.path.partition("?")[0] not in proxy.upstream.allowed_paths:
            return self.send_error(404)
        headers = {name.lower(): value for name, value in self.headers.items() if name.lower() not in _DROPPED_HEADERS}
        headers |= proxy.upstream.headers
        url = proxy.upstream.url.rstrip("/") + self.path
        try:
            with http.stream_request("POST", url, headers, body, timeout=proxy.limits.timeout) as (response, chunks):
                return self._forward_response(response, chunks)
        except http.NetworkError as error:
            proxy.last_exchange = ServiceResponse(0, {}, str(error))
            return self.send_error(502)

    def _forward_response(self, response: http.HttpResponse, chunks: Iterator[bytes]) -> None:
        proxy = self.proxy
        error_body = ""
        if not response.is_success:
            error_body = proxy.upstream.redact_credential(b"".join(chunks).decode(errors="replace"))
            chunks = iter([error_body.encode()])
        proxy.last_exchange = ServiceResponse(response.status, response.headers, error_body)
        proxy.has_successful_response |= response.is_success
        proxy.quota_windows = quota.parse_windows(response.headers) or proxy.quota_windows
        self.send_response_only(response.status)
        for name, value in response.headers.items():
            if name not in _DROPPED_HEADERS and name != "content-encoding":
                self.send_header(name, value)
        self.end_headers()
        for chunk in chunks:
            proxy.limits.record_activity()
            self.wfile.write(chunk)
