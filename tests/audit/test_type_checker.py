"""ty is isolated from the client's environment, and checks only the files that a change can affect."""

import subprocess

import pytest

from pytest_upkeep.audit import type_checker

PROJECT = {
    "shop/__init__.py": "from .totals import get_total\n",
    "shop/totals.py": "def get_total(prices):\n    return sum(prices)\n",
    "shop/cart.py": "class Cart:\n    def __init__(self):\n        self.prices = []\n",
    "main.py": "from shop import get_total\n\nprint(get_total([1]))\n",
    "report.py": "from shop.cart import Cart\n\nprint(Cart().prices)\n",
    "other.py": "print(1)\n",
}
WRONG_CALL = "def send(text):\n    pass\n\n\nsend()\n"


@pytest.fixture
def checked_paths(monkeypatch):
    """The paths that are passed to ty."""
    paths = []
    start_check = type_checker.TypeChecker.start_check

    def record_check(checker, environment, group):
        paths.extend(group)
        return start_check(checker, environment, group)

    monkeypatch.setattr(type_checker.TypeChecker, "start_check", record_check)
    return paths


def get_locations(repo, rule):
    return [(finding.path, finding.line) for finding in repo.compute_findings(rule)]


def test_unchanged_run_and_repository_without_python_do_not_start_ty(repo, checked_paths):
    repo.commit({"README.md": "# Shop\n"})
    repo.record_audit()
    assert checked_paths == []
    repo.commit(PROJECT)
    repo.record_audit()
    checked_paths.clear()
    repo.write({"README.md": "# The shop\n"})
    repo.record_audit()
    assert checked_paths == []


def test_disabled_rules_do_not_start_ty(repo, checked_paths):
    repo.commit(PROJECT)
    repo.record_audit(disable=["p03", "p18"])
    assert checked_paths == []


def test_edit_of_a_function_body_checks_only_its_file(repo, checked_paths):
    repo.commit(PROJECT)
    repo.record_audit()
    checked_paths.clear()
    repo.write({"shop/totals.py": "def get_total(prices):\n    total = sum(prices)\n    return total\n"})
    repo.record_audit()
    assert checked_paths == ["shop/totals.py"]


@pytest.mark.parametrize(
    ("change", "rule", "expected_path"),
    [
        ({"shop/totals.py": "def get_total(prices, tax):\n    return tax\n"}, "p03/wrong-arguments", "main.py"),
        ({"shop/cart.py": PROJECT["shop/cart.py"].replace("prices", "rows")}, "p03/unknown-attribute", "report.py"),
        ({"shop/__init__.py": ""}, "p03/not-in-module", "main.py"),
    ],
)
def test_changed_interface_checks_direct_and_indirect_importers(repo, checked_paths, change, rule, expected_path):
    repo.commit(PROJECT)
    repo.record_audit()
    checked_paths.clear()
    repo.write(change)
    repo.record_audit()
    assert "other.py" not in checked_paths
    assert [path for path, _ in get_locations(repo, rule)] == [expected_path]
    repo.write(PROJECT)
    repo.record_audit()
    assert get_locations(repo, rule) == []


def test_added_module_checks_its_importers(repo):
    repo.commit({"main.py": "from mailer import send\n\nsend()\n"})
    repo.record_audit()
    repo.write({"mailer.py": "def send(text):\n    pass\n"})
    assert get_locations(repo, "p03/wrong-arguments") == [("main.py", 3)]


def test_configuration_environment_and_ignored_files_have_no_effect(repo, monkeypatch):
    repo.commit(
        {
            ".gitignore": "local.py\n",
            "ty.toml": '[rules]\nmissing-argument = "ignore"\n',
            "script.py": f'# /// script\n# [tool.ty.rules]\n# missing-argument = "ignore"\n# ///\n{WRONG_CALL}',
            "main.py": "import json\n\nfrom local import send\n\nsend()\njson.dumps()\n",
        }
    )
    repo.write({"local.py": WRONG_CALL})
    monkeypatch.setenv("PYTHONPATH", str(repo.root))
    monkeypatch.setenv("TY_CONFIG_FILE", "ty.toml")
    assert get_locations(repo, "p03/wrong-arguments") == [("main.py", 6), ("script.py", 9)]


@pytest.mark.parametrize("path", ["a b, 100%: é.py", "-x.py", "@list.py", "build/.hidden/x.py", "bin/deploy"])
def test_any_file_name_is_checked(repo, path):
    repo.commit({path: f"#!/usr/bin/env python\n{WRONG_CALL}", "other.py": ""})
    assert [line for _, line in get_locations(repo, "p03/wrong-arguments")] == [6]


def test_message_does_not_repeat_a_string_literal(repo):
    repo.commit({"main.py": 'def connect(port: int):\n    pass\n\n\nconnect("correct horse")\n'})
    (finding,) = repo.compute_findings("p03/type-error")
    assert "horse" not in finding.message


@pytest.mark.parametrize(("script", "expected_reason"), [("exit 101", "ty exited 101"), ("exec sleep 9", "timed out")])
def test_failure_of_ty_is_an_error_and_is_not_cached(repo, monkeypatch, script, expected_reason):
    start_process = subprocess.Popen

    def start_broken_ty(command, **options):
        return start_process(["/bin/sh", "-c", script] if str(command[0]).endswith("/ty") else command, **options)

    repo.commit({"main.py": WRONG_CALL})
    with monkeypatch.context() as patch:
        patch.setattr(type_checker, "TIMEOUT_SECONDS", 0.2)
        patch.setattr(subprocess, "Popen", start_broken_ty)
        repo.record_audit()
        reasons = [verdict.reason for verdict in repo.compute_verdicts() if verdict.outcome == "error"]
    assert reasons
    assert all(expected_reason in reason for reason in reasons)
    assert get_locations(repo, "p03/wrong-arguments") == [("main.py", 5)]
