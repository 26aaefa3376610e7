"""Running model calls on threads, with cancellation."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from .client import Airlock, CallCancelledError


def map_concurrently[T, R](airlock: Airlock, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Return `function(item)` for each of `items` in order, using up to `settings.concurrency` threads.

    On any exception, including `KeyboardInterrupt`, queued items are cancelled, calls in progress through `airlock`
    are aborted at their next tick, and the exception propagates after all threads have exited.
    """
    with ThreadPoolExecutor(airlock.settings.concurrency) as executor:
        try:
            return list(executor.map(function, items))
        except BaseException:
            original_on_tick = airlock.on_tick
            airlock.on_tick = _cancel_call
            executor.shutdown(cancel_futures=True)
            airlock.on_tick = original_on_tick
            raise


def _cancel_call() -> None:
    raise CallCancelledError
