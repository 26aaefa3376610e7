"""Parse and execute chat commands. Run control takes effect immediately; a command that needs a model is queued."""

import re
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from ...errors import UpkeepError, suggest_close_match
from ...host.chat.base import ChatMessage, ChatService
from ...report.text import escape_control_characters, format_single_line
from ..supervised import control
from .context import ServedRepository, ServerContext, describe_failure
from .job_queue import JobCommand, QueuedJob

MAX_ARGUMENT_LENGTH = 10_000  # characters
MAX_MESSAGE_AGE_SECONDS = 3600  # an older command may no longer be intended
MAX_LISTED_JOBS = 5
MAX_LOGGED_USERS = 1000  # bounds the memory that unauthorized senders can consume


class ChatCommandSpec(NamedTuple):
    metavar: str  # empty if the command takes no argument
    description: str


CHAT_COMMANDS = {
    "run": ChatCommandSpec("OBJECTIVE", "start a supervised run"),
    "tell": ChatCommandSpec("TEXT", "send the run an instruction"),
    "ask": ChatCommandSpec("QUESTION", "ask about the run"),
    "status": ChatCommandSpec("", "show the run's status"),
    "stop": ChatCommandSpec("", "stop the run"),
    "resume": ChatCommandSpec("", "resume the run"),
    "plan": ChatCommandSpec("", "show the run's plan"),
    "review": ChatCommandSpec("", "show the judge's last verdict"),
    "accept": ChatCommandSpec("", "accept the proposed objective"),
    "change": ChatCommandSpec("OBJECTIVE", "replace the proposed objective"),
    "reject": ChatCommandSpec("", "reject the proposed objective"),
    "queue": ChatCommandSpec("", "list the jobs"),
    "cancel": ChatCommandSpec("JOB", "cancel a waiting or running job"),
    "use": ChatCommandSpec("REPOSITORY", "select the repository"),
}
QUEUED_COMMANDS: dict[str, JobCommand] = {"run": "run", "ask": "ask", "resume": "resume"}


def _format_help() -> str:
    lines = []
    for command, spec in CHAT_COMMANDS.items():
        usage = f"/{command} {spec.metavar}".strip()
        lines.append(f"{usage}: {spec.description}")
    return "\n".join(lines)


def parse_command(text: str, *, is_transcript: bool = False) -> tuple[str, str]:
    """Split `text` into a command and its argument. In a transcript, punctuation after the command is ignored.

    Raises `UpkeepError` with the reply to send if `text` is a request for help or is not a valid command.
    """
    separator = r"[\s.,:;!?]*" if is_transcript else r"\s*"
    match = re.fullmatch(rf"/?(\w*){separator}(.*)", escape_control_characters(text).strip(), re.DOTALL)
    command, argument = (match[1].lower(), match[2]) if match else ("", "")
    if command in ("help", "start"):
        raise UpkeepError(_format_help())
    if command not in CHAT_COMMANDS:
        raise UpkeepError(f"Unknown command.{suggest_close_match(command, CHAT_COMMANDS)}\n{_format_help()}")
    metavar = CHAT_COMMANDS[command].metavar
    if metavar and not argument:
        raise UpkeepError(f"Send it as /{command} {metavar}.")
    if argument and not metavar:  # "accept, but only if…" must not count as /accept
        raise UpkeepError(f"Send /{command} alone.")
    if len(argument) > MAX_ARGUMENT_LENGTH:
        raise UpkeepError(f"The text is longer than {MAX_ARGUMENT_LENGTH:,} characters. Shorten it.")
    return command, argument


