"""Speech-to-text through an OpenAI-compatible endpoint."""

from dataclasses import dataclass, field

from msgspec import Struct

from ...errors import UpkeepError
from .. import http
from ..credential_store import format_credential_hint
from ..retry import call_with_retries
from .base import request_json

SERVICE_NAME = "the transcription endpoint"


class _Transcript(Struct):
    text: str | None = None


@dataclass(frozen=True)
class Transcriber:
    endpoint: str
    model: str
    api_key: str = field(repr=False)

    def __call__(self, recording: bytes) -> str:
        """Return the transcript of `recording`, which is Ogg audio."""
        file = ("voice.ogg", recording, "audio/ogg")  # the endpoint infers the format from the file name
        body, content_type = http.encode_multipart({"model": self.model, "file": file})
        headers = {"Content-Type": content_type}
        if self.api_key:
            headers["Authorization"] = f"Bearer {self.api_key}"
        url = f"{self.endpoint.rstrip('/')}/audio/transcriptions"
        response, transcript = call_with_retries(lambda: request_json(SERVICE_NAME, url, headers, body, _Transcript))
        if response.is_success and transcript.text is not None:
            return transcript.text
        is_auth_error = response.status in (401, 403)
        hint = format_credential_hint("transcription") if is_auth_error else "Check its URL and model."
        raise UpkeepError(f"No transcript from {SERVICE_NAME}, which returned HTTP {response.status}. {hint}")
