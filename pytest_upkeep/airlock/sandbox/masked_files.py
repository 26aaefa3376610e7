"""Mask a file's secrets for a model, and map the model's edit back to the file's original bytes."""

import codecs
import io
import re
import tokenize
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher

from ...errors import UpkeepError
from ...host import secret_detection

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_NAMED_MASK = re.compile(r"\b\w{1,80}+[^\w\n]{1,12}+X++(?!\w)[\"']?")
MIN_DISTINCT_MASK_LENGTH = 4
_WIDE_ENCODINGS = {  # the BOM of UTF-32 LE starts with that of UTF-16 LE
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_BOM = "\ufeff"
_MASK_REWRITTEN_MESSAGE = (
    "a line that holds a masked secret was rewritten or moved; leave it as it is, or remove the secret"
)


class EditMappingError(UpkeepError):
    """An edit to a masked copy cannot be applied to the original file without corrupting it."""


def is_binary(data: bytes) -> bool:
    return b"\0" in data[:8000]


def decode_lossless(data: bytes) -> tuple[str, str]:
    """Return the text of `data`, and an encoding with which it round-trips to the same bytes."""
    with suppress(SyntaxError, UnicodeError, LookupError):
        encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0].removesuffix("-sig")
        text = data.decode(encoding)
        if encoding == "utf-8" or text.encode(encoding) == data:
            return text, encoding
    return data.decode("latin-1"), "latin-1"  # maps every byte to itself, whatever the true encoding


def decode_masked(data: bytes, path: str = "") -> str:
    """Return the text of `data` with its secrets masked."""
    return secret_detection.mask_secrets(decode_lossless(data)[0], path=path)


def mask_content(data: bytes, path: str = "") -> bytes:
    """Return `data` with its secrets masked.

    Text is converted to UTF-8, the only encoding that agents' editing tools support. Binary data keeps its encoding.
    """
    if not is_binary(data):
        return decode_masked(data, path).encode(errors="replace")
    bom = next((bom for bom in _WIDE_ENCODINGS if data.startswith(bom)), b"")
    encoding = _WIDE_ENCODINGS.get(bom, "latin-1")
    length = len(data) - len(data) % (len(bom) or 1)  # of the complete code units
    errors = "replace" if encoding.startswith("utf-32") else "surrogatepass"
    masked = secret_detection.mask_secrets(data[:length].decode(encoding, errors), path=path)
    return masked.encode(encoding, errors) + data[length:]


def split_lines(text: str) -> list[str]:
    """Split `text` at `\\n` only, keeping the line endings."""
    return _LINE.findall(text)


