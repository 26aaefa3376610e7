"""The top-level command: help, errors, flags and completion."""

import os
import sys

import click
import pytest
from support import NO_TIMEOUT, SCRIPTS_DIRECTORY

from pytest_upkeep.cli import main, status
from pytest_upkeep.cli.options import with_flags
from pytest_upkeep.errors import UpkeepError, UsageError


def test_every_command_is_listed_and_has_help(repo):
    help_result = repo.run_in_process()
    assert help_result.exit_code == 0 and all(f"\n  {name} " in help_result.out for name in main.COMMANDS)
    for name in main.COMMANDS:
        assert repo.run_in_process(name, "--help").out.startswith(f"Usage: upkeep {name} ")
    assert "--since REF" in repo.run_in_process("audit", "app.py", "-h").out


def test_options_work_with_and_without_the_prefix(repo):
    repo.write({"app.py": NO_TIMEOUT, "--fix": "Text.\n", "@notes": "Text.\n"})
    result = repo.audit("-v", "--exclude", "app.py", "--state=../state", "--", "--fix", "@notes", "app.py")
    assert result.exit_code == 0 and {node_id.partition("::")[0] for node_id in result.item_outcomes} == {
        "--fix",
        "@notes",
    }
    assert "audit" in repo.run_in_process("ledger", "runs", "--upkeep-state=../state").out
    typo_result = repo.audit("--bakend=codex")
    assert typo_result.exit_code == 4 and "no option '--bakend'. Did you mean '--upkeep-backend'?" in typo_result.text


@pytest.mark.parametrize("command", ["--help", "status"])
def test_help_and_status_import_no_slow_modules(repo, command):
    repo.write({"app.py": NO_TIMEOUT}).record_audit()
    script = f"import sys\nfrom pytest_upkeep.cli.main import main\nmain([{command!r}])\nprint(*sys.modules)"
    loaded_modules = set(repo.run(sys.executable, "-c", script).out.splitlines()[-1].split())
    assert "click" in loaded_modules and not loaded_modules & {
        "pytest",
        "rich",
        "jinja2",
        "keyring",
        "httpx",
        "pytest_upkeep.passes",
    }


@pytest.mark.parametrize(
    ("line", "expected_error"),
    [
        ("acept", "Did you mean 'accept'?"),
        ("status --nope", "upkeep status --help"),
        ("ledger history", "Missing argument 'PATH'"),
        ("status --profile=absent", "There is no profile 'absent'"),
    ],
)
def test_usage_error_is_one_line(repo, line, expected_error):
    result = repo.run_in_process(*line.split())
    assert (result.exit_code, result.out, result.err.count("\n")) == (4, "", 1) and expected_error in result.err


@pytest.mark.parametrize(
    ("error", "exit_code", "line"),
    [
        (UsageError("Wrong.\nFix \x1b[31mit."), 4, "Wrong. Fix \\x1b[31mit."),
        (UpkeepError("It broke."), 1, "It broke."),
        (PermissionError(13, "Permission denied", "x"), 1, "Cannot use x: Permission denied. Check it and run again."),
        (KeyboardInterrupt(), 2, "Interrupted."),
    ],
)
def test_exceptions_become_one_line_and_an_exit_code(repo, monkeypatch, error, exit_code, line):
    def raise_error(text):
        raise error

    monkeypatch.setattr(status, "print_line", raise_error)
    result = repo.run_in_process("status")
    assert (result.exit_code, result.err.strip()) == (exit_code, f"upkeep: {line}")


def test_with_flags_passes_only_flags_that_are_set():
    @click.command()
    @click.argument("name")
    @with_flags("include", "dry-run", "due", "limit")
    def command(flags, name):
        return flags, name

    arguments = ["x", "--include=a", "--include", "b", "--dry-run", "--state", "s"]
    assert command(arguments, standalone_mode=False) == ({"include": ("a", "b"), "dry-run": True, "state": "s"}, "x")


def test_bash_completes_commands_and_options(repo):
    script = """
        eval "$(upkeep completion bash)"
        for line in "acc" "ledger ne" "audit --upkeep-sin"; do
            COMP_WORDS=(upkeep $line) COMPREPLY=()
            COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            _upkeep_completion upkeep
            echo "${COMPREPLY[@]}"
        done
    """
    result = repo.run("bash", "-c", script, env={"PATH": f"{SCRIPTS_DIRECTORY}:{os.environ['PATH']}"})
    assert result.out.split() == ["accept", "never-reviewed", "--upkeep-since"]
