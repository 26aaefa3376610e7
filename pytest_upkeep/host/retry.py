"""Retries with capped exponential backoff."""

from collections.abc import Callable

lazy import tenacity

from ..errors import UpkeepError

MAX_ATTEMPTS = 3
MAX_RETRY_DELAY = 60  # seconds


class TransientError(UpkeepError):
    """A failure that a retry may resolve. `retry_after` is the delay that the server requested, in seconds."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def call_with_retries[T](operation: Callable[[], T]) -> T:
    """Return the result of `operation`, retrying it on `TransientError`.

    The error propagates after `MAX_ATTEMPTS`, or immediately if its `retry_after` exceeds `MAX_RETRY_DELAY`.
    """
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_is_retryable),
        stop=tenacity.stop_after_attempt(MAX_ATTEMPTS),
        wait=_compute_delay,
        reraise=True,
    )
    return retrying(operation)


def _is_retryable(error: BaseException) -> bool:
    return isinstance(error, TransientError) and error.retry_after <= MAX_RETRY_DELAY


def _compute_delay(state: tenacity.RetryCallState) -> float:
    backoff = tenacity.wait_exponential(0.5, max=8) + tenacity.wait_random(0, 0.25)
    error = state.outcome.exception() if state.outcome else None
    requested_delay = error.retry_after if isinstance(error, TransientError) else 0
    return max(backoff(state), requested_delay)
