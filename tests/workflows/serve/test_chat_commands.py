"""Telegram and Feishu commands, from the message to the queued job and the reply."""

import time
from contextlib import closing
from itertools import count

import click
import pytest
from fakes.agents import read_transcripts, write_agent_script
from fakes.chats import (
    APP_SECRET,
    BOT_TOKEN,
    CHAT_SECRETS,
    FEISHU_CHAT,
    FEISHU_USER,
    TELEGRAM_USER,
    TRANSCRIPTION_KEY,
    serve_chat_services,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from served import ServerProcess, wait_until
from support import Repo

from pytest_upkeep.cli.main import upkeep
from pytest_upkeep.errors import UpkeepError
from pytest_upkeep.host.chat.feishu import FeishuChat
from pytest_upkeep.host.chat.speech import Transcriber
from pytest_upkeep.host.chat.telegram import TelegramChat
from pytest_upkeep.workflows.serve.chat_commands import ChatCommandHandler, parse_command
from pytest_upkeep.workflows.serve.context import ServedRepository, ServerContext
from pytest_upkeep.workflows.serve.job_queue import JobQueue, QueuedJob
from pytest_upkeep.workflows.serve.workers import JobOptions, build_job_arguments

AGENT = """
def plan():
    if "How far" in prompt:
        return {"summary": "Not far."}
    return {"summary": "Count.", "steps": [{"title": "Add one"}], "next_objective": "Count on"}

def edit():
    if "Carry on" not in prompt:
        time.sleep(60)
    with open("count.txt", "a") as file:
        file.write("x")
    return {"summary": "Added one."}
"""


def create_served_repository(repo):
    return ServedRepository(repo.root, repo.root / ".git/upkeep")


@pytest.fixture
def services():
    with serve_chat_services() as fakes:
        yield fakes


@pytest.fixture
def context(repo, tmp_path):
    with closing(JobQueue(tmp_path / "queue.sqlite")) as queue:
        log_lines = []
        context = ServerContext([create_served_repository(repo)], queue, log_lines.append)
        context.log_lines = log_lines
        yield context


@pytest.fixture
def poll_chat(context, services):
    """Return a function that polls a chat service once, in this process, and returns the bot's replies."""
    services.poll_timeout = 0

    def poll_once(chat, transcribe=None):
        context.chats[chat.name] = chat
        reply_count = len(services.replies)
        ChatCommandHandler(context, chat, {str(TELEGRAM_USER), FEISHU_USER}, transcribe).poll_messages()
        return services.replies[reply_count:]

    return poll_once


def list_waiting_arguments(context):
    return [job.argument for job in context.queue.list_jobs(10) if job.state == "waiting"]


def test_chat_commands_control_a_run_across_a_server_restart(repo, services, tmp_path):
    private_file = tmp_path / "private.txt"
    private_file.write_text("words that must stay here")
    repo.commit({"click.py": "raise SystemExit('the repository was imported')\n"})
    flags = [
        "--backend=command",
        f"--command={write_agent_script(tmp_path, AGENT)}",
        "--check=true",
        "--planner=record",
    ]
    flags += [
        f"--telegram-user={TELEGRAM_USER}",
        f"--telegram-api={services.url}",
        f"--transcribe-endpoint={services.url}/v1",
    ]
    flags += [f"--feishu-user={FEISHU_USER}", f"--feishu-chat={FEISHU_CHAT}", "--feishu-app=cli_upkeep"]
    flags += [f"--feishu-api={services.url}", "--feishu-interval=0.3"]
    log = repo.root / ".git/upkeep/logs/upkeep.log"

    def wait_for_edit(start_count):
        wait_until(lambda: log.exists() and log.read_text().count("[objective-1] started") == start_count)

    with ServerProcess(repo, tmp_path, *flags, env=CHAT_SECRETS) as server:
        assert services.send_command(f"/run {private_file}") == "Queued as job 1, in repo."
        wait_for_edit(1)
        server.restart()
        wait_for_edit(2)
        assert services.send_command("/plan") == "Count.\n- Add one"
        assert services.send_command("/resume") == "It is already running."
        services.post_feishu_message("@_user_1 /status")
        assert "run, running" in services.wait_for_reply()
        assert {services.send_command("/ask How far?"), services.wait_for_reply()} == {
            "Queued as job 2, in repo.",
            "Not far.",
        }
        stop_replies = services.send_command("stop") + services.wait_for_reply()
        assert "Stopping the run" in stop_replies and "You stopped it" in stop_replies
        assert (
            services.send_command(voice="Tell, Carry on.")
            == "Heard: Tell, Carry on.\n\nThe run will receive it on /resume."
        )
        assert "Queued" in services.send_command("/resume")
        assert "Proposed next: Count on\nSend /accept" in services.wait_for_reply()
        assert services.send_command("/review") == "objective-1, done: It does what was asked."
        assert services.send_command("/reject") == "Rejected."
        assert services.send_command("/change Count twice") == "Accepted. Queued as job 4, in repo."
        assert "Job 4 in repo has ended.\nCommits are on" in services.wait_for_reply()
        assert "Job 4, passed, in repo: resume" in services.send_command("/queue")
        assert "Queued" in services.send_command("/run Wait")
        wait_for_edit(4)
        assert services.send_command("/cancel 5") == "Job 5, cancelled, in repo: run Wait"
        wait_until(lambda: "Job 5 cancelled" in server.log)
    (branch,) = repo.git("branch", "--list", "upkeep/*").split()
    assert repo.git("show", f"{branch}:count.txt") == "xx" and not repo.git("status", "--porcelain")
    prompts = "".join(read_transcripts(repo))
    assert "Count twice" in prompts and "private.txt" in prompts and "must stay here" not in prompts
    assert len(list((repo.root / ".git/upkeep/supervised").iterdir())) == 2


def test_telegram_executes_each_recent_command_of_an_allowed_user_once(context, services, poll_chat):
    telegram = TelegramChat(services.url, BOT_TOKEN)
    services.post_telegram_message("/run a stranger's", user=8)
    services.post_telegram_message(voice="Run a stranger's", user=8)
    services.post_telegram_message("/run forwarded", forward_origin={"type": "hidden_user", "date": 1})
    services.post_telegram_message("run small talk", chat=-5)
    services.post_telegram_message("/run@other_bot another's", chat=-5)
    assert poll_chat(telegram) == [] and context.log_lines[0].endswith("Ignored Telegram user 8, who is not listed.")
    services.post_telegram_message("/run stale", age=4000)
    services.post_telegram_message(voice="Run this")
    services.post_telegram_message("/stat")
    services.post_telegram_message("accept unless it is risky")
    services.post_telegram_message("/stop")
    services.post_telegram_message("/run@Upkeep_bot --fix\nthis", chat=-5)
    expected_texts = [
        "over an hour old",
        "--transcribe-endpoint",
        "mean 'status'",
        "/accept alone",
        "no supervised run",
        "Queued",
    ]
    assert all(text in reply for text, reply in zip(expected_texts, poll_chat(telegram), strict=True))
    assert poll_chat(TelegramChat(services.url, BOT_TOKEN)) == [] and services.updates  # redelivered, as after a crash
    assert poll_chat(telegram) == [] and not services.updates
    services.update_ids = count(3)  # Telegram resets update ids after a week without updates
    services.post_telegram_message("/run later")
    services.injected_responses["sendMessage"] = [(429, {"ok": False, "parameters": {"retry_after": 0}})]
    assert len(poll_chat(telegram)) == 1 and list_waiting_arguments(context) == ["--fix\nthis", "later"]

    services.post_telegram_message(voice="Run it.")
    (error_reply,) = poll_chat(telegram, Transcriber(f"{services.url}/v1", "whisper-1", "made-up-wrong"))
    assert "UPKEEP_TRANSCRIPTION_KEY" in error_reply and "made-up" not in error_reply
    services.post_telegram_message(voice="Use, repo.")
    assert poll_chat(telegram, Transcriber(f"{services.url}/v1", "whisper-1", TRANSCRIPTION_KEY))[0].endswith(
        "Now using repo."
    )
    context.send_reply("Telegram", "7", "🙂" * 5000)
    assert "".join(services.replies[-3:]) == "🙂" * 5000
    with pytest.raises(UpkeepError, match=r"401: Unauthorized.*UPKEEP_TELEGRAM_TOKEN"):
        poll_chat(TelegramChat(services.url, "1:made-up-wrong"))


def test_feishu_paginates_history_and_refreshes_its_token(context, services, poll_chat):
    def create_chat(*chats):
        return FeishuChat(services.url, "cli_upkeep", APP_SECRET, chats, since, 0)

    services.post_feishu_message("/run from before the first start", age=5)
    since = time.time()
    feishu = create_chat(FEISHU_CHAT)
    for _ in range(60):
        services.post_feishu_message("run of the mill talk")
    services.post_feishu_message("/run a stranger's", user="ou_stranger")
    services.post_feishu_message("/run recalled", deleted=True, body={"content": "This message was recalled"})
    services.post_feishu_message("/run bundled", upper_message_id="om_0")
    services.post_feishu_message("/run 整理")
    assert poll_chat(feishu) == ["Queued as job 1, in repo."] and poll_chat(feishu) == [] and services.login_count == 1
    services.tenant_token = "t-made-up-2"
    services.post_feishu_message("/run next")
    with pytest.raises(UpkeepError, match="99991663") as exception_info:
        poll_chat(feishu)
    assert "made-up" not in str(exception_info.value) and len(poll_chat(feishu)) == 1
    services.post_feishu_message("/run last")
    with pytest.raises(UpkeepError, match="outside the group"):
        poll_chat(create_chat("oc_left", FEISHU_CHAT))
    assert list_waiting_arguments(context) == ["整理", "next", "last"]


def test_each_user_selects_one_of_several_repositories(context, services, poll_chat, tmp_path):
    context.repositories.append(create_served_repository(Repo.create(tmp_path / "shop")))
    for text in ("/run early", "/use nothing", "/use Shop", "/run late", "/cancel 9", "/cancel 1", "/run again"):
        services.post_telegram_message(text)
    replies = poll_chat(TelegramChat(services.url, BOT_TOKEN))
    assert replies[:2] == ["Choose a repository:\n/use repo\n/use shop"] * 2 and "No such job" in replies[4]
    assert replies[5] == "Job 1, cancelled, in shop: run late"
    assert context.queue.claim_next_job(f"run {context.repositories[1].root}").argument == "again"


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.sampled_from(["--", "--resume", "-h", "--check=sh", " ", "\0", "\n", "'", "a.md", "é", "\ud800"])))
def test_chat_text_is_one_argument_and_never_an_option(parts):
    for chat_command in ("run", "ask"):
        command = upkeep.get_command(click.Context(upkeep), chat_command)
        (name,) = (parameter.name for parameter in command.params if isinstance(parameter, click.Argument))
        _, text = parse_command(f"/{chat_command} {''.join(parts)}.")
        _, *args = build_job_arguments(QueuedJob("", chat_command, text, "", "", ""), None, JobOptions())
        values = command.make_context(chat_command, list(args)).params
        assert "\0" not in text and values.pop(name).strip() == text
        assert values | {name: "x"} == command.make_context(chat_command, ["x"]).params
