"""Assemble the server from its command-line options, and run it."""

import os
import re
import secrets
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ...audit.workspace import open_workspace
from ...config_files import read_text
from ...errors import UpkeepError, UsageError
from ...host.chat.feishu import FeishuChat
from ...host.chat.speech import Transcriber
from ...host.chat.telegram import TelegramChat
from ...host.credential_store import format_credential_hint, get_credential
from ...host.github.client import GitHubClient
from ...host.locks import LockHeldError, acquire_lock
from ...host.paths import create_private_directory, reject_symlink, write_atomically
from . import web, workers
from .chat_commands import ChatCommandHandler
from .context import SERVER_SECRETS, ServedRepository, ServerContext
from .dashboard import SECONDS_PER_DAY, Dashboard
from .job_queue import LANES, JobQueue

MIN_TOKEN_LENGTH = 16


@dataclass(frozen=True)
class ChatOptions:
    """The chat options of `upkeep serve`."""

    telegram_users: Sequence[int]
    telegram_api: str
    transcribe_endpoint: str | None
    transcribe_model: str
    feishu_users: Sequence[str]
    feishu_chats: Sequence[str]
    feishu_app: str | None
    feishu_api: str
    feishu_interval: float


def get_page_token(queue_directory: Path) -> str:
    """Return the dashboard's token: the configured one, or one that is generated once in `queue_directory`."""
    token_path = reject_symlink(queue_directory / "page-token")
    token = get_credential("page")
    if not token:
        with acquire_lock(create_private_directory(queue_directory) / "page-token.lock", timeout=5):
            if not token_path.exists():
                write_atomically(token_path, secrets.token_urlsafe(32).encode(), 0o600)
        token = read_text(token_path).strip()
    if len(token) < MIN_TOKEN_LENGTH:
        raise UsageError(f"The page token is too short. Use at least {MIN_TOKEN_LENGTH} characters.")
    return token


def format_url(host: str, port: int) -> str:
    if ":" in host:  # an IPv6 address
        host = f"[{host}]"
    return f"http://{host}:{port}/"


def run_server(
    repository_paths: Sequence[Path],
    flags: Mapping[str, Any],
    job_options: workers.JobOptions,
    chat_options: ChatOptions,
    address: tuple[str, int],
    queue_directory: Path,
    print_line: Callable[[str], None],
) -> None:
    """Serve `repository_paths` on `address`, a host and a port, until Ctrl-C or SIGTERM."""
    credentials = {name: get_credential(name) for name in SERVER_SECRETS}
    credentials["page"] = get_page_token(queue_directory)
    repositories = _open_repositories(repository_paths, flags, print_line, has_webhook=bool(credentials["webhook"]))
    with ExitStack() as resources:
        try:
            resources.enter_context(acquire_lock(create_private_directory(queue_directory) / "serve.lock", timeout=1))
        except LockHeldError:
            remedy = "Add each repository to that server with --repo, or give this one another --queue."
            raise UsageError(f"Another server has the queue in {queue_directory}. {remedy}") from None
        queue = JobQueue(queue_directory / "queue.sqlite")
        context = ServerContext(repositories, queue, print_line, list(credentials.values()))
        chat_handlers = list(_create_chat_handlers(context, chat_options, credentials))
        context.chats = {handler.chat.name: handler.chat for handler in chat_handlers}
        dashboard = Dashboard(context, queue_directory / "reports")
        application = web.WebApplication(context, dashboard, credentials["page"], credentials["webhook"])
        host, port = address
        listener = resources.enter_context(web.create_listener(host, port))
        _print_startup_summary(context, format_url(host, listener.getsockname()[1]))
        # No cleanup is needed: job processes exit with the server, and the next server requeues their jobs.
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
        _start_threads(context, job_options, chat_handlers)
        web.serve_http(application, listener)


def _print_startup_summary(context: ServerContext, url: str) -> None:
    names = ", ".join(repository.name for repository in context.repositories)
    github_names = ", ".join(repository.github.name for repository in context.repositories if repository.github)
    context.print_line(f"Serving {names} at {url}")
    context.print_line("To open the page: upkeep serve link, with any --host, --port and --queue that you gave here")
    context.print_line(f"Webhook: {github_names or 'off'}. Chat: {', '.join(context.chats) or 'off'}.")


