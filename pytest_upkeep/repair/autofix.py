"""Convert the edits that rules attach to findings into a change."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from ..airlock.sandbox import masked_files
from ..host import secret_detection
from ..host.paths import compute_digest, resolve_path
from ..records import Edit, Finding, Target
from .patch import Change


class _OffsetEdit(NamedTuple):
    start: int
    end: int
    text: str

    def overlaps(self, other: _OffsetEdit) -> bool:
        return self.start < other.end and other.start < self.end


def build_change(root: Path, target: Target, findings: Iterable[Finding]) -> tuple[Change, tuple[Finding, ...]] | None:
    """Return the change to `target` and the `findings` that it fixes, or None if no fix can be applied."""
    fixable = [finding for finding in findings if finding.edits]
    if not fixable:
        return None
    file = resolve_path(root, target.path)
    before = file.read_bytes() if file.is_file() else b""
    if compute_digest(before) != target.digest:
        return None
    text = _decode_as_scanned(before, target.path)
    if "\r" in text:  # rules count it as a line ending, and a diff does not
        return None
    edits, fixed = _select_edits(text, fixable)
    if not fixed:
        return None
    for edit in sorted(edits, reverse=True):
        text = text[: edit.start] + edit.text + text[edit.end :]
    try:
        after = masked_files.merge_edit(before, text.encode(), target.path)
    except masked_files.EditMappingError:
        return None
    return Change(target.path, before, after, target.executable, target.executable), tuple(fixed)


def _decode_as_scanned(content: bytes, path: str) -> str:
    """Return the text that the rules saw. Password literals are unmasked, so an edit applies to their real text."""
    text = masked_files.decode_lossless(content)[0]
    masked = secret_detection.mask_secrets(text, secret_detection.find_secrets(text, path))
    return masked.removeprefix("\ufeff").replace("\r\n", "\n")


def _select_edits(text: str, findings: Iterable[Finding]) -> tuple[set[_OffsetEdit], list[Finding]]:
    """Return the edits to apply to `text`, and their findings. Of two fixes that overlap, the first is selected."""
    line_offsets = list(accumulate(map(len, masked_files.split_lines(text)), initial=0))
    selected: set[_OffsetEdit] = set()
    fixed = []
    for finding in findings:
        if any(edit.end_line > len(line_offsets) for edit in finding.edits):
            continue
        new_edits = {_convert_to_offsets(edit, line_offsets) for edit in finding.edits} - selected
        if not any(edit.overlaps(other) for edit in new_edits for other in selected):
            selected |= new_edits
            fixed.append(finding)
    return selected, fixed


def _convert_to_offsets(edit: Edit, line_offsets: Sequence[int]) -> _OffsetEdit:
    start = line_offsets[edit.line - 1] + edit.column
    end = line_offsets[edit.end_line - 1] + edit.end_column
    return _OffsetEdit(start, end, edit.text)
