"""A progress bar that appears only once an operation has proved slow."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

lazy from rich.console import Console
lazy from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from .text import format_single_line

DISPLAY_DELAY_SECONDS = 0.5

type ProgressCallback = Callable[[int, int], None]


@contextmanager
def show_progress(title: str) -> Iterator[ProgressCallback]:
    """Yield a callback that takes the completed and total counts. The bar is shown only if stderr is a terminal."""
    display_time = time.monotonic() + DISPLAY_DELAY_SECONDS
    update_bar: ProgressCallback | None = None

    def update_progress(completed: int, total: int) -> None:
        nonlocal update_bar
        if not update_bar and completed < total and time.monotonic() >= display_time and sys.stderr.isatty():
            update_bar = stack.enter_context(_open_progress_bar(title))
        if update_bar:
            update_bar(completed, total)

    with ExitStack() as stack:
        yield update_progress


@contextmanager
def _open_progress_bar(title: str) -> Iterator[ProgressCallback]:
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,  # it would start a thread, which is unsafe because the checks fork
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task_id = bar.add_task(format_single_line(title), total=None)
        yield lambda completed, total: bar.update(task_id, completed=completed, total=total, refresh=True)
