"""`upkeep schedule`."""

import shlex
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path

import click

from ..errors import UpkeepError, UsageError, suggest_close_match
from ..flags import FLAGS
from ..host.git import Git
from ..workflows.schedule import execution, registry
from ..workflows.schedule.job import ScheduledJob, build_job_id, build_scheduled_argv, get_schedules_directory
from ..workflows.schedule.recurrence import parse_recurrence
from ..workflows.schedule.schedulers import SCHEDULERS, get_default_scheduler
from .main import EXIT_INTERRUPTED, dispatch_command, run_with_error_handling, upkeep
from .options import json_option
from .output import RecordPrinter, format_timestamp, print_line

_WRAPPER_CONTEXT_SETTINGS = {"allow_interspersed_args": False}  # options after COMMAND belong to COMMAND
_command_argument = click.argument("command", nargs=-1, required=True)


@click.group("schedule")
def schedule_group() -> None:
    """Schedule an upkeep command in this repository, with systemd, launchd or cron."""


def _validate_command(command: tuple[str, ...]) -> str:
    """Parse `command`, so that a usage error is reported at installation, and return its name, such as `pr-review`."""
    context = click.Context(upkeep, info_name="upkeep")
    arguments = list(command)
    names = []
    while isinstance(context.command, click.Group):
        if not arguments or arguments[0].startswith("-"):
            raise UsageError(f"`{context.command_path}` needs a subcommand. See `{context.command_path} --help`.")
        name, subcommand, arguments = context.command.resolve_command(context, arguments)
        if not name or not subcommand or name == "schedule":
            raise UsageError("A schedule cannot run `upkeep schedule`. Pass another command, such as `audit`.")
        names.append(name)
        context = click.Context(subcommand, context, name, **subcommand.context_settings)
    context.command.parse_args(context, arguments)
    if names == ["audit"]:
        _validate_audit_flags(arguments)
    return "-".join(names)


def _validate_audit_flags(arguments: list[str]) -> None:
    """Reject unknown `--upkeep-` options and misspellings of `FLAGS`. Any other option may be pytest's."""
    for argument in arguments:
        if not argument.startswith("--"):
            continue
        option = argument.partition("=")[0]
        has_prefix = option.startswith("--upkeep-")
        prefix = "--upkeep-" if has_prefix else "--"
        if option.removeprefix(prefix) in FLAGS:
            continue
        suggestion = suggest_close_match(option, (prefix + flag for flag in FLAGS), min_similarity=0.85)
        if suggestion or has_prefix:
            raise UsageError(f"`upkeep audit` has no option {option}.{suggestion}")


def _with_job(function: Callable[[ScheduledJob, bool], None]) -> Callable[..., None]:
    """Add the options that define a job, and call `function` with the job and whether `--name` was passed."""

    @click.option("--every", default="day", show_default=True, help="15m, 6h, hour, day, weekday, week, or mon,thu")
    @click.option("--at", default="03:00", show_default=True, metavar="HH:MM", help="local time; intervals start here")
    @click.option("--with", "scheduler", type=click.Choice(list(SCHEDULERS)), help="default: the platform's scheduler")
    @click.option("--name", help="distinguishes a repository's schedules (default: the command's name)")
    @click.option(
        "--env-file",
        type=click.Path(path_type=Path, dir_okay=False),
        help='a private file of NAME = "value" lines, read at each run; for secrets where there is no keyring',
    )
    @_command_argument
    @wraps(function)
    def wrapper(
        every: str, at: str, scheduler: str | None, name: str | None, env_file: Path | None, command: tuple[str, ...]
    ) -> None:
        parse_recurrence(every, at)
        if len(command) > 1 and command[0] == "upkeep":
            command = command[1:]
        default_name = _validate_command(command)
        job_name = name or default_name
        root = Git(Path.cwd()).root
        job_id = build_job_id(root, job_name)
        argv, omitted_secrets = build_scheduled_argv(job_id, command, root, env_file)
        scheduler = scheduler or get_default_scheduler()
        function(ScheduledJob(job_id, job_name, str(root), scheduler, every, at, command, tuple(argv)), bool(name))
        if omitted_secrets:
            remedy = "Store what it needs in the keyring, with `upkeep secret set`, or in a file passed as --env-file."
            variables = ", ".join(omitted_secrets)
            click.echo(f"A schedule stores no secret, so it runs without {variables}. {remedy}", err=True)

    return wrapper


@schedule_group.command("print", context_settings=_WRAPPER_CONTEXT_SETTINGS)
@_with_job
def print_job(job: ScheduledJob, has_explicit_name: bool) -> None:
    """Print what `install` would write, and change nothing."""
    files = SCHEDULERS[job.scheduler].render_files(job)
    if len(files) > 1:
        sections = [f"# {Path(path).name}\n{text}" for path, text in files.items()]
    else:
        sections = list(files.values())
    click.echo("\n".join(sections), nl=False)


