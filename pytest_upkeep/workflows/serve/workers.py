"""Run each queued job as an `upkeep` subprocess, and send the result to its requester."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...errors import UpkeepError
from ...host.github.text import sanitize_line
from ...host.processes import ProcessLimits
from ...report.text import format_single_line
from ..supervised import control
from ..supervised.journal import STOPPED_MESSAGE, list_run_directories
from .context import ServedRepository, ServerContext, describe_failure
from .job_queue import JobState, QueuedJob

GITHUB_SERVICE = "GitHub"
MAX_JOB_ATTEMPTS = 10  # the job itself may be what crashes the machine


class JobCancelledError(Exception):
    """The job was cancelled while its command was running."""


@dataclass(frozen=True)
class JobOptions:
    """Extra arguments for jobs, from the server's command line. A chat message or a comment cannot add to them."""

    pr_arguments: Sequence[str] = ()
    run_arguments: Sequence[str] = ()


def build_job_arguments(job: QueuedJob, repository: ServedRepository, options: JobOptions) -> list[str]:
    """Return the `upkeep` arguments that execute `job`."""
    match job.command:
        case "review" | "simplify":
            return ["pr", job.command, *options.pr_arguments, "--", job.argument]
        case "ask":
            return ["ask", "--", job.argument]
        case "resume":
            status = control.get_run_status(repository.state_directory)
            if status and status.recipe in ("janitor", "build", "goals"):
                return [status.recipe, "--resume"]
            return ["run", "--resume"]
    flags = ["--resume"] if _has_resumable_run(job, repository) else options.run_arguments
    # The newline prevents the objective from being interpreted as the path of a file to read.
    return ["run", *flags, "--", f"{job.argument}\n"]


def _has_resumable_run(job: QueuedJob, repository: ServedRepository) -> bool:
    """Return whether `job` started a run before the server restarted. Raise if the user has stopped that run."""
    if job.attempt_count <= 1:
        return False
    for run_directory in list_run_directories(repository.state_directory):
        if run_directory.read_status().started >= job.started and run_directory.read_journal().text == job.argument:
            if run_directory.has_stop_request():
                raise UpkeepError(STOPPED_MESSAGE)
            return True
    return False


def process_next_job(context: ServerContext, repository: ServedRepository, lane: str, options: JobOptions) -> None:
    """Wait for the next job in `lane`, execute it and report its result."""
    job = context.queue.claim_next_job(lane)
    if job.command == "react":
        _add_reaction(context, repository, job, "eyes")
        context.queue.finish_job(job.id, "passed")
        return
    context.log_message(f"Job {job.id} started: {job.command} in {repository.name}, for {job.user} on {job.service}")
    state, output = _execute_job(context, repository, job, options)
    if job.service == GITHUB_SERVICE and state != "cancelled":
        # This is idempotent, so it precedes `finish_job`: a crash in between repeats it instead of losing it.
        _report_to_github(context, repository, job, state, output)
    finished_job = context.queue.finish_job(job.id, state, output)
    context.log_message(f"Job {job.id} {finished_job.state if finished_job else 'cancelled'}")
    if finished_job and job.service != GITHUB_SERVICE:
        context.send_reply(job.service, job.reply_to, _format_job_result(finished_job, repository))


def _execute_job(
    context: ServerContext, repository: ServedRepository, job: QueuedJob, options: JobOptions
) -> tuple[JobState, str]:
    """Run the command of `job`, and return the job's final state and output."""

    def raise_if_cancelled() -> None:
        if not context.queue.get_unfinished_job(job.id):
            raise JobCancelledError

    def record_progress(line: str) -> None:
        context.progress[job.id] = format_single_line(context.mask_secrets(line), 300)

    if job.attempt_count > MAX_JOB_ATTEMPTS:
        return "failed", f"The server exited {MAX_JOB_ATTEMPTS} times during this job. Fix the cause, and resubmit it."
    try:
        limits = ProcessLimits(math.inf, on_tick=raise_if_cancelled, on_line=record_progress)
        arguments = build_job_arguments(job, repository, options)
        exit_code, output = context.run_upkeep(repository, *arguments, limits=limits)
    except JobCancelledError:
        return "cancelled", ""
    except Exception as error:
        return "failed", describe_failure(error)
    finally:
        context.progress.pop(job.id, None)
    if exit_code < 0:
        output += f"\nIt was terminated by signal {-exit_code}."
    return "failed" if exit_code else "passed", output


def _format_job_result(job: QueuedJob, repository: ServedRepository) -> str:
    """Return the chat reply for a finished `job`. Progress lines are omitted, since the dashboard shows them."""
    if job.command == "ask":
        return job.output
    summary = re.sub(r"(?m)^(\[[\w.-]+\] |…).*\n", "", job.output).strip()
    reply = f"Job {job.id} in {repository.name} has ended.\n{summary}"
    proposal = control.get_proposal(repository.state_directory)
    if proposal and proposal.state == "pending":
        return f"{reply}\n\nProposed next: {proposal.objective}\nSend /accept, /change OBJECTIVE or /reject."
    return reply


def _add_reaction(context: ServerContext, repository: ServedRepository, job: QueuedJob, reaction: str) -> None:
    with context.log_errors(f"Cannot add a reaction to comment {job.reply_to}"):
        if repository.github:
            repository.github.add_reaction(int(job.reply_to), reaction)


def _report_to_github(
    context: ServerContext, repository: ServedRepository, job: QueuedJob, state: JobState, output: str
) -> None:
    """React to the requesting comment, and post the reason if the pull request was refused.

    The command posts its own summary, but nothing when it refuses. Other failures must not be made public.
    """
    _add_reaction(context, repository, job, "+1" if state == "passed" else "confused")
    # Match only at the start: later output quotes the pull request and the model.
    refusal = re.match(r"failed +\.::upkeep\[admission\]\n +(.+)", output)
    if repository.github and refusal:
        with context.log_errors(f"Cannot post the refusal on pull request {job.argument}"):
            repository.github.upsert_comment(int(job.argument), f"serve {job.reply_to}", sanitize_line(refusal[1], 600))
