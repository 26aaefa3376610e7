"""All access to git."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

lazy import git

from ..errors import UpkeepError, UsageError
from .paths import escape_path, unescape_path

# Git exports these to its hooks. If inherited, they would redirect commands in a copy to the user's index.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX")
_NON_INTERACTIVE_VARIABLES = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}


class GitError(UpkeepError):
    """A git command failed."""


class TreeEntry(NamedTuple):
    """One line of `git ls-tree`."""

    mode: str
    object_type: str
    object_id: str

    @property
    def is_blob(self) -> bool:
        return self.object_type == "blob"

    @property
    def is_symlink(self) -> bool:
        return self.mode == "120000"

    @property
    def is_executable(self) -> bool:
        return self.mode == "100755"


def run_git(
    directory: Path,
    *args: str,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    allowed_exit_codes: tuple[int, ...] = (0,),
) -> bytes:
    """Run git in `directory`, and return its stdout. Raise `GitError` for an exit code not in `allowed_exit_codes`."""
    if not shutil.which("git"):
        raise UsageError("git is not on PATH. Install git, or add its directory to PATH.")
    for name in _HOOK_VARIABLES:
        os.environ.pop(name, None)

    with tempfile.TemporaryFile() if stdin else open(os.devnull, "rb") as stdin_file:
        if stdin:
            stdin_file.write(stdin)
            stdin_file.seek(0)
        try:
            exit_code, stdout, stderr = git.Git(directory).execute(
                ["git", "-c", "core.fsmonitor=false", *args],  # the repository's config could name any program
                istream=stdin_file,
                env=_NON_INTERACTIVE_VARIABLES | dict(env or {}),
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            )
        except git.UnsafeOptionError, git.UnsafeProtocolError:
            raise GitError(f"Refused to run git {args[0]}: an argument is an unsafe option or protocol.") from None
        except git.GitError as error:
            raise GitError(f"git {args[0]} could not start: {' '.join(str(error).split())}") from None
    if exit_code not in allowed_exit_codes:
        detail = " ".join(stderr.split()) or f"exit status {exit_code}"
        raise GitError(f"git {args[0]} failed: {detail}")
    return bytes(stdout)


def init_repository(directory: Path) -> None:
    """Create or reinitialise a repository without the user's template directory, which may contain hooks."""
    run_git(directory, "init", "--quiet", env={"GIT_TEMPLATE_DIR": ""})


