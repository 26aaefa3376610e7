"""The backend protocol, its errors, and the classification of failed calls."""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ...errors import UpkeepError
from ...host.processes import ProcessLimits, ProcessResult
from ...host.retry import TransientError
from ...host.secret_detection import mask_secrets
from ...settings import Settings
from ..budget import quota

DEFAULT_COOLDOWN_SECONDS = 3600
_HINTS_BY_STATUS = {
    401: "Check the key or the login.",
    403: "Check the key or the login.",
    404: "Check the model's name, and the endpoint: an OpenAI-style one ends in /v1.",
}
SYSTEM_PROMPT = (
    "You help to maintain the repository in the working directory. Read what you need with your tools, change files "
    "only when the task says so, and finish with the JSON reply that it asks for."
)


@dataclass(frozen=True)
class Choice:
    """The configuration of one backend. The fallback has a separate one."""

    name: str
    endpoint: str
    settings: Settings
    private: tuple[Path, ...] = ()  # the checkout and its state directory, which are hidden from agents


@dataclass
class Call:
    """One model call. A backend sets the usage fields as soon as it has them, so that failed calls are counted too."""

    role: str
    prompt: str
    schema: dict[str, Any]
    tree: Path  # a disposable copy; writable only in the role `edit`
    process_limits: ProcessLimits
    model: str = ""
    effort: str = ""
    target: str = ""
    passes: tuple[str, ...] = ()
    on_progress: Callable[[str], None] = lambda text: None  # receives the agent's progress messages

    tokens: tuple[int, int] | None = None  # input and output
    dollars: float | None = None
    may_have_usage: bool = False  # a model may have run, so the usage is estimated even if the call fails
    windows: tuple[quota.QuotaWindow, ...] = ()
    transcript: str = ""


class Backend(Protocol):
    name: str
    has_tools: bool  # whether it reads and edits the tree itself

    def identity(self) -> str:
        """Return what replies depend on besides the model and the prompt. It is part of the review cache key."""

    def check(self, *, probe: bool) -> str:
        """Return a description of the connection, or raise an `UpkeepError` that names the fix. Call no model."""

    def ask(self, call: Call) -> str:
        """Return the reply text, or raise `TransientError`, `QuotaExhaustedError` or another `UpkeepError`."""


class ServiceResponse(NamedTuple):
    """An HTTP response of the model service. Status 0 means that the connection failed."""

    status: int
    headers: dict[str, str]
    body: str = ""


class BackendError(UpkeepError):
    """A call failed, and a retry would fail too."""


class CallAbortedError(BackendError):
    """The host aborted the call, so the model may have run without reporting its usage."""


class CallStalledError(CallAbortedError):
    """The call had no output or model traffic within the idle timeout."""


class QuotaExhaustedError(BackendError):
    """A subscription's usage limit is reached. `until` is the time of its reset, in seconds since the epoch."""

    def __init__(self, message: str, until: float) -> None:
        super().__init__(message)
        self.until = until


def parse_json_lines(text: str) -> Iterator[dict[str, Any]]:
    """Yield each line of `text` that is a JSON object, and ignore the other lines."""
    for line in text.split("\n"):
        try:
            event = json.loads(line)
        except ValueError, RecursionError:
            continue
        if isinstance(event, dict):
            yield event


def parse_json_object(text: str) -> dict[str, Any]:
    """Return `text` as a JSON object, or an empty dict if it is not one."""
    return next(parse_json_lines(text.replace("\n", " ")), {})


def get_nested_value(value: Any, *keys: str | int) -> Any:
    """Return the item of `value` at the path `keys`, or `None` if a level is missing or has another type."""
    for key in keys:
        try:
            value = value[key]
        except LookupError, TypeError:
            return None
    return value


def build_timeout_error(name: str, call: Call) -> CallAbortedError:
    return CallAbortedError(
        f"{name} timed out after {call.process_limits.timeout:g} s. Raise --upkeep-timeout if it needs longer."
    )


def require_normal_exit(name: str, call: Call, process: ProcessResult) -> None:
    """Store the output of `process` as the transcript of `call`, and raise if the host terminated the process."""
    call.transcript = f"{process.stdout}\n{process.stderr}"
    if process.termination_reason == "timeout":
        raise build_timeout_error(name, call)
    if process.termination_reason == "stalled":
        message = f"{name} stalled: no output or model traffic for {call.process_limits.idle_timeout:g} s"
        if commands := [f"`{mask_secrets(command)[:200]}`" for command in process.stalled_commands[-3:]]:
            message += f", while running {', '.join(commands)}"
        last_output = collapse_whitespace(call.transcript)[-200:] or "nothing"
        raise CallStalledError(f"{message}. Last output: {last_output}")
    if process.termination_reason == "output_limit":
        raise CallAbortedError(f"{name} exceeded the output size limit, and was terminated.")


def collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def classify_failure(name: str, output: str, response: ServiceResponse | None) -> UpkeepError:
    """Return the error for a failed call, given the backend's `output` and the service's last `response`."""
    output = collapse_whitespace(output)[-500:]
    if not response:
        return BackendError(f"{name} failed: {output}")
    status, headers, body = response
    if status == 0:
        return TransientError(f"{name} could not reach its endpoint: {body}. Check the address and the network.")
    if status < 300:
        is_transient = any(keyword in output.lower() for keyword in ("disconnected", "overloaded", "connection"))
        error_type = TransientError if is_transient else BackendError
        return error_type(f"{name} failed: {output}")
    error = parse_json_object(body).get("error")
    is_rejected = headers.get("anthropic-ratelimit-unified-status") == "rejected"
    if status == 429 and (is_rejected or get_nested_value(error, "type") == "usage_limit_reached"):
        until = _compute_cooldown_end(error, headers)
        message = f"{name} reached its usage limit, and is in cooldown until {quota.format_timestamp(until)}"
        return QuotaExhaustedError(message, until)
    detail = str(get_nested_value(error, "message") or body or output)
    message = f"{name} got HTTP {status}: {collapse_whitespace(detail)[:400]}"
    if (status in (408, 429) or status >= 500) and "insufficient_quota" not in body:
        return TransientError(message, quota.parse_number(headers.get("retry-after")) or 0)
    return BackendError(f"{message} {_HINTS_BY_STATUS.get(status, '')}".strip())


def _compute_cooldown_end(error: Any, headers: dict[str, str]) -> float:
    """Return the reset time that the service reports, or else the latest one of the exhausted quota windows."""
    reported_value = get_nested_value(error, "resets_at") or headers.get("anthropic-ratelimit-unified-reset")
    if reported_time := quota.parse_number(reported_value):
        reset_times = [reported_time]
    else:
        reset_times = [window.resets_at for window in quota.parse_windows(headers) if window.used_percent >= 100]
    now = time.time()
    future_times = [reset_time for reset_time in reset_times if reset_time > now]
    return quota.clamp_reset_time(max(future_times, default=now + DEFAULT_COOLDOWN_SECONDS))
