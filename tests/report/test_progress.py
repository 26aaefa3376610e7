import io
import sys
import threading

import pytest

from pytest_upkeep.report import progress


@pytest.mark.parametrize(
    ("is_tty", "delay_seconds", "is_displayed"), [(True, 0, True), (False, 0, False), (True, 60, False)]
)
def test_progress_is_shown_on_a_terminal_after_the_delay_without_a_thread(
    monkeypatch, is_tty, delay_seconds, is_displayed
):
    class FakeStream(io.StringIO):
        def isatty(self):
            return is_tty

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream := FakeStream())
    monkeypatch.setattr(progress, "DISPLAY_DELAY_SECONDS", delay_seconds)
    thread_count = threading.active_count()
    with progress.show_progress("[red]Checking") as update_progress:
        update_progress(3, 7)
        assert threading.active_count() == thread_count
    assert ("[red]Checking" in stream.getvalue() and "3/7" in stream.getvalue()) is is_displayed
