"""Install, list and remove the scheduled jobs of all of a user's repositories."""

import shutil
from contextlib import suppress
from pathlib import Path

from ...errors import UpkeepError
from ...host.locks import acquire_lock, is_lock_held
from ...host.paths import create_private_directory
from ...host.versioned_files import read_record, write_record
from .execution import EXIT_STATUS_FILE, LOCK_FILE
from .job import ScheduledJob, get_schedules_directory
from .schedulers import SCHEDULERS

JOB_FILE = "job.json"
VERSION = 1


def _read_job(path: Path) -> ScheduledJob:
    return read_record(path, ScheduledJob, VERSION, "Delete it, and reinstall that schedule.")


def list_jobs() -> list[ScheduledJob]:
    return [_read_job(path) for path in sorted(get_schedules_directory().glob(f"*/{JOB_FILE}"))]


def install_job(job: ScheduledJob) -> None:
    """Add `job`, or replace the job that has its id. If installation fails, roll back."""
    scheduler = SCHEDULERS[job.scheduler]
    record_path = get_schedules_directory() / job.id / JOB_FILE
    scheduler.render_files(job)  # validates the job before anything changes
    with acquire_lock(create_private_directory(get_schedules_directory()) / "lock", timeout=60):
        previous_job = _read_job(record_path) if record_path.exists() else None
        create_private_directory(record_path.parent)
        try:
            scheduler.install_job(job)
            if previous_job and previous_job.scheduler != job.scheduler:
                SCHEDULERS[previous_job.scheduler].remove_job(previous_job)
            write_record(record_path, job, VERSION)
        except UpkeepError, OSError:
            with suppress(UpkeepError, OSError):
                if previous_job and previous_job.scheduler == job.scheduler:
                    scheduler.install_job(previous_job)
                else:
                    scheduler.remove_job(job)
            raise


def remove_job(job: ScheduledJob) -> None:
    """Uninstall `job`, and delete its directory unless it is running."""
    with acquire_lock(get_schedules_directory() / "lock", timeout=60):
        SCHEDULERS[job.scheduler].remove_job(job)
        job_directory = get_schedules_directory() / job.id
        (job_directory / JOB_FILE).unlink(missing_ok=True)
        if not is_lock_held(job_directory / LOCK_FILE):
            shutil.rmtree(job_directory)


def get_job_state(job: ScheduledJob) -> str:
    """Return "running", "scheduled", "inactive", or "unknown" if the scheduler cannot be queried."""
    if is_lock_held(get_schedules_directory() / job.id / LOCK_FILE):
        return "running"
    with suppress(UpkeepError):
        return "scheduled" if SCHEDULERS[job.scheduler].is_active(job) else "inactive"
    return "unknown"


def get_last_run(job: ScheduledJob) -> tuple[float, str] | None:
    """Return the time at which `job` last started or exited, and its exit status. Return None if it never ran."""
    path = get_schedules_directory() / job.id / EXIT_STATUS_FILE
    return (path.stat().st_mtime, path.read_text("utf-8", "replace")) if path.exists() else None
