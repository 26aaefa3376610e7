"""A pool of forked processes for batches of CPU-bound work."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

_process_batch: Callable[[Any], Any]  # set in each worker


def map_batches[T, R](
    process_batch: Callable[[Sequence[T]], list[R]],
    batches: list[Sequence[T]],
    process_count: int,
    on_crash: Callable[[T], R],
) -> Iterator[list[R]]:
    """Yield the result of `process_batch` for each of `batches`, in completion order.

    If a worker dies, the unfinished batches are retried and bisected until the item that kills it is isolated.
    The result for that item is `on_crash(item)`.
    """
    unfinished_batches = []
    pool = ProcessPoolExecutor(process_count, multiprocessing.get_context("fork"), _initialize_worker, (process_batch,))
    try:
        with _block_sigint():
            batch_by_future = {pool.submit(_run_batch, batch): batch for batch in batches}
        for future in as_completed(batch_by_future):
            batch = batch_by_future.pop(future)
            try:
                yield future.result()
            except BrokenProcessPool:
                unfinished_batches.append(batch)
    except BaseException:
        for child in multiprocessing.active_children():
            child.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
    for batch in unfinished_batches:
        if len(batches) > 1:
            yield from map_batches(process_batch, [batch], 1, on_crash)
        elif len(batch) > 1:
            yield from map_batches(process_batch, [batch[::2]], 1, on_crash)
            yield from map_batches(process_batch, [batch[1::2]], 1, on_crash)
        else:
            yield [on_crash(batch[0])]


@contextmanager
def _block_sigint() -> Iterator[None]:
    """Block SIGINT. Workers forked meanwhile inherit the mask, so on Ctrl-C only the parent terminates them."""
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _initialize_worker(process_batch: Callable[[Any], Any]) -> None:
    global _process_batch
    _process_batch = process_batch  # inherited, not pickled, so it may reference functions from a conftest
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Exit when the parent process does. An orphaned worker would hold the inherited lock indefinitely."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_batch(batch: Sequence[Any]) -> Any:
    return _process_batch(batch)
