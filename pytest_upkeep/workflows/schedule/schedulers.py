"""Adapters that install and remove jobs with systemd, launchd and cron."""

import os
import plistlib
import re
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path
from typing import Protocol

from ...errors import UpkeepError, UsageError
from ...host.paths import write_atomically
from .job import ScheduledJob
from .recurrence import WEEKDAYS

MAX_CRON_COMMAND_BYTES = 990  # cron rejects or truncates a command of 1,000 bytes
_SAFE_ARGUMENT = re.compile(r"[\w/=:.,-]+", re.ASCII)  # needs no quoting


class SystemScheduler(Protocol):
    install_note: str  # printed after a job is installed

    def render_files(self, job: ScheduledJob) -> dict[str, str]:
        """Return the text to install, by destination. Raise `UsageError` if `job` cannot be scheduled."""

    def install_job(self, job: ScheduledJob) -> None: ...

    def remove_job(self, job: ScheduledJob) -> None: ...

    def is_active(self, job: ScheduledJob) -> bool: ...


def _run_command(*argv: str, stdin: bytes = b"", check: bool = True) -> subprocess.CompletedProcess[bytes]:
    if not shutil.which(argv[0]):
        raise UpkeepError(f"{argv[0]} is not on PATH. Install it, or choose another scheduler with --with.")
    try:
        env = os.environ | {"LC_ALL": "C"}
        result = subprocess.run(argv, input=stdin, env=env, capture_output=True, timeout=30, check=False)
    except subprocess.TimeoutExpired:
        raise UpkeepError(f"`{' '.join(argv)}` timed out after 30 s. Try running it manually.") from None
    if check and result.returncode:
        raise _create_command_error(result)
    return result


def _create_command_error(result: subprocess.CompletedProcess[bytes]) -> UpkeepError:
    reason = result.stderr.decode(errors="replace").strip().rstrip(".") or f"exit status {result.returncode}"
    command = " ".join(result.args)
    return UpkeepError(f"`{command}` failed: {reason}. Fix that, or choose another scheduler with --with.")


def _write_files(files: dict[str, str]) -> None:
    for path, text in files.items():
        write_atomically(Path(path), text.encode(), 0o600)


def _format_time_field(numbers: tuple[int, ...], width: int = 1) -> str:
    """Join `numbers` with commas, each zero-padded to `width`. An empty field becomes a wildcard."""
    return ",".join(f"{number:0{width}}" for number in numbers) or "*"


class SystemdScheduler:
    install_note = "To run it while you are logged out: loginctl enable-linger"

    def _get_unit_paths(self, job: ScheduledJob) -> tuple[Path, Path]:
        unit_directory = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd/user"
        return unit_directory / f"{job.id}.service", unit_directory / f"{job.id}.timer"

    def _quote_argument(self, argument: str) -> str:
        if _SAFE_ARGUMENT.fullmatch(argument):
            return argument
        escaped = argument.translate(str.maketrans({'"': r"\"", "\\": r"\\", "%": "%%", "$": "$$"}))
        return f'"{escaped}"'

    def render_files(self, job: ScheduledJob) -> dict[str, str]:
        service_path, timer_path = self._get_unit_paths(job)
        minutes, hours, days = job.recurrence
        day_names = ",".join(WEEKDAYS[day][:3].title() for day in days)
        calendar = f"{day_names} *-*-* {_format_time_field(hours, 2)}:{_format_time_field(minutes, 2)}".strip()
        command = " ".join(map(self._quote_argument, job.argv))
        unit_section = f"[Unit]\nDescription={job.id}\n\n"
        service_section = f"[Service]\nType=oneshot\nExecStart={command}\n"
        timer_sections = f"[Timer]\nOnCalendar={calendar}\nPersistent=true\n\n[Install]\nWantedBy=timers.target\n"
        return {str(service_path): unit_section + service_section, str(timer_path): unit_section + timer_sections}

    def install_job(self, job: ScheduledJob) -> None:
        _write_files(self.render_files(job))
        _run_command("systemctl", "--user", "daemon-reload")
        _run_command("systemctl", "--user", "enable", f"{job.id}.timer")
        _run_command("systemctl", "--user", "restart", f"{job.id}.timer")

    def remove_job(self, job: ScheduledJob) -> None:
        service, timer = self._get_unit_paths(job)
        for path in (timer.parent / "timers.target.wants" / timer.name, timer, service):
            path.unlink(missing_ok=True)
        if shutil.which("systemctl"):  # errors are ignored: without a user manager, no timer is running
            _run_command("systemctl", "--user", "stop", timer.name, check=False)
            _run_command("systemctl", "--user", "daemon-reload", check=False)

    def is_active(self, job: ScheduledJob) -> bool:
        return not _run_command("systemctl", "--user", "is-active", f"{job.id}.timer", check=False).returncode


