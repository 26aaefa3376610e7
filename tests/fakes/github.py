"""A stateful GitHub on loopback, over a real bare repository. The `github_server` fixture serves one.

It sends only the fields that a test needs. Each exchange is checked against GitHub's OpenAPI description.
"""

import json
import math
import re
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from unittest import mock
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import openapi

from pytest_upkeep.host import http

REPOSITORY_NAME = "acme/shop"
TOKEN = "made-up-github-token"
ACTIONS_BOT = "github-actions[bot]"
ROUTES = []


def route(method, template):
    """Register a handler for `template`, an OpenAPI path. Without a leading slash, it is relative to the repository."""
    if not template.startswith("/"):
        template = f"/repos/{{owner}}/{{repo}}/{template}".rstrip("/")
    pattern = template.replace("{owner}/{repo}", REPOSITORY_NAME)
    pattern = re.sub(r"\{\w+_(?:id|number)\}", r"(\\d+)", pattern)
    pattern = re.sub(r"\{\w+\}", "([^/]+)", pattern)

    def register_handler(handler):
        ROUTES.append((method, template, re.compile(pattern), handler))
        return handler

    return register_handler


class SimulatedKill(BaseException):
    """Simulates SIGKILL: the product never catches it."""


@dataclass
class FakeResponse:
    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


def make_error_response(status, message, **fields):
    return FakeResponse(status, {"message": message, **fields})


@dataclass
class RecordedRequest:
    method: str
    path: str
    query: dict
    headers: object
    body: object


