"""A workflow's private work tree. It shares the checkout's object store, and modifies nothing else of the checkout."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..host.git import Git, GitError, init_repository, run_git
from ..host.locks import acquire_free_directory
from ..host.paths import compute_digest, create_private_directory
from ..repair.patch import Patch
from ..repair.patch_application import create_commit

_DISABLE_HOOKS = ("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false")


class Clone:
    """A work tree in `directory` at `commit`, in which no git hook or filter runs.

    New commits are written to the object store of `origin`, so that `origin` can reference and push them.
    """

    def __init__(self, origin: Git, directory: Path, commit: str) -> None:
        self.origin = origin
        self._directory = directory
        try:
            self._check_out(commit)
        except GitError:  # a killed run left the clone incomplete
            shutil.rmtree(directory, ignore_errors=True)
            self._check_out(commit)

    def _check_out(self, commit: str) -> None:
        directory = create_private_directory(self._directory)
        git_directory = directory / ".git"
        origin_directory = self.origin.common_directory
        init_repository(directory)
        (git_directory / "objects/info/alternates").write_text(f"{origin_directory / 'objects'}\n", encoding="utf-8")
        (git_directory / "info").mkdir(exist_ok=True)
        (git_directory / "info/attributes").write_bytes(b"* -filter -text -ident -working-tree-encoding\n")
        (git_directory / "shallow").unlink(missing_ok=True)
        if (origin_directory / "shallow").exists():
            shutil.copy(origin_directory / "shallow", git_directory)
        run_git(directory, *_DISABLE_HOOKS, "checkout", "--quiet", "--force", "--detach", commit)
        run_git(directory, *_DISABLE_HOOKS, "clean", "--quiet", "-ffdx")
        self.git = Git(directory)

    @property
    def head(self) -> str:
        return self.git.head

    def commit_patch(self, patch: Patch, message: str) -> str:
        """Commit `patch` on top of HEAD, check out the new commit, and return its id."""
        commit = create_commit(self.origin, self.head, patch, message)
        self._check_out(commit)
        return commit


@contextmanager
def acquire_clone(state_directory: Path, origin: Git, commit: str) -> Iterator[Clone]:
    """Yield a clone of `origin` at `commit`. Its directory is reused, so a checkout writes only changed files."""
    clones_directory = create_private_directory(create_private_directory(state_directory) / "clones")
    prefix = compute_digest(str(origin.common_directory))[:8]
    with acquire_free_directory(clones_directory, prefix) as directory:
        yield Clone(origin, directory / "tree", commit)
