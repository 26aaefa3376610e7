"""Sanitizing untrusted text for any chat service."""

import re
from pathlib import Path

from ...text_formatting import truncate_text
from ..github.text import ZERO_WIDTH_SPACE, redact_text

# The start of a mention, a tag, a link, an entity or a bot command in any of the services.
_MARKUP_START = r"@|<(?=\S)|\](?=[(\[:])|:(?=//)|(?<=\bwww)(?=\.)|&(?=#?\w+;)|(?<!\S)/(?=\w)"


def sanitize_notification_text(text: str, root: Path, limit: int) -> str:
    """Return `text` as one line of at most `limit` characters, without secrets, local paths, mentions or links.

    Paths under `root` become relative.
    """
    line = " ".join(redact_text(text, [root]).split())
    return truncate_text(re.sub(_MARKUP_START, rf"\g<0>{ZERO_WIDTH_SPACE}", line, flags=re.IGNORECASE), limit)
