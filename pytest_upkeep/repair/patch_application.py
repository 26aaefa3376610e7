"""Apply a validated patch to the work tree, or write it to a patch file or a commit."""

import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field

from ..airlock.sandbox.providers import temporary_directory
from ..audit.run_state import WRITER_LOCK, RunState
from ..errors import UpkeepError
from ..host import git as git_command
from ..host.backup_store import BackupStore
from ..host.git import Git
from ..host.locks import acquire_lock
from ..host.paths import (
    TEMPORARY_FILE_PREFIX,
    compute_digest,
    create_private_directory,
    fsync_directory,
    resolve_path,
    unescape_path,
    write_atomically,
)
from ..records import Gate
from ..settings import Settings
from .patch import Change, Patch, format_git_diff

JOURNAL_FILE_NAME = "landing.json"
JOURNAL_VERSION = 1


class PatchConflictError(UpkeepError):
    """A file differs from the version that the patch is based on. The user's edit takes precedence."""


class PatchJournal(Struct, frozen=True):
    """A patch that is being applied. While the journal exists, this run or the next can roll the patch back."""

    version: int
    root: str
    run_id: str = field(name="run")
    patch: Patch
    modes: list[int]  # the permissions of each file before the patch


def read_current_content(root: Path, path: str) -> bytes | None:
    """Return the content of `path`, or None if it does not exist.

    Raise `PatchConflictError` if `path` is outside `root`, involves a symlink, or is not a regular file.
    """
    file = resolve_path(root, path)
    is_inside_root = os.path.realpath(file) == str(file) and file.is_relative_to(root)
    if not is_inside_root or (file.exists() and not file.is_file()):
        raise PatchConflictError(f"{path} is not a regular file inside the repository.")
    return file.read_bytes() if file.exists() else None


def _get_mode(root: Path, path: str) -> int:
    file = resolve_path(root, path)
    return stat.S_IMODE(file.stat().st_mode) if file.exists() else 0o644


def require_unchanged(root: Path, patch: Patch) -> None:
    """Raise `PatchConflictError` unless each file of `patch` still has its `before` content."""
    for change in patch:
        if read_current_content(root, change.path) != change.before:
            raise PatchConflictError(f"{change.path} was edited concurrently, and that edit is preserved.")


def write_change(root: Path, change: Change) -> None:
    """Apply `change` without a backup. Use this only under a journal, or in a workflow's clone."""
    file = resolve_path(root, change.path)
    if change.after is None:
        file.unlink(missing_ok=True)
        _remove_empty_directories(root, change.path)
        return
    mode = _compute_mode(change, _get_mode(root, change.path))
    previous_stat = file.stat() if file.exists() else None
    write_atomically(file, change.after, mode)
    if previous_stat:
        with suppress(PermissionError):
            os.chown(file, previous_stat.st_uid, previous_stat.st_gid)


def _compute_mode(change: Change, current_mode: int) -> int:
    """Return the permissions of the file after `change`. Whoever may read a new executable may execute it."""
    if change.mode is not None:
        return change.mode
    if change.executable == change.was_executable:
        return current_mode
    if change.executable:
        return current_mode | ((current_mode & 0o444) >> 2)
    return current_mode & ~0o111


def _remove_empty_directories(root: Path, path: str) -> None:
    """Remove the empty parents of `path`, up to `root` or the current directory."""
    with suppress(OSError):
        for directory in resolve_path(root, path).parents:
            if directory in (root, Path.cwd()):
                break
            with suppress(FileNotFoundError):
                directory.rmdir()


