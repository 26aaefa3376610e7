"""HTTP routing, authentication and serving. It uses WSGI, since the usual ASGI stack installs a pytest plugin."""

import hmac
import logging
import socket
from dataclasses import dataclass, field

from waitress.server import create_server
from werkzeug import Request, Response
from werkzeug.exceptions import HTTPException, MethodNotAllowed, NotFound
from werkzeug.utils import redirect

from ...errors import UpkeepError, UsageError
from ...host.crashes import describe_error
from ...host.paths import compute_digest
from . import webhook
from .context import ServedRepository, ServerContext
from .dashboard import Dashboard

MAX_BODY_BYTES = 1_000_000  # a comment and its pull request's description have up to 65,536 characters each
MAX_HEADER_BYTES = 32_000
COOKIE_MAX_AGE = 30 * 24 * 3600  # seconds
ROUTES = {"/": ("GET", "HEAD", "POST"), "/report": ("GET", "HEAD"), "/healthz": ("GET", "HEAD"), "/webhook": ("POST",)}
RESPONSE_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "SAMEORIGIN",
}


@dataclass(frozen=True)
class WebApplication:
    context: ServerContext
    dashboard: Dashboard
    page_token: str = field(repr=False)
    webhook_secret: str = field(repr=False)

    def handle_request(self, request: Request) -> Response:
        try:
            return self._route_request(request)
        except HTTPException:
            raise
        except Exception as error:
            self.context.log_message(describe_error(error))  # the client may be unauthenticated: only log details
            return Response("Internal error. See the server's log.\n", 500, RESPONSE_HEADERS)

    def _route_request(self, request: Request) -> Response:
        if request.path not in ROUTES:
            raise NotFound
        if request.method not in ROUTES[request.path]:
            raise MethodNotAllowed(ROUTES[request.path])
        if request.path == "/healthz":
            response = Response("ok\n")
        elif request.path == "/webhook":
            status, reason = webhook.handle_delivery(
                self.context, self.webhook_secret, request.headers.get, request.get_data()
            )
            response = Response(f"{reason}\n", status)
        else:
            response = self._handle_dashboard_request(request)
        response.headers.update(RESPONSE_HEADERS)
        return response

    def _handle_dashboard_request(self, request: Request) -> Response:
        if request.method == "POST":
            return self._handle_sign_in(request)
        if not self._is_authenticated(request):
            return self._request_sign_in(is_token_rejected=False)
        repository = self._get_repository(request.args.get("repo"))
        try:
            if request.path == "/":
                return Response(self.dashboard.render_status(repository), mimetype="text/html")
            return Response(self.dashboard.render_report(repository), mimetype="text/html")
        except (UpkeepError, OSError) as error:
            return Response(f"{error}\n", 503)

    def _handle_sign_in(self, request: Request) -> Response:
        """Set the session cookie and redirect to the dashboard, if the submitted token is valid."""
        if not _equals_constant_time(request.form.get("token", "").strip(), self.page_token):
            return self._request_sign_in(is_token_rejected=True)
        response = redirect(f"?{request.query_string.decode('latin-1')}" if request.args else ".", 303)
        is_https = request.headers.get("X-Forwarded-Proto") == "https"
        response.set_cookie(
            self._cookie_name, self._cookie_value, COOKIE_MAX_AGE, secure=is_https, httponly=True, samesite="Lax"
        )
        return response

    def _request_sign_in(self, *, is_token_rejected: bool) -> Response:
        page = self.dashboard.render_sign_in(is_token_rejected=is_token_rejected)
        return Response(page, 401, {"WWW-Authenticate": "Bearer"}, mimetype="text/html")

    def _is_authenticated(self, request: Request) -> bool:
        if _equals_constant_time(request.headers.get("Authorization", ""), f"Bearer {self.page_token}"):
            return True
        return _equals_constant_time(request.cookies.get(self._cookie_name, ""), self._cookie_value)

    def _get_repository(self, name: str | None) -> ServedRepository:
        """Return the repository called `name`, or the first one if `name` is None."""
        for repository in self.context.repositories:
            if name in (None, repository.name):
                return repository
        raise NotFound("No repository of that name is served here.")

    @property
    def _cookie_name(self) -> str:
        """Cookies are not scoped by port, so each server needs its own cookie name."""
        return f"upkeep-{compute_digest('name', self.page_token)[:8]}"

    @property
    def _cookie_value(self) -> str:
        return compute_digest("cookie", self.page_token)


def _equals_constant_time(actual: str, expected: str) -> bool:
    return hmac.compare_digest(actual.encode(errors="replace"), expected.encode(errors="replace"))


def create_listener(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise UsageError(f"Cannot listen on {host}, port {port}: {error}. Give another --host or --port.") from None


def serve_http(application: WebApplication, listener: socket.socket) -> None:
    """Serve until Ctrl-C. Waitress buffers each request before dispatching it, so a slow client blocks no thread."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns about any concurrent requests
    create_server(
        Request.application(application.handle_request),
        sockets=[listener],
        threads=8,
        connection_limit=200,
        channel_timeout=15,
        cleanup_interval=5,
        max_request_body_size=MAX_BODY_BYTES,
        max_request_header_size=MAX_HEADER_BYTES,
        clear_untrusted_proxy_headers=False,  # X-Forwarded-Proto only makes the cookie stricter
        ident="upkeep",
    ).run()
