"""The size and cost estimates that a dry run reports."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ...settings import Settings
from ...text_formatting import format_count
from ..client import BYTES_PER_TOKEN
from ..review import prompts, reviewer
from ..review.prompts import ReviewRequest
from .limiter import BudgetLimiter, compute_cost


def estimate_reviews(
    settings: Settings, root: Path, requests: Iterable[ReviewRequest], limiter: BudgetLimiter, account: str
) -> Iterator[str]:
    """Yield a notice with the prompt sizes of each of `requests`, and then the projected spend of `account`."""
    call_count = total_size = 0
    for request in requests:
        lines, outline = reviewer.read_review_source(root, request)
        sizes = [
            len(prompts.build_review_prompt(request, lines, span).encode())
            for span in prompts.split_into_spans(lines, outline, settings.packet_bytes)
        ]
        call_count += len(sizes)
        total_size += sum(sizes)
        formatted_sizes = " + ".join(f"{size:,}" for size in sizes)
        passes = format_count(len(request.pass_prompts), "pass", "passes")
        yield f"Would review {request.target.path}: {passes}, {formatted_sizes} bytes."
    estimate = limiter.get_usage(account).estimate_spend(call_count)
    tokens = max(estimate.tokens, total_size // BYTES_PER_TOKEN)
    dollars = compute_cost(settings, tokens, 0) if estimate.dollars is None else estimate.dollars
    cost = "unknown" if dollars is None else f"about ${dollars:.2f}"
    yield f"Projected spend with {account}: {format_count(call_count, 'call')}, about {tokens:,} tokens, cost {cost}."
    if call_count and (denial := limiter.get_denial(account)):
        yield f"They would be deferred by {denial.reason}."
