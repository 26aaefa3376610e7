"""Deleting obsolete records from the ledger."""

from collections.abc import Callable

from .store import CACHE_ENTRY_KIND, TOMBSTONE_ENTRY_KIND, TREND_RUN_COUNT, Ledger


def prune_ledger(ledger: Ledger, cutoff_time: float, should_keep: Callable[[str, str], bool]) -> dict[str, int]:
    """Delete obsolete records, and return the number deleted of each type.

    These are caches, the runs and fixed findings from before `cutoff_time`, and the results of checks for which
    `should_keep(path, label_or_rule)` is false. Reviews stay because they cost money, and other entries stay because
    higher layers own them.
    """

    def delete_rows(table: str, where: str, parameter_rows: list[tuple[object, ...]]) -> int:
        count_sql = f"SELECT count(*) FROM {table}"
        initial_count = ledger.execute_sql(count_sql)[0][0]
        ledger.execute_many(f"DELETE FROM {table} WHERE {where}", parameter_rows)
        return int(initial_count - ledger.execute_sql(count_sql)[0][0])

    with ledger.transaction():
        items = ledger.execute_sql("SELECT path, label FROM verdicts WHERE evidence = 'checks'")
        findings = ledger.list_findings("evidence = 'checks' AND state != 'fixed'")
        obsolete_items = [item for item in items if not should_keep(*item)]
        obsolete_findings = [finding for finding in findings if not should_keep(finding.path, finding.rule)]
        trend_run_ids = f"SELECT id FROM runs ORDER BY started DESC LIMIT {TREND_RUN_COUNT}"

        run_count = delete_rows("runs", f"started < ? AND id NOT IN ({trend_run_ids})", [(cutoff_time,)])
        verdict_count = delete_rows("verdicts", "evidence = 'checks' AND path = ? AND label = ?", obsolete_items)
        finding_count = delete_rows("findings", "state = 'fixed' AND at < ?", [(cutoff_time,)])
        finding_count += delete_rows("findings", "id = ?", [(finding.id,) for finding in obsolete_findings])
        event_count = delete_rows("events", "finding NOT IN (SELECT id FROM findings)", [()])
        entry_count = delete_rows(
            "entries", "kind = ? OR kind = ? AND at < ?", [(CACHE_ENTRY_KIND, TOMBSTONE_ENTRY_KIND, cutoff_time)]
        )
    return {
        "run": run_count,
        "verdict": verdict_count,
        "finding": finding_count,
        "event": event_count,
        "cached result": entry_count,
    }
