"""The model client: budget checks, timeouts, retries, fallback, reply validation and logging for each request."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import UpkeepError
from ..host.paths import compute_digest
from ..host.processes import ProcessLimits
from ..host.retry import call_with_retries
from ..host.secret_detection import find_secrets, mask_secrets
from ..records import Spend
from ..settings import Settings
from . import replies
from .backends.base import Backend, BackendError, Call, CallAbortedError, CallStalledError, QuotaExhaustedError
from .budget.limiter import CallUsage, compute_cost
from .call_service import ModelCallService
from .routes import ModelRoute, get_routes

HEARTBEAT_SECONDS = 30
BYTES_PER_TOKEN = 4
MAX_TRANSCRIPT_LENGTH = 2_000_000


class CallDeferredError(UpkeepError):
    """A budget or a quota deferred the call. This is not a failure."""


class CallCancelledError(Exception):
    """Raised from `Airlock.on_tick` to abort the call in progress. It propagates to the caller."""


class _BudgetExceededError(CallDeferredError):
    """A limit of the run is reached, which also applies to the fallback."""


class _BackendDisabledError(BackendError):
    """Consecutive errors disabled this backend for the rest of the run."""


_ERRORS_BY_DENIAL_KIND = {
    "quota": CallDeferredError,
    "budget": _BudgetExceededError,
    "consecutive_errors": _BackendDisabledError,
}


@dataclass(frozen=True)
class ModelRequest[T]:
    role: str  # review, verify, edit, judge or plan; only `edit` may write to the tree
    prompt: str
    reply_type: type[T]
    target: str = ""
    passes: tuple[str, ...] = ()
    # Returns an error message for a reply that matches the schema but is invalid. That causes one retry.
    validate_reply: Callable[[T], str] = lambda reply: ""
    # Whether the reply is cached until the review of `target` is recorded, so that it survives a crash.
    is_resumable: bool = False
    # Returns text that is appended to the prompt if the backend cannot read the tree.
    get_inline_context: Callable[[], str] = lambda: ""
    # Reverts the changes that a failed call made to the tree, so that no later call starts from them.
    roll_back: Callable[[], None] = lambda: None
    tree_key: str = ""  # a digest of the files on which a resumable reply depends


@dataclass
class Airlock:
    """A thread-safe model client. `backends` holds the primary backend and an optional fallback."""

    settings: Settings
    backends: Sequence[Backend]
    call_service: ModelCallService
    on_tick: Callable[[], None] = field(default=lambda: None)
    on_comment: Callable[[str], None] = field(default=lambda text: None)

    def ask[T](self, request: ModelRequest[T], tree: Path) -> T:
        """Return the validated reply. Raise `CallDeferredError` on a deferral, and `BackendError` on a failure."""
        return self.send_request(request, tree)[0]

    def send_request[T](self, request: ModelRequest[T], tree: Path) -> tuple[T, str]:
        """Like `ask`, but also return the account of the model that replied."""
        errors: list[UpkeepError] = []
        for route in get_routes(self.settings, self.backends, request.role):
            try:
                reply = self._request_with_retry(route, request, tree)
            except UpkeepError as error:
                self.call_service.write_log(f"{request.role} {request.target}: {error}")
                if not isinstance(error, CallDeferredError | _BackendDisabledError):
                    self.call_service.record_outcome(route.account, mask_secrets(str(error)))
                errors.append(error)
                if isinstance(error, _BudgetExceededError):
                    break
            else:
                self.call_service.record_outcome(route.account, "")
                return reply, route.account
        message = mask_secrets(" Then the fallback: ".join(map(str, errors)))
        if all(isinstance(error, CallDeferredError) for error in errors):
            raise CallDeferredError(message)
        raise BackendError(message)

    def _request_with_retry[T](self, route: ModelRoute, request: ModelRequest[T], tree: Path) -> T:
        """Send `request` to `route`, and retry once after a stall or an invalid reply."""
        inline_context = "" if route.backend.has_tools else request.get_inline_context()
        prompt = mask_secrets(request.prompt + inline_context)
        cache_key = compute_digest(route.fingerprint, prompt, request.tree_key)
        if request.is_resumable and (cached_text := self.call_service.get_cached_reply(request.target, cache_key)):
            return replies.parse_reply(cached_text, request.reply_type)
        first_reply: T | None = None
        try:
            text = call_with_retries(lambda: self._call_backend(route, request, prompt, tree))
            first_reply = replies.parse_reply(text, request.reply_type)
            retry_reason = request.validate_reply(first_reply)
        except replies.MalformedReplyError as error:
            retry_reason = str(error)
        except CallStalledError as error:
            retry_reason = str(error)
            self.on_comment(mask_secrets(f"Restarting, since {retry_reason}"))
        if retry_reason:
            self.call_service.write_log(f"{request.role} {request.target}: retrying: {retry_reason}")
            retry_prompt = mask_secrets(
                f"{prompt}\n\nAn earlier attempt failed: {retry_reason}\nReply with one JSON object, as described."
            )
            text = call_with_retries(lambda: self._call_backend(route, request, retry_prompt, tree))
        try:
            reply = replies.parse_reply(text, request.reply_type)
        except replies.MalformedReplyError as error:
            if first_reply is None:
                raise BackendError(f"{route.account} returned no valid reply in two attempts: {error}.") from None
            return first_reply
        if request.is_resumable and not request.validate_reply(reply):
            self.call_service.cache_reply(request.target, cache_key, mask_secrets(text, find_secrets(text)))
        return reply

    def _call_backend[T](self, route: ModelRoute, request: ModelRequest[T], prompt: str, tree: Path) -> str:
        """Make one call, and record its usage and transcript whether or not it succeeds."""
        backend, role_settings, account = route
        if denial := self.call_service.acquire_slot(account):
            raise _ERRORS_BY_DENIAL_KIND[denial.kind](denial.reason)
        title = f"{request.role} {request.target} with {account}"
        call = Call(
            role=request.role,
            prompt=prompt,
            schema=replies.build_schema(request.reply_type),
            tree=tree,
            process_limits=ProcessLimits(
                self.settings.timeout, self.settings.idle_timeout, self._create_heartbeat(title)
            ),
            model=role_settings.model,
            effort=role_settings.effort,
            target=request.target,
            passes=request.passes,
            on_progress=lambda comment: self.on_comment(mask_secrets(comment)),
        )
        text = ""
        cooldown_until = 0.0
        try:
            self.call_service.write_log(f"{title}: started")
            text = _ask_or_roll_back(backend, call, request.roll_back)
            call.may_have_usage = True
        except CallAbortedError, CallCancelledError, KeyboardInterrupt:
            call.may_have_usage = True
            raise
        except QuotaExhaustedError as error:
            cooldown_until = error.until
            raise CallDeferredError(f"quota: {error}") from None
        except OSError as error:
            raise BackendError(f"{backend.name} could not be run: {error}") from None
        finally:
            spend = self._compute_spend(call, text)
            self.call_service.record_usage(account, CallUsage(spend, call.windows, cooldown_until))
            self.call_service.write_log(f"{title}: ended after {spend.seconds:.1f} s and {spend.tokens} tokens")
            transcript = call.transcript[-MAX_TRANSCRIPT_LENGTH:]
            self.call_service.save_transcript(request.role, f"{title}\n\n{prompt}\n\n-----\n\n{transcript}")
        return text

    def _create_heartbeat(self, title: str) -> Callable[[], None]:
        """Return a tick callback that calls `on_tick`, and logs `title` every `HEARTBEAT_SECONDS`."""
        next_heartbeat = time.monotonic() + HEARTBEAT_SECONDS

        def handle_tick() -> None:
            nonlocal next_heartbeat
            self.on_tick()
            if time.monotonic() > next_heartbeat:
                next_heartbeat += HEARTBEAT_SECONDS
                self.call_service.write_log(f"{title}: still running")

        return handle_tick

    def _compute_spend(self, call: Call, reply: str) -> Spend:
        """Return the spend of `call`, estimating the token counts if the backend reported none."""
        estimate = (
            (len(call.prompt) // BYTES_PER_TOKEN, len(reply) // BYTES_PER_TOKEN) if call.may_have_usage else (0, 0)
        )
        input_tokens, output_tokens = call.tokens or estimate
        dollars = compute_cost(self.settings, input_tokens, output_tokens) if call.dollars is None else call.dollars
        return Spend(1, input_tokens + output_tokens, dollars, time.monotonic() - call.process_limits.start_time)


def _ask_or_roll_back(backend: Backend, call: Call, roll_back: Callable[[], None]) -> str:
    try:
        return backend.ask(call)
    except UpkeepError, OSError:
        roll_back()
        raise
