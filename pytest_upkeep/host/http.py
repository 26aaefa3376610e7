"""The only HTTP client. It avoids httpx, which installs a pytest plugin that would slow every test run of a user."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

lazy import requests
lazy import urllib3

from .retry import TransientError

CONNECT_TIMEOUT = 15
CHUNK_BYTES = 1 << 16


class NetworkError(TransientError):
    """The response is missing or incomplete. The message omits the URL, which may contain a token."""


@dataclass(frozen=True)
class HttpResponse:
    status: int
    headers: dict[str, str]  # with lower-case names
    text: str = ""

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    def get_link_url(self, relation: str) -> str:
        """Return the URL for `relation` in the Link header, or "" if there is none."""
        links = requests.utils.parse_header_links(self.headers.get("link", ""))
        return next((link["url"] for link in links if link.get("rel") == relation), "")


def is_http_url(text: str) -> bool:
    try:
        url = urllib3.util.parse_url(text)
    except ValueError:
        return False
    return url.scheme in ("http", "https") and bool(url.host)


def encode_multipart(fields: Mapping[str, str | tuple[str, bytes, str]]) -> tuple[bytes, str]:
    """Return the multipart body for `fields` and its content type. A file is a (name, content, type) tuple."""
    return urllib3.encode_multipart_formdata(fields)


@contextmanager
def stream_request(
    method: str, url: str, headers: Mapping[str, str], body: bytes | None = None, *, timeout: float
) -> Iterator[tuple[HttpResponse, Iterator[bytes]]]:
    """Send a request, and yield the response without its text and an iterator over the chunks of its body.

    Redirects are not followed, so only `url` receives the credentials in `headers`.
    """
    try:
        with requests.request(
            method,
            url,
            headers=dict(headers),
            data=body,
            timeout=(min(timeout, CONNECT_TIMEOUT), timeout),
            allow_redirects=False,
            stream=True,
            auth=lambda request: request,  # otherwise ~/.netrc would replace the Authorization header
        ) as response:
            chunks = iter(lambda: response.raw.read1(CHUNK_BYTES, decode_content=True), b"")
            yield HttpResponse(response.status_code, dict(response.headers.lower_items())), chunks
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        root_cause: BaseException = error
        while root_cause.__context__:
            root_cause = root_cause.__context__
        raise NetworkError(getattr(root_cause, "strerror", None) or type(error).__name__) from None


def send_request(
    method: str, url: str, headers: Mapping[str, str], body: bytes | None = None, *, timeout: float
) -> HttpResponse:
    """Send a request like `stream_request`, and return the response with its whole body."""
    with stream_request(method, url, headers, body, timeout=timeout) as (response, chunks):
        return HttpResponse(response.status, response.headers, b"".join(chunks).decode(errors="replace"))
