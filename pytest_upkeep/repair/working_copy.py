"""The masked copy that an agent edits, and the conversion of its edits into a patch."""

import os
import re
import stat
from collections.abc import Iterable
from typing import NamedTuple

from ..airlock.replies import Replacement
from ..airlock.sandbox import masked_files
from ..airlock.sandbox.masked_files import EditMappingError
from ..airlock.sandbox.tree_copy import MAX_FILE_BYTES, TreeCopy
from ..host.git import Git
from ..host.paths import escape_path, resolve_path
from .patch import Change, Patch, is_inside_tree

MAX_CHANGED_FILES = 1000
_TOOL_ARTIFACT = re.compile(r"(^|/)(__pycache__|\.(pytest|mypy|ruff)_cache|\.hypothesis)/|(^|/)\.coverage$")


class _OriginalFile(NamedTuple):
    content: bytes | None = None  # None if the file does not exist
    is_executable: bool = False


class WorkingCopy:
    """Tracks the edits to `tree_copy`.

    The originals of `paths` are read immediately, so a patch can be built even if the user edits them later.
    """

    def __init__(self, tree_copy: TreeCopy, git: Git, paths: Iterable[str]) -> None:
        self.tree_copy = tree_copy
        self._git = git
        self._originals: dict[str, _OriginalFile] = {}
        for path in paths:
            if path in tree_copy:
                self._get_original(path)

    def reset_to_patch(self, patch: Patch) -> None:
        """Discard all edits, then apply `patch`."""
        self.tree_copy.sync()
        self.apply_patch(patch)

    def apply_patch(self, patch: Patch) -> None:
        for change in patch:
            self._originals[change.path] = _OriginalFile(change.before, change.was_executable)
            content = None if change.after is None else masked_files.mask_content(change.after, change.path)
            self.tree_copy.write_file(change.path, content, executable=change.executable)

    def apply_replacements(self, replacements: Iterable[Replacement]) -> None:
        """Apply the `replacements` of a model that has no editing tools."""
        for replacement in replacements:
            path = escape_path(replacement.path)
            if not is_inside_tree(path):
                raise EditMappingError(f"{path} is outside the tree")
            content = self.tree_copy.read_file(path)
            text = (content or b"").decode(errors="replace").replace("\r\n", "\n")
            old_text = replacement.old.replace("\r\n", "\n")
            is_unambiguous = text.count(old_text) == 1 if old_text else not text
            if not is_unambiguous:
                raise EditMappingError(f"`old` must match exactly one location in {path}, or be empty for a new file")
            is_executable = content is not None and os.access(resolve_path(self.tree_copy.directory, path), os.X_OK)
            new_text = text.replace(old_text, replacement.new, 1)
            self.tree_copy.write_file(path, new_text.encode(), executable=is_executable)

    def build_patch(self) -> Patch:
        """Return the edits as changes to the unmasked files. Raise `EditMappingError` if they cannot be mapped."""
        paths = self._list_edited_paths()
        if len(paths) > MAX_CHANGED_FILES:
            raise EditMappingError(f"more than {MAX_CHANGED_FILES} files were changed")
        changes = list(map(self._build_change, paths))
        # Code that moves to another file would carry the mask instead of the secret.
        originals = [(change.path, _decode_text(change.before)) for change in changes if change.before]
        edited_text = "\n".join(_decode_text(change.after) for change in changes if change.after)
        masked_files.reject_leaked_masks(originals, edited_text)
        return tuple(
            change for change in changes if change.before != change.after or change.was_executable != change.executable
        )

    def _list_edited_paths(self) -> list[str]:
        """Return the changed paths, except tool artifacts and new files that git ignores."""
        paths = [path for path in self.tree_copy.list_changed_paths() if not _TOOL_ARTIFACT.search(path)]
        new_paths = [path for path in paths if path not in self.tree_copy and ".git" not in path.split("/")]
        if not new_paths:
            return paths
        ignored_paths = self._git.find_ignored_paths(new_paths)
        return [path for path in paths if path not in ignored_paths]

    def _build_change(self, path: str) -> Change:
        before, was_executable = self._get_original(path)
        file = resolve_path(self.tree_copy.directory, path)
        if os.path.realpath(file) != str(resolve_path(self.tree_copy.directory.resolve(), path)):
            raise EditMappingError(f"{path} is a symbolic link, or behind one")
        if not file.exists() or file.is_dir():
            return Change(path, before, None, was_executable)
        file_stat = file.stat()
        if not stat.S_ISREG(file_stat.st_mode) or file_stat.st_size > MAX_FILE_BYTES:
            raise EditMappingError(f"{path} is not a regular file, or is too large")
        after = file.read_bytes()
        if before is not None:
            after = masked_files.merge_edit(before, after, path)
        return Change(path, before, after, was_executable, bool(file_stat.st_mode & stat.S_IXUSR))

    def _get_original(self, path: str) -> _OriginalFile:
        if path in self._originals:
            return self._originals[path]
        file = resolve_path(self.tree_copy.source_root, path)
        original = _OriginalFile()
        if path in self.tree_copy and file.is_file():
            original = _OriginalFile(file.read_bytes(), bool(file.stat().st_mode & stat.S_IXUSR))
        if self.tree_copy.has_source_changed(path):
            raise EditMappingError(f"{path} is protected, or was modified concurrently")
        self._originals[path] = original
        return original


def _decode_text(content: bytes) -> str:
    return masked_files.decode_lossless(content)[0]