class Git:
    """The work tree that contains `directory`. Paths are relative to `root`, and escaped by `escape_path`."""

    def __init__(self, directory: Path) -> None:
        try:
            output = run_git(directory, "rev-parse", "--show-toplevel", "--git-common-dir")
        except GitError as error:
            if "not a git repository" in str(error):
                raise UsageError(f"{directory} is not in a git repository. Change to one, or run `git init`.") from None
            raise UsageError(str(error)) from None
        root, common_directory = os.fsdecode(output).splitlines()
        self.root = Path(root)
        self.common_directory = (directory / common_directory).resolve()

    def text(self, *args: str, ok: tuple[int, ...] = (0,)) -> str:
        """Run git with `args`, and return its stripped stdout. `ok` lists the allowed exit codes."""
        return run_git(self.root, *args, allowed_exit_codes=ok).decode(errors="replace").strip()

    def read_fields(
        self,
        *args: str,
        paths: Iterable[str] = (),
        allowed_exit_codes: tuple[int, ...] = (0,),
        env: Mapping[str, str] | None = None,
    ) -> list[str]:
        """Run git with `args` and NUL-terminated `paths` on stdin. Return its NUL-terminated output fields, escaped."""
        stdin = os.fsencode("".join(f"{unescape_path(path)}\0" for path in paths))
        output = run_git(self.root, *args, stdin=stdin, allowed_exit_codes=allowed_exit_codes, env=env)
        return [escape_path(field) for field in os.fsdecode(output).split("\0")[:-1]]

    @cached_property
    def head(self) -> str:
        """The id of the HEAD commit; empty before the first commit."""
        return self.text("rev-parse", "--verify", "--quiet", "HEAD", ok=(0, 1))

    def list_files(self, *directories: str) -> list[str]:
        """Return the tracked and the unignored untracked files in `directories`. Some may not exist on disk."""
        paths = self.read_fields("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *directories)
        return sorted({path.rstrip("/") for path in paths})

    def list_sparse_excluded_files(self) -> set[str]:
        return {entry[2:] for entry in self.read_fields("ls-files", "-z", "-t") if entry[0] == "S"}

    def find_ignored_paths(self, paths: Iterable[str]) -> set[str]:
        arguments = ("check-ignore", "-z", "--no-index", "--stdin")
        return set(self.read_fields(*arguments, paths=paths, allowed_exit_codes=(0, 1, 128)))

    def get_attributes(self, paths: Iterable[str], *names: str) -> dict[tuple[str, str], bool]:
        """Return those of the attributes `names` that are explicitly set or unset on `paths`, by path and name."""
        fields = self.read_fields("check-attr", "-z", "--stdin", *names, paths=paths)
        return {
            (path, name): value not in ("unset", "false")
            for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True)
            if value != "unspecified"
        }

    def is_ancestor(self, commit: str, tip: str = "HEAD") -> bool:
        """Return whether `commit` is reachable from `tip`. Raise `GitError` if this clone lacks `commit`."""
        tip_commit = self.head if tip == "HEAD" else tip
        return commit == tip_commit or not self.text("rev-list", "-1", "--end-of-options", commit, f"^{tip}", "--")

    def list_tree(self, commit: str) -> dict[str, TreeEntry]:
        """Return every file and submodule of `commit`, by path."""
        rows = (row.partition("\t") for row in map(unescape_path, self.read_fields("ls-tree", "-z", "-r", commit)))
        return {escape_path(path): TreeEntry(*fields.split()) for fields, _, path in rows}

    def read_blobs(self, object_ids: Iterable[str]) -> Iterator[bytes]:
        """Yield the content of each of `object_ids`, in order."""
        request = "".join(f"{object_id}\n" for object_id in object_ids).encode()
        response = io.BytesIO(run_git(self.root, "cat-file", "--batch", stdin=request))
        for header in response:
            object_id, *_, size = header.decode().split()
            if size == "missing":
                raise GitError(f"This clone lacks the object {object_id}. Run `git fetch --refetch`.")
            yield response.read(int(size) + 1)[:-1]

    def find_merge_base(self, ref: str) -> str:
        """Return the merge base of `ref` and HEAD."""
        try:
            return self.text("merge-base", "--end-of-options", ref, "HEAD")
        except GitError:
            if self.text("rev-parse", "--is-shallow-repository") == "true":
                hint = "This clone is shallow: fetch more with `git fetch --unshallow` (in CI, `fetch-depth: 0`)."
            else:
                hint = "Check the name, or fetch it first."
            raise UsageError(f"Cannot find a merge base with {ref!r}. {hint}") from None

    def _disable_local_filters(self) -> dict[str, str]:
        """Return variables that disable the filters in the repository's config, which may come from an archive."""
        query = ("config", "-z", "--show-scope", "--name-only", "--get-regexp", r"^filter\.")
        fields = self.read_fields(*query, allowed_exit_codes=(0, 1))
        scoped_keys = zip(fields[::2], fields[1::2], strict=True)
        keys = [unescape_path(key) for scope, key in scoped_keys if scope in ("local", "worktree")]
        first_index = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        variables = {"GIT_CONFIG_COUNT": str(first_index + len(keys))}
        for index, key in enumerate(keys, first_index):
            variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": ""}
        return variables

    def list_changed_files(self, ref: str) -> set[str]:
        """Return the files that differ from the merge base with `ref`, committed or not."""
        base = self.find_merge_base(ref)
        # A diff against the work tree would lock and rewrite the index.
        committed = self.read_fields("diff-tree", "-z", "-r", "--name-only", base, "HEAD")
        status = ("status", "-z", "--porcelain", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty")
        uncommitted = self.read_fields(*status, env=self._disable_local_filters())
        return {*committed, *(entry[3:] for entry in uncommitted)}
