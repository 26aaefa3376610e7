"""Notifications, through the real apprise, to services on loopback."""

import re
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
from apprise.plugins.base import NotifyBase
from apprise.plugins.feishu import NotifyFeishu
from apprise.plugins.slack import NotifySlack
from apprise.plugins.telegram import NotifyTelegram
from fakes.inboxes import serve_inboxes
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CLEAN, NO_TIMEOUT, WITH_TIMEOUT

from pytest_upkeep.audit.runner import Audit
from pytest_upkeep.audit.workspace import open_workspace
from pytest_upkeep.host.notifications import sender
from pytest_upkeep.host.notifications.outbox import get_outbox_path, open_outbox
from pytest_upkeep.host.notifications.text import sanitize_notification_text
from pytest_upkeep.plugin import notifications
from pytest_upkeep.records import Event
from pytest_upkeep.workflows.workflow import Workflow

TOKEN = "Zq3Vx8Lm2Kd9Rw5Tn7Yb4Hc6"
TELEGRAM, FEISHU, SLACK = f"tgram://123456789:{TOKEN}", f"feishu://{TOKEN}", f"slack://T0AAA/B0BBB/{TOKEN}"
ALL_EVENTS = "blocker,finding,pull-request,finished,progress"


@pytest.fixture(autouse=True)
def inboxes(monkeypatch):
    """Redirect the services to the fakes in this process. Subprocesses get only a loopback URL."""
    with serve_inboxes() as fakes:
        address = f"127.0.0.1:{fakes.port}"
        monkeypatch.setattr(NotifyTelegram, "notify_url", f"http://{address}/telegram/bot")
        monkeypatch.setattr(NotifyFeishu, "notify_url", f"http://{address}/feishu/{{token}}")
        monkeypatch.setattr(NotifySlack, "webhook_url", f"http://{address}/slack")
        monkeypatch.setattr(NotifyBase, "throttle", lambda *_, **__: None)
        monkeypatch.setattr(notifications, "start_sender", lambda: None)
        monkeypatch.setattr(sender, "ROUND_INTERVAL", 0)
        monkeypatch.setattr(sender, "RETRY_DELAYS", (0, 0))
        monkeypatch.setenv("UPKEEP_NOTIFY", ALL_EVENTS)
        monkeypatch.setenv("UPKEEP_NOTIFY_URLS", f"json://{address}/plain/{TOKEN}")
        yield fakes


def emit_events(repo, *events, **flags):
    with open_workspace(repo.root, flags, "run") as workspace:
        workflow = Workflow(workspace)
        for event in events:
            workflow.emit_event(event)
        return workspace.run_state.notices


def run_audit(repo, **flags):
    with open_workspace(repo.root, flags) as workspace:
        workflow = Workflow(workspace)
        if workflow.check_gates():
            audit = Audit(workspace, workflow.pass_registry)
            verdicts = audit.select_items()
            audit.record_verdicts(verdicts)
            workflow.verdicts += verdicts
        return workflow.finish_run()


def send_and_get_titles(inboxes):
    sender.run_sender()
    return [text.splitlines()[0].partition(": ")[2] for _, text in inboxes.drain_messages()]


def get_states(repo):
    return [message["state"] for message in repo.run_in_process("notify", "list", "--json").json()]


def test_hanging_service_does_not_block_an_audit_and_idle_audit_sends_nothing(repo, inboxes, scratch_home):
    release = threading.Event()
    inboxes.scripted_responses.append(release)
    repo.commit({"app.py": NO_TIMEOUT})
    env = {"UPKEEP_NOTIFY": "finding"}
    result = repo.audit("-k", "p13", env=env)
    _, text = inboxes.wait_for_message()
    assert result.exit_code == 1
    assert text.startswith("repo, upkeep audit: 1 new finding\napp.py:5 medium p13/no-timeout: ")
    assert get_states(repo) == ["waiting"]  # the audit has exited while the send is in progress
    release.set()
    sender.run_sender(lock_timeout=60)
    assert get_states(repo) == ["unconfirmed"]

    script = "import sys\nfrom pytest_upkeep.cli.main import main\nmain(['audit', '-kp13'])\nprint(*sys.modules)"
    modules_when_enabled, modules_when_disabled = (
        set(repo.run(sys.executable, "-c", script, env={"UPKEEP_NOTIFY": events}).out.splitlines()[-1].split())
        for events in (ALL_EVENTS, "")
    )
    assert {name.partition(".")[0] for name in modules_when_enabled - modules_when_disabled} == {"pytest_upkeep"}
    assert not [name for name in modules_when_disabled if "notif" in name or name in ("apprise", "keyring")]
    assert get_states(repo) == ["unconfirmed"]
    assert not inboxes.drain_messages()

    assert repo.run_in_process("notify", "flush").exit_code == 0
    assert not inboxes.drain_messages()
    assert repo.run_in_process("notify", "flush", "--resend").exit_code == 0
    assert inboxes.drain_messages() == [("plain", text)]
    stored_files = [path for root in (scratch_home, repo.root) for path in root.rglob("*") if path.is_file()]
    assert TOKEN not in result.text
    assert not [path for path in stored_files if TOKEN.encode() in path.read_bytes()]


