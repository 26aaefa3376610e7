"""Requests to GitHub's REST API: authentication, redirects, pagination, rate limits and retries."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import urlencode, urljoin, urlsplit

import msgspec

from ...errors import UpkeepError
from .. import http
from ..retry import TransientError, call_with_retries

API_VERSION = "2022-11-28"
REQUEST_TIMEOUT = 30
PAGE_SIZE = 100
MAX_REDIRECTS = 5
SECONDARY_RATE_LIMIT_DELAY = 60  # seconds; GitHub's documented delay when the response specifies none
MAX_UNTHROTTLED_WRITES = 20
WRITE_INTERVAL = 1  # seconds between further writes, to stay under GitHub's limit of 80 a minute
MAX_ERROR_LENGTH = 500

_HINTS_BY_STATUS = {
    401: "The token is invalid or has expired. Replace it.",
    403: "Give the token that permission.",
    404: "Check that the resource exists and that the token can access it.",
}


class GitHubError(UpkeepError):
    """A request failed. `status` is the HTTP status, or 0 if a later retry may succeed."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class _ErrorResponse(msgspec.Struct):
    message: str = ""
    errors: list[str | dict[str, Any]] = []


class GitHubApi:
    """Each `path` is relative to the API's base `url`."""

    def __init__(self, url: str, token: str) -> None:
        self.url = url.rstrip("/")
        self._token = token
        self._write_count = 0

    def get_json[T](self, path: str, response_type: type[T], **query: str | int) -> T:
        response = self._send_with_retries("GET", self._build_url(path, query))
        return _decode_response(response.text, response_type, path)

    def get_text(self, path: str) -> str:
        return self._send_with_retries("GET", self._build_url(path)).text

    def iterate_pages[T](self, path: str, item_type: type[T], items_key: str = "", **query: str | int) -> Iterator[T]:
        """Yield each item at `path`, fetching pages on demand. If a page is an object, `items_key` names its list."""
        url = self._build_url(path, {**query, "per_page": PAGE_SIZE})
        visited_urls = set()
        while url:
            visited_urls.add(url)
            response = self._send_with_retries("GET", url)
            items: str | bytes | msgspec.Raw = response.text
            if items_key:
                items = _decode_response(response.text, dict[str, msgspec.Raw], path).get(items_key, b"")
            yield from _decode_response(items, list[item_type], path)  # type: ignore[valid-type]
            url = response.get_link_url("next")
            if url in visited_urls:
                raise GitHubError(f"The pagination links of {path} form a cycle. Check GITHUB_API_URL.")

    def send_idempotent[T](self, method: str, path: str, body: Mapping[str, Any], response_type: type[T]) -> T:
        """Send a write request that is safe to retry."""
        response = self._send_with_retries(method, self._build_url(path), body)
        return _decode_response(response.text, response_type, path)

    def create_once[T](
        self, path: str, body: Mapping[str, Any], response_type: type[T], find_existing: Callable[[], T | None]
    ) -> T:
        """POST `body` to `path`. A failed request may have taken effect, so each retry calls `find_existing` first."""
        is_retry = False

        def create_resource() -> T:
            nonlocal is_retry
            if is_retry and (existing := find_existing()) is not None:
                return existing
            is_retry = True
            response = self._send_request("POST", self._build_url(path), body)
            return _decode_response(response.text, response_type, path)

        return _retry_request(create_resource)

    def _build_url(self, path: str, query: Mapping[str, str | int] | None = None) -> str:
        return f"{self.url}{path}?{urlencode(query)}" if query else f"{self.url}{path}"

    def _send_with_retries(self, method: str, url: str, body: Mapping[str, Any] | None = None) -> http.HttpResponse:
        return _retry_request(lambda: self._send_request(method, url, body))

    def _send_request(self, method: str, url: str, body: Mapping[str, Any] | None) -> http.HttpResponse:
        """Send a request and follow its redirects. Raise unless the final status is 2xx."""
        request_line = f"{method} {urlsplit(url).path}"
        if method != "GET":
            self._write_count += 1
            if self._write_count > MAX_UNTHROTTLED_WRITES:
                time.sleep(WRITE_INTERVAL)
        redirect_statuses = (301, 302, 307, 308) if method == "GET" else (307, 308)
        for _ in range(MAX_REDIRECTS):
            response = self._send_single_request(method, url, body)
            if response.status not in redirect_statuses or "location" not in response.headers:
                break
            url = urljoin(url, response.headers["location"])
        if not response.is_success:
            raise _build_error(request_line, response, self._token)
        return response

    def _send_single_request(self, method: str, url: str, body: Mapping[str, Any] | None) -> http.HttpResponse:
        headers = {"User-Agent": "pytest-upkeep"}
        # Job logs redirect to another origin, which must not receive the token.
        if urlsplit(url)[:2] == urlsplit(self.url)[:2]:
            headers |= {
                "Authorization": f"Bearer {self._token}",
                "Accept": "application/vnd.github+json",
                "X-GitHub-Api-Version": API_VERSION,
                "Content-Type": "application/json",
            }
        encoded_body = None if body is None else json.dumps(body).encode()
        try:
            return http.send_request(method, url, headers, encoded_body, timeout=REQUEST_TIMEOUT)
        except http.NetworkError as error:
            message = f"Cannot reach GitHub at {self.url}: {error}. Check the network and run again."
            raise TransientError(message) from None


