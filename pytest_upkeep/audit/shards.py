"""Checking that the shards in a ledger form a complete audit."""

from collections import defaultdict
from collections.abc import Sequence

from ..records import REPOSITORY, RunSummary, Verdict
from .selection import parse_shard

MAX_LISTED_SHARDS = 20


def find_missing_shards(audits: Sequence[RunSummary]) -> list[Verdict]:
    """Return an error verdict if the latest commit in `audits` (oldest first) was audited in shards, but not in all."""
    indexes_by_count: dict[int, set[int]] = defaultdict(set)
    shard_count = 0
    for audit in audits:
        if audit.shard and audit.revision == audits[-1].revision:
            index, shard_count = parse_shard(audit.shard)
            indexes_by_count[shard_count].add(index)
    if not shard_count or any(len(indexes) == count for count, indexes in indexes_by_count.items()):
        return []
    missing = [index for index in range(1, shard_count + 1) if index not in indexes_by_count[shard_count]]
    names = ", ".join(f"{index}/{shard_count}" for index in missing[:MAX_LISTED_SHARDS])
    commit = audits[-1].revision[:10]
    reason = (
        f"The ledger lacks {len(missing):,} of the {shard_count:,} shards of commit {commit}: {names}. "
        "Run each with --shard on that commit, and add it with `upkeep ledger import`."
    )
    return [Verdict(REPOSITORY, "gate-shards", "error", reason=reason)]
