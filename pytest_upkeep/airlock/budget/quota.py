"""Subscription windows, as the services report them in their response headers."""

import math
import time
from collections.abc import Mapping

from msgspec import Struct, field, structs

MINUTES_PER_DAY = 24 * 60
MINUTES_PER_WEEK = 7 * MINUTES_PER_DAY


class QuotaWindow(Struct, frozen=True):
    minutes: float
    used_percent: float = field(name="used")
    resets_at: float = field(name="resets")  # seconds since the epoch
    percent_per_call: float = field(name="step", default=0)  # the measured average

    @property
    def name(self) -> str:
        """The name depends on the duration, since an account's primary window may be its weekly one."""
        return "weekly" if self.minutes > MINUTES_PER_DAY else "short"


def parse_number(text: object) -> float | None:
    try:
        value = float(str(text))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def parse_windows(headers: Mapping[str, str]) -> tuple[QuotaWindow, ...]:
    """Return the valid quota windows in the response `headers` of Codex or Anthropic."""

    def read_numbers(prefix: str, *suffixes: str) -> list[float | None]:
        return [parse_number(headers.get(f"{prefix}-{suffix}")) for suffix in suffixes]

    readings = [
        read_numbers(f"x-codex-{slot}", "window-minutes", "used-percent", "reset-at")
        for slot in ("primary", "secondary")
    ]
    for slot, duration in (("5h", 300), ("7d", MINUTES_PER_WEEK)):
        utilization, reset_time = read_numbers(f"anthropic-ratelimit-unified-{slot}", "utilization", "reset")
        if utilization is not None:
            readings.append([duration, 100 * utilization, reset_time])
    return tuple(
        QuotaWindow(minutes, used_percent, clamp_reset_time(resets_at, minutes))
        for minutes, used_percent, resets_at in readings
        if minutes and minutes > 0 and used_percent is not None
    )


def clamp_reset_time(resets_at: float | None, minutes: float = MINUTES_PER_WEEK) -> float:
    """Limit `resets_at` to `minutes` from now, so that an invalid value cannot defer reviews indefinitely."""
    latest = time.time() + 60 * min(minutes, 31 * MINUTES_PER_DAY)
    return min(resets_at or latest, latest)


def update_window(previous: QuotaWindow | None, current: QuotaWindow, *, measure_call: bool) -> QuotaWindow:
    """Return the window to store. With `measure_call`, the increase since `previous` counts as the cost of a call."""
    if not previous:
        return current
    if not measure_call or abs(previous.resets_at - current.resets_at) >= 60:
        return structs.replace(current, percent_per_call=previous.percent_per_call)
    if current.used_percent < previous.used_percent:  # concurrent calls finish out of order
        return previous
    percent_per_call = current.used_percent - previous.used_percent
    if previous.percent_per_call:
        percent_per_call = (previous.percent_per_call + percent_per_call) / 2
    return structs.replace(current, percent_per_call=percent_per_call)


def format_timestamp(timestamp: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(timestamp))
