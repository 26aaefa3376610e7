"""Patches. A change holds the whole file before and after, so applying it needs no fuzzy matching."""

import difflib
import os
import re
from collections.abc import Iterable, Iterator

from msgspec import Struct, structs

from ..airlock.sandbox import masked_files
from ..host import secret_detection
from ..host.paths import unescape_path


class Change(Struct, frozen=True):
    """A change to one file. `before` or `after` is None if the file does not exist in that state."""

    path: str
    before: bytes | None
    after: bytes | None
    was_executable: bool = False
    executable: bool = False
    mode: int | None = None  # exact permissions, when restoring


Patch = tuple[Change, ...]


def is_inside_tree(path: str) -> bool:
    """Return whether `path` is relative and normalized, and so cannot leave the tree."""
    name = unescape_path(path)
    return "\0" not in name and {"..", ".", ""}.isdisjoint(name.split("/"))


def is_binary_change(change: Change) -> bool:
    return masked_files.is_binary(change.before or b"") or masked_files.is_binary(change.after or b"")


def decode_change(change: Change) -> tuple[str, str]:
    """Return the unmasked text before and after `change`. The text of a missing file is empty."""
    old_text, _ = masked_files.decode_lossless(change.before or b"")
    new_text, _ = masked_files.decode_lossless(change.after or b"")
    return old_text, new_text


def format_git_diff(patch: Iterable[Change]) -> bytes:
    """Return `patch` in the format of `git apply`."""
    return b"".join(line for change in patch for line in _generate_diff_lines(change))


def format_masked_diff(patch: Iterable[Change]) -> str:
    """Return the diff of `patch` for a user or a model: secrets are masked, and binary content is omitted."""
    return "".join(map(_format_masked_change, patch))


def _format_masked_change(change: Change) -> str:
    if is_binary_change(change):
        return f"Binary file {change.path} differs\n"
    old_text, new_text = decode_change(change)
    # Mask whole files, because a hunk may start inside a key. Mask both together, because a secret that is
    # detected in only one version may also occur in the other.
    masked = secret_detection.mask_secrets(f"{old_text}\n{new_text}", path=change.path)
    before = None if change.before is None else masked[: len(old_text)].encode(errors="replace")
    after = None if change.after is None else masked[len(old_text) + 1 :].encode(errors="replace")
    return format_git_diff([structs.replace(change, before=before, after=after)]).decode()


def _format_mode(is_executable: bool) -> bytes:
    return b"100755" if is_executable else b"100644"


def _quote_path(prefix: str, path: str) -> bytes:
    """Return `prefix` and `path`, quoted with octal escapes if they contain a special character."""
    name = os.fsencode(prefix + unescape_path(path))
    escaped = re.sub(rb"[^!#-\[\]-~]", lambda match: b"\\%03o" % match[0][0], name)
    return name if escaped == name else b'"%s"' % escaped.replace(b"\\040", b" ")


def _split_lines(content: bytes | None) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", content or b"")


def _generate_diff_lines(change: Change) -> Iterator[bytes]:
    old_name, new_name = _quote_path("a/", change.path), _quote_path("b/", change.path)
    yield b"diff --git %s %s\n" % (old_name, new_name)
    if change.before is None:
        yield b"new file mode %s\n" % _format_mode(change.executable)
        old_name = b"/dev/null"
    elif change.after is None:
        yield b"deleted file mode %s\n" % _format_mode(change.was_executable)
        new_name = b"/dev/null"
    elif change.executable != change.was_executable:
        yield b"old mode %s\nnew mode %s\n" % (_format_mode(change.was_executable), _format_mode(change.executable))
    old_lines, new_lines = _split_lines(change.before), _split_lines(change.after)
    for line in difflib.diff_bytes(difflib.unified_diff, old_lines, new_lines, old_name, new_name):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