class LaunchdScheduler:
    install_note = "It runs while you are logged in."

    def _get_plist_path(self, job: ScheduledJob) -> Path:
        return Path.home() / f"Library/LaunchAgents/{job.id}.plist"

    def render_files(self, job: ScheduledJob) -> dict[str, str]:
        fields = {
            key: values for key, values in zip(("Minute", "Hour", "Weekday"), job.recurrence, strict=True) if values
        }
        intervals = [dict(zip(fields, combination, strict=True)) for combination in product(*fields.values())]
        agent = {"Label": job.id, "ProgramArguments": job.argv, "StartCalendarInterval": intervals}
        return {str(self._get_plist_path(job)): plistlib.dumps(agent).decode()}

    def install_job(self, job: ScheduledJob) -> None:
        self.remove_job(job)
        _write_files(self.render_files(job))
        _run_command("launchctl", "bootstrap", f"gui/{os.getuid()}", str(self._get_plist_path(job)))

    def remove_job(self, job: ScheduledJob) -> None:
        if shutil.which("launchctl") and self.is_active(job):
            _run_command("launchctl", "bootout", f"gui/{os.getuid()}/{job.id}")
        self._get_plist_path(job).unlink(missing_ok=True)

    def is_active(self, job: ScheduledJob) -> bool:
        return not _run_command("launchctl", "print", f"gui/{os.getuid()}/{job.id}", check=False).returncode


class CronScheduler:
    install_note = "cron skips runs that are due while the machine is asleep."

    def _quote_argument(self, argument: str) -> str:
        r"""Quote `argument` for cron and the shell.

        Cron implementations differ on `\%` and `\\`, so a % goes outside the quotes, and backslashes are separated.
        """
        if _SAFE_ARGUMENT.fullmatch(argument):
            return argument
        escaped = argument.translate({ord("'"): "'\"'\"'", ord("\\"): "\\''", ord("%"): r"'\%'"})
        return f"'{escaped}'"

    def render_files(self, job: ScheduledJob) -> dict[str, str]:
        minutes, hours, days = job.recurrence
        command = f"{' '.join(map(self._quote_argument, job.argv))} # {job.id}"
        size = len(command.encode())
        if size > MAX_CRON_COMMAND_BYTES:
            remedy = "Shorten the command, or set PATH in a file given with --env-file."
            raise UsageError(
                f"The cron command would be {size:,} bytes, and the limit is {MAX_CRON_COMMAND_BYTES}. {remedy}"
            )
        schedule = f"{_format_time_field(minutes)} {_format_time_field(hours)} * * {_format_time_field(days)}"
        return {"crontab": f"{schedule} {command}\n"}

    def _read_crontab(self) -> list[bytes]:
        """Return the crontab's lines, as bytes, so that the user's own lines are written back unchanged."""
        result = _run_command("crontab", "-l", check=False)
        if result.returncode and not re.search(rb"no crontab for|can't open .*No such file", result.stderr):
            raise _create_command_error(result)
        if not result.stdout:
            return []
        return [line + b"\n" for line in result.stdout.removesuffix(b"\n").split(b"\n")]

    def _is_job_entry(self, job: ScheduledJob, line: bytes) -> bool:
        return line.rstrip().endswith(f" # {job.id}".encode())

    def _replace_entry(self, job: ScheduledJob, entry: str) -> None:
        """Replace the crontab line of `job` with `entry`, which is empty to remove it."""
        old_lines = self._read_crontab()
        new_crontab = b"".join(line for line in old_lines if not self._is_job_entry(job, line)) + entry.encode()
        if new_crontab != b"".join(old_lines):
            _run_command("crontab", "-", stdin=new_crontab)

    def install_job(self, job: ScheduledJob) -> None:
        self._replace_entry(job, self.render_files(job)["crontab"])

    def remove_job(self, job: ScheduledJob) -> None:
        if shutil.which("crontab"):
            self._replace_entry(job, "")

    def is_active(self, job: ScheduledJob) -> bool:
        return any(
            self._is_job_entry(job, line) and not line.lstrip().startswith(b"#") for line in self._read_crontab()
        )


SCHEDULERS: dict[str, SystemScheduler] = {
    "systemd": SystemdScheduler(),
    "launchd": LaunchdScheduler(),
    "cron": CronScheduler(),
}


def get_default_scheduler() -> str:
    if sys.platform == "darwin":
        return "launchd"
    return "systemd" if os.path.isdir("/run/systemd/system") else "cron"