def test_only_changes_are_notified(repo, inboxes):
    def audit_and_get_titles(files=None, **flags):
        repo.commit(files)
        run_audit(repo, **flags)
        return send_and_get_titles(inboxes)

    assert audit_and_get_titles({"app.py": CLEAN}) == []
    assert audit_and_get_titles({"app.py": NO_TIMEOUT}, **{"dry-run": True}) == []
    assert audit_and_get_titles() == ["1 new finding", "finished"]
    assert audit_and_get_titles() == []
    assert audit_and_get_titles({"app.py": WITH_TIMEOUT}) == ["finished"]
    assert audit_and_get_titles({"app.py": NO_TIMEOUT}, notify="finding") == [
        "2 new findings"
    ]  # the regression, and p30's finding about it
    assert audit_and_get_titles() == []
    disk_full_flags = {"min-free-mb": 10**12}
    assert audit_and_get_titles(**disk_full_flags) == ["action required", "finished"]
    assert audit_and_get_titles(**{"min-free-mb": 10**13}) == []
    assert audit_and_get_titles() == []
    assert audit_and_get_titles(**disk_full_flags, notify="blocker") == ["action required"]


def test_each_service_receives_sanitized_text(repo, inboxes, monkeypatch):
    mail = f"mailto://127.0.0.1:{inboxes.mail_port}?from=a@example.invalid&to=b@example.invalid&mode=insecure"
    monkeypatch.setenv("UPKEEP_NOTIFY_URLS", f"{TELEGRAM}/7, {FEISHU},{SLACK}\n{mail}")
    result = repo.run_in_process("notify", "test")
    assert result.exit_code == 0
    assert "URL 2 (Feishu) accepted the message." in result.out
    assert [name for name, _ in inboxes.drain_messages()] == ["telegram", "feishu", "slack", "mail"]

    key = "ghp_" + "Zq3Vx8Lm2Kd9Rw5Tn7Yb4Hc6Fj1Ps0Ga8Ue3"
    untrusted_text = (
        f'a < b & <!channel> @everyone <at user_id="all">x</at> <b>[x](https://e.invalid) {key} {repo.root}/app.py'
    )
    link = "https://example.invalid/o/r/pull/1"
    for _ in range(2):
        emit_events(repo, Event("pull-request", f"{untrusted_text} {'long ' * 2000}", url=link))
    sender.run_sender()
    messages = inboxes.drain_messages()
    text_by_service = dict(messages)
    assert len(messages) == len(text_by_service) == 4
    for text in text_by_service.values():
        assert link in text
        assert key not in text
        assert " app.py" in text.replace("&nbsp;", " ")
        assert len(text) < 9000
        assert not re.search(r"<!channel|@everyone|<at |<b>\[|\]\(|https://e\.", text)
    assert 'a < b & <!channel> @everyone <at user_id="all">' in text_by_service["telegram"].replace("\u200b", "")


