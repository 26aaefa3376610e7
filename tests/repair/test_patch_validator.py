"""Each step of patch validation, and the environment of the validation commands."""

import socket
import subprocess
import sys

import pytest
from msgspec import structs
from support import CLEAN, NO_TIMEOUT, WITH_TIMEOUT

from pytest_upkeep.airlock.sandbox.validation_runner import ValidationRunner
from pytest_upkeep.host.git import Git
from pytest_upkeep.records import Finding
from pytest_upkeep.repair.loop import run_repair
from pytest_upkeep.repair.patch import Change
from pytest_upkeep.repair.task import Task
from pytest_upkeep.settings import Settings

REPEATING_REVIEWER = (
    'def review(): return results(finding("* number")) if "p03/review, from an earlier" in prompt else results()'
)
REPRODUCER = "from app import double\n\n\ndef test_it():\n    assert double(1) == 3\n"
REVIEW_FINDING = Finding(
    "p03/review", "app.py", 5, "high", "It is wrong.", "mark", id="0123456789", verification_level="confirmed"
)
OTHER_FUNCTION = "\n\ndef other(url):\n    return requests.post(url)\n"


def validate_edit(context, task, before, after, path="app.py"):
    return " ".join(context.validate_patch(task, (Change(path, before.encode(), after.encode()),)))


def build_task(audit, rule="p13/no-timeout"):
    findings = [finding for verdict in audit.select_items() for finding in verdict.findings if finding.rule == rule]
    return Task("", paths=(findings[0].path,), findings=tuple(findings[:1]))


def test_finding_must_be_fixed_without_adding_another(open_context, repo):
    before = NO_TIMEOUT + OTHER_FUNCTION
    repo.commit({"app.py": before, "lib.py": NO_TIMEOUT})
    fixed = WITH_TIMEOUT + OTHER_FUNCTION
    with open_context() as (audit, context):
        task = build_task(audit)
        assert validate_edit(context, task, before, fixed) == ""
        assert validate_edit(context, task, before, fixed.replace("post(url)", "post(url=url)")) == ""
        for after, expected_message in [
            (before + "\n", "Still there: p13/no-timeout at app.py:5"),
            (before.replace("get(url)", "get(url=url)"), "Still there"),
            (before.replace("post(url)", "post(url, timeout=5)"), "Still there"),
            (before.replace("get(url)", "get(url)  # upkeep: ignore[p13]"), "Still there"),
            (fixed.replace("timeout=5", "timeout=limit"), "New finding: p03/"),
            ("import os\n" + fixed, "New finding: p05/unused-import"),
            (before + "def broken(:\n", "app.py"),
            ("# @generated\n" + before, "could no longer be checked: it is generated"),
        ]:
            assert expected_message in validate_edit(context, task, before, after), after
        assert context.validate_patch(task, ()) == ["Nothing was changed, so the findings remain."]
    assert [finding.path for finding in repo.compute_findings("p13/no-timeout")] == ["app.py", "app.py", "lib.py"]


def test_new_finding_in_another_file_fails_and_a_moved_one_passes(open_context, repo):
    caller = "from lib import _help\n\nprint(_help())\n"
    repo.commit({"lib.py": "def _help():\n    return 1\n", "app.py": caller, "net.py": NO_TIMEOUT})
    with open_context() as (_, context):
        assert "New finding: p05/unused-definition at lib.py" in validate_edit(context, Task(""), caller, "print(1)\n")
        move_patch = (Change("net.py", NO_TIMEOUT.encode(), None), Change("web.py", None, NO_TIMEOUT.encode()))
        assert context.validate_patch(Task(""), move_patch) == []
    with open_context(**{"never-send": ["lib.py"]}) as (_, context):
        assert validate_edit(context, Task(""), caller, "print(1)\n").endswith("at lib.py:1: (withheld)")


def test_rule_error_on_the_patch_fails_validation(open_context, repo):
    conftest = """
        from pytest_upkeep.api import Hit, Index, Pass

        PASS = Pass("p31", "house")

        @PASS.rule(Index)
        def doubled(index):
            if index.mentions("surprise" + "s"):
                raise ValueError
            yield Hit(1, "It doubles", "app.py")
    """
    repo.commit({"app.py": CLEAN, ".upkeep/conftest.py": conftest})
    with open_context() as (audit, context):
        assert "raised ValueError" in validate_edit(
            context, build_task(audit, "p31/doubled"), CLEAN, CLEAN + "surprises = 1\n"
        )


