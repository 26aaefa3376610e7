"""Opening a pull request for a verified commit. Publishing is idempotent, so an interrupted run can be repeated."""

from itertools import count

from msgspec import Struct

from ...audit.run_state import RunState
from ...errors import UpkeepError
from ...host.git import Git
from ...host.github.client import GitHubClient
from ...host.github.models import PullRequest
from ...settings import Settings
from .commit_store import CommitStore

PENDING_PULL_REQUESTS = "outbox"  # the ledger entry kind; entries are keyed by `PendingPullRequest.key`


class PendingPullRequest(Struct, frozen=True):
    """A single-commit pull request that is not open yet. If `branch` is in use, a numeric suffix is added."""

    key: str
    commit: str
    branch: str
    base: str
    title: str
    body: str
    version: int = 1

    @property
    def storage_name(self) -> str:
        return f"{PENDING_PULL_REQUESTS}/{self.commit}"


class PullRequestPublisher:
    """Stores each pull request until GitHub has it. Call `list_pending` before asking a model to repeat the work."""

    def __init__(self, settings: Settings, git: Git, run_state: RunState, github: GitHubClient) -> None:
        self._ledger = run_state.ledger
        self._github = github
        self._commit_store = CommitStore(settings, git, run_state, github.remote)

    def list_pending(self, key_prefix: str) -> list[PendingPullRequest]:
        """Return the unpublished pull requests whose key starts with `key_prefix` and whose commit can be restored."""
        entries = self._ledger.get_entries(PENDING_PULL_REQUESTS, PendingPullRequest, key_prefix)
        return [
            pending
            for pending in entries.values()
            if self._commit_store.restore_commit(pending.storage_name, pending.commit, pending.base)
        ]

    def publish(self, pending: PendingPullRequest) -> PullRequest:
        """Push the commit of `pending` and open its pull request. An existing branch is never overwritten."""
        self._commit_store.save_commits(pending.storage_name, pending.commit, f"{pending.commit}^")
        self._ledger.save_entry(PENDING_PULL_REQUESTS, pending.key, pending)
        try:
            pull = self._push_and_open(pending)
        except UpkeepError as error:
            recovery = f"The verified change is saved as commit {pending.commit[:12]}, and the next run publishes it."
            raise UpkeepError(f"{error} {recovery}") from None
        self.discard(pending)
        return pull

    def discard(self, pending: PendingPullRequest) -> None:
        self._ledger.delete_entry(PENDING_PULL_REQUESTS, pending.key)
        self._commit_store.delete_commits(pending.storage_name)

    def _push_and_open(self, pending: PendingPullRequest) -> PullRequest:
        github = self._github
        branch = pending.branch
        suffixes = count(2)
        while True:
            pulls = github.list_pull_requests("all", branch)
            for pull in pulls:
                if pull.head.sha == pending.commit or (pull.state == "open" and pull.marker == pending.key):
                    return pull
            if not pulls and github.remote.resolve_ref(f"refs/heads/{branch}") in ("", pending.commit):
                github.remote.push_commit(pending.commit, branch)
                return github.ensure_pull_request(pending.key, branch, pending.base, pending.title, pending.body)
            branch = f"{pending.branch}-{next(suffixes)}"
