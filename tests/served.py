"""A real `upkeep serve` process, webhook deliveries for it, and a stress test that kills it during deliveries."""

import hmac
import json
import os
import random
import re
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException

from fakes import agents
from fakes.github import REPOSITORY_NAME
from support import SCRIPTS_DIRECTORY

WEBHOOK_SECRET, PAGE_TOKEN = "made-up-webhook-secret", "made-up-token-for-the-page"


wait_until = partial(agents.wait_until, timeout=90)


class ServerProcess:
    """A context manager that runs `upkeep serve`, with its queue and its log in `directory`."""

    def __init__(self, repo, directory, *flags, env=None):
        self._argv = [SCRIPTS_DIRECTORY / "upkeep", "serve", "--port=0", f"--queue={directory / 'queue'}", *flags]
        self._env = (
            os.environ | {"UPKEEP_WEBHOOK_SECRET": WEBHOOK_SECRET, "UPKEEP_PAGE_TOKEN": PAGE_TOKEN} | (env or {})
        )
        self._root, self.directory, self.port = repo.root, directory, 0

    def __enter__(self):
        with (self.directory / "serve.log").open("ab") as log:
            log_offset = len(self.log)
            self.process = subprocess.Popen(self._argv, cwd=self._root, env=self._env, stdout=log, stderr=log)
        wait_until(lambda: "Webhook:" in self.log[log_offset:] or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.port = int(re.search(r"http://127.0.0.1:(\d+)/", self.log[log_offset:])[1])
        return self

    def __exit__(self, *_):
        self.port = 0
        self.process.kill()
        self.process.wait()
        assert "Traceback" not in self.log and "made-up" not in self.log, self.log

    def restart(self):
        self.__exit__()
        self.__enter__()

    @property
    def log(self):
        return (self.directory / "serve.log").read_text(encoding="utf-8")

    def read_jobs(self):
        with closing(sqlite3.connect(self.directory / "queue/queue.sqlite")) as db:
            return [json.loads(job) for (job,) in db.execute("SELECT job FROM jobs ORDER BY id")]

    def wait_until_idle(self, timeout=90):
        wait_until(lambda: not any(job["state"] in ("waiting", "running") for job in self.read_jobs()), timeout=timeout)

    def send_request(self, method, path, body=None, headers=None):
        port = self.port  # read once: another thread may restart the server
        if not port:
            raise ConnectionRefusedError
        with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode()

    def send_delivery(self, delivery_id, body, **options):
        return self.send_request("POST", "/webhook", body, build_delivery_headers(delivery_id, body, **options))


def build_delivery_headers(delivery_id, body, *, secret=WEBHOOK_SECRET, event="issue_comment"):
    signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
    return {"X-GitHub-Event": event, "X-GitHub-Delivery": delivery_id, "X-Hub-Signature-256": f"sha256={signature}"}


def create_comment_delivery(github_server, number, text, *, user="owner", **overrides):
    """Add a comment, and return the body of its delivery."""
    comment = github_server.add_comment(number, text, user=user)
    event = {
        "action": "created",
        "issue": github_server.issues[number],
        "comment": comment,
        "repository": {"full_name": REPOSITORY_NAME},
    }
    return json.dumps(event | overrides).encode()


def create_passing_pulls(repo, github_server, pull_count):
    """Open `pull_count` pull requests whose checks pass, and return their numbers."""
    repo.git("switch", "-qc", "topic")
    repo.commit({"sums.py": '"""Arithmetic."""\n\n\ndef triple(number):\n    return 3 * number\n'})
    github_server.add_check(github_server.push("topic"))
    repo.git("switch", "-q", "main")
    return [github_server.add_pull("topic")["number"] for _ in range(pull_count)]


def run_delivery_stress_test(server, github_server, pulls, deliveries, kills, seed, pause):
    """Request one review of each of `pulls`, in many deliveries. Return the failure messages and the statistics.

    Four threads each sleep `pause` seconds between deliveries. A delivery with no response is not retried.
    """
    rng = random.Random(seed)
    bodies = {number: create_comment_delivery(github_server, number, "/review") for number in pulls}
    plan = rng.sample([*pulls, *rng.choices(pulls, k=deliveries - len(pulls))], deliveries)
    plan = [(number, f"{number}-{rng.randrange(2)}") for number in plan]  # two hooks send each comment
    kill_indexes = set(rng.sample(range(deliveries // 5, deliveries - 1), kills))
    restart_lock = threading.Lock()

    def send_planned_delivery(index):
        number, delivery_id = plan[index]
        time.sleep(pause)
        if index in kill_indexes:
            with restart_lock:
                server.restart()
        wait_until(lambda: server.port)
        with suppress(OSError, HTTPException):
            return number, server.send_delivery(delivery_id, bodies[number])[0]
        return number, 0

    with ThreadPoolExecutor(4) as executor:
        responses = list(executor.map(send_planned_delivery, range(deliveries)))
    server.wait_until_idle(60 + 30 * len(pulls))
    jobs = [job for job in server.read_jobs() if job["verb"] == "review"]
    acknowledged = {number for number, status in responses if status in (200, 202)}
    failures = [f"a delivery got HTTP {status}" for _, status in responses if status not in (0, 200, 202)]
    for number in acknowledged:
        comments = github_server.comments[number]
        replies = [comment["body"] for comment in comments if comment["user"]["login"] == github_server.login]
        states = [job["state"] for job in jobs if job["text"] == str(number)]
        reactions = sorted(
            content for comment_id, content in github_server.reactions if comment_id == comments[0]["id"]
        )
        if states != ["passed"] or len(replies) != 1 or "In progress" in replies[0] or reactions != ["+1", "eyes"]:
            failures.append(f"pull request {number}: jobs {states}, comments {replies}, reactions {reactions}")
    statistics = {
        "deliveries": deliveries,
        "unanswered": sum(not status for _, status in responses),
        "commands acknowledged": len(acknowledged),
        "jobs": len(jobs),
        "jobs restarted": sum(job["starts"] > 1 for job in jobs),
    }
    return failures, statistics