def test_failed_send_is_retried_only_for_its_destination(repo, inboxes, monkeypatch):
    monkeypatch.setenv("UPKEEP_NOTIFY_URLS", f"{SLACK} {TELEGRAM}/7")
    inboxes.scripted_responses += [None, None, 429, 502, 502]
    emit_events(repo, Event("blocker", "Which one?"), Event("blocker", "Which one?"), Event("blocker", "And then?"))
    sender.run_sender()
    assert [name for name, _ in inboxes.drain_messages()] == ["slack", "slack"]
    assert get_states(repo) == ["waiting"] * 2
    (notice,) = run_audit(repo).notices
    assert "URL 2 (Telegram) returned error 502" in notice
    assert TOKEN not in notice

    with monkeypatch.context() as patch:
        patch.setenv("UPKEEP_NOTIFY_URLS", FEISHU)
        assert send_and_get_titles(inboxes) == []
    threads = [threading.Thread(target=flush_outbox) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(text.split()[-1] for _, text in inboxes.drain_messages()) == ["one?", "then?"]
    assert get_states(repo) == ["sent"] * 2


def flush_outbox():
    with open_outbox() as outbox:
        sender.flush_outbox(outbox)


def test_unconfirmed_message_is_not_resent(repo, inboxes, monkeypatch):
    release = threading.Event()
    inboxes.scripted_responses.append(release)
    monkeypatch.setenv("UPKEEP_NOTIFY_URLS", f"{TELEGRAM}/7?rto=0.2 {TELEGRAM}/8/404 {FEISHU}")
    emit_events(repo, Event("blocker", "refuse me"))
    first, second = repo.run_in_process("notify", "flush"), repo.run_in_process("notify", "flush")
    release.set()
    assert (first.exit_code, second.exit_code) == (1, 1)
    assert "(Feishu) returned error 9499" in second.out
    assert [name for name, _ in inboxes.drain_messages()] == ["telegram"] * 2


def test_killed_sender_neither_loses_nor_duplicates_messages(repo, inboxes, monkeypatch):
    release = threading.Event()
    inboxes.scripted_responses.append(release)
    emit_events(repo, Event("blocker", "First"), Event("blocker", "Second"))
    with subprocess.Popen([sys.executable, "-m", sender.__name__]) as process:
        assert inboxes.wait_for_message()[1].endswith("First")
        process.kill()
    release.set()
    monkeypatch.setattr("pytest_upkeep.host.notifications.outbox.SEND_TIMEOUT", 0)
    sender.run_sender()
    assert [text.split()[-1] for _, text in inboxes.drain_messages()] == ["Second"]
    assert get_states(repo) == ["sent", "unconfirmed"]


def test_progress_is_batched_and_only_selected_events_are_sent(repo, inboxes):
    steps = [Event("progress", f"Step {number}", "edit") for number in range(3)]
    emit_events(repo, *steps, Event("blocker", "Stuck"), notify="progress")
    emit_events(repo, Event("blocker", "Stuck"), notify="none")
    sender.run_sender()
    assert inboxes.drain_messages() == [
        ("plain", "repo, upkeep run: progress\n[edit] Step 0\n[edit] Step 1\n[edit] Step 2")
    ]


def test_scheduled_run_that_cannot_start_notifies_before_exiting(repo, inboxes):
    repo.write({"upkeep.toml": 'notify = ["none"]\n'})
    assert repo.upkeep("schedule", "run", "job", f"--in={repo.root}", "--", "status").exit_code == 4
    ((_, text),) = inboxes.drain_messages()
    assert "action required" in text
    assert "only the user may set" in text


def test_errors_are_reported_without_the_url(repo, inboxes, monkeypatch):
    monkeypatch.setenv("UPKEEP_NOTIFY_URLS", f"nope://{TOKEN} {TELEGRAM} {SLACK}")
    inboxes.scripted_responses.append(410)
    result = repo.run_in_process("notify", "test")
    assert result.exit_code == 1
    assert TOKEN not in result.text
    for expected in ("URL 1 is not a valid apprise URL", "Add your chat id", "URL 3 (Slack) returned error 410"):
        assert expected in result.out
    monkeypatch.delenv("UPKEEP_NOTIFY_URLS")
    assert "UPKEEP_NOTIFY_URLS" in repo.run_in_process("notify", "test").err

    monkeypatch.setitem(sys.modules, "apprise", None)
    assert "pip install 'pytest-upkeep[notify]'" in repo.run_in_process("notify", "test").err
    assert "pytest-upkeep[notify]" in emit_events(repo, Event("blocker", "Kept"))[0]
    assert get_states(repo) == ["waiting"]
    with closing(sqlite3.connect(get_outbox_path())) as connection:
        connection.execute("PRAGMA user_version = 2")
    assert "newer than the supported format 1" in run_audit(repo).notices[0]
    get_outbox_path().write_text("damaged " * 100)
    run = run_audit(repo)
    assert "move it aside" in run.notices[0]
    assert set(run.summary.counts) == {"passed"}


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"@<>!#&;[]() \n\x1b\u202e\udc80a", "://", "at"])).map("".join), st.integers(5, 40))
def test_sanitized_text_has_no_mention_tag_or_link(text, limit):
    line = sanitize_notification_text(text, Path("/repository"), limit)
    assert len(line) <= limit
    assert line.replace("\u200b", "").isprintable()
    assert not re.search(r"@\w|<[!#@\w]|\]\(|://|&#?\w+;", line)