def _start_threads(
    context: ServerContext, job_options: workers.JobOptions, chat_handlers: Sequence[ChatCommandHandler]
) -> None:
    """Start a worker thread for each lane of each repository, and a polling thread for each chat service."""
    actions: list[Callable[[], None]] = [
        partial(workers.process_next_job, context, repository, f"{lane} {repository.root}", job_options)
        for repository in context.repositories
        for lane in sorted(set(LANES.values()))
    ]
    actions += [handler.poll_messages for handler in chat_handlers]
    for action in actions:
        threading.Thread(target=context.run_forever, args=(action,), daemon=True).start()


def _open_repositories(
    paths: Sequence[Path], flags: Mapping[str, Any], print_line: Callable[[str], None], has_webhook: bool
) -> list[ServedRepository]:
    """Return the repository at each of `paths`. Their settings files are not read here, but by each job."""
    repositories: list[ServedRepository] = []
    has_backend = False
    for path in paths:
        workspace = open_workspace(path.absolute(), flags, "serve", read_repository_settings=False)
        has_backend = bool(workspace.settings.backend or workspace.settings.profile)
        try:
            github = GitHubClient(workspace.git) if has_webhook else None
        except UpkeepError as error:
            github = None
            print_line(f"No webhook for {workspace.root.name}. {error}")
        repository = ServedRepository(workspace.root, workspace.run_state.directory, github)
        for other in repositories:
            _require_distinct(other, repository)
        repositories.append(repository)
    if not has_backend:
        print_line("No --backend was given, so jobs that need a model will fail.")
    return repositories


def _require_distinct(first: ServedRepository, second: ServedRepository) -> None:
    """Raise `UsageError` if the repositories have the same name, state directory or GitHub repository."""
    pair = f"{first.root} and {second.root}"
    if first.name.lower() == second.name.lower():
        raise UsageError(f"{pair} have the same name. Rename one directory, or omit it.")
    if first.state_directory == second.state_directory:
        raise UsageError(f"{pair} would share {second.state_directory}. Omit --state, or serve only one.")
    if first.github and second.github and first.github.name.lower() == second.github.name.lower():
        raise UsageError(f"{pair} are both {second.github.name}. Unset GITHUB_REPOSITORY, or serve only one.")


def _create_chat_handlers(
    context: ServerContext, options: ChatOptions, credentials: Mapping[str, str]
) -> Iterator[ChatCommandHandler]:
    """Yield a handler for each chat service that `options` enables."""

    def require_credential(name: str, pattern: str) -> str:
        if not re.fullmatch(pattern, credentials[name], re.ASCII):
            problem = "malformed" if credentials[name] else "not set"
            raise UsageError(f"The {name} secret is {problem}. {format_credential_hint(name)}")
        return credentials[name]

    if options.telegram_users:
        telegram = TelegramChat(options.telegram_api, require_credential("telegram", r"\d+:[\w-]+"))
        transcription_key = require_credential("transcription", "[!-~]*")
        transcriber = None
        if options.transcribe_endpoint:
            transcriber = Transcriber(options.transcribe_endpoint, options.transcribe_model, transcription_key)
        yield ChatCommandHandler(context, telegram, set(map(str, options.telegram_users)), transcriber)
    elif credentials["telegram"]:
        context.print_line("Telegram is off, since no --telegram-user was given.")
    if options.feishu_users or options.feishu_chats or options.feishu_app:
        if not (options.feishu_users and options.feishu_chats and options.feishu_app):
            raise UsageError("Feishu needs all of --feishu-app, --feishu-chat and --feishu-user.")
        since = max(float(context.queue.get_metadata("created")), time.time() - SECONDS_PER_DAY)
        app_secret = require_credential("feishu", r"\S+")
        feishu = FeishuChat(
            options.feishu_api, options.feishu_app, app_secret, options.feishu_chats, since, options.feishu_interval
        )
        yield ChatCommandHandler(context, feishu, options.feishu_users)