def apply_to_work_tree(
    settings: Settings, root: Path, run_state: RunState, backup_store: BackupStore, patch: Patch
) -> None:
    """Back up the files of `patch`, then change all of them or none. The git index is not modified."""
    if settings.dry_run:
        raise UpkeepError("A dry run changes no file.")
    with ExitStack() as stack:
        if not run_state.may_change_checkout:
            lock_file = create_private_directory(run_state.directory) / f"{WRITER_LOCK}.lock"
            stack.enter_context(acquire_lock(lock_file, settings.lock_wait))
        recover_from_journal(run_state)
        require_unchanged(root, patch)
        modes = [_get_mode(root, change.path) for change in patch]
        for change, mode in zip(patch, modes, strict=True):
            backup_store.create_backup(run_state.run_id, change.path, change.before, mode, change.after)
        journal = PatchJournal(JOURNAL_VERSION, str(root), run_state.run_id, patch, modes)
        _apply_with_journal(journal, run_state.directory / JOURNAL_FILE_NAME)
        for change in patch:
            with suppress(OSError):  # the patch is applied, so a pruning error must not report a failure
                backup_store.prune_backups(change.path)


def _apply_with_journal(journal: PatchJournal, journal_file: Path) -> None:
    root = Path(journal.root)
    try:
        write_atomically(journal_file, msgspec.json.encode(journal), 0o600)
        fsync_directory(journal_file.parent)
        for change in journal.patch:
            require_unchanged(root, (change,))
            write_change(root, change)
        _flush_directories(journal)
    except BaseException as error:
        _roll_back(journal)
        journal_file.unlink(missing_ok=True)
        if isinstance(error, OSError):
            path = error.filename or root
            raise UpkeepError(f"Cannot write {path}: {error.strerror}. Nothing was changed.") from None
        raise
    journal_file.unlink()


def _get_parent_directories(journal: PatchJournal) -> set[Path]:
    return {resolve_path(Path(journal.root), change.path).parent for change in journal.patch}


def _flush_directories(journal: PatchJournal) -> None:
    for directory in _get_parent_directories(journal):
        if directory.is_dir():
            fsync_directory(directory)


def _has_content(root: Path, path: str, content: bytes | None) -> bool:
    try:
        return read_current_content(root, path) == content
    except PatchConflictError:
        return False


def _roll_back(journal: PatchJournal) -> None:
    """Revert the files that have their patched content. Any other content is the user's, and is preserved."""
    root = Path(journal.root)
    for change, mode in zip(journal.patch, journal.modes, strict=True):
        if _has_content(root, change.path, change.after):
            write_change(root, Change(change.path, change.after, change.before, mode=mode))
        elif change.before is None:
            _remove_empty_directories(root, change.path)
    _flush_directories(journal)


def _is_unapplied(root: Path, change: Change, original_mode: int) -> bool:
    if not _has_content(root, change.path, change.before):
        return False
    return change.before != change.after or _get_mode(root, change.path) == original_mode


def recover_from_journal(run_state: RunState) -> str:
    """Recover from a run that was killed while applying a patch. The caller must hold the writer lock.

    Return the notice that describes the outcome, or an empty string if there is no journal.
    """
    journal_file = run_state.directory / JOURNAL_FILE_NAME
    if not journal_file.exists():
        return ""
    try:
        journal = msgspec.json.decode(journal_file.read_bytes(), type=PatchJournal)
        if journal.version > JOURNAL_VERSION:
            raise UpkeepError(f"{journal_file} was written by a newer pytest-upkeep. Run that version to recover.")
        outcome = _resolve_interrupted_patch(run_state, journal)
        journal_file.unlink()
    except (OSError, msgspec.DecodeError) as error:
        remedy = f"Fix that error, or delete {journal_file} and use `upkeep restore --last`."
        raise UpkeepError(f"An interrupted repair cannot be rolled back: {error}. {remedy}") from None
    notice = f"Run {journal.run_id} was killed while changing files. {outcome}"
    run_state.notices.append(notice)
    return notice