class FakeGitHub:
    def __init__(self, repo, bare):
        self.repo, self.bare, self.url = repo, bare, ""
        self.login = "keeper"  # the owner of the token; ACTIONS_BOT makes it an app token
        self.maintainers = {"keeper", "owner"}
        self.private_members = set()  # maintainers whose posts have the author association "NONE"
        self.private = False
        self.issues, self.pulls, self.events = {}, {}, {}  # by number; a pull request is in both
        self.comments, self.review_comments, self.reviews = {}, {}, {}  # lists, by number
        self.check_runs, self.statuses = {}, {}  # lists, by commit
        self.logs, self.reactions, self.hooks = {}, [], []
        self.requests, self.violations = [], []
        self.on_request = lambda request: None  # called before each request is handled
        self._faults, self._ids, self._clock = [], count(1000), count(1_700_000_000)

    # Setup and inspection

    @property
    def environment(self):
        return {"GITHUB_API_URL": self.url, "GITHUB_REPOSITORY": REPOSITORY_NAME, "GITHUB_TOKEN": TOKEN}

    @property
    def writes(self):
        """The method and the repository-relative path of every request other than GET."""
        prefix = f"/repos/{REPOSITORY_NAME}/"
        requests = [request for request in self.requests if request.method != "GET"]
        return [(request.method, request.path.removeprefix(prefix)) for request in requests]

    def git(self, *args):
        return subprocess.run(["git", *args], cwd=self.bare, check=True, capture_output=True, text=True).stdout.strip()

    def get_branches(self):
        lines = self.git("for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads").splitlines()
        return dict(line.split() for line in lines)

    def push(self, branch="main"):
        """Force-push the checkout's HEAD to `branch`, and return the commit id."""
        self.repo.git("push", "-qf", "origin", f"HEAD:refs/heads/{branch}")
        return self.repo.git("rev-parse", "HEAD").strip()

    def inject_fault(self, method, pattern, status=502, *, times=1, done=False, message="Server Error", headers=None):
        """Fail matching requests with `status` (0 drops the connection). With `done`, they still take effect."""
        self._faults += [(method, pattern, done, FakeResponse(status, {"message": message}, headers or {}))] * times

    @contextmanager
    def kill_at_request(self, method, pattern, *, done):
        """Raise `SimulatedKill` in this process before a matching request or, with `done`, after it."""
        send_request = http.send_request

        def send_or_kill(request_method, url, *args, **kwargs):
            if request_method != method or not re.search(pattern, url):
                return send_request(request_method, url, *args, **kwargs)
            if done:
                send_request(request_method, url, *args, **kwargs)
            raise SimulatedKill

        with mock.patch.object(http, "send_request", send_or_kill):
            yield

    def add_issue(self, title, body="", *, user="owner", labels=(), labeller=None, **fields):
        number = len(self.issues) + 1
        self.issues[number] = issue = self._make_post(user, body, f"issues/{number}")
        issue |= {"number": number, "title": title, "state": "open", "labels": [{"name": name} for name in labels]}
        self.events[number] = [{"event": "labeled", "actor": self._make_user(labeller or user)} for _ in labels]
        issue |= fields
        return issue

    def add_comment(self, number, body, *, user="owner"):
        comment = self._make_post(user, body, f"issues/{number}#comment")
        self.comments.setdefault(number, []).append(comment)
        self.issues[number]["updated_at"] = comment["created_at"]
        return comment

    def add_pull(self, branch, title="Change", body="", *, user="owner", base="main", draft=False, fork=False):
        number = self.add_issue(title, body, user=user, pull_request={"merged_at": None})["number"]
        head = {"ref": branch, "repo": {"full_name": "stranger/shop" if fork else REPOSITORY_NAME}}
        refs = {"head": head, "base": {"ref": base, "repo": {"full_name": REPOSITORY_NAME}}}
        self.pulls[number] = refs | {"draft": draft, "merged_at": None}
        return self.get_pull(number)

    def get_pull(self, number):
        """Return the API representation. While the pull request is open, its head and base track their branches."""
        issue, pull = self.issues[number], self.pulls[number]
        if issue["state"] == "open":
            branches, previous_head = self.get_branches(), pull["head"].get("sha")
            for ref in (pull["head"], pull["base"]):
                ref["sha"] = branches.get(ref["ref"], ref.get("sha"))
            if pull["head"]["sha"] != previous_head:
                self.git("update-ref", f"refs/pull/{number}/head", pull["head"]["sha"])
        return {key: value for key, value in issue.items() if key not in ("pull_request", "state_reason")} | pull

    def close_issue(self, number, reason="completed"):
        self._set_state(number, "closed", reason)

    def reopen_issue(self, number):
        self._set_state(number, "open", "reopened")

    def _set_state(self, number, state, reason):
        if self.issues[number]["state"] != state:
            self.events[number].append({"event": "closed" if state == "closed" else "reopened"})
        self.issues[number] |= {"state": state, "state_reason": reason, "updated_at": self._next_timestamp()}

    def add_label(self, number, name, *, user="owner"):
        self.issues[number]["labels"].append({"name": name})
        self.issues[number]["updated_at"] = self._next_timestamp()
        self.events[number].append({"event": "labeled", "actor": self._make_user(user)})

    def merge_pull(self, number):
        """Fast-forward the base, and close the issues that the body links with a closing keyword."""
        pull = self.get_pull(number)
        self.git("update-ref", f"refs/heads/{pull['base']['ref']}", pull["head"]["sha"])
        self.pulls[number]["merged_at"] = self._next_timestamp()
        linked_issues = re.findall(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(\d+)", pull["body"])
        for issue_number in (number, *linked_issues):
            self.close_issue(int(issue_number))

    def add_review_comment(self, number, body, path, line=1, *, user="owner"):
        comment = self._make_post(user, body, f"pull/{number}#discussion") | {"path": path, "line": line}
        self.review_comments.setdefault(number, []).append(comment)

    def add_review(self, number, body, state="COMMENTED", *, user="owner"):
        review = self._make_post(user, body, f"pull/{number}#review") | {"state": state}
        del review["created_at"], review["updated_at"]
        self.reviews.setdefault(number, []).append(review)

    def add_check(self, commit, name="tests", conclusion="success", log=None):
        """Add a check run, which is in progress if `conclusion` is None."""
        run = {"id": next(self._ids), "name": name, "status": "completed" if conclusion else "in_progress"}
        run |= {"conclusion": conclusion, "app": {"slug": "github-actions"}, "output": {"title": None, "summary": None}}
        self.check_runs.setdefault(commit, []).append(run)
        if log is not None:
            self.logs[run["id"]] = log
        return run

    def add_status(self, commit, context="ci", state="success"):
        self.statuses.setdefault(commit, []).append({"context": context, "state": state, "description": None})

    def _next_timestamp(self):
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(next(self._clock)))

    def _make_user(self, login):
        return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}

    def _make_post(self, user, body, url_path):
        timestamp = self._next_timestamp()
        return {
            "id": next(self._ids),
            "body": body,
            "user": self._make_user(user),
            "author_association": "MEMBER" if user in self.maintainers - self.private_members else "NONE",
            "html_url": f"https://github.com/{REPOSITORY_NAME}/{url_path}",
            "created_at": timestamp,
            "updated_at": timestamp,
        }

    # Request handling

    def handle_request(self, request):
        self.requests.append(request)
        self.on_request(request)
        if request.path.startswith("/storage/"):
            if "Authorization" in request.headers:
                self.violations.append("the token was sent to the log storage")
            return FakeResponse(200, self.logs[int(request.path.rpartition("/")[2])])
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return make_error_response(401, "Bad credentials")
        for fault in self._faults:
            method, pattern, done, response = fault
            if method == request.method and re.search(pattern, request.path):
                self._faults.remove(fault)
                if done:
                    self._dispatch(request)
                return response
        return self._dispatch(request)

    def _dispatch(self, request):
        for method, template, pattern, handler in ROUTES:
            if method == request.method and (match := pattern.fullmatch(request.path)):
                arguments = [int(group) if group.isdecimal() else unquote(group) for group in match.groups()]
                try:
                    response = handler(self, request, *arguments)
                except KeyError:
                    response = make_error_response(404, "Not Found")
                if not isinstance(response, FakeResponse):
                    response = FakeResponse(200, response)
                self.violations += openapi.find_violations(template, request, response)
                return response
        if request.path.startswith(f"/repos/{REPOSITORY_NAME}"):
            self.violations.append(f"no route for {request.method} {request.path}")
        return make_error_response(404, "Not Found")

    def _paginate(self, request, items, wrap=lambda items: items):
        page_size = min(int(request.query.get("per_page", 30)), 100)
        page = int(request.query.get("page", 1))
        last_page = max(math.ceil(len(items) / page_size), 1)
        linked_pages = {}
        if page > 1:
            linked_pages |= {"prev": page - 1, "first": 1}
        if page < last_page:
            linked_pages |= {"next": page + 1, "last": last_page}
        links = [
            f'<{self.url}{request.path}?{urlencode(request.query | {"page": linked_page})}>; rel="{relation}"'
            for relation, linked_page in linked_pages.items()
        ]
        headers = {"Link": ", ".join(links)} if links else {}
        return FakeResponse(200, wrap(items[(page - 1) * page_size : page * page_size]), headers)

    def _filter_by_state(self, request, numbers):
        state = request.query.get("state", "open")
        numbers = [number for number in numbers if state in ("all", self.issues[number]["state"])]
        return numbers if request.query.get("direction") == "asc" else numbers[::-1]

    def _validate_lengths(self, request):
        for name, limit in (("title", 256), ("body", 65536)):
            if len(request.body.get(name, "")) > limit:
                return make_error_response(
                    422, "Validation Failed", errors=[{"code": "custom", "message": f"{name} is too long"}]
                )
        return None

    @route("GET", "/user")
    def _get_user(self, request):
        if self.login.endswith("[bot]"):
            return make_error_response(403, "Resource not accessible by integration")
        return self._make_user(self.login)

    @route("GET", "")
    def _get_repository(self, request):
        return {"full_name": REPOSITORY_NAME, "default_branch": "main", "private": self.private}

    @route("GET", "collaborators/{username}/permission")
    def _get_permission(self, request, login):
        return {"permission": "write" if login in self.maintainers else "read"}

    @route("GET", "issues")
    def _list_issues(self, request):
        return self._paginate(request, [self.issues[number] for number in self._filter_by_state(request, self.issues)])

    @route("POST", "issues")
    def _create_issue(self, request):
        return self._validate_lengths(request) or FakeResponse(201, self.add_issue(**request.body, user=self.login))

    @route("GET", "issues/{issue_number}")
    def _get_issue(self, request, number):
        return self.issues[number]

    @route("PATCH", "issues/{issue_number}")
    def _update_issue(self, request, number):
        self._set_state(number, request.body["state"], request.body["state_reason"])
        return self.issues[number]

    @route("GET", "issues/{issue_number}/events")
    def _list_events(self, request, number):
        return self._paginate(request, self.events[number])

    @route("GET", "issues/{issue_number}/comments")
    def _list_comments(self, request, number):
        return self._paginate(request, self.comments.get(self.issues[number]["number"], []))

    @route("POST", "issues/{issue_number}/comments")
    def _create_comment(self, request, number):
        return self._validate_lengths(request) or FakeResponse(
            201, self.add_comment(number, request.body["body"], user=self.login)
        )

    @route("PATCH", "issues/comments/{comment_id}")
    def _update_comment(self, request, comment_id):
        comment = {comment["id"]: comment for thread in self.comments.values() for comment in thread}[comment_id]
        if error_response := self._validate_lengths(request):
            return error_response
        comment.update(request.body, updated_at=self._next_timestamp())
        return comment

    @route("POST", "issues/comments/{comment_id}/reactions")
    def _create_reaction(self, request, comment_id):
        reaction = (comment_id, request.body["content"])
        if reaction in self.reactions:
            return request.body
        self.reactions.append(reaction)
        return FakeResponse(201, request.body)

    @route("GET", "pulls")
    def _list_pulls(self, request):
        def get_head_label(number):
            head = self.pulls[number]["head"]
            return f"{head['repo']['full_name'].partition('/')[0]}:{head['ref']}"

        numbers = self._filter_by_state(request, self.pulls)
        if "head" in request.query:
            numbers = [number for number in numbers if get_head_label(number) == request.query["head"]]
        return self._paginate(request, [self.get_pull(number) for number in numbers])

    @route("POST", "pulls")
    def _create_pull(self, request):
        branch, base = request.body["head"], request.body["base"]
        if not {branch, base} <= self.get_branches().keys():
            return make_error_response(422, "Validation Failed", errors=[{"field": "head", "code": "invalid"}])
        open_pulls = [pull for number, pull in self.pulls.items() if self.issues[number]["state"] == "open"]
        if any(pull["head"]["ref"] == branch for pull in open_pulls):
            message = f"A pull request already exists for acme:{branch}."
        elif not self.git("rev-list", f"{base}..{branch}"):
            message = f"No commits between {base} and {branch}"
        else:
            title, body = request.body["title"], request.body.get("body", "")
            return self._validate_lengths(request) or FakeResponse(
                201, self.add_pull(branch, title, body, user=self.login, base=base)
            )
        return make_error_response(422, "Validation Failed", errors=[{"code": "custom", "message": message}])

    @route("GET", "pulls/{pull_number}")
    def _get_pull(self, request, number):
        return self.get_pull(number)

    @route("GET", "pulls/{pull_number}/comments")
    def _list_review_comments(self, request, number):
        return self._paginate(request, self.review_comments.get(number, []))

    @route("GET", "pulls/{pull_number}/reviews")
    def _list_reviews(self, request, number):
        return self._paginate(request, self.reviews.get(number, []))

    @route("GET", "commits/{ref}/check-runs")
    def _list_check_runs(self, request, commit):
        runs = list({run["name"]: run for run in self.check_runs.get(commit, [])}.values())
        return self._paginate(request, runs, lambda page: {"total_count": len(runs), "check_runs": page})

    @route("GET", "commits/{ref}/status")
    def _get_status(self, request, commit):
        latest = list({status["context"]: status for status in self.statuses.get(commit, [])}.values())
        states = {status["state"] for status in latest}
        if states & {"error", "failure"}:
            state = "failure"
        elif states == {"success"}:
            state = "success"
        else:
            state = "pending"
        return self._paginate(
            request, latest, lambda page: {"state": state, "total_count": len(latest), "statuses": page}
        )

    @route("GET", "actions/jobs/{job_id}/logs")
    def _get_log(self, request, job_id):
        if job_id not in self.logs:
            return make_error_response(404, "Not Found")
        return FakeResponse(302, None, {"Location": f"{self.url.replace('127.0.0.1', 'localhost')}/storage/{job_id}"})

    @route("GET", "hooks")
    def _list_hooks(self, request):
        return self._paginate(request, self.hooks)

    @route("POST", "hooks")
    def _create_hook(self, request):
        self.hooks.append(request.body | {"id": next(self._ids)})
        return FakeResponse(201, self.hooks[-1])

    @route("PATCH", "hooks/{hook_id}")
    def _update_hook(self, request, hook_id):
        hook = {hook["id"]: hook for hook in self.hooks}[hook_id]
        hook |= request.body
        return hook


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        url, data = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = RecordedRequest(
            self.command, url.path, dict(parse_qsl(url.query)), self.headers, json.loads(data or "null")
        )
        with self.server.lock:
            response = self.server.github_server.handle_request(request)
            body = (response.body if isinstance(response.body, str) else json.dumps(response.body)).encode()
        if response.status:
            self.send_response(response.status)
            for name, value in {"Content-Length": len(body), **response.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _serve

    def log_message(self, *args):
        pass


@contextmanager
def serve_github(repo, bare):
    """Yield a running `FakeGitHub`, with a new bare repository at `bare` as the origin of `repo`."""
    repo.git("init", "-q", "--bare", str(bare))
    repo.git("remote", "add", "origin", str(bare))
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.github_server, server.lock = FakeGitHub(repo, bare), threading.Lock()
        server.github_server.url = f"http://127.0.0.1:{server.server_port}"
        server.github_server.push()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.github_server
        finally:
            server.shutdown()
    assert not server.github_server.violations
