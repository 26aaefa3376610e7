"""The recorded causes of repaired defects."""

from pytest_upkeep.api import REPAIR_ENTRY_KIND, History, Hit, Hits, Pass, RepairRecord

PASS = Pass(
    "p27",
    "debrief",
    scope="a file that was just repaired",
    paths=lambda history: history.compute_once(_get_current_repairs),
    tests=True,
    reviewed=False,
    brief="This file was just repaired; the debrief is among the earlier findings. Check it against the code. Report "
    "where the stated cause is not the real one, or where the same mistake is still made elsewhere in the file.",
)


def _get_current_repairs(history: History) -> dict[str, RepairRecord]:
    """Return the repairs whose files have not changed since, by path."""
    repairs = history.ledger.get_entries(REPAIR_ENTRY_KIND, RepairRecord).values()
    return {
        repair.path: repair
        for repair in repairs
        if repair.path in history.targets and history.targets[repair.path].digest == repair.digest
    }


@PASS.rule(
    History,
    name="no-debrief",
    category="note",
    why="Without a recorded cause, the same mistake is likely to recur.",
    remedy="Say in the commit message what went wrong, and how to avoid it.",
)
def check_no_debrief(history: History) -> Hits:
    """A file is unchanged since a repair that recorded no debrief."""
    for path, repair in history.compute_once(_get_current_repairs).items():
        if not repair.debrief.strip():
            yield Hit(1, f"The repair of {', '.join(repair.rules)} left no debrief", path)
