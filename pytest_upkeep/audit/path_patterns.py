"""Matching repository paths against patterns in gitignore syntax."""

import os
import re
from collections.abc import Callable, Sequence

lazy import pathspec

from ..errors import UsageError
from ..host.paths import unescape_path


def build_path_matcher(patterns: Sequence[str], origin: str) -> Callable[[str], bool]:
    """Return a predicate for the paths that match `patterns`. `origin` names their source in an error message."""
    if not patterns:
        return lambda path: False
    try:
        match_file = pathspec.GitIgnoreSpec.from_lines(patterns).match_file
    except (ValueError, re.error) as error:
        raise UsageError(f"{origin} has a bad pattern: {error}. Use gitignore syntax.") from None

    def is_match(path: str) -> bool:
        decoded_path = os.fsencode(unescape_path(path)).decode(errors="replace")  # patterns are UTF-8 in any locale
        return match_file(path) or (decoded_path != path and match_file(decoded_path))

    return is_match
