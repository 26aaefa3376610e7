"""Two custom rules for a billing service."""

import ast

from pytest_upkeep.api import Hit, Hits, Index, Pass, Python, code_with, fact

BILLING = Pass(
    "p31",
    "billing",
    scope="code that handles money or events",
    applies=code_with("Decimal", "emit", "subscribe"),
    brief="Report amounts that are rounded more than once, or added across currencies.",
)


@BILLING.rule(
    Python,
    name="float-amount",
    severity="high",
    why="Most decimal amounts have no exact float representation, so totals drift by a cent.",
    remedy="Write the amount as a string.",
    bad="from decimal import Decimal\nfee = Decimal(0.1)\n",
    good="from decimal import Decimal\nfee = Decimal('0.1')\n",
)
def check_float_amount(source: Python) -> Hits:
    """Report each `Decimal` that is constructed from a float literal."""
    for call in source.calls("decimal.Decimal"):
        match call.args:
            case [ast.Constant(float(amount))]:
                yield Hit(call, f"`Decimal({amount})` is constructed from a float")


@fact(Python)
def collect_event_calls(source: Python) -> list[tuple[str, str, int]]:
    """Return the method name, the event name and the line of each call of `emit` or `subscribe`."""
    return [
        (method, str(call.args[0].value), call.lineno)
        for method in ("emit", "subscribe")
        for call in source.find_calls_by_name(method)
        if call.args and isinstance(call.args[0], ast.Constant)
    ]


@BILLING.rule(
    Index,
    name="unsubscribed-event",
    why="An event with no subscriber is dropped without an error.",
    remedy="Subscribe to it, or correct its name.",
)
def check_unsubscribed_event(index: Index) -> Hits:
    """Report each emitted event that no file subscribes to."""
    calls_by_path = index.facts(collect_event_calls)
    subscribed_events = {
        event for calls in calls_by_path.values() for method, event, _ in calls if method == "subscribe"
    }
    for path, calls in calls_by_path.items():
        for _, event, line in calls:
            if event not in subscribed_events:
                yield Hit(line, f"Nothing subscribes to `{event}`", path)
