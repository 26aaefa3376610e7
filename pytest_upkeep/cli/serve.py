"""`upkeep serve`, with the subcommands `register` for the webhook and `link` for the live page."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import click
from click.core import ParameterSource

from ..directories import get_user_state_directory
from ..errors import UsageError, require_extra
from ..flags import format_flags
from ..host import http
from ..host.chat import feishu, telegram
from ..host.git import Git
from ..host.github.client import GitHubClient
from .options import LIMIT_FLAGS, MODEL_FLAGS, REPAIR_FLAGS, Callback, validate_check_options, with_flags
from .output import print_line
lazy from ..workflows.serve import server, webhook, workers

DIRECTORY = click.Path(file_okay=False, path_type=Path)
EXISTING_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)
PORT = click.IntRange(0, 65535)
POLL_INTERVAL = click.FloatRange(0.1, 600)
PLANNER_MODE = click.Choice(["off", "record", "auto"])


def _env_option(flag: str, name: str, metavar: str, help_text: str, **kwargs: Any) -> Callable[[Callback], Callback]:
    """Return an option that the variable `UPKEEP_<name>` can also set.

    No settings file can set it, so a repository cannot choose which users are authorised.
    """
    if "default" in kwargs:
        help_text += f" (default {kwargs['default']})"
    return click.option(f"--{flag}", name, metavar=metavar, help=help_text, envvar=f"UPKEEP_{name.upper()}", **kwargs)


def _validate_url(value: str) -> str:
    if not http.is_http_url(value):
        raise click.BadParameter("it is not an HTTP URL.")
    return value


def _with_server_options(function: Callback) -> Callback:
    for option in (
        _env_option("queue", "queue", "DIR", "the job queue's directory", type=DIRECTORY),
        _env_option("port", "port", "N", "the port; 0 selects a free one", type=PORT, default=8765),
        _env_option("host", "host", "ADDRESS", "the address to listen on", default="127.0.0.1"),
    ):
        function = option(function)
    return function


def _resolve_queue_directory(queue: Path | None) -> Path:
    return (queue or get_user_state_directory() / "serve").expanduser().absolute()


@click.group("serve", invoke_without_command=True, subcommand_metavar="[register URL | link]")
@click.option(
    "--repo", "repositories", metavar="DIR", type=EXISTING_DIRECTORY, multiple=True, help="a repository; repeatable"
)
@_with_server_options
@click.option("--repair", is_flag=True, help="let /review and /simplify push verified commits")
@click.option("--planner", type=PLANNER_MODE, default="off", help="the planner mode of /run (default off)")
@click.option("--no-check", is_flag=True, help="let /run work with no validation command")
@_env_option("telegram-user", "telegram_users", "ID", "an authorised user; repeatable", type=int, multiple=True)
@_env_option("telegram-api", "telegram_api", "URL", "the Bot API", type=_validate_url, default=telegram.DEFAULT_API_URL)
@_env_option("transcribe-endpoint", "transcribe_endpoint", "URL", "the API for voice messages", type=_validate_url)
@_env_option("transcribe-model", "transcribe_model", "NAME", "the transcription model", default="whisper-1")
@_env_option("feishu-user", "feishu_users", "OPEN_ID", "an authorised user; repeatable", multiple=True)
@_env_option("feishu-chat", "feishu_chats", "CHAT_ID", "a chat to poll; repeatable", multiple=True)
@_env_option("feishu-app", "feishu_app", "APP_ID", "the app whose bot is in those chats")
@_env_option("feishu-api", "feishu_api", "URL", "Feishu or Lark", type=_validate_url, default=feishu.DEFAULT_API_URL)
@_env_option("feishu-interval", "feishu_interval", "SECONDS", "the polling interval", type=POLL_INTERVAL, default=5)
@with_flags(*MODEL_FLAGS, *REPAIR_FLAGS, *LIMIT_FLAGS)
def run_server(
    flags: dict[str, Any],
    repositories: tuple[Path, ...],
    host: str,
    port: int,
    queue: Path | None,
    repair: bool,
    planner: str,
    no_check: bool,
    **chat_options: Any,
) -> None:
    """Accept commands from GitHub comments, Telegram and Feishu, and show them on a live page."""
    context = click.get_current_context()
    if context.invoked_subcommand:
        if any(context.get_parameter_source(name) == ParameterSource.COMMANDLINE for name in context.params):
            raise UsageError(f"Put the options after `upkeep serve {context.invoked_subcommand}`.")
        return
    validate_check_options(flags, no_check=no_check)
    require_extra("serve", "waitress", "werkzeug")
    server.run_server(
        repositories or [Path.cwd()],
        flags,
        _build_job_options(flags, repair=repair, planner=planner, no_check=no_check),
        server.ChatOptions(**chat_options),
        (host, port),
        _resolve_queue_directory(queue),
        print_line,
    )


def _build_job_options(flags: dict[str, Any], *, repair: bool, planner: str, no_check: bool) -> workers.JobOptions:
    """Return the arguments that the server passes to `upkeep pr` and `upkeep run`."""
    common_arguments = format_flags({name: value for name, value in flags.items() if name != "state"})
    pr_arguments = list(common_arguments)
    if repair:
        pr_arguments.append("--repair")
    run_arguments = [*common_arguments, f"--planner={planner}"]
    if no_check:
        run_arguments.append("--no-check")
    return workers.JobOptions(pr_arguments=pr_arguments, run_arguments=run_arguments)


@run_server.command("register")
@click.argument("url")
def register_webhook(url: str) -> None:
    """Have GitHub send this repository's comments to URL. A missing secret is generated, and never printed."""
    github = GitHubClient(Git(Path.cwd()))
    if http.is_http_url(url) and urlsplit(url).path in ("", "/"):
        url = f"{url.rstrip('/')}/webhook"
    is_new_secret = webhook.register_webhook(github, url)
    print_line(f"GitHub now sends the comments of {github.name} to {url}.")
    if is_new_secret:
        print_line("A new secret is in the keyring. If the server is running, restart it.")


@run_server.command("link")
@_with_server_options
def print_page_url(host: str, port: int, queue: Path | None) -> None:
    """Print the live page's URL, including its token."""
    require_extra("serve", "waitress", "werkzeug")
    token = server.get_page_token(_resolve_queue_directory(queue))
    print_line(f"{server.format_url(host, port)}#token={quote(token, safe='')}")
