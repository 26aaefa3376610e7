"""Sanitizing untrusted text, from models, repositories and GitHub users, before it is posted.

Pass each such string through `sanitize_markdown`, `sanitize_line` or `format_code_block`. Only upkeep's own text may
reference or close an issue.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from ...text_formatting import truncate_text
from .. import credential_store, secret_detection

MAX_BODY_LENGTH = 60_000  # GitHub rejects more than 65,536 characters
ZERO_WIDTH_SPACE = "\u200b"  # stops GitHub from parsing a mention, a reference or a tag
MIN_CREDENTIAL_LENGTH = 8

_CONTROL_SEQUENCE = r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_LOCAL_PATH = r"(?<![\w.~-])(?:file://)?/(?:home|Users|root|tmp|private|var/(?:tmp|folders)|run/user)/[^\s\"'`:,;)\]>]+"
_ISSUE_REFERENCE = r"#(?=\d)|\bgh-(?=\d)|/(?:issues|pull)/(?=\d)"
_CLOSING_KEYWORD = r"(?i)\b(?:clos(?=e[sd]?\b)|fi(?=x(?:e[sd])?\b)|resolv(?=e[sd]?\b))(?=\w+:?\s{1,9}\S{0,200}?(?:%s))"
_MARKUP_START = rf"(?i)@(?=\S)|{_ISSUE_REFERENCE}|<(?=[a-z!/?])|!(?=\[)|&(?=#|\w{{1,30}};)|`(?=``)|~(?=~~)|\\(?=[#@-])"


def redact_text(text: str, roots: Iterable[Path] = ()) -> str:
    """Return `text` without secrets, control sequences and local paths. A path under `roots` becomes relative."""
    text = re.sub(_CONTROL_SEQUENCE, "", text)
    for variable in (*credential_store.CREDENTIAL_VARIABLES.values(), "GH_TOKEN"):
        credential = os.environ.get(variable, "").strip()
        if len(credential) >= MIN_CREDENTIAL_LENGTH:
            text = text.replace(credential, "X" * len(credential))
    for root in sorted(map(str, roots), key=len, reverse=True):
        text = re.sub(rf"(?<![\w.-]){re.escape(root)}(?:(/)|(?![\w-]))", lambda match: "" if match[1] else ".", text)
    text = re.sub(rf"(?<![\w.-]){re.escape(str(Path.home()))}(?=/)", "~", text)
    return secret_detection.mask_secrets(re.sub(_LOCAL_PATH, _redact_path, text))


def _redact_path(match: re.Match[str]) -> str:
    """Keep only the last component of a path, unless that is a user name."""
    directory, _, name = match[0].rpartition("/")
    return "~" if directory.endswith(("/home", "/Users")) else f"…/{name}"


def _escape_markup(text: str) -> str:
    return re.sub(_MARKUP_START, rf"\g<0>{ZERO_WIDTH_SPACE}", text)


def format_code_block(text: str, language: str = "", limit: int = 20_000) -> str:
    """Return `text` as a fenced block that can be copied verbatim. It closes no issue, even in a commit message."""
    text = truncate_text(redact_text(text), limit)
    text = re.sub(_CLOSING_KEYWORD % _ISSUE_REFERENCE, rf"\g<0>{ZERO_WIDTH_SPACE}", text).strip("\n")
    longest_backtick_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_backtick_run + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def sanitize_markdown(text: str, limit: int = 10_000) -> str:
    """Return `text` with mentions, issue references, HTML and images disabled. Code blocks are preserved."""
    # The split alternates between a block and the language on the next fence. Every second block is code.
    parts = re.split(r"(?m)^```([\w+-]*)[ \t]*$", truncate_text(redact_text(text), limit))
    languages = ["", *parts[1::2]]
    blocks = [
        format_code_block(block, languages[index]) if index % 2 else _escape_markup(block).strip("\n")
        for index, block in enumerate(parts[::2])
    ]
    return "\n\n".join(filter(None, blocks))


def sanitize_line(text: str, limit: int = 200) -> str:
    """Sanitize `text` like `sanitize_markdown`, as one line: a title, a commit subject or a list item."""
    return truncate_text(_escape_markup(" ".join(redact_text(text).split())), limit)


def add_marker(key: str, body: str) -> str:
    """Prepend `key` to `body`, for `GitHubPost.marker` to read. `key` must be trusted, and one line without `>`."""
    return f"<!-- upkeep:1 {key} -->\n{truncate_text(body, MAX_BODY_LENGTH)}"
