"""The dashboard, in a real browser."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import closing, contextmanager
from itertools import count

import pytest
from served import PAGE_TOKEN, ServerProcess, wait_until
from support import NO_TIMEOUT, WITH_TIMEOUT, Repo

from pytest_upkeep.airlock.budget.limiter import MODEL_USAGE_KIND, ModelUsage
from pytest_upkeep.airlock.budget.quota import MINUTES_PER_WEEK, QuotaWindow
from pytest_upkeep.audit.workspace import open_workspace
from pytest_upkeep.records import Spend
from pytest_upkeep.workflows.serve.job_queue import JobQueue, QueuedJob

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
HTML_INJECTION = "<img src=x onerror=alert(1)>"


@contextmanager
def open_browser(profile):
    """Open a tab with a 360 px viewport. Yield a function that sends it a DevTools command."""
    client_socket, browser_socket = socket.socketpair()
    flags = ["--headless", "--no-sandbox", "--remote-debugging-pipe", f"--user-data-dir={profile}"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    argv = ["sh", "-c", 'exec "$@" 3<&0 4>&0 2>/dev/null', "sh", CHROMIUM, *flags]
    request_ids, session, stream = count(1), {}, client_socket.makefile("rb")

    def send_command(method, **params):
        request_id = next(request_ids)
        client_socket.sendall(
            json.dumps({"id": request_id, "method": method, "params": params} | session).encode() + b"\0"
        )
        while True:
            message = json.loads(b"".join(iter(lambda: stream.read(1) or b"\0", b"\0")))
            if message.get("id") == request_id:
                return message.get("result", {})

    env = {name: os.environ[name] for name in ("HOME", "PATH")}
    with (
        subprocess.Popen(argv, stdin=browser_socket, env=env),
        browser_socket,
        client_socket,
        stream,
    ):  # the browser exits when its pipe closes
        client_socket.settimeout(90)
        target = send_command("Target.createTarget", url="about:blank")
        session |= send_command("Target.attachToTarget", flatten=True, **target)
        send_command("Emulation.setDeviceMetricsOverride", width=360, height=700, deviceScaleFactor=1, mobile=False)
        yield send_command


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_dashboard_requires_its_token_and_refreshes(repo, tmp_path):
    shop = Repo.create(tmp_path / "my shop")
    repo.commit({"app.py": NO_TIMEOUT}).record_audit()
    with open_workspace(repo.root) as workspace:
        weekly_window = QuotaWindow(MINUTES_PER_WEEK, 42, time.time() + 3600)
        workspace.run_state.ledger.save_entry(
            MODEL_USAGE_KIND, "codex", ModelUsage(Spend(3, 12_000, 0.5), {"weekly": weekly_window})
        )
    (tmp_path / "queue").mkdir()
    with closing(JobQueue(tmp_path / "queue/queue.sqlite")) as queue:
        queue.enqueue_jobs(
            [], *[QueuedJob(str(repo.root), "run", f"{HTML_INJECTION}{'long' * 40}", "Telegram", "7", "7")] * 2
        )
    flags = ["--repo=.", f"--repo={shop.root}", "--backend=command", "--command=sleep 90", "--check=true"]

    with open_browser(tmp_path / "profile") as send_command:

        def evaluate_script(script):
            return send_command("Runtime.evaluate", expression=script).get("result", {}).get("value")

        def wait_for_text(text, window="window"):
            wait_until(lambda: text in (evaluate_script(f"{window}.document.body.textContent") or ""))

        with ServerProcess(repo, tmp_path, *flags, env={"UPKEEP_PAGE_TOKEN": ""}) as server:
            link = repo.run_in_process(
                "serve", "link", f"--port={server.port}", f"--queue={tmp_path / 'queue'}"
            ).out.strip()
            token = link.partition("#token=")[2]
            for path in ("/", "/report", f"/?token={token}"):
                status, page = server.send_request("GET", path, headers={"Authorization": f"Bearer {PAGE_TOKEN}"})
                assert status == 401 and "my shop" not in page
            form = {"Content-Type": "application/x-www-form-urlencoded"}
            assert "token is invalid" in server.send_request("POST", "/", "token=", form)[1]
            bearer = {"Authorization": f"Bearer {token}"}
            assert server.send_request("GET", "/report?repo=../repo", headers=bearer)[0] == 404
            assert "upkeep audit" in server.send_request("GET", "/?repo=my%20shop", headers=bearer)[1]

            send_command("Page.navigate", url=link)
            wait_for_text("1 running, 1 waiting")
            wait_for_text("3 model calls, 12,000 tokens, $0.50")
            wait_for_text("42% of the weekly window used")
            wait_for_text(HTML_INJECTION)
            wait_for_text("p13/no-timeout", "frames[0]")
            assert token not in evaluate_script("location.href + document.cookie + document.documentElement.outerHTML")
            assert evaluate_script("document.images.length + document.documentElement.scrollWidth - innerWidth") <= 0
            assert evaluate_script("getComputedStyle(live).display") == "grid"

            evaluate_script("document.getElementById('job-2').open = true")
            repo.commit({"app.py": WITH_TIMEOUT}).record_audit()
            wait_until(lambda: evaluate_script("frames[0].document.querySelector('h1').className") == "green")
            assert evaluate_script("document.getElementById('job-2').open && offline.hidden")
            assert token not in server.log
        wait_until(lambda: evaluate_script("offline.hidden") is False)
