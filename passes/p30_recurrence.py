"""Findings that recurred after they were fixed."""

from pytest_upkeep.api import Finding, History, Hit, Hits, Pass

PASS = Pass(
    "p30",
    "recurrence",
    scope="a file where a fixed finding came back",
    paths=lambda history: {finding.path for finding in _list_recurring_findings(history)},
    tests=True,
    reviewed=False,
    brief="A defect in this file was fixed and has come back. Find what let it return: a copy of the code, a tempting "
    "wrong API, or no test. Report the one guard, such as a test, a type or a single owner for the logic, that would "
    "make another repeat impossible.",
)


def _list_recurring_findings(history: History) -> list[Finding]:
    return [finding for finding in history.findings if finding.state == "returned" and finding.fails]


@PASS.rule(
    History,
    name="came-back",
    why="A defect that recurred once will recur again unless a test or a guard prevents it.",
    remedy="Fix it again, with a test or a guard that keeps it fixed.",
)
def check_came_back(history: History) -> Hits:
    """A failing finding that the ledger recorded as fixed is present again."""
    for finding in _list_recurring_findings(history):
        yield Hit(finding.line, f"{finding.rule} was fixed here before, and is back", finding.path, key=finding.id)
