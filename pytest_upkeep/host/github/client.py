"""The operations on one GitHub repository. None of them merges, approves or deletes."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, Literal
from urllib.parse import quote

from ..git import Git
from .api import PAGE_SIZE, GitHubApi, GitHubError
from .models import (
    CheckRun,
    CollaboratorPermission,
    CommitStatus,
    GitHubComment,
    GitHubPost,
    GitHubRepository,
    GitHubUser,
    Issue,
    IssueEvent,
    PullRequest,
    PullRequestReview,
    Webhook,
)
from .remote import find_remote
from .text import add_marker, redact_text

IssueState = Literal["open", "closed", "all"]


class GitHubClient:
    """Each post has an idempotency `key`, by which a retry or a later run finds it instead of posting a duplicate."""

    def __init__(self, git: Git) -> None:
        self.remote = find_remote(git)
        self.name = self.remote.name
        self.api = GitHubApi(self.remote.api_url, self.remote.token)
        self._repository_path = f"/repos/{self.name}"
        self._write_access_by_login: dict[str, bool] = {}

    @cached_property
    def repository(self) -> GitHubRepository:
        return self.api.get_json(self._repository_path, GitHubRepository)

    @cached_property
    def login(self) -> str:
        """The login of the token's user; empty for an app token, such as that of GitHub Actions."""
        try:
            return self.api.get_json("/user", GitHubUser).login
        except GitHubError as error:
            if error.status in (403, 404):
                return ""
            raise

    def is_own_post(self, post: GitHubPost) -> bool:
        return post.author == self.login if self.login else post.is_by_bot

    def is_trusted_post(self, post: GitHubPost) -> bool:
        """Return whether the marker of `post` is trusted: its author is a bot, a maintainer or the token's user."""
        return post.is_by_bot or self.is_maintainer_post(post) or self.is_own_post(post)

    def is_maintainer_post(self, post: GitHubPost) -> bool:
        if post.is_by_maintainer:
            return True
        # With an app token, `author_association` omits private organisation membership, so check the permission.
        return bool(post.author) and not post.is_by_bot and self.has_write_access(post.author)

    def has_write_access(self, login: str) -> bool:
        if login not in self._write_access_by_login:
            self._write_access_by_login[login] = self._get_permission(login) in ("admin", "write")
        return self._write_access_by_login[login]

    def _get_permission(self, login: str) -> str:
        path = f"{self._repository_path}/collaborators/{quote(login, safe='')}/permission"
        try:
            return self.api.get_json(path, CollaboratorPermission).permission
        except GitHubError as error:
            if error.status in (403, 404):
                return "none"
            raise

    def _redact_text(self, text: str) -> str:
        return redact_text(text, [self.remote.git.root]).replace(self.remote.token, "XXXX")

    def _build_body(self, key: str, body: str) -> str:
        return add_marker(key, self._redact_text(body))

    def _find_own_post[P: GitHubPost](self, posts: Iterable[P], key: str) -> P | None:
        return next((post for post in posts if post.marker == key and self.is_own_post(post)), None)

    # Issues

    def list_issues(self, state: IssueState = "open", direction: str = "asc") -> Iterator[Issue]:
        """Yield the issues in `state`. The default order, oldest first, keeps pages stable while issues are opened."""
        path = f"{self._repository_path}/issues"
        issues = self.api.iterate_pages(path, Issue, state=state, sort="created", direction=direction)
        return (issue for issue in issues if issue.pull_request is None)

    def get_issue(self, number: int) -> Issue:
        issue = self.api.get_json(f"{self._repository_path}/issues/{number}", Issue)
        # GitHub redirects the request for a transferred issue to its new repository.
        if f"/{self.repository.full_name}/".lower() not in issue.html_url.lower():
            raise GitHubError(f"#{number} has moved to {issue.html_url}. Work on it in that repository.", 301)
        return issue

    def list_issue_events(self, number: int) -> Iterator[IssueEvent]:
        return self.api.iterate_pages(f"{self._repository_path}/issues/{number}/events", IssueEvent)

    def create_issue(self, key: str, title: str, body: str, labels: Sequence[str] = ()) -> Issue:
        """Open an issue. The caller must first check that no earlier run opened one with `key`."""

        def find_existing() -> Issue | None:
            return self._find_own_post(islice(self.list_issues("all", "desc"), PAGE_SIZE), key)

        fields = {"title": self._redact_text(title), "body": self._build_body(key, body), "labels": list(labels)}
        return self.api.create_once(f"{self._repository_path}/issues", fields, Issue, find_existing)

    def set_issue_state(self, number: int, state: IssueState, reason: Literal["completed", "reopened"]) -> Issue:
        fields = {"state": state, "state_reason": reason}
        return self.api.send_idempotent("PATCH", f"{self._repository_path}/issues/{number}", fields, Issue)

    # Comments on issues and pull requests

    def list_comments(self, number: int) -> list[GitHubComment]:
        return list(self.api.iterate_pages(f"{self._repository_path}/issues/{number}/comments", GitHubComment))

    def upsert_comment(self, number: int, key: str, body: str) -> GitHubComment:
        """Post `body` on the issue or pull request `number`, or update this user's comment with `key`."""

        def find_existing() -> GitHubComment | None:
            return self._find_own_post(self.list_comments(number), key)

        fields = {"body": self._build_body(key, body)}
        issues_path = f"{self._repository_path}/issues"
        comment = find_existing()
        if comment is None:
            comment = self.api.create_once(f"{issues_path}/{number}/comments", fields, GitHubComment, find_existing)
        if comment.body == fields["body"]:
            return comment
        return self.api.send_idempotent("PATCH", f"{issues_path}/comments/{comment.id}", fields, GitHubComment)

    def add_reaction(self, comment_id: int, content: str) -> None:
        path = f"{self._repository_path}/issues/comments/{comment_id}/reactions"
        self.api.send_idempotent("POST", path, {"content": content}, dict[str, Any])

    # Pull requests

    def get_pull_request(self, number: int) -> PullRequest:
        return self.api.get_json(f"{self._repository_path}/pulls/{number}", PullRequest)

    def list_pull_requests(self, state: IssueState = "open", branch: str = "") -> list[PullRequest]:
        """Return the pull requests in `state`, newest first. `branch` filters by a head branch of this repository."""
        path = f"{self._repository_path}/pulls"
        if not branch:
            return list(self.api.iterate_pages(path, PullRequest, state=state))
        owner = self.repository.full_name.partition("/")[0]
        pull_requests = self.api.iterate_pages(path, PullRequest, state=state, head=f"{owner}:{branch}")
        return [pull_request for pull_request in pull_requests if pull_request.head.ref == branch]

    def iterate_pull_requests(self) -> Iterator[PullRequest]:
        """Yield open and closed pull requests, newest first, fetching pages on demand."""
        return self.api.iterate_pages(f"{self._repository_path}/pulls", PullRequest, state="all")

    def ensure_pull_request(self, key: str, branch: str, base: str, title: str, body: str) -> PullRequest:
        """Return the open pull request from `branch`, creating it if there is none."""

        def find_existing() -> PullRequest | None:
            return next(iter(self.list_pull_requests("open", branch)), None)

        path = f"{self._repository_path}/pulls"
        fields = {"head": branch, "base": base, "title": self._redact_text(title), "body": self._build_body(key, body)}
        try:
            return find_existing() or self.api.create_once(path, fields, PullRequest, find_existing)
        except GitHubError as error:
            if error.status == 422 and (existing := find_existing()):  # created concurrently
                return existing
            raise

    def list_review_comments(self, number: int) -> list[GitHubComment]:
        return list(self.api.iterate_pages(f"{self._repository_path}/pulls/{number}/comments", GitHubComment))

    def list_reviews(self, number: int) -> list[PullRequestReview]:
        return list(self.api.iterate_pages(f"{self._repository_path}/pulls/{number}/reviews", PullRequestReview))

    # CI

    def list_check_runs(self, commit: str) -> list[CheckRun]:
        """Return the latest run of each check on `commit`."""
        path = f"{self._repository_path}/commits/{commit}/check-runs"
        return list(self.api.iterate_pages(path, CheckRun, items_key="check_runs"))

    def list_commit_statuses(self, commit: str) -> list[CommitStatus]:
        """Return the latest status of each context on `commit`."""
        path = f"{self._repository_path}/commits/{commit}/status"
        return list(self.api.iterate_pages(path, CommitStatus, items_key="statuses"))

    def get_job_log(self, job_id: int) -> str:
        """Return the log of `job_id`, or "" if it has expired or the token cannot read it."""
        try:
            return self.api.get_text(f"{self._repository_path}/actions/jobs/{job_id}/logs")
        except GitHubError as error:
            if error.status in (403, 404, 410):
                return ""
            raise

    # Webhooks

    def list_webhooks(self) -> list[Webhook]:
        return list(self.api.iterate_pages(f"{self._repository_path}/hooks", Webhook))

    def upsert_webhook(self, url: str, secret: str, events: Iterable[str]) -> Webhook:
        """Create the webhook for `url`, or update the existing one."""

        def find_existing() -> Webhook | None:
            return next((webhook for webhook in self.list_webhooks() if webhook.config.url == url), None)

        path = f"{self._repository_path}/hooks"
        config = {"url": url, "secret": secret, "content_type": "json"}
        fields = {"active": True, "events": list(events), "config": config}
        if webhook := find_existing():
            return self.api.send_idempotent("PATCH", f"{path}/{webhook.id}", fields, Webhook)
        return self.api.create_once(path, fields, Webhook, find_existing)
