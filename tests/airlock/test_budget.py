"""Budgets, quota, cooldowns and the fallback."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from fakes.agents import FakeModelServer, build_agent_env, build_clean_reply, read_transcripts, write_agent_script

from pytest_upkeep.airlock.budget import quota
from pytest_upkeep.airlock.budget.limiter import BudgetLimiter, CallUsage
from pytest_upkeep.airlock.budget.quota import QuotaWindow
from pytest_upkeep.host.ledger.store import Ledger
from pytest_upkeep.records import Spend
from pytest_upkeep.settings import Settings

FILES = {f"m{index}.py": f"def f{index}(x):\n    return x + {index}\n" for index in range(4)}
METERED_AGENT = "def review(): return results() | {'usage': {'tokens': 1000, 'dollars': 0.4}}"
SHORT, WEEKLY = 300, 10080


def build_codex_headers(slot, minutes, used_percent, reset):
    names = (f"x-codex-{slot}-{part}" for part in ("window-minutes", "used-percent", "reset-at"))
    return dict(zip(names, map(str, (minutes, used_percent, reset)), strict=True))


def record_call(limiter, minutes, used_percent, resets_at, account="a"):
    assert limiter.acquire_slot(account) is None
    limiter.record_usage(account, CallUsage(Spend(1, 100, None), (QuotaWindow(minutes, used_percent, resets_at),)))


def test_windows_are_named_by_duration_and_invalid_values_are_ignored():
    reset_time = int(time.time()) + 60
    (window,) = quota.parse_windows(
        build_codex_headers("primary", WEEKLY, 40, reset_time) | build_codex_headers("secondary", "null", "", "")
    )
    assert (window.name, window.used_percent, window.resets_at) == ("weekly", 40, reset_time)
    for invalid_value in ("null", "[1]", "", "nan", "inf"):
        assert quota.parse_windows(build_codex_headers("primary", invalid_value, invalid_value, invalid_value)) == ()
    (clamped,) = quota.parse_windows(build_codex_headers("primary", SHORT, 99, 1e300))
    assert clamped.resets_at <= time.time() + 60 * SHORT
    assert [
        window.used_percent for window in quota.parse_windows({"anthropic-ratelimit-unified-7d-utilization": "0.5"})
    ] == [50]


@pytest.mark.parametrize(
    ("minutes", "readings", "reserves", "is_denied"),
    [
        (SHORT, [94], {}, False),
        (SHORT, [95], {}, True),
        (SHORT, [84, 90], {}, True),  # the next call would use six more points
        (WEEKLY, [84], {}, False),
        (WEEKLY, [85], {}, True),
        (WEEKLY, [99], {"weekly_reserve": 0}, False),
        (WEEKLY, [100], {"weekly_reserve": 0}, True),
    ],
)
def test_quota_reserve_is_enforced(minutes, readings, reserves, is_denied):
    limiter, resets_at = BudgetLimiter(Settings(**reserves), Ledger()), time.time() + 600
    for used_percent in readings:
        record_call(limiter, minutes, used_percent, resets_at)
    assert bool(limiter.get_denial("a")) == is_denied
    assert not limiter.get_denial("another model")


def test_usage_between_runs_is_not_counted_as_call_cost():
    ledger, resets_at = Ledger(), time.time() + 600
    record_call(BudgetLimiter(Settings(), ledger), WEEKLY, 5, resets_at)
    next_limiter = BudgetLimiter(Settings(), ledger)
    record_call(next_limiter, WEEKLY, 60, resets_at)
    assert not next_limiter.get_denial("a")


def test_stale_quota_allows_one_call_until_a_new_reading():
    ledger = Ledger()
    record_call(BudgetLimiter(Settings(), ledger), SHORT, 99, time.time() - 1)
    limiter = BudgetLimiter(Settings(), ledger)
    assert limiter.acquire_slot("a") is None
    with ThreadPoolExecutor() as pool:
        second = pool.submit(limiter.acquire_slot, "a")
        time.sleep(0.1)
        limiter.record_usage("a", CallUsage(Spend(1, 100, None), (QuotaWindow(SHORT, 97, time.time() + 600),)))
    assert "3% of the short window is left" in second.result().reason


@pytest.mark.parametrize("backend", ["codex", "claude"])
def test_quota_headers_defer_this_run_and_the_next(repo, run_review, set_env, backend):
    repo.commit(FILES)
    claude_headers = {"anthropic-ratelimit-unified-7d-utilization": 0.9}
    headers = (
        build_codex_headers("primary", WEEKLY, 90, int(time.time()) + 600) if backend == "codex" else claude_headers
    )
    with FakeModelServer(build_clean_reply("p03") | {"headers": headers}) as model:
        set_env(model.build_env(backend))
        first, second = run_review(), run_review()
    assert first.outcomes == second.outcomes == ["passed", "skipped", "skipped", "skipped"]
    assert len(model.requests) == 1 and "10% of the weekly window is left" in second.reasons


@pytest.mark.parametrize("backend", ["codex", "claude"])
def test_usage_limit_starts_a_cooldown_without_a_retry(repo, run_review, set_env, backend):
    repo.commit(FILES)
    reset = int(time.time()) + 7200
    limits = {
        "codex": {"body": {"error": {"type": "usage_limit_reached", "resets_at": reset}}},
        "claude": {
            "headers": {"anthropic-ratelimit-unified-status": "rejected", "anthropic-ratelimit-unified-reset": reset}
        },
    }
    with FakeModelServer({"status": 429} | limits[backend]) as model:
        set_env(model.build_env(backend))
        runs = [run_review(), run_review()]
    assert len(model.requests) == 1
    assert all(
        verdict.outcome == "skipped" and quota.format_timestamp(reset) in verdict.reason
        for run in runs
        for verdict in run.verdicts
    )


@pytest.mark.parametrize(
    ("limit", "call_count"),
    [({"max_tokens": 2500}, 2), ({"max_dollars": 1.3}, 3), ({"max_minutes": 0}, 0), ({"budget": 1}, 1)],
)
def test_each_limit_stops_the_run_before_it_is_exceeded(repo, run_review, limit, call_count):
    repo.commit(FILES)
    run = run_review(METERED_AGENT, fallback="command", fallback_model="other", **limit)
    assert (run.call_count, run.outcomes.count("skipped")) == (call_count, 4 - call_count)
    assert next(iter(limit)).replace("_", "-") in run.reasons


def test_unknown_cost_is_reported_and_stops_a_run_with_max_dollars(repo, run_review):
    repo.commit(FILES)
    run = run_review("", max_dollars=5)
    assert (run.call_count, run.spend.dollars) == (1, None) and "the cost is unknown" in run.reasons
    failed = run_review("def review(): sys.exit(1)", max_dollars=5)
    assert (failed.call_count, failed.spend.dollars) == (1, None)
    priced = run_review("", max_dollars=5, input_price=2, output_price=2)
    assert priced.call_count == 3 and priced.spend.dollars == pytest.approx(priced.spend.tokens * 2e-6)


def test_workers_share_one_budget(repo, tmp_path):
    repo.commit(FILES)
    result = repo.audit(
        "-v",
        "-k",
        "p03",
        "-n",
        "2",
        "--upkeep-max-tokens=2500",
        env=build_agent_env(write_agent_script(tmp_path, METERED_AGENT)),
    )
    assert sorted(result.item_outcomes.values()) == ["passed", "passed", "skipped", "skipped"]
    assert (result.exit_code, len(read_transcripts(repo))) == (0, 2)


def test_concurrency_limit_is_independent_of_worker_count(repo):
    repo.commit(FILES)
    active_requests, concurrency_samples = [], []

    def respond_slowly(request):
        active_requests.append(request)
        time.sleep(0.3)
        concurrency_samples.append(len(active_requests))
        active_requests.pop()
        return build_clean_reply("p03")

    with FakeModelServer(respond_slowly) as model:
        repo.audit("-k", "p03", "-n", "2", "--upkeep-concurrency=1", env=model.build_env("openai"))
    assert concurrency_samples == [1] * 4


def test_fallback_is_called_once_and_cached_under_its_own_account(repo, run_review):
    repo.commit({"m0.py": FILES["m0.py"]})
    failing_agent = "def review(): sys.exit('agent error')"
    with FakeModelServer({"status": 400, "body": {"error": {"message": "not now"}}}, build_clean_reply("p03")) as model:
        fallback = {"fallback": "openai", "fallback_model": "small", "fallback_endpoint": model.url}
        both_failed, fallback_run, cached_run = (run_review(failing_agent, **fallback) for _ in range(3))
    assert (
        both_failed.call_count == 2
        and "agent error" in both_failed.reasons
        and "Then the fallback" in both_failed.reasons
    )
    assert (fallback_run.outcomes, cached_run.outcomes, cached_run.call_count) == (["passed"], ["passed"], 0)
    assert cached_run.verdicts[0].producer.startswith("openai/small")
    assert run_review(failing_agent).outcomes == ["error"]


def test_dry_run_projects_spend_and_calls_no_model(repo, run_review, tmp_path):
    repo.commit(FILES)
    assert "cost unknown" in run_review(METERED_AGENT, dry_run=True).notices
    assert not (repo.root / ".git/upkeep").exists()
    run_review(METERED_AGENT, budget=1)
    result = repo.audit(
        "-k",
        "p03",
        "--upkeep-dry-run",
        "--upkeep-budget=2",
        env=build_agent_env(write_agent_script(tmp_path, METERED_AGENT)),
    )
    assert "Would review m1.py: 1 pass, " in result.text and "m3.py: 1 pass" not in result.text
    assert "2 calls, about 2,000 tokens, cost about $0.80" in result.text and "bubblewrap" in result.text
    assert (result.exit_code, len(read_transcripts(repo))) == (0, 1)


def test_max_cover_reviews_every_pass_of_least_covered_files_until_a_limit(repo, run_review):
    repo.commit(FILES)
    run_review(METERED_AGENT, (), budget=1)
    run = run_review(METERED_AGENT, (), profile="max-cover", max_tokens=3000)
    default_transcript, *max_cover_transcripts = read_transcripts(repo)
    assert [text.split()[1] for text in max_cover_transcripts] == ["m1.py", "m2.py", "m3.py"]
    assert {verdict.evidence for verdict in run.verdicts if verdict.path == "m1.py"} == {"review"}
    assert max_cover_transcripts[0].count("\np") > default_transcript.count("\np")