@dataclass
class ChatCommandHandler:
    """Executes the commands that `allowed_users` send on one chat service."""

    context: ServerContext
    chat: ChatService
    allowed_users: Collection[str]
    transcribe: Callable[[bytes], str] | None = None
    _ignored_users: set[str] = field(default_factory=set)

    def poll_messages(self) -> None:
        for message in self.chat.poll_messages():
            self.handle_message(message)

    def handle_message(self, message: ChatMessage) -> None:
        """Execute the command in `message` at most once, and reply with the result."""
        if not (message.is_direct or message.text.startswith("/")):  # in a group, other messages are conversation
            return
        if message.user_id not in self.allowed_users:
            self._log_unauthorized_user(message.user_id)
            return
        if self.context.queue.has_seen(self._get_deduplication_key(message)):
            return
        transcript_prefix = ""
        try:
            if time.time() - message.sent_at > MAX_MESSAGE_AGE_SECONDS:
                raise UpkeepError("Your message is over an hour old, and was ignored. Resend it if it still applies.")
            text = message.text
            if message.download_voice:
                text = self._transcribe_voice(message.download_voice)
                transcript_prefix = f"Heard: {text}\n\n"
            command, argument = parse_command(text, is_transcript=bool(message.download_voice))
            reply = self._execute_command(message, command, argument)
        except Exception as error:
            reply = describe_failure(error)
        self._mark_seen(message)
        self.context.send_reply(self.chat.name, message.chat_id, transcript_prefix + reply)

    def _log_unauthorized_user(self, user_id: str) -> None:
        """Log the first ignored message of `user_id`."""
        if user_id not in self._ignored_users and len(self._ignored_users) < MAX_LOGGED_USERS:
            self._ignored_users.add(user_id)
            self.context.log_message(f"Ignored {self.chat.name} user {user_id}, who is not listed.")

    def _get_deduplication_key(self, message: ChatMessage) -> str:
        return f"{self.chat.name} {message.id}"

    def _mark_seen(self, message: ChatMessage) -> None:
        self.context.queue.enqueue_jobs([self._get_deduplication_key(message)])

    def _transcribe_voice(self, download_voice: Callable[[], bytes]) -> str:
        if not self.transcribe:
            raise UpkeepError("Type the command, or start the server with --transcribe-endpoint.")
        return self.transcribe(download_voice())

    def _execute_command(self, message: ChatMessage, command: str, argument: str) -> str:
        """Execute or queue `command`, and return the reply."""
        if command == "resume":
            status = control.get_run_status(self._get_selected_repository(message).state_directory)
            if status and status.state == "running":
                return "It is already running."  # if queued, this command would undo the next /stop
        if command in QUEUED_COMMANDS:
            return self._enqueue_job(message, QUEUED_COMMANDS[command], argument, self._get_deduplication_key(message))
        self._mark_seen(message)  # before executing, so that a crash cannot cause a second execution
        match command:
            case "use":
                return self._select_repository(message, argument.rstrip("."))
            case "queue":
                jobs = self.context.queue.list_jobs(MAX_LISTED_JOBS)
                return "\n".join(map(self._format_job, jobs)) or "There are no jobs."
            case "cancel":
                return self._cancel_job(argument)
        return self._execute_run_command(message, command, argument)

    def _execute_run_command(self, message: ChatMessage, command: str, argument: str) -> str:
        """Execute a `command` that inspects or controls the selected repository's supervised run."""
        repository = self._get_selected_repository(message)
        state_directory = repository.state_directory
        match command:
            case "tell":
                status = control.send_message(state_directory, argument)
                if status.state == "running":
                    return f"Sent to the run, at {status.stage}."
                return "The run will receive it on /resume."
            case "stop":
                return f"Stopping the run, at {control.request_stop(state_directory).stage}."
            case "plan":
                plan = control.get_plan(state_directory)
                return "\n- ".join([plan.summary, *plan.todo]) if plan else "There is no plan yet."
            case "review":
                review = control.get_last_review(state_directory)
                return f"{review.stage}, {review.verdict}: {review.reason}" if review else "There is no review yet."
            case "accept" | "change":
                status = control.accept_proposal(state_directory, argument or None)
                if status.state == "running":
                    return "Accepted."
                return f"Accepted. {self._enqueue_job(message, 'resume', '')}"
            case "reject":
                control.reject_proposal(state_directory)
                return "Rejected."
        _, output = self.context.run_upkeep(repository, "status")
        return f"{repository.name}\n{output}"

    def _enqueue_job(self, message: ChatMessage, command: JobCommand, argument: str, *deduplication_keys: str) -> str:
        """Queue a job, and return the reply, which is empty for a duplicate."""
        repository = self._get_selected_repository(message)
        job = QueuedJob(repository.root, command, argument, self.chat.name, message.chat_id, message.user_id)
        queued_jobs = self.context.queue.enqueue_jobs(deduplication_keys, job)
        return f"Queued as job {queued_jobs[0].id}, in {repository.name}." if queued_jobs else ""

    def _cancel_job(self, argument: str) -> str:
        match = re.fullmatch(r"([0-9]{1,9})\.?", argument)
        job = self.context.queue.finish_job(int(match[1]), "cancelled") if match else None
        return self._format_job(job) if job else "No such job is waiting or running. /queue lists them."

    def _select_repository(self, message: ChatMessage, name: str) -> str:
        for repository in self.context.repositories:
            if repository.name.lower() == name.lower():
                self.context.queue.set_metadata(self._get_selection_key(message), repository.root)
                return f"Now using {repository.name}."
        raise self._create_selection_error()

    def _get_selected_repository(self, message: ChatMessage) -> ServedRepository:
        """Return the only repository, or the one that the sender selected with /use in this chat."""
        repositories = self.context.repositories
        selected_root = self.context.queue.get_metadata(self._get_selection_key(message))
        for repository in repositories:
            if repository.root == selected_root or len(repositories) == 1:
                return repository
        raise self._create_selection_error()

    def _get_selection_key(self, message: ChatMessage) -> str:
        return f"repository {self.chat.name} {message.chat_id} {message.user_id}"

    def _create_selection_error(self) -> UpkeepError:
        choices = "".join(f"\n/use {repository.name}" for repository in self.context.repositories)
        return UpkeepError(f"Choose a repository:{choices}")

    def _format_job(self, job: QueuedJob) -> str:
        argument = format_single_line(self.context.mask_secrets(job.argument), 80)
        return f"Job {job.id}, {job.state}, in {job.repository_name}: {job.command} {argument}"