def _retry_request[T](operation: Callable[[], T]) -> T:
    try:
        return call_with_retries(operation)
    except TransientError as error:
        raise GitHubError(str(error)) from None


def _decode_response[T](content: str | bytes | msgspec.Raw, response_type: type[T], path: str) -> T:
    try:
        return msgspec.json.decode(content or "null", type=response_type)
    except msgspec.DecodeError as error:
        raise GitHubError(f"Invalid GitHub response for {path}: {error}. Check GITHUB_API_URL.") from None


def _extract_error_message(response: http.HttpResponse) -> str:
    try:
        payload = msgspec.json.decode(response.text, type=_ErrorResponse)
    except msgspec.DecodeError:
        return ""
    messages = [payload.message]
    for error in payload.errors:
        if isinstance(error, str):
            messages.append(error)
        else:
            messages.append(str(error.get("message") or f"{error.get('field')} is {error.get('code')}"))
    return "; ".join(messages)[:MAX_ERROR_LENGTH].rstrip(".")


def _build_error(request_line: str, response: http.HttpResponse, token: str) -> UpkeepError:
    """Return the exception for a failed `response`: `TransientError` if it is retryable, else `GitHubError`."""
    detail = _extract_error_message(response).replace(token, "the token")
    summary = f"GitHub request {request_line} failed with HTTP {response.status}"
    message = f"{summary}: {detail}." if detail else f"{summary}."
    delay = _get_rate_limit_delay(response, detail)
    if delay is not None:
        reset_time = time.strftime("%H:%M:%S UTC", time.gmtime(time.time() + delay))
        return TransientError(f"{message} The rate limit is exceeded: run again after {reset_time}.", delay)
    if response.status >= 500:
        return TransientError(f"{message} Run again later.")
    hint = _HINTS_BY_STATUS.get(response.status, "")
    if response.status == 403 and (permissions := response.headers.get("x-accepted-github-permissions")):
        hint = f"Give the token this permission: {permissions}."
    return GitHubError(f"{message} {hint}".strip(), response.status)


def _get_rate_limit_delay(response: http.HttpResponse, error_message: str) -> float | None:
    """Return the seconds to wait before a retry, or None if `response` is not a rate limit error."""
    if response.status not in (403, 429):
        return None
    retry_after = response.headers.get("retry-after", "")
    if retry_after.isdecimal():
        return int(retry_after)
    reset_time = response.headers.get("x-ratelimit-reset", "")
    if response.headers.get("x-ratelimit-remaining") == "0" and reset_time.isdecimal():
        return max(int(reset_time) - time.time(), 0)
    if response.status == 429 or "rate limit" in error_message.lower():
        return SECONDARY_RATE_LIMIT_DELAY
    return None
