"""Validation commands run on the unpatched tree before any model call."""

import pytest
from support import CLEAN, NO_TIMEOUT, WITH_TIMEOUT

from pytest_upkeep.airlock.sandbox.validation_runner import ValidationRunner
from pytest_upkeep.repair.loop import run_repair
from pytest_upkeep.repair.preflight import UnusableCheckError
from pytest_upkeep.repair.task import Task

PYTEST = "python -m pytest -q"
FAILING_TEST = "from app import double\n\n\ndef test_double():\n    assert double(1) == 3\n"
NOISY_TEST = "def test_output():\n    print('sh: 1: tool: not found')\n    assert False\n"


@pytest.fixture
def executed_commands(monkeypatch):
    """Record each command that the real runner executes."""
    commands, run_check = [], ValidationRunner.run_check

    def record_command(runner, tree, command):
        commands.append(command)
        return run_check(runner, tree, command)

    monkeypatch.setattr(ValidationRunner, "run_check", record_command)
    return commands


@pytest.mark.parametrize(
    ("command", "files", "expected"),
    [
        ("no-such-program", {}, "cannot start its program"),
        ("/no/such/python -m pytest", {}, "cannot start its program"),
        ("./verify.sh", {"verify.sh": "#!/bin/sh\n"}, "cannot start its program"),
        ("make test", {"Makefile": "test:\n\tno-such-program\n"}, "cannot start its program"),
        ("make test", {"Makefile": "all:\n"}, "does not exist"),
        ("python -m no_such_runner", {}, "missing module"),
        ("python runtests.py", {}, "does not exist"),
        (PYTEST, {"test_app.py": "import no_such_dependency\n"}, "missing module"),
        (PYTEST, {"conftest.py": "import no_such_dependency\n"}, "missing module"),
        (PYTEST, {}, "collects no tests"),
        (f"{PYTEST} -k nothing", {"test_app.py": FAILING_TEST}, "collects no tests"),
        ("python -m unittest", {}, "collects no tests"),
        ("python -m unittest || true", {}, "collects no tests"),
        (f"{PYTEST} test_missing.py", {}, "does not exist"),
        (f"{PYTEST} --no-such-option", {}, "invalid syntax or arguments"),
        ("echo 'unterminated", {}, "invalid syntax or arguments"),
    ],
)
def test_an_unusable_check_costs_no_model_call(open_context, repo, command, files, expected):
    repo.commit({"app.py": CLEAN} | files)
    with open_context("", check=[command]) as (_, context):
        result = run_repair(context, Task("Refactor app.py"))
        assert context.airlock.call_service.limiter.spent.calls == 0
    assert result.status == "error"
    assert expected in result.reason and f"`{command}`" in result.reason


@pytest.mark.parametrize(
    ("objective", "command", "files"),
    [
        ("Triple the number", PYTEST, {"test_app.py": FAILING_TEST}),
        ("Fix the output", PYTEST, {"test_app.py": NOISY_TEST}),
        ("Add CSV output", PYTEST, {"shop/__init__.py": "", "test_app.py": "import shop.export\n"}),
        ("Write calculator.py", PYTEST, {"test_app.py": "import calculator\n"}),
        ("Add tests for app.py", PYTEST, {}),
        ("Create verify.sh", "./verify.sh", {}),
    ],
)
def test_a_failure_that_the_objective_can_resolve_is_allowed(open_context, repo, objective, command, files):
    repo.commit({"app.py": CLEAN} | files)
    with open_context(check=[command]) as (_, context):
        context.require_usable_checks(Task(objective))
        with pytest.raises(UnusableCheckError):
            context.require_usable_checks(Task(objective, requires_passing_checks=True))


def test_an_acceptance_check_may_name_a_new_file_but_not_a_missing_program(open_context, repo):
    repo.commit({"app.py": CLEAN})
    with open_context() as (_, context):
        context.require_usable_checks(Task("Export orders", checks=(f"{PYTEST} test_export.py",)))
        with pytest.raises(UnusableCheckError, match="no-such-program"):
            context.require_usable_checks(Task("Export orders", checks=("no-such-program",)))


@pytest.mark.parametrize("settings", [{"check": ["false"]}, {"check": ["true"], "setup": ["false"]}])
def test_fix_asks_no_model_and_counts_no_attempt_while_a_check_fails(repo, run_fix, timeout_agent, settings):
    repo.commit(dict.fromkeys(["a.py", "b.py"], NO_TIMEOUT))
    for _ in range(4):
        result = run_fix(timeout_agent, **settings)
        assert (result.call_count, result.fixed_paths) == (0, [])
        assert result.output.count("before any change") == 1 and "suspended" not in result.output


def test_fix_runs_a_check_once_on_the_unpatched_tree(repo, run_fix, timeout_agent, executed_commands):
    repo.commit({"a.py": NO_TIMEOUT, "b.py": NO_TIMEOUT, "c.py": "import os\n\nprint(1)\n"})
    run_fix(timeout_agent, check=["false"])
    assert executed_commands == ["false"] * 2  # with the mechanical fix, and unpatched


def test_fix_runs_no_check_when_nothing_needs_repair(repo, run_fix, executed_commands):
    repo.commit({"app.py": WITH_TIMEOUT})
    assert run_fix("", check=["false"]).call_count == 0
    assert executed_commands == []
