"""The clone that a run works in and the branch that receives its commits, for one repository or several."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec import structs

from ...airlock.sandbox.providers import temporary_directory
from ...airlock.sandbox.tree_copy import build_exclusion_matcher
from ...audit.run_state import RunState
from ...errors import UpkeepError, UsageError
from ...host.git import Git, GitError, init_repository, run_git
from ...host.paths import create_private_directory, escape_path, unescape_path, write_atomically
from ...repair import patch_application, policy
from ...repair.patch import Patch
from ...repair.task import Task
from ...settings import load_settings
from ..clone import acquire_clone

LINKED_DIRECTORY = ".linked"  # hidden, so that the primary project's test runner and linters skip it


def get_head_commits(primary: Git, linked_paths: Sequence[str]) -> dict[str, str]:
    """Return the HEAD commit of `primary` and of each linked repository, by root.

    Raises `UsageError` if the repositories cannot be used together in one run.
    """
    linked: list[Git] = []
    for path in map(Path, linked_paths):
        if not path.is_dir():
            raise UsageError(f"--linked-repo {path} is not a directory. Give the path of a git repository.")
        git = Git(path)
        is_duplicate = any(git.common_directory == other.common_directory for other in (primary, *linked))
        has_duplicate_name = any(git.root.name == other.root.name for other in linked)
        if is_duplicate or has_duplicate_name:
            raise UsageError(f"--linked-repo {path} or a repository of that name is already in the run. Remove it.")
        linked.append(git)
    for git in (primary, *linked):
        if not git.head:
            raise UsageError(f"{git.root} has no commit yet, and work starts from the last one. Commit first.")
    if linked and not _is_linked_directory_available(primary):
        raise UsageError(
            f"Linked repositories appear in {LINKED_DIRECTORY}/, which this repository ignores or tracks. "
            "Remove the ignore rule, or rename that directory."
        )
    return {str(git.root): git.head for git in (primary, *linked)}


def _is_linked_directory_available(git: Git) -> bool:
    if git.find_ignored_paths([f"{LINKED_DIRECTORY}/"]):
        return False
    return not git.text("ls-tree", "HEAD", "--", LINKED_DIRECTORY)


class RunRepositories:
    """The primary repository of a run, and the linked ones, which appear under `LINKED_DIRECTORY`.

    `tips` maps each root to its latest commit, and is updated in place. `linked` is keyed by path prefix.
    """

    def __init__(self, run_state: RunState, tips: dict[str, str]) -> None:
        for root in tips:
            if not Path(root).is_dir():
                raise UpkeepError(f"The run's repository {root} no longer exists. Restore it, or start a new run.")
        self.tips = tips
        self._state_directory = run_state.directory
        self._primary, *linked = (Git(Path(root)) for root in tips)
        self.linked = {f"{LINKED_DIRECTORY}/{escape_path(git.root.name)}/": git for git in linked}
        self._linked_settings = {prefix: load_settings(git.root, {}) for prefix, git in self.linked.items()}
        self._clone_resources = run_state.resources.enter_context(ExitStack())
        self._clone: Git | None = None
        self._cloned_tips: dict[str, str] = {}

    def get_clone(self) -> Git:
        """Return a clone at `tips`. The previous clone is released if `tips` has changed."""
        if self._clone and self._cloned_tips == self.tips:
            return self._clone
        self._clone_resources.close()
        if self.linked:
            origin, commit = self._create_combined_commit()
        else:
            origin, commit = self._primary, self._get_tip(self._primary)
        self._clone = self._clone_resources.enter_context(acquire_clone(self._state_directory, origin, commit)).git
        self._cloned_tips = dict(self.tips)
        return self._clone

    def find_policy_violations(self, task: Task, patch: Patch) -> Iterator[str]:
        """Check each linked repository's part of `patch` against the policy, with that repository's settings."""
        for prefix, _, part in self._split_patch(patch):
            if prefix:
                for violation in policy.find_violations(task, part, self._linked_settings[prefix]):
                    yield f"in {prefix}, {violation}"
            elif self.linked:
                for change in part:
                    if change.path.startswith(f"{LINKED_DIRECTORY}/"):
                        yield f"{change.path} is in no repository"

    def commit_patch(self, patch: Patch, message: str) -> None:
        """Commit `patch` and advance `tips`, for all repositories or none. Only `update_branch` moves a branch."""
        new_tips = {}
        for _, git, part in self._split_patch(patch):
            if part:
                new_tips[str(git.root)] = patch_application.create_commit(git, self._get_tip(git), part, message)
        self.tips |= new_tips

    def update_branch(self, branch: str, bases: dict[str, str]) -> None:
        """Fast-forward `branch` in each repository that has new commits, or the tip if the user added commits."""
        for git in (self._primary, *self.linked.values()):
            tip = self._get_tip(git)
            branch_tip = get_branch_tip(git, branch)
            if branch_tip and git.is_ancestor(tip, branch_tip):
                self.tips[str(git.root)] = branch_tip
            elif branch_tip and not git.is_ancestor(branch_tip, tip):
                raise UpkeepError(f"{branch} in {git.root} has diverged from the run's work. Rename it, then resume.")
            elif tip != bases[str(git.root)]:
                try:
                    git.text("branch", "--force", branch, tip)
                except GitError as error:
                    raise UpkeepError(f"{error}. If {branch} is checked out, switch away, then resume.") from None

    def _get_tip(self, git: Git) -> str:
        return self.tips[str(git.root)]

    def _create_combined_commit(self) -> tuple[Git, str]:
        """Commit all the trees together, in a private repository that uses their object stores as alternates."""
        directory = create_private_directory(self._state_directory / "union")
        init_repository(directory)
        alternates = "".join(f"{git.common_directory / 'objects'}\n" for git in (self._primary, *self.linked.values()))
        write_atomically(directory / ".git/objects/info/alternates", os.fsencode(alternates))  # `upkeep ask` reads it
        combined = Git(directory)
        with temporary_directory() as index_directory:
            env = {"GIT_INDEX_FILE": str(index_directory / "index")}
            run_git(directory, "read-tree", self._get_tip(self._primary), env=env)
            for prefix, git in self.linked.items():
                run_git(directory, "read-tree", f"--prefix={unescape_path(prefix)}", self._get_tip(git), env=env)
                excluded_paths = "".join(f"{unescape_path(path)}\0" for path in self._list_excluded_paths(prefix))
                stdin = excluded_paths.encode(errors="surrogateescape")
                run_git(directory, "update-index", "-z", "--force-remove", "--stdin", stdin=stdin, env=env)
            tree = run_git(directory, "write-tree", env=env).decode().strip()
        identity = ("-c", "user.name=upkeep", "-c", "user.email=upkeep@localhost")
        return combined, combined.text(*identity, "commit-tree", tree, "-m.")

    def _list_excluded_paths(self, prefix: str) -> list[str]:
        """Return the paths under `prefix` that the linked repository's own settings exclude from models."""
        git = self.linked[prefix]
        is_excluded = build_exclusion_matcher(self._linked_settings[prefix])
        paths = git.read_fields("ls-tree", "-rz", "--name-only", self._get_tip(git))
        return [prefix + path for path in paths if is_excluded(path)]

    def _split_patch(self, patch: Patch) -> Iterator[tuple[str, Git, Patch]]:
        """Yield each repository's prefix, the repository, and its changes with paths relative to its root."""
        yield "", self._primary, tuple(change for change in patch if not change.path.startswith(tuple(self.linked)))
        for prefix, git in self.linked.items():
            part = tuple(
                structs.replace(change, path=change.path.removeprefix(prefix))
                for change in patch
                if change.path.startswith(prefix)
            )
            yield prefix, git, part


def get_branch_tip(git: Git, branch: str) -> str:
    """Return the commit of `branch`, or "" if it does not exist."""
    return git.text("rev-parse", "--verify", "--quiet", f"refs/heads/{branch}", ok=(0, 1))


def contains_commits(tips: Mapping[str, str], commits: Mapping[str, str]) -> bool:
    """Return whether each of `commits` is an ancestor of its repository's tip. Both mappings are keyed by root."""
    try:
        return all(Git(Path(root)).is_ancestor(commits[root], tips[root]) for root in commits if root in tips)
    except GitError:  # the commit's branch was deleted, and git has garbage-collected it
        return False
