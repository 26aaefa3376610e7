"""Selection of the credential and upstream URL of each service. Credentials are read only on the host."""

import base64
import os
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...host.credential_store import format_credential_hint, get_credential
from ...host.locks import acquire_lock
from ..budget import quota
from ..sandbox.credential_proxy import Upstream
from .base import BackendError, Choice, get_nested_value, parse_json_lines, parse_json_object

OPENAI_URL = "https://api.openai.com/v1"
CHATGPT_URL = "https://chatgpt.com/backend-api/codex"
ANTHROPIC_URL = "https://api.anthropic.com"
_CODEX_PATHS = ("/responses", "/responses/compact")
_CLAUDE_PATHS = ("/v1/messages", "/v1/messages/count_tokens")


def _read_json(path: Path) -> Any:
    return parse_json_object(path.read_text(encoding="utf-8", errors="replace")) if path.is_file() else {}


def _require_consent(choice: Choice, credential_name: str) -> None:
    if choice.endpoint and choice.settings.auth == "auto":
        raise BackendError(
            f"Your {credential_name} is not sent to a custom endpoint without consent. "
            "Set UPKEEP_AUTH=key to use an API key instead, or UPKEEP_AUTH=subscription to send it."
        )


def _build_bearer_header(token: str) -> dict[str, str]:
    return {"authorization": f"Bearer {token}"} if token else {}


def resolve_openai_upstream(choice: Choice, paths: tuple[str, ...], default_key: str = "") -> Upstream:
    """Return the upstream with the stored API key, or else `default_key`. A local server may need no key."""
    url = choice.endpoint or os.environ.get("OPENAI_BASE_URL") or OPENAI_URL
    key = get_credential("openai") or default_key
    if not key and url == OPENAI_URL:
        alternative = "run `codex login`" if choice.name == "codex" else "name a local server with --upkeep-endpoint"
        raise BackendError(f"There is no OpenAI key. {format_credential_hint('openai')} Or {alternative}.")
    return Upstream(url, paths, _build_bearer_header(key))


def resolve_codex_upstream(choice: Choice, program: str) -> Upstream:
    """Return the upstream with the user's ChatGPT login if there is one, and otherwise with an API key."""
    settings = choice.settings
    home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    login = _read_json(home / "auth.json")
    prefers_login = settings.auth == "subscription" or get_nested_value(login, "tokens", "access_token")
    if settings.auth == "key" or not prefers_login:
        default_key = os.environ.get("CODEX_API_KEY") or get_nested_value(login, "OPENAI_API_KEY") or ""
        return resolve_openai_upstream(choice, _CODEX_PATHS, default_key)
    _require_consent(choice, "ChatGPT login")
    min_lifetime = min(settings.timeout, 900) + 60  # the token must stay valid for the whole call
    if login and _get_seconds_until_expiry(login) < min_lifetime and not settings.dry_run:
        # A refresh token is single-use, so only Codex refreshes it, in its own home directory and under a lock.
        with acquire_lock(home / "upkeep-refresh.lock", timeout=60), suppress(BrokenPipeError):
            if _get_seconds_until_expiry(_read_json(home / "auth.json")) < min_lifetime:
                _refresh_codex_login(program, home)
        login = _read_json(home / "auth.json")
    access_token = get_nested_value(login, "tokens", "access_token")
    if not access_token or (_get_seconds_until_expiry(login) < 0 and not settings.dry_run):
        raise BackendError(f"There is no current ChatGPT login in {home}. Run `codex login`.")
    headers = _build_bearer_header(access_token)
    if account_id := get_nested_value(login, "tokens", "account_id"):
        headers["chatgpt-account-id"] = account_id
    return Upstream(choice.endpoint or CHATGPT_URL, _CODEX_PATHS, headers, is_subscription=True)


def _get_seconds_until_expiry(login: Any) -> float:
    try:
        claims = base64.urlsafe_b64decode(login["tokens"]["access_token"].split(".")[1] + "==").decode()
        return float(next(parse_json_lines(claims))["exp"]) - time.time()
    except LookupError, TypeError, ValueError, StopIteration:
        return float("inf")  # the service validates the token


def _refresh_codex_login(program: str, home: Path) -> None:
    """Make Codex refresh its login in `home`, and wait up to 30 seconds for its response."""
    requests = (
        '{"id":1,"method":"initialize","params":{"clientInfo":{"name":"upkeep","version":"1"}}}\n'
        '{"method":"initialized"}\n{"id":2,"method":"account/read","params":{"refreshToken":true}}\n'
    )
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [program, "app-server"], cwd=home, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, encoding="utf-8"
    ) as server:
        kill_timer = threading.Timer(30, server.kill)
        kill_timer.start()
        try:
            if server.stdin and server.stdout:
                print(requests, end="", file=server.stdin, flush=True)
                for line in server.stdout:
                    if parse_json_object(line).get("id") == 2:
                        break
        finally:
            kill_timer.cancel()
            server.terminate()


def resolve_claude_upstream(choice: Choice) -> Upstream:
    """Return the upstream. A subscription takes precedence and never falls back to an API key, which is billed."""
    url = choice.endpoint or os.environ.get("ANTHROPIC_BASE_URL") or ANTHROPIC_URL
    if choice.settings.auth != "key":
        home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
        login = get_nested_value(_read_json(home / ".credentials.json"), "claudeAiOauth")
        expires_at = (quota.parse_number(get_nested_value(login, "expiresAt")) or 0) / 1000
        login_token = get_nested_value(login, "accessToken") if expires_at > time.time() else ""
        if token := get_credential("claude-subscription") or login_token:
            _require_consent(choice, "Claude subscription token")
            return Upstream(url, _CLAUDE_PATHS, _build_bearer_header(token), is_subscription=True)
        if login or choice.settings.auth == "subscription":
            raise BackendError(
                "There is no current Claude subscription token; `claude setup-token` creates a long-lived one. "
                f"{format_credential_hint('claude-subscription')} To pay by API key instead, set UPKEEP_AUTH=key."
            )
    if not (key := get_credential("anthropic")):
        raise BackendError(f"There is no Anthropic key or Claude login. {format_credential_hint('anthropic')}")
    return Upstream(url, _CLAUDE_PATHS, {"x-api-key": key})
