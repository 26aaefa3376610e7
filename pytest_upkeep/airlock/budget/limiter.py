"""Spend limits. One limiter, on the controller, admits the calls of all workers and threads."""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, field

from ...host.ledger.store import Ledger
from ...records import Spend
from ...settings import Settings
from . import quota
from .quota import QuotaWindow

MODEL_USAGE_KIND = "account"  # ledger entries, by backend and model
MAX_CONSECUTIVE_ERRORS = 3


class ModelUsage(Struct, frozen=True):
    """The accumulated usage and the latest quota readings of one account."""

    spent: Spend = Spend()
    windows: dict[str, QuotaWindow] = {}
    cooldown_until: float = field(name="cooldown", default=0)

    def estimate_spend(self, call_count: int) -> Spend:
        """Return the spend of `call_count` average calls. Without past calls, `dollars` is `None`."""
        past = self.spent
        ratio = call_count / max(past.calls, 1)
        dollars = past.dollars * ratio if past.calls and past.dollars is not None else None
        return Spend(call_count, round(past.tokens * ratio), dollars, past.seconds * ratio)


class CallUsage(Struct, frozen=True):
    spend: Spend = Spend()
    windows: tuple[QuotaWindow, ...] = ()
    cooldown_until: float = 0


class CallDenial(Struct, frozen=True):
    """Why a call may not start. Its items are errors if `kind` is `broken`, and are otherwise skipped."""

    kind: Literal["quota", "budget", "consecutive_errors"]
    reason: str


def compute_cost(settings: Settings, input_tokens: int, output_tokens: int) -> float | None:
    """Return the cost in dollars at the configured prices, or `None` if a price is needed and not configured."""
    if settings.input_price is None or settings.output_price is None:
        return None if input_tokens + output_tokens else 0
    return (input_tokens * settings.input_price + output_tokens * settings.output_price) / 1e6


