"""Detection of a prompt that a chat completions server truncated without reporting an error.

Ollama truncates a prompt to its context length, or to half of it, and reports the token count after truncation.
The tokenizer is unknown, so a suspicious count is confirmed by a probe: the same prompt with padding appended.
"""

import re
from typing import Any

from .base import get_nested_value

PADDING_TOKENS = 128
PADDING = " pad" * PADDING_TOKENS
CONTEXT_STEP = 1024  # context lengths are usually multiples of this
CONTEXT_TOLERANCE = 8
MIN_BYTES_PER_TOKEN = 2
MAX_BYTES_PER_TOKEN = 6

# BPE tokenizers split text into such pieces first, and no token spans two of them.
_PIECE = re.compile(r"(?:[^\w\n]|_)?[^\W\d_]+|\d{1,3}| ?(?:[^\w\s]|_)+\n*|\s+")


def get_cached_tokens(usage: Any) -> int:
    count = get_nested_value(usage, "prompt_tokens_details", "cached_tokens") or get_nested_value(
        usage, "cache_read_input_tokens"
    )
    return count if isinstance(count, int) else 0


def get_prompt_tokens(usage: Any) -> int:
    """Return the prompt's token count with cached tokens included, or 0 if `usage` does not report it."""
    count, cached_count = get_nested_value(usage, "prompt_tokens"), get_cached_tokens(usage)
    if not isinstance(count, int):
        return 0
    return count + cached_count if cached_count > count else count  # some gateways exclude cached tokens


def estimate_min_tokens(prompt: str) -> int:
    return max(len(_PIECE.findall(prompt)), len(prompt.encode(errors="replace")) // MAX_BYTES_PER_TOKEN)


def is_certainly_truncated(prompt: str, usage: Any) -> bool:
    """Every tokenizer needs at least one token for each word."""
    token_count = get_prompt_tokens(usage)
    return token_count > 0 and token_count + get_cached_tokens(usage) < len(re.findall(r"[A-Za-z0-9]+", prompt))


def is_possibly_truncated(prompt: str, token_count: int) -> bool:
    """Return whether `token_count` is too low for `prompt`, or is close to a usual context length."""
    if token_count < estimate_min_tokens(prompt):
        return token_count > 0
    is_near_limit = (token_count + CONTEXT_TOLERANCE) % CONTEXT_STEP <= 2 * CONTEXT_TOLERANCE
    return is_near_limit and CONTEXT_STEP < token_count < len(prompt.encode(errors="replace")) // MIN_BYTES_PER_TOKEN


def is_padding_ignored(token_count: int, padded_token_count: int) -> bool:
    """A count that is already at the limit does not change. One that the padding takes over the limit may halve."""
    return padded_token_count > 0 and abs(padded_token_count - token_count) < PADDING_TOKENS // 4