def _resolve_interrupted_patch(run_state: RunState, journal: PatchJournal) -> str:
    """Roll back the patch in `journal` if it is only partly applied. Return a description of the outcome."""
    root = Path(journal.root)
    for directory in _get_parent_directories(journal):
        for temporary_file in directory.glob(f"{TEMPORARY_FILE_PREFIX}*"):
            temporary_file.unlink()
    changes = zip(journal.patch, journal.modes, strict=True)
    is_incomplete = any(_is_unapplied(root, change, mode) for change, mode in changes)
    if is_incomplete and root.exists():
        patch_file = write_patch_file(run_state, journal.patch)
        _roll_back(journal)
        return f"Its changes are rolled back, and saved in {patch_file}"
    return f"Its changes are preserved, as are yours. To undo them: upkeep restore --run {journal.run_id}"


def check_recovery_gate(run_state: RunState) -> Iterator[Gate]:
    """Run `recover_from_journal`, and yield its outcome as a gate. Yield nothing if there is no journal."""
    try:
        if notice := recover_from_journal(run_state):
            yield Gate("landing", True, notice)
    except UpkeepError as error:
        yield Gate("landing", False, str(error))


def write_patch_file(run_state: RunState, patch: Patch) -> Path:
    """Write `patch` to the state directory in the format of `git apply`, and return the file."""
    diff = format_git_diff(patch)
    directory = create_private_directory(create_private_directory(run_state.directory) / "patches")
    file = directory / f"{run_state.run_id}-{compute_digest(diff)[:6]}.patch"
    write_atomically(file, diff, 0o600)
    return file


def create_commit(git: Git, parent: str, patch: Patch, message: str) -> str:
    """Commit `patch` on top of `parent` without using the work tree, the index or any hook. Return the commit id."""
    with temporary_directory() as directory:
        index = _TemporaryIndex(git, directory / "index")
        index.run_git("read-tree", parent or "--empty")
        for change in patch:
            index.stage_change(change)
        tree = index.run_git("write-tree")
        parent_options = ["-p", parent] if parent else []
        return index.run_git("commit-tree", tree, *parent_options, stdin=message.replace("\0", "").encode())


class _TemporaryIndex:
    """Runs git commands against `index_file` instead of the repository's index."""

    def __init__(self, git: Git, index_file: Path) -> None:
        self._root = git.root
        self._env = {"GIT_INDEX_FILE": str(index_file), "GIT_LITERAL_PATHSPECS": "1"}
        if not git.text("config", "user.email", ok=(0, 1)):
            for role in ("AUTHOR", "COMMITTER"):
                self._env |= {f"GIT_{role}_NAME": "upkeep", f"GIT_{role}_EMAIL": "upkeep@localhost"}

    def run_git(self, *args: str, stdin: bytes = b"") -> str:
        return git_command.run_git(self._root, *args, stdin=stdin, env=self._env).decode(errors="replace").strip()

    def stage_change(self, change: Change) -> None:
        name = unescape_path(change.path)
        mode, committed_blob = self.run_git("ls-files", "--stage", "--", name).split()[:2] or ("100644", "")
        filter_option = self._select_filter_option(change, committed_blob)
        if change.after is None:
            self.run_git("update-index", "--force-remove", "--", name)
            return
        if change.executable != change.was_executable:
            mode = "100755" if change.executable else "100644"
        blob = self._hash_object(change.after, filter_option, "-w")
        self.run_git("update-index", "--add", "--cacheinfo", mode, blob, name)

    def _select_filter_option(self, change: Change, committed_blob: str) -> str:
        """Return the `hash-object` option with which `change.before` hashes to `committed_blob`.

        A file that was committed with CRLF keeps it, regardless of the current `core.autocrlf`.
        """
        for option in (f"--path={unescape_path(change.path)}", "--no-filters"):
            if self._hash_object(change.before, option) == committed_blob:
                return option
        raise PatchConflictError(f"{change.path} has changes that are not committed, which a repair must not commit.")

    def _hash_object(self, content: bytes | None, *options: str) -> str:
        if content is None:
            return ""
        return self.run_git("hash-object", *options, "--stdin", stdin=content)
