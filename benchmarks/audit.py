"""Time the audit and each command that reads its ledger, and compare them with pytest-ruff and pylint."""

import argparse
import os
import shlex
import shutil
import sys
from functools import partial
from pathlib import Path

from measure import (
    SCRIPTS_DIRECTORY,
    UPKEEP,
    WORK_DIRECTORY,
    build_monorepo,
    find_large_module,
    list_tracked_files,
    measure_peak_megabytes,
    measure_seconds,
    print_table,
    resolve_repository,
    run_command,
)

PEER_PACKAGES = ("pytest-ruff", "pylint", "pre-commit")
COMMANDS = ("--help", "status", "doctor", "passes", "restore", "notify list", "schedule print audit")
COMMANDS += ("ledger findings", "ledger coverage", "ledger fragile", "ledger never-reviewed", "ledger prune")
PEER_ROWS = {  # each row that shows a speedup, and the pytest-ruff row that it is compared with
    "first run": "pytest-ruff, one rule",
    "unchanged": "pytest-ruff, unchanged",
    "`--upkeep-due` no-op": "pytest-ruff, unchanged",
}
# The hook of .pre-commit-hooks.yaml, using the installed command.
PRE_COMMIT_CONFIG = """\
repos:
  - repo: local
    hooks:
      - id: upkeep
        name: upkeep
        entry: "{program} audit -q --pre-commit --"
        language: system
        require_serial: true
"""
# Without this plugin, pytest imports each package's __init__.py for pytest-ruff, which fails and is slow.
NO_PACKAGES_PLUGIN = """\
import pytest

def pytest_collect_directory(path, parent):
    return pytest.Dir.from_parent(parent, path=path)
"""


def install_peers() -> Path:
    """Return a separate virtual environment with PEER_PACKAGES, so that neither tool loads the other's plugins."""
    venv = WORK_DIRECTORY / "peers"
    if not (venv / "ruff.toml").exists():
        run_command([sys.executable, "-m", "venv", venv], WORK_DIRECTORY)
        run_command([venv / "bin/pip", "install", "-q", *PEER_PACKAGES], WORK_DIRECTORY)
        site_packages = next(venv.glob("lib/*/site-packages"))
        (site_packages / "no_packages.py").write_text(NO_PACKAGES_PLUGIN, encoding="utf-8")
        (venv / "ruff.toml").write_text('cache-dir = "cache"\nlint.select = ["E902"]\n', encoding="utf-8")
    return venv


def time_peers(repository: Path, repeat: int, *, include_pylint: bool) -> dict[str, float]:
    """Return the seconds that pytest-ruff, and optionally pylint, take on `repository`, by row label."""
    venv = install_peers()
    cache_directory = WORK_DIRECTORY / "peer-cache"
    clear_cache = partial(shutil.rmtree, cache_directory, ignore_errors=True)
    ruff_argv = [venv / "bin/pytest", "-q", "--ruff", f"--ruff-config={venv / 'ruff.toml'}", "--tb=no", "-rN"]
    ruff_argv += [f"--config-file={os.devnull}", "--rootdir=.", "--noconftest", "-pno_packages", "-pno:doctest"]
    ruff_argv += ["-opython_files=none", f"-ocache_dir={cache_directory}"]
    durations = {
        "pytest-ruff, one rule": measure_seconds(ruff_argv, repository, repeat, clear_cache),
        "pytest-ruff, unchanged": measure_seconds(ruff_argv, repository, repeat),
    }
    if include_pylint:
        pylint_argv = [venv / "bin/pylint", f"--rcfile={os.devnull}", "--persistent=n", "--jobs=2"]
        pylint_argv += list_tracked_files(repository, "*.py")
        durations["pylint, two jobs"] = measure_seconds(pylint_argv, repository, 1, allowed_exit_codes=range(32))
    return durations