def map_unchanged_lines(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """Map the index of each unchanged line in `new` to its index in `old`."""
    common_length = min(len(old), len(new))
    prefix_length = suffix_length = 0
    while prefix_length < common_length and old[prefix_length] == new[prefix_length]:
        prefix_length += 1
    while prefix_length + suffix_length < common_length and old[-1 - suffix_length] == new[-1 - suffix_length]:
        suffix_length += 1
    old_end, new_end = len(old) - suffix_length, len(new) - suffix_length
    matcher = SequenceMatcher(None, old[prefix_length:old_end], new[prefix_length:new_end])
    blocks = [(0, 0, prefix_length)]
    for old_start, new_start, size in matcher.get_matching_blocks():
        blocks.append((prefix_length + old_start, prefix_length + new_start, size))
    blocks.append((old_end, new_end, suffix_length))
    return {new_start + offset: old_start + offset for old_start, new_start, size in blocks for offset in range(size)}


def merge_edit(original: bytes, edited: bytes, path: str = "") -> bytes:
    """Apply the changed lines of the masked file `edited` to `original`.

    The encoding, line endings, BOM and secrets of `original` are preserved.
    """
    if is_binary(original) or is_binary(edited):
        return edited
    text, encoding = decode_lossless(original)
    try:
        edited_text = edited.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise EditMappingError("a file was saved in another encoding than UTF-8") from None
    merged = _merge_text(text, edited_text, path)
    reject_leaked_masks([(path, text)], merged)
    if text.startswith(_BOM):
        merged = _BOM + merged
    try:
        return merged.encode(encoding)
    except UnicodeEncodeError as error:
        raise EditMappingError(f"the file's encoding has no {error.object[error.start]!r}") from None


def _merge_text(text: str, edited_text: str, path: str) -> str:
    """Return `edited_text` with each unchanged line restored from the unmasked `text`."""
    masked_text = secret_detection.mask_secrets(text, path=path)
    original_lines = split_lines(text.removeprefix(_BOM))
    edited_lines = split_lines(edited_text)
    stripped_masked = _strip_line_endings(split_lines(masked_text.removeprefix(_BOM)))
    stripped_edited = _strip_line_endings(edited_lines)
    _reject_ambiguous_removal(_strip_line_endings(original_lines), stripped_masked, stripped_edited)
    unchanged = map_unchanged_lines(stripped_masked, stripped_edited)
    newline = "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"
    passwords = _index_passwords(text, masked_text, path)
    merged_lines = []
    for index, edited_line in enumerate(edited_lines):
        if index in unchanged:
            line = original_lines[unchanged[index]]
        else:
            line = _restore_passwords(re.sub(r"\r?\n\Z", newline, edited_line), passwords)
        is_last = index == len(edited_lines) - 1
        merged_lines.append(line if is_last or line.endswith("\n") else line + newline)
    return "".join(merged_lines)


def _reject_ambiguous_removal(original_lines: list[str], masked_lines: list[str], edited_lines: list[str]) -> None:
    """Raise if some, but not all, of the different lines that have the same masked text were removed."""
    distinct_pairs = set(zip(masked_lines, original_lines, strict=True))
    variant_counts = Counter(masked_line for masked_line, _ in distinct_pairs)
    partly_removed = set(Counter(masked_lines) - Counter(edited_lines)).intersection(edited_lines)
    if any(variant_counts[line] > 1 for line in partly_removed):
        raise EditMappingError(
            "one of several lines that differ only in a masked secret was removed; leave them as they are"
        )


def reject_leaked_masks(originals: Sequence[tuple[str, str]], edited_text: str) -> None:
    """Raise `EditMappingError` if `edited_text` has gained the mask of a secret.

    `originals` holds the path and the text of each file before the edit.
    """
    original_text = "\n".join(text for _, text in originals)
    masks = {mask for path, text in originals for mask in _find_masks(text, path)}
    if any(edited_text.count(mask) > original_text.count(mask) for mask in masks):
        raise EditMappingError(_MASK_REWRITTEN_MESSAGE)


def _index_passwords(text: str, masked_text: str, path: str) -> dict[str, str]:
    """Map each masked password with its name, such as `password="XXX"`, to the original, where that is unambiguous.

    Reportable secrets are omitted: an edit may remove one, but not copy it.
    """
    without_secrets = secret_detection.mask_secrets(text, secret_detection.find_secrets(text, path))
    if masked_text == without_secrets:
        return {}
    originals = defaultdict(set)
    for match in _NAMED_MASK.finditer(masked_text):
        original = text[match.start() : match.end()]
        is_password = original == without_secrets[match.start() : match.end()]
        originals[match[0]].add(original if is_password else match[0])
    return {mask: values.pop() for mask, values in originals.items() if len(values) == 1}


def _restore_passwords(line: str, passwords: dict[str, str]) -> str:
    if not passwords:
        return line
    return _NAMED_MASK.sub(lambda match: passwords.get(match[0], match[0]), line)


def _find_masks(text: str, path: str) -> Iterator[str]:
    """Yield the runs of X that replace the passwords and secrets in `text`."""
    secrets = secret_detection.find_secrets(text, path)
    for start, end in secret_detection.find_password_spans(secret_detection.mask_secrets(text, secrets), path):
        length = max(map(len, text[start:end].splitlines()))
        # A short run of X also occurs in ordinary code, so it counts only between the same delimiters.
        if length < MIN_DISTINCT_MASK_LENGTH:
            yield text[start - 1 : start] + "X" * length + text[end : end + 1]
        else:
            yield "X" * length
    for secret in secrets:
        masked_value = secret_detection.mask_secrets(secret.value, [secret._replace(offset=0)])
        yield from (max(re.findall("X+", line), key=len) for line in masked_value.split("\n") if "X" in line)


def _strip_line_endings(lines: list[str]) -> list[str]:
    return [line.rstrip("\r\n") for line in lines]
