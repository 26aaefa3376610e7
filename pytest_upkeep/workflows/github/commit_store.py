"""Storage for verified commits that have not been pushed yet."""

from contextlib import suppress
from pathlib import Path

from ...audit.run_state import RunState
from ...host.git import Git, GitError, run_git
from ...host.github.remote import GitHubRemote
from ...host.paths import compute_digest, create_private_directory, write_atomically
from ...settings import Settings

BUNDLE_DIRECTORY = "outbox"


class CommitStore:
    """Stores commits under a name, as both a ref and a bundle.

    The ref protects them from garbage collection. The bundle outlives the repository, since CI caches only the state
    directory.
    """

    def __init__(self, settings: Settings, git: Git, run_state: RunState, remote: GitHubRemote) -> None:
        self._git = git
        self._remote = remote
        state_directory = run_state.directory if settings.dry_run else run_state.work_directory
        self._directory = state_directory / BUNDLE_DIRECTORY

    def _get_bundle_path(self, name: str) -> Path:
        return self._directory / f"{compute_digest(name)}.bundle"

    def save_commits(self, name: str, commit: str, base_commit: str) -> None:
        """Store the range `base_commit..commit` as refs/upkeep/NAME and as a bundle."""
        ref = f"refs/upkeep/{name}"
        self._git.text("update-ref", ref, commit)
        create_private_directory(self._directory)
        bundle = run_git(self._git.root, "bundle", "create", "--quiet", "-", ref, f"^{base_commit}")
        write_atomically(self._get_bundle_path(name), bundle, 0o600)

    def restore_commit(self, name: str, commit: str, branch: str) -> bool:
        """Return whether `commit`, which is based on `branch`, exists locally. Unbundle it if necessary."""
        bundle_path = self._get_bundle_path(name)
        if not self._remote.has_commit(commit) and bundle_path.exists():
            self._remote.fetch_branch(branch)
            with suppress(GitError):  # its base commit was rewritten
                self._git.text("bundle", "unbundle", str(bundle_path))
        return self._remote.has_commit(commit)

    def delete_commits(self, name: str) -> None:
        self._get_bundle_path(name).unlink(missing_ok=True)
        self._git.text("update-ref", "-d", f"refs/upkeep/{name}")
