"""Edits to a masked file preserve all other bytes, and git accepts the diffs."""

import os
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_upkeep.airlock.sandbox import masked_files
from pytest_upkeep.host.paths import escape_path
from pytest_upkeep.repair.patch import Change, format_git_diff, format_masked_diff

TOKEN = "ghp_" + "k3Jd9Qm2Zx7Lp0Wv5Tn8" + "Rb4Yc6Hs1Gf3Ae9U"
OTHER_TOKEN = TOKEN[:4] + TOKEN[:3:-1]
KEY_LINES = [TOKEN[4:] + OTHER_TOKEN[4 + index : 32 + index] for index in range(8)]
KEY = "\n".join(["-----BEGIN PRIVATE " + "KEY-----", *KEY_LINES, "-----END PRIVATE KEY-----", ""])

line_texts = st.sampled_from(["", "a", "a", "b = 1", "  café", "\f", "x\x85y", "a\rb", f"key = '{TOKEN}'"])
line_endings = st.sampled_from(["\n", "\r\n"])
encodings = st.sampled_from(["utf-8", "utf-8-sig", "latin-1"])
deterministic = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))


@settings(deterministic, max_examples=200)
@given(st.lists(st.tuples(line_texts, line_endings)), line_texts, encodings, st.booleans())
def test_unedited_file_is_unchanged_even_if_line_endings_are_normalized(
    lines, last_line, encoding, normalizes_line_endings
):
    original = ("".join(map("".join, lines)) + last_line).encode(encoding)
    masked = masked_files.mask_content(original)
    assert TOKEN.encode() not in masked
    edited = masked.decode("utf-8-sig").replace("\r\n", "\n").encode() if normalizes_line_endings else masked
    assert masked_files.merge_edit(original, edited) == original


@settings(deterministic, max_examples=200)
@given(
    st.lists(st.tuples(line_texts, line_endings)),
    st.lists(st.tuples(line_texts, line_endings)),
    encodings,
    line_endings,
)
def test_only_the_edited_line_changes(lines_before, lines_after, encoding, line_ending):
    head, tail = "# é\n" + "".join(map("".join, lines_before)), "".join(map("".join, lines_after))
    original = f"{head}old{line_ending}{tail}".encode(encoding)
    edited = masked_files.mask_content(original).replace(b"\r\n", b"\n").replace(b"old\n", "neü\n".encode())
    expected = [f"{head}neü{newline}{tail}".encode(encoding) for newline in ("\n", "\r\n")]
    assert masked_files.merge_edit(original, edited) in expected


@pytest.mark.parametrize(
    ("encoding", "trailing_bytes"), [("utf-16-le", b""), ("utf-16-be", b"\xd8\0!"), ("utf-8", b"\0\xff")]
)
def test_secrets_are_masked_in_utf_16_and_in_binary_files(encoding, trailing_bytes):
    original, masked = (
        f"\ufeff$key = '{key}'\r\n".encode(encoding) + trailing_bytes for key in (TOKEN, "X" * len(TOKEN))
    )
    assert masked_files.mask_content(original) == masked


def test_declared_encoding_is_preserved_for_ascii_content():
    assert (
        masked_files.merge_edit(b"# coding: cp1252\n", "# coding: cp1252\n'€'\n".encode())
        == b"# coding: cp1252\n'\x80'\n"
    )
    with pytest.raises(masked_files.EditMappingError, match="has no '€'"):
        masked_files.merge_edit(b"# caf\xe9\n", "# café €\n".encode())


@pytest.mark.parametrize(
    ("original", "old", "new"),
    [
        (f"key = '{TOKEN}'\n", "key", "token"),
        (KEY, "X\n-----END", "X \n-----END"),
        (f"if a:\n    key = '{TOKEN}'\nif b:\n    key = '{OTHER_TOKEN}'\n", f"a:\n    key = '{'X' * 40}'\nif ", ""),
    ],
    ids=["rewritten", "part of a key", "one of two with the same mask"],
)
def test_mask_never_replaces_a_secret(original, old, new):
    with pytest.raises(masked_files.EditMappingError, match="masked secret"):
        masked_files.merge_edit(
            original.encode(), masked_files.decode_masked(original.encode()).replace(old, new).encode()
        )


def test_secret_may_be_removed_and_is_masked_in_the_diff():
    before = f"{KEY}x = 1\nkey = '{TOKEN}'\n".encode()
    after = masked_files.merge_edit(
        before, masked_files.mask_content(before).partition(b"x = 1")[0] + b"key = load()\n"
    )
    assert after == f"{KEY}key = load()\n".encode()
    masked = format_masked_diff([Change("a.py", before, after), Change("b.png", b"\0", None)])
    assert "+key = load()" in masked and "Binary file b.png differs" in masked
    assert TOKEN not in masked and KEY_LINES[-1] not in masked


fragments = st.sampled_from([b"a\n", b"b\n", b"a\r\n", b"\n", b"\r", b"\xe9", b"\f", b"-- x\n", b"\\ No", b"@@ ", b"c"])
contents = st.none() | st.lists(fragments, max_size=14).map(b"".join)
file_names = st.sampled_from(
    ["a.py", "sub/b c.py", "café.py", "caf\udce9", 'q"uote', "back\\slash", "t\tab", "-x", "new\nline"]
)


def is_modified(before, after, was_executable, executable):
    return before != after or (before is not None and was_executable != executable)


@settings(deterministic, max_examples=60)
@given(st.dictionaries(file_names, st.tuples(contents, contents, st.booleans(), st.booleans()), min_size=1, max_size=4))
def test_git_applies_the_diff(tmp_path_factory, files):
    root = tmp_path_factory.mktemp("apply")
    files = {name: fields for name, fields in files.items() if is_modified(*fields)}
    for name, (before, _, was_executable, _) in files.items():
        if before is not None:
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_bytes(before)
            (root / name).chmod(0o755 if was_executable else 0o644)
    text = format_git_diff(Change(escape_path(name), *fields) for name, fields in files.items())
    process = subprocess.run(["git", "apply", "--allow-empty"], input=text, cwd=root, capture_output=True, check=False)
    assert process.returncode == 0, (process.stderr, text)
    for name, (_, after, _, executable) in files.items():
        assert ((root / name).read_bytes() if (root / name).exists() else None) == after
        assert after is None or os.access(root / name, os.X_OK) == executable
