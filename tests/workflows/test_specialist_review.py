"""Specialist reviews use the review planner's cache key, budget and cancellation."""

import threading
from contextlib import contextmanager

import pytest
from fakes.agents import wait_until, write_agent_script

from pytest_upkeep.airlock.call_service import ModelCallService
from pytest_upkeep.airlock.client import Airlock
from pytest_upkeep.airlock.concurrency import map_concurrently
from pytest_upkeep.audit.runner import Audit
from pytest_upkeep.audit.workspace import open_workspace
from pytest_upkeep.plugin.extensions import Extensions
from pytest_upkeep.workflows.specialist_review import CORRECTNESS, SpecialistReview

RATES = "def get_rate():\n    return 5\n"
FILES = {"app.py": "from rates import get_rate\n\nprint(100 / get_rate())\n", "rates.py": RATES}


@pytest.fixture
def open_context(repo, tmp_path):
    @contextmanager
    def open_repair_context(**flags):
        flags |= {"backend": "command", "command": write_agent_script(tmp_path)}
        with open_workspace(repo.root, flags) as workspace:
            extensions = Extensions(repo.root, load_conftest=True)
            call_service = ModelCallService(workspace.settings, workspace.run_state)
            airlock = Airlock(workspace.settings, extensions.create_backends(workspace), call_service)
            yield extensions.create_repair_context(workspace, extensions.build_pass_registry(workspace), airlock)

    return open_repair_context


@pytest.fixture
def run_specialist(open_context):
    """Return a function that reviews files in a new run, and returns the call count and the specialist's result."""

    def review_files(paths=("app.py",), extra_context="", guide="", namespace="test", **flags):
        with open_context(**flags) as context:
            audit = Audit(context.workspace.with_tree(context.git), context.pass_registry)
            review = SpecialistReview(context, audit, [CORRECTNESS], {CORRECTNESS.name: guide}, namespace)
            (result,) = review.review_files(paths, [], lambda path: extra_context)
            return context.airlock.call_service.limiter.spent.calls, result

    return review_files


def test_review_is_repeated_only_after_a_dependency_changes(repo, run_specialist):
    call_counts = []
    for files in (FILES, {"unrelated.py": RATES}, {"rates.py": RATES.replace("5", "0")}):
        repo.commit(files)
        call_counts.append(run_specialist()[0])
    assert call_counts == [1, 0, 1]


@pytest.mark.parametrize("name", ["extra_context", "guide", "namespace", "model", "prompt"])
def test_review_is_repeated_after_an_input_changes(repo, run_specialist, name):
    repo.commit(FILES)
    assert [run_specialist(**{name: value})[0] for value in ("first", "second", "second")] == [1, 1, 0]


def test_files_over_the_budget_are_deferred_to_the_next_run(repo, run_specialist):
    repo.commit(FILES)
    call_count, result = run_specialist(list(FILES), budget=1)
    assert (call_count, result.file_count, result.outcome) == (1, 1, "skipped")
    assert "--upkeep-budget" in result.reason
    call_count, result = run_specialist(list(FILES), budget=1)
    assert (call_count, result.file_count, result.outcome) == (1, 2, "passed")


def test_exception_aborts_concurrent_calls_and_leaves_the_airlock_usable(open_context):
    has_started = threading.Event()
    error_names = []
    with open_context(concurrency=2) as context:
        airlock = context.airlock

        def run_item(item):
            if item == "failing":
                assert has_started.wait(10)
                raise KeyboardInterrupt
            has_started.set()
            try:
                wait_until(lambda: airlock.on_tick(), 10)
            except Exception as error:
                error_names.append(type(error).__name__)

        with pytest.raises(KeyboardInterrupt):
            map_concurrently(airlock, run_item, ["failing", "running"])
        assert error_names == ["CallCancelledError"]
        assert map_concurrently(airlock, lambda item: airlock.on_tick() or item, [1, 2, 3]) == [1, 2, 3]
