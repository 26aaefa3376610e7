"""The fields of GitHub's responses that upkeep reads. Timestamps are ISO 8601 in UTC, so they sort as text."""

import re

from msgspec import Struct

MAINTAINER_ASSOCIATIONS = ("OWNER", "MEMBER", "COLLABORATOR")


class GitHubModel(Struct, frozen=True, kw_only=True):
    pass


class GitHubUser(GitHubModel, frozen=True):
    login: str = ""
    type: str = "User"


class GitHubRepository(GitHubModel, frozen=True):
    full_name: str = ""
    default_branch: str = "main"
    private: bool = False


class IssueLabel(GitHubModel, frozen=True):
    name: str = ""


class GitHubPost(GitHubModel, frozen=True):
    """An issue, pull request, comment or review. `user` is None if the author's account is deleted."""

    id: int = 0
    body: str | None = None
    user: GitHubUser | None = None
    author_association: str = "NONE"
    html_url: str = ""
    updated_at: str = ""

    @property
    def author(self) -> str:
        return self.user.login if self.user else ""

    @property
    def is_by_bot(self) -> bool:
        return bool(self.user and self.user.type == "Bot")

    @property
    def is_by_maintainer(self) -> bool:
        return self.author_association in MAINTAINER_ASSOCIATIONS

    @property
    def marker(self) -> str:
        """The key that `text.add_marker` prepended. Anyone can forge one: see `GitHubClient.is_trusted_post`."""
        match = re.match(r"<!-- upkeep:1 ([^\n>]+) -->", self.body or "")
        return match[1] if match else ""


class GitHubComment(GitHubPost, frozen=True):
    """A comment on an issue or a pull request or, if it has a `path`, on a line of a diff."""

    path: str = ""
    line: int | None = None


class PullRequestReview(GitHubPost, frozen=True):
    state: str = ""


class GitHubThread(GitHubPost, frozen=True):
    number: int = 0
    title: str = ""
    state: str = "open"
    labels: list[IssueLabel | str] = []

    @property
    def label_names(self) -> list[str]:
        return [label if isinstance(label, str) else label.name for label in self.labels]


class Issue(GitHubThread, frozen=True):
    state_reason: str | None = None
    pull_request: dict[str, str | None] | None = None  # GitHub lists pull requests among the issues


class PullRequestRef(GitHubModel, frozen=True):
    """The head or the base of a pull request. `repo` is None if the fork is deleted."""

    ref: str = ""
    sha: str = ""
    repo: GitHubRepository | None = None


class PullRequest(GitHubThread, frozen=True):
    head: PullRequestRef = PullRequestRef()
    base: PullRequestRef = PullRequestRef()
    draft: bool = False
    merged_at: str | None = None

    @property
    def is_from_fork(self) -> bool:
        return not (self.head.repo and self.base.repo and self.head.repo.full_name == self.base.repo.full_name)


class IssueEvent(GitHubModel, frozen=True):
    event: str = ""
    actor: GitHubUser | None = None


class CollaboratorPermission(GitHubModel, frozen=True):
    permission: str = "none"


class CheckOutput(GitHubModel, frozen=True):
    summary: str | None = None


class GitHubApp(GitHubModel, frozen=True):
    slug: str = ""


class CheckRun(GitHubModel, frozen=True):
    """For the app `github-actions`, `id` is also the job id."""

    id: int = 0
    name: str = ""
    status: str = ""
    conclusion: str | None = None
    details_url: str | None = None
    output: CheckOutput = CheckOutput()
    app: GitHubApp | None = None


class CommitStatus(GitHubModel, frozen=True):
    context: str = ""
    state: str = ""


class WebhookConfig(GitHubModel, frozen=True):
    url: str = ""


class Webhook(GitHubModel, frozen=True):
    id: int = 0
    events: list[str] = []
    config: WebhookConfig = WebhookConfig()
