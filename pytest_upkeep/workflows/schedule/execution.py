"""Execute one run of a scheduled job: its lock, log, environment and exit status."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ...audit.workspace import open_workspace
from ...errors import UpkeepError
from ...host.locks import LockHeldError, acquire_lock
from ...host.notifications import sender
from ...host.notifications.outbox import get_outbox_path
from ...host.paths import create_private_directory, reject_symlink, write_atomically
from .job import get_schedules_directory, read_env_file
lazy from ...plugin.notifications import notify_failure

LOCK_FILE = "run.lock"
LOG_FILE = "last.log"
EXIT_STATUS_FILE = "ending"
REPOSITORY_LOCK_TIMEOUT = 6 * 3600  # seconds to wait for another run in the repository
NOTIFICATION_TIMEOUT = 600  # seconds to wait for another notification sender


@contextmanager
def acquire_job(job_id: str) -> Iterator[Path | None]:
    """Lock the job, redirect output to its log and yield its directory. Yield None if it is already running."""
    job_directory = create_private_directory(create_private_directory(get_schedules_directory()) / job_id)
    with ExitStack() as resources:
        try:
            # `upkeep schedule list` holds the lock briefly when it probes it.
            resources.enter_context(acquire_lock(job_directory / LOCK_FILE, timeout=0.1))
        except LockHeldError:
            yield None
            return
        resources.enter_context(_redirect_output(job_directory / LOG_FILE))
        write_atomically(job_directory / EXIT_STATUS_FILE, b"not ended")
        yield job_directory
    if get_outbox_path().exists():
        # Send in this process: systemd kills a service's remaining processes, including a detached sender.
        with suppress(UpkeepError, OSError):
            sender.run_sender(lock_timeout=NOTIFICATION_TIMEOUT)


def record_exit(job_directory: Path, exit_code: int) -> None:
    write_atomically(job_directory / EXIT_STATUS_FILE, f"exit {exit_code}".encode())


@contextmanager
def _redirect_output(log_path: Path) -> Iterator[None]:
    """Rotate `log_path`, and redirect the stdout and stderr file descriptors to it."""
    if reject_symlink(log_path).exists():
        log_path.replace(log_path.with_name("previous.log"))
    duplicates = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with log_path.open("ab") as file:
        for descriptor in duplicates:
            os.dup2(file.fileno(), descriptor)
    try:
        yield
    finally:
        sys.stdout.flush()
        for descriptor, duplicate in duplicates.items():
            os.dup2(duplicate, descriptor)
            os.close(duplicate)


def restore_environment(working_directory: Path, env_file: Path | None) -> None:
    """Load `env_file`, and change to `working_directory`, where the job was installed."""
    if env_file:
        os.environ.update(read_env_file(env_file))
    os.environ.setdefault("UPKEEP_LOCK_WAIT", str(REPOSITORY_LOCK_TIMEOUT))
    bus_socket = Path(f"/run/user/{os.getuid()}/bus")
    if bus_socket.exists():  # the keyring needs D-Bus, and cron does not set its address
        os.environ.setdefault("DBUS_SESSION_BUS_ADDRESS", f"unix:path={bus_socket}")
    os.chdir(working_directory)


def notify_job_failure(working_directory: Path, command: str, reason: str) -> None:
    """Send a failure notification for `command`, which exited without a report.

    The repository's settings are not read, since they may be the cause.
    """
    with (
        suppress(UpkeepError, OSError),
        open_workspace(working_directory, command=command, read_repository_settings=False) as workspace,
    ):
        notify_failure(reason, workspace.settings, workspace.root, workspace.run_state)