class BudgetLimiter:
    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._settings = settings
        self._ledger = ledger
        self._start_time = time.monotonic()
        self._condition = threading.Condition()
        self._in_flight: Counter[str] = Counter()
        self._consecutive_errors: dict[str, list[str]] = {}
        self._measured_accounts: set[str] = set()
        self.spent = Spend()
        self._prior_spend = Spend()

    def add_prior_usage(self, spend: Spend, started: float) -> None:
        """Count an earlier run of the same command against the limits. `started` is its `time.monotonic()`."""
        self._prior_spend += spend
        self._start_time = min(self._start_time, started)

    def get_usage(self, account: str) -> ModelUsage:
        return self._ledger.get_entry(MODEL_USAGE_KIND, account, ModelUsage) or ModelUsage()

    def acquire_slot(self, account: str) -> CallDenial | None:
        """Block until a call to `account` is admitted or denied. If it is admitted, `record_usage` must follow."""
        with self._condition:
            # The cost of calls in flight is only an estimate, so a denial waits for their actual usage.
            self._condition.wait_for(lambda: not self._in_flight.total() or self._has_capacity(account))
            denial = self.get_denial(account)
            if not denial:
                self._in_flight[account] += 1
            return denial

    def _has_capacity(self, account: str) -> bool:
        settings = self._settings
        if self._in_flight.total() >= settings.concurrency or self.get_denial(account):
            return False
        # Under a limit, calls run one at a time until this run has measured one, since stored usage may be stale.
        has_spend_limit = settings.max_tokens is not None or settings.max_dollars is not None
        has_limit = has_spend_limit or bool(self.get_usage(account).windows)
        return account in self._measured_accounts or not has_limit

    def record_usage(self, account: str, call_usage: CallUsage) -> None:
        """Release the slot of a finished call, and add `call_usage` to the run's spend and to the ledger."""
        with self._condition:
            self._in_flight[account] -= 1
            self._condition.notify_all()
            spend = call_usage.spend
            self.spent += spend
            usage = self.get_usage(account)
            # The user consumes quota between runs, so only two readings of the same run measure a call.
            is_measured = account in self._measured_accounts
            windows = usage.windows | {
                window.name: quota.update_window(usage.windows.get(window.name), window, measure_call=is_measured)
                for window in call_usage.windows
            }
            total_spend = usage.spent
            if spend.tokens:
                self._measured_accounts.add(account)
                # An unknown cost would make every later sum unknown, so the first known cost restarts the total.
                is_first_known_cost = spend.dollars is not None and total_spend.dollars is None
                total_spend = spend if is_first_known_cost else total_spend + spend
            cooldown_until = max(usage.cooldown_until, call_usage.cooldown_until)
            self._ledger.save_entry(MODEL_USAGE_KIND, account, ModelUsage(total_spend, windows, cooldown_until))

    def record_outcome(self, account: str, error: str) -> None:
        """Record the result of a request after all its retries. An empty `error` resets the consecutive errors."""
        with self._condition:
            if error:
                self._consecutive_errors.setdefault(account, []).append(error)
            else:
                self._consecutive_errors.pop(account, None)

    def get_deferral_reason(self, accounts: Sequence[str]) -> str:
        """Return a reason if no call is in flight and a budget or a quota denies all `accounts`, and otherwise `""`."""
        with self._condition:
            denials = [] if self._in_flight.total() else [self.get_denial(account) for account in accounts]
        reasons = [denial.reason for denial in denials if denial and denial.kind != "consecutive_errors"]
        return reasons[0] if len(reasons) == len(accounts) else ""

    def get_denial(self, account: str) -> CallDenial | None:
        errors = self._consecutive_errors.get(account, [])
        if len(errors) >= MAX_CONSECUTIVE_ERRORS:
            reason = f"Stopped after {MAX_CONSECUTIVE_ERRORS} consecutive errors. Last error: {errors[-1]}"
            return CallDenial("consecutive_errors", reason)
        usage = self.get_usage(account)
        if reason := self._check_budget(usage):
            return CallDenial("budget", reason)
        if reason := self._check_quota(account, usage):
            return CallDenial("quota", reason)
        return None

    def _check_quota(self, account: str, usage: ModelUsage) -> str:
        """Return why the quota of `account` denies another call, or an empty string."""
        now = time.time()
        if usage.cooldown_until > now:
            cooldown_end = quota.format_timestamp(usage.cooldown_until)
            return f"quota: {account} reached its usage limit, and is in cooldown until {cooldown_end}"
        for window in usage.windows.values():
            reserve = self._settings.weekly_reserve if window.name == "weekly" else self._settings.short_reserve
            remaining = 100 - window.used_percent
            projected_remaining = remaining - window.percent_per_call * (self._in_flight[account] + 1)
            if window.resets_at > now and (remaining <= reserve or projected_remaining < reserve):
                return (
                    f"quota: {remaining:.0f}% of the {window.name} window is left and {window.name}-reserve "
                    f"is {reserve:g}%; it resets at {quota.format_timestamp(window.resets_at)}"
                )
        return ""

    def _check_budget(self, usage: ModelUsage) -> str:
        """Return why the limits of this run deny another call, or an empty string."""
        settings = self._settings
        max_minutes, max_tokens, max_dollars = settings.max_minutes, settings.max_tokens, settings.max_dollars
        spent = self.spent + self._prior_spend
        # The first call is not projected, or one expensive call in the past would block every later run.
        projected = usage.estimate_spend(self._in_flight.total() + 1) if spent.calls else Spend()
        if max_minutes is not None and time.monotonic() - self._start_time >= 60 * max_minutes:
            return f"budget: the run reached max-minutes ({max_minutes:g})"
        if max_tokens is not None and (spent.tokens >= max_tokens or spent.tokens + projected.tokens > max_tokens):
            return f"budget: another call would exceed max-tokens ({max_tokens:,})"
        if max_dollars is None:
            return ""
        if spent.dollars is None:
            return "budget: the cost is unknown, so max-dollars cannot be enforced; set input-price and output-price"
        if spent.dollars >= max_dollars or spent.dollars + (projected.dollars or 0) > max_dollars:
            return f"budget: another call would exceed max-dollars (${max_dollars:g})"
        return ""
