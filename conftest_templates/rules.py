"""A custom pass. Try `upkeep passes p31` and `upkeep audit -k p31`."""

from pytest_upkeep.api import Hit, Hits, Pass, Python

HOUSE_RULES = Pass(
    "p31",
    "house-rules",
    scope="Python code",
    applies=lambda source: source.language == "python",
    brief="Report code that reads the clock directly where a caller could have passed the time in.",
)


@HOUSE_RULES.rule(
    Python,
    name="local-time",
    why="Our servers are in several time zones, so a naive local time is ambiguous.",
    remedy="Use `datetime.now(UTC)`.",
    bad="from datetime import datetime\nstamp = datetime.now()\n",
    good="from datetime import UTC, datetime\nstamp = datetime.now(UTC)\n",
)
def check_local_time(source: Python) -> Hits:
    """Report each call of `datetime.now()` that has no time zone argument."""
    for call in source.calls("datetime.datetime.now"):
        if not call.args and not call.keywords:
            yield Hit(call, "`datetime.now()` returns the local time")
