"""The state that the server's threads share: the repositories, the job queue, the chat services and the log."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...errors import UpkeepError
from ...host import secret_detection
from ...host.chat.base import ChatService
from ...host.crashes import report_crash
from ...host.credential_store import CREDENTIAL_VARIABLES
from ...host.github.client import GitHubClient
from ...host.paths import escape_path
from ...host.processes import ProcessLimits, run_process
from ...report.text import escape_control_characters, format_single_line
from .job_queue import JobQueue

SERVER_SECRETS = ("webhook", "page", "telegram", "feishu", "transcription")  # never passed to a job
# With -P, a file in the repository cannot shadow a module.
UPKEEP_COMMAND = (sys.executable, "-P", "-m", "pytest_upkeep")
MAX_OUTPUT_LENGTH = 6000  # characters of a command's output that are stored and sent
MAX_MESSAGE_LENGTH = 2000  # characters in one chat message
MAX_BACKOFF_SECONDS = 60


@dataclass(frozen=True)
class ServedRepository:
    """A repository that jobs run in. `github` is None if it receives no webhook deliveries."""

    path: Path
    state_directory: Path
    github: GitHubClient | None = None

    @property
    def name(self) -> str:
        return escape_path(self.path.name)

    @property
    def root(self) -> str:
        """`path`, escaped for display and for storage in the queue."""
        return escape_path(str(self.path))


def describe_failure(error: Exception) -> str:
    """Return the message of an expected `error`. For any other, write a crash report and return its summary."""
    return str(error) if isinstance(error, UpkeepError | OSError) else report_crash(error)


@dataclass
class ServerContext:
    repositories: Sequence[ServedRepository]
    queue: JobQueue
    print_line: Callable[[str], None]
    known_secrets: Sequence[str] = field(default=(), repr=False)
    chats: dict[str, ChatService] = field(default_factory=dict)  # by service name
    progress: dict[int, str] = field(default_factory=dict)  # the last output line of each running job, by id

    def mask_secrets(self, text: str) -> str:
        """Mask `known_secrets` and any detected secrets in `text`, and escape its control characters."""
        for secret in self.known_secrets:
            if secret:
                text = text.replace(secret, "XXXX")
        return secret_detection.mask_secrets(escape_control_characters(text))

    def log_message(self, text: str) -> None:
        line = format_single_line(self.mask_secrets(text), 2000)
        with suppress(OSError):  # the terminal may be closed
            self.print_line(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {line}")

    def run_upkeep(
        self, repository: ServedRepository, *arguments: str, limits: ProcessLimits | None = None
    ) -> tuple[int, str]:
        """Run `upkeep` in `repository`, and return its exit code and masked output. It is killed with the server."""
        secret_variables = {CREDENTIAL_VARIABLES[name] for name in SERVER_SECRETS}
        env = {name: value for name, value in os.environ.items() if name not in secret_variables}
        env |= {"UPKEEP_STATE": str(repository.state_directory), "COLUMNS": "1000", "PYTHONIOENCODING": "utf-8"}
        argv = [*UPKEEP_COMMAND, *arguments]
        result = run_process(argv, limits or ProcessLimits(math.inf), cwd=repository.path, env=env)
        output = self.mask_secrets(f"{result.stdout}{result.stderr}").strip()
        if len(output) > MAX_OUTPUT_LENGTH:
            output = f"…{output[-MAX_OUTPUT_LENGTH:]}"
        return result.exit_code, output

    def send_reply(self, service: str, chat_id: str, text: str) -> None:
        """Send `text` to a chat, masked and split into messages. A failure is logged."""
        text = self.mask_secrets(text)[: 2 * MAX_OUTPUT_LENGTH]
        with self.log_errors(f"A reply on {service} was not sent"):
            if service not in self.chats:
                raise UpkeepError("That service is no longer enabled.")
            for offset in range(0, len(text), MAX_MESSAGE_LENGTH):
                chunk = text[offset : offset + MAX_MESSAGE_LENGTH]
                if chunk.strip():
                    self.chats[service].send_message(chat_id, chunk)

    @contextmanager
    def log_errors(self, summary: str) -> Iterator[None]:
        """Suppress any exception from the block, and log it after `summary`."""
        try:
            yield
        except Exception as error:
            self.log_message(f"{summary}. {describe_failure(error)}")

    def run_forever(self, action: Callable[[], None]) -> None:
        """Call `action` in a loop, with exponential backoff after a failure. A repeated error is logged once."""
        backoff_seconds = 0
        last_message = ""
        while True:
            try:
                action()
            except Exception as error:  # if the thread died, the server would appear healthy and process nothing
                message = describe_failure(error)
                if message != last_message:
                    self.log_message(message)
                last_message = message
                backoff_seconds = min(2 * backoff_seconds + 1, MAX_BACKOFF_SECONDS)
                time.sleep(max(backoff_seconds, getattr(error, "retry_after", 0)))
            else:
                backoff_seconds = 0
                last_message = ""