@schedule_group.command("install", context_settings=_WRAPPER_CONTEXT_SETTINGS)
@_with_job
def install_job(job: ScheduledJob, has_explicit_name: bool) -> None:
    """Run `upkeep COMMAND` in this directory, on a schedule. Options for the schedule come before COMMAND."""
    existing = next((installed for installed in registry.list_jobs() if installed.id == job.id), None)
    if existing and existing.arguments != job.arguments and not has_explicit_name:
        remedy = f"Replace it with --name={job.name}, or keep both with another --name."
        raise UsageError(f"The schedule {job.name!r} already runs `upkeep {shlex.join(existing.arguments)}`. {remedy}")
    registry.install_job(job)
    action = "Replaced" if existing else "Installed"
    print_line(f"{action} {job.name}: {job.scheduler} runs it {_format_schedule(job)}.")
    print_line(f"Its output goes to {_get_log_path(job)}")
    print_line(SCHEDULERS[job.scheduler].install_note)


def _format_schedule(job: ScheduledJob) -> str:
    preposition = "at" if len(job.recurrence.hours) == 1 else "from"
    return f"every {job.every} {preposition} {job.at}"


def _get_log_path(job: ScheduledJob) -> Path:
    return get_schedules_directory() / job.id / execution.LOG_FILE


def _list_repository_jobs() -> list[ScheduledJob]:
    root = str(Git(Path.cwd()).root)
    return [job for job in registry.list_jobs() if job.root == root]


@schedule_group.command("list")
@click.option("--all", "all_repositories", is_flag=True, help="include the schedules of every repository")
@json_option
def list_jobs(all_repositories: bool, as_json: bool) -> None:
    """List this repository's schedules, and the result of each one's last run."""
    jobs = registry.list_jobs() if all_repositories else _list_repository_jobs()
    columns = ("id" if all_repositories else "name", "command", "when", "scheduler", "state", "last")
    RecordPrinter(as_json).print_records(
        [_serialize_job(job) for job in jobs],
        [column.capitalize() for column in columns],
        lambda record: [record[column] for column in columns],
        "Nothing is scheduled. Try `upkeep schedule install audit`.",
    )


def _serialize_job(job: ScheduledJob) -> dict[str, str]:
    last_result = ""
    if last_run := registry.get_last_run(job):
        timestamp, result = last_run
        last_result = f"{format_timestamp(timestamp)}, {result}"
    return {
        "id": job.id,
        "name": job.name,
        "repository": job.root,
        "command": shlex.join(job.arguments),
        "when": _format_schedule(job),
        "scheduler": job.scheduler,
        "state": registry.get_job_state(job),
        "last": last_result,
        "log": str(_get_log_path(job)),
    }


@schedule_group.command("remove")
@click.argument("name")
def remove_job(name: str) -> None:
    """Remove a schedule, by its name in this repository, or from any directory by its id."""
    jobs = {job.id: job for job in registry.list_jobs()}
    if name not in jobs:
        jobs = {job.name: job for job in _list_repository_jobs()}
    if name not in jobs:
        suggestion = suggest_close_match(name, jobs)
        raise UsageError(f"There is no schedule {name!r} here.{suggestion} See `upkeep schedule list`.")
    registry.remove_job(jobs[name])
    print_line(f"Removed {name}.")


@schedule_group.command("run", hidden=True)
@click.argument("job_id", metavar="JOB")
@click.option("--in", "working_directory", required=True, type=Path)
@click.option("--env-file", type=Path)
@_command_argument
def run_job(job_id: str, working_directory: Path, env_file: Path | None, command: tuple[str, ...]) -> int:
    """Run COMMAND as JOB, and record its exit code. The scheduler calls this."""
    with execution.acquire_job(Path(job_id).name) as job_directory:
        if not job_directory:
            print_line(f"{job_id} is still running, so this run is skipped.")
            return 0
        exit_code = run_with_error_handling(partial(_run_scheduled_command, command, working_directory, env_file))
        execution.record_exit(job_directory, exit_code)
    if exit_code:
        print_line(f"{job_id} exited {exit_code}. See {job_directory / execution.LOG_FILE}")
    return exit_code


def _run_scheduled_command(command: tuple[str, ...], working_directory: Path, env_file: Path | None) -> int:
    """Return the exit code of `command`. Send a failure notification if it ends without a report."""
    try:
        execution.restore_environment(working_directory, env_file)
        exit_code = dispatch_command(command)
    except (UpkeepError, OSError, click.ClickException) as error:
        execution.notify_job_failure(working_directory, command[0], f"The scheduled run stopped: {error}")
        raise
    if exit_code > EXIT_INTERRUPTED:  # pytest's internal error, usage error, or no items collected
        message = f"The scheduled run exited {exit_code}. See `upkeep schedule list`."
        execution.notify_job_failure(working_directory, command[0], message)
    return exit_code
