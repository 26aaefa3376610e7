"""Running a subprocess that may hang, produce unbounded output or leave descendants running."""

import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE
from typing import Literal, NamedTuple

MAX_OUTPUT_BYTES = 50_000_000
POLL_INTERVAL = 0.2  # seconds
EXIT_POLL_INTERVAL = 0.002  # seconds; used once both pipes are closed
READ_BYTES = 1 << 16

# The process group's leader blocks on a pipe that only this process holds. If this process dies, the leader reads EOF
# and kills the group.
_GROUP_LEADER_COMMAND = ("/bin/sh", "-c", "read _; kill -s KILL 0")

# "stalled": the idle timeout expired. "output_limit": the output exceeded `MAX_OUTPUT_BYTES`.
TerminationReason = Literal["exited", "timeout", "stalled", "output_limit"]


class ProcessResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str
    termination_reason: TerminationReason
    stalled_commands: tuple[str, ...] = ()  # after an idle timeout: the command lines of the leaf processes


class ProcessLimits:
    """The total and idle timeouts of one operation, in seconds from construction.

    `on_tick` is called several times a second, and may raise to abort. `on_line` receives each line of stdout.
    """

    def __init__(
        self,
        timeout: float,
        idle_timeout: float | None = None,
        on_tick: Callable[[], None] = lambda: None,
        on_line: Callable[[str], None] = lambda line: None,
    ) -> None:
        self.timeout = timeout
        self.idle_timeout = idle_timeout
        self.on_tick = on_tick
        self.on_line = on_line
        self.start_time = self._last_activity_time = self._next_tick_time = time.monotonic()

    def record_activity(self) -> None:
        """Restart the idle timeout."""
        self._last_activity_time = time.monotonic()

    def check_timeouts(self) -> TerminationReason | None:
        """Call `on_tick` if it is due, and return the timeout that has expired, if any."""
        now = time.monotonic()
        if now >= self._next_tick_time:
            self._next_tick_time = now + POLL_INTERVAL / 2
            self.on_tick()
        if now - self.start_time > self.timeout:
            return "timeout"
        if self.idle_timeout and now - self._last_activity_time > self.idle_timeout:
            return "stalled"
        return None


def run_process(
    argv: Sequence[str], limits: ProcessLimits, *, cwd: Path, env: Mapping[str, str], stdin: str = ""
) -> ProcessResult:
    """Run `argv` in a new process group. The group is killed on return, on an exception, and if this process dies."""
    with (
        subprocess.Popen(_GROUP_LEADER_COMMAND, stdin=PIPE, env={}, process_group=0) as leader,
        tempfile.TemporaryFile() as stdin_file,
    ):
        stdin_file.write(stdin.encode(errors="replace"))
        stdin_file.seek(0)
        with subprocess.Popen(
            argv, cwd=cwd, env=env, stdin=stdin_file, stdout=PIPE, stderr=PIPE, process_group=leader.pid
        ) as process:
            try:
                stdout, stderr, reason = _collect_output(process, limits)
                stalled_commands = tuple(_find_leaf_commands(process.pid)) if reason == "stalled" else ()
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(leader.pid, signal.SIGKILL)
                process.kill()  # it may have left the group
    return ProcessResult(
        process.returncode, stdout.decode(errors="replace"), stderr.decode(errors="replace"), reason, stalled_commands
    )


def _find_leaf_commands(pid: int) -> Iterator[str]:
    """Yield the command line of each childless process in the tree of `pid`. Yields nothing except on Linux."""
    with suppress(OSError):  # the process has just exited
        children_files = Path(f"/proc/{pid}/task").glob("*/children")
        child_pids = [int(child_pid) for file in children_files for child_pid in file.read_bytes().split()]
        for child_pid in child_pids:
            yield from _find_leaf_commands(child_pid)
        if not child_pids and (command_line := Path(f"/proc/{pid}/cmdline").read_bytes().strip(b"\0")):
            yield command_line.replace(b"\0", b" ").decode(errors="replace")


def _collect_output(
    process: subprocess.Popen[bytes], limits: ProcessLimits
) -> tuple[bytearray, bytearray, TerminationReason]:
    """Read stdout and stderr until `process` exits or exceeds a limit."""
    stdout, stderr = bytearray(), bytearray()
    line_start = 0  # the offset of the first byte that `on_line` has not received
    with selectors.DefaultSelector() as selector:
        for stream, buffer in ((process.stdout, stdout), (process.stderr, stderr)):
            if stream:
                selector.register(stream, selectors.EVENT_READ, buffer)
        while len(stdout) + len(stderr) <= MAX_OUTPUT_BYTES:
            if expired_timeout := limits.check_timeouts():
                return stdout, stderr, expired_timeout
            events = selector.select(POLL_INTERVAL if selector.get_map() else EXIT_POLL_INTERVAL)
            if not events and process.poll() is not None:
                return stdout, stderr, "exited"
            for key, _ in events:
                chunk = os.read(key.fd, READ_BYTES)
                if not chunk:
                    selector.unregister(key.fileobj)
                key.data.extend(chunk)
                limits.record_activity()
                if key.data is stdout and b"\n" in chunk:
                    last_newline = stdout.rindex(b"\n")
                    for line in stdout[line_start:last_newline].decode(errors="replace").split("\n"):
                        limits.on_line(line)
                    line_start = last_newline + 1
    return stdout, stderr, "output_limit"
