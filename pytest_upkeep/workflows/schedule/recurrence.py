"""Parse --every and --at into the calendar fields that systemd, launchd and cron have in common."""

import re
from typing import NamedTuple

from ...errors import UsageError

WEEKDAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
_INTERVAL_ALIASES = {"hour": "1h", "week": "monday", "weekday": "mon,tue,wed,thu,fri"}
_UNITS_PER_CYCLE = {"m": 60, "h": 24}


class Recurrence(NamedTuple):
    """Calendar fields in local time. An empty field matches any value. Day 0 is Sunday."""

    minutes: tuple[int, ...]
    hours: tuple[int, ...] = ()
    days: tuple[int, ...] = ()


def parse_recurrence(every: str, at: str) -> Recurrence:
    """Parse `every`, an interval or a list of weekdays, and `at`, the time of day from which an interval counts."""
    time_match = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", at)
    if not time_match:
        raise UsageError(f"{at!r} is not a time of day. Write it as HH:MM, such as 03:00 or 18:30.")
    hour, minute = int(time_match[1]), int(time_match[2])
    expression = _INTERVAL_ALIASES.get(every.lower(), every.lower())
    if interval_match := re.fullmatch(r"([0-9]{1,4})([mh])", expression):
        step, unit = int(interval_match[1]), interval_match[2]
        cycle = _UNITS_PER_CYCLE[unit]
        valid_steps = [divisor for divisor in range(1, cycle + 1) if cycle % divisor == 0]
        if step not in valid_steps:
            choices = ", ".join(f"{valid_step}{unit}" for valid_step in valid_steps)
            raise UsageError(f"Runs {every} apart would not be evenly spaced on the clock. Use one of: {choices}.")
        if unit == "m":
            return Recurrence(tuple(range(minute % step, cycle, step)))
        hours = tuple(range(hour % step, cycle, step)) if step > 1 else ()
        return Recurrence((minute,), hours)
    if expression == "day":
        return Recurrence((minute,), (hour,))
    index_by_name = {name: index for index, day in enumerate(WEEKDAYS) for name in (day, day[:3])}
    day_names = {name.strip() for name in expression.split(",")}
    if not day_names <= index_by_name.keys():
        raise UsageError(f"Cannot run every {every!r}. Use 15m, 6h, hour, day, weekday, week, or days such as mon,thu.")
    return Recurrence((minute,), (hour,), tuple(sorted({index_by_name[name] for name in day_names})))