@pytest.mark.parametrize(
    ("agent", "reproducer", "status", "reason"),
    [
        ("", "", "stalled", "Nothing was changed"),
        (REPEATING_REVIEWER, "", "stalled", "A fresh review reports p03/review"),
        ("def review(): sys.exit(1)", "", "error", "exit status 1"),
        ("pass", REPRODUCER.replace("3", "4"), "stalled", "The reproducer of p03/review at app.py:5 still fails"),
        ("pass", REPRODUCER.replace("3", "2"), "blocked", "passes already"),
        ("pass", REPRODUCER, "done", ""),
    ],
    ids=["empty patch", "reported again", "review error", "still red", "never red", "red to green"],
)
def test_review_finding_is_validated_by_review_and_reproducer(open_context, repo, agent, reproducer, status, reason):
    repo.commit({"app.py": CLEAN})
    if agent:
        agent += '\ndef edit(): return replace("2 *", "3 *") or {"summary": "Tripled."}'
    task = Task("Fix it.", paths=("app.py",), findings=(structs.replace(REVIEW_FINDING, reproducer=reproducer),))
    with open_context(agent, check=["true"]) as (_, context):
        result = run_repair(context, task)
    assert result.status == status and reason in result.reason, result
    assert status != "done" or result.patch[1] == Change("tests/test_app_0123456789.py", None, REPRODUCER.encode())


def test_every_command_must_pass_without_rewriting_the_patch(open_context, repo):
    repo.commit({"app.py": CLEAN})
    with open_context(check=["true"]) as (_, context):
        for checks, expected_message in [
            (("exit 4", "true"), "`exit 4` exited 4"),
            (("echo >> app.py",), "rewrites app.py"),
            (("no-such-program",), "exited 127"),
        ]:
            assert expected_message in validate_edit(context, Task("", checks=checks), CLEAN, CLEAN + "\n")
        assert validate_edit(context, Task("", checks=("mkdir left; touch behind",)), CLEAN, CLEAN + "\n") == ""
        assert (
            context.validate_patch(Task("", checks=(f"test $(ls) = app.py -a $(wc -c < app.py) = {len(CLEAN)}",)), ())
            == []
        )
    assert repo.git("status", "--porcelain") == ""


def test_command_has_no_network_and_no_user_variables(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "made-up")
    runner = ValidationRunner(Git(repo.root), Settings())
    tree = tmp_path / "tree"
    tree.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()!r})"
        assert "ConnectionRefusedError" in runner.run_check(tree, f'python -c "{connect}"').message
    assert runner.run_check(tree, 'test -z "$SOME_TOKEN"') is None


@pytest.mark.parametrize(
    ("package_directory", "environment"),
    [("src", "repo/.venv"), (".", "repo/.venv"), ("lib", "repo/.venv"), ("lib", "elsewhere"), ("lib", "linked")],
)
def test_an_editable_install_imports_the_patched_code(
    open_context, repo, tmp_path, monkeypatch, package_directory, environment
):
    path = f"{package_directory}/shop/__init__.py".removeprefix("./")
    repo.commit({path: CLEAN, ".gitignore": ".venv\n_version.py\n"}).write(
        {f"{package_directory}/shop/_version.py": ""}
    )
    venv = tmp_path / environment
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (next(venv.glob("lib/*/site-packages")) / "shop.pth").write_text(f"{(repo.root / package_directory).resolve()}\n")
    if environment == "elsewhere":
        monkeypatch.setenv("PATH", str(venv / "bin"), prepend=":")
    elif environment == "linked":
        (repo.root / ".venv").symlink_to(venv)
    # -I: neither PYTHONPATH nor the working directory, so only the install can find it.
    with open_context(check=["python -I -c 'import shop._version; assert shop.double(1) == 3'"]) as (_, context):
        assert validate_edit(context, Task(""), CLEAN, CLEAN.replace("2 *", "3 *"), path) == ""
        assert "AssertionError" in validate_edit(context, Task(""), CLEAN, CLEAN.replace("2 *", "4 *"), path)


def test_commands_see_submodules_and_the_standard_library(open_context, repo, tmp_path):
    library = type(repo).create(tmp_path / "library").commit({"data.txt": "here\n"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", str(library.root), "vendor/library")
    repo.commit({"src/json.py": "raise SystemExit(1)\n"})
    with open_context(check=["grep here vendor/library/data.txt", "python -c 'import json'"]) as (_, context):
        assert context.validate_patch(Task(""), ()) == []