def time_audit(repository: Path, repeat: int) -> tuple[dict[str, float], int]:
    """Return the seconds of each command by row label, and the first run's peak memory in megabytes.

    The commands run in a clone of `repository`, because they edit a file and accept the findings.
    """
    clone = WORK_DIRECTORY / "clone"
    output_directory = WORK_DIRECTORY / "out"
    for directory in (clone, output_directory):
        shutil.rmtree(directory, ignore_errors=True)
    run_command(["git", "clone", "-q", repository, clone], WORK_DIRECTORY)
    audit_argv = [SCRIPTS_DIRECTORY / "pytest", "--upkeep"]
    edited_path = find_large_module(clone)
    hook_config = WORK_DIRECTORY / "hook.yaml"
    hook_config.write_text(PRE_COMMIT_CONFIG.format(program=shlex.quote(str(UPKEEP))), encoding="utf-8")
    hook_argv = [install_peers() / "bin/pre-commit", "run", f"--config={hook_config}", "--files", edited_path]
    time_command = partial(measure_seconds, cwd=clone, repeat=repeat)

    def delete_state() -> None:
        shutil.rmtree(clone / ".git/upkeep", ignore_errors=True)

    def edit_module() -> None:
        (clone / edited_path).write_bytes(b"# edited\n" + (clone / edited_path).read_bytes())

    peak_megabytes = measure_peak_megabytes(audit_argv, clone)
    durations = {
        "first run": time_command(audit_argv, setup=delete_state),
        "unchanged": time_command(audit_argv),
        "unchanged, `upkeep audit`": time_command([UPKEEP, "audit"]),
        "unchanged, `--upkeep-report`": time_command([*audit_argv, f"--upkeep-report={output_directory}"]),
        "unchanged, `--junitxml`": time_command([*audit_argv, f"--junitxml={output_directory}/own.xml"]),
        "unchanged, `-n 2`": time_command([*audit_argv, "-n2"]),
        "unchanged, `--collect-only`": time_command([*audit_argv, "--collect-only", "-q"], repeat=1),
        "`upkeep accept`": time_command([UPKEEP, "accept"]),
    }
    run_command(audit_argv, clone)
    durations["`--upkeep-due` no-op"] = time_command([*audit_argv, "--upkeep-due"], allowed_exit_codes=(0,))
    durations["one changed file"] = time_command([UPKEEP, "audit", edited_path], setup=edit_module)
    durations["one changed file, through pre-commit"] = time_command(hook_argv, setup=edit_module)
    for command in COMMANDS:
        durations[f"`upkeep {command}`"] = time_command([UPKEEP, *command.split()])
    export_file = output_directory / "ledger.json"
    for command, path in (("export --full", export_file), ("import", export_file), ("report", output_directory)):
        durations[f"`upkeep ledger {command}`"] = time_command([UPKEEP, "ledger", *command.split(), path])
    return durations, peak_megabytes


def benchmark_repository(repository: Path, repeat: int, peer_durations: dict[str, float]) -> dict[str, str]:
    """Return the table column of `repository`, with speedups over `peer_durations` if there are any."""
    durations, peak_megabytes = time_audit(repository, repeat)
    file_count = len(list_tracked_files(repository))
    python_file_count = len(list_tracked_files(repository, "*.py"))
    cells = {
        "files (Python)": f"{file_count:,} ({python_file_count:,})",
        "peak memory, first run": f"{peak_megabytes} MB",
    }
    cells |= {label: f"{seconds:.2f}" for label, seconds in (peer_durations | durations).items()}
    if peer_durations:
        for label, peer_label in PEER_ROWS.items():
            cells[label] += f" ({peer_durations[peer_label] / durations[label]:.1f}x)"
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "repositories", type=resolve_repository, nargs="+", help="git repositories, or releases such as django==5.2"
    )
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--pylint", action="store_true", help="also time pylint, which takes minutes")
    parser.add_argument("--enlarge", type=int, metavar="FILES", help="also time copies of the last repository")
    options = parser.parse_args()
    for name in ("PRE_COMMIT_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        os.environ[name] = str(WORK_DIRECTORY / "home")
    columns = {}
    for repository in options.repositories:
        peer_durations = {}
        if not options.no_peers:
            peer_durations = time_peers(repository, options.repeat, include_pylint=options.pylint)
        columns[repository.name] = benchmark_repository(repository, options.repeat, peer_durations)
    if options.enlarge:
        monorepo = build_monorepo(options.repositories[-1], options.enlarge)
        columns[monorepo.name] = benchmark_repository(monorepo, repeat=1, peer_durations={})
    print_table("seconds", columns)


if __name__ == "__main__":
    main()
