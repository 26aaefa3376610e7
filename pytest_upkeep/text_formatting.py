"""Formatting of counts, lists and long text for messages."""

from collections.abc import Sequence


def format_count(count: int, noun: str, plural: str = "") -> str:
    """Return `count` followed by `noun` or by `plural`, which defaults to `noun` with an "s"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {plural or noun + 's'}"


def format_name_list(names: Sequence[str], limit: int = 5) -> str:
    """Join the first `limit` of `names` with commas, and append the number of omitted ones."""
    text = ", ".join(names[:limit])
    omitted_count = len(names) - limit
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text


def truncate_text(text: str, limit: int) -> str:
    """Shorten `text` to at most `limit` characters, including the ellipsis."""
    return text if len(text) <= limit else f"{text[: limit - 1]}…"
