"""Time each workflow command end to end, with an agent that replies immediately and the tests' fake GitHub.

python benchmarks/workflows.py REPOSITORY...
"""

import argparse
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from measure import (
    AUDIT_EXIT_CODES,
    UPKEEP,
    find_large_module,
    measure_seconds,
    print_table,
    resolve_repository,
    run_command,
)

from pytest_upkeep.host.github.models import Issue
from pytest_upkeep.workflows.issues import ranking

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import openapi
from fakes.agents import build_agent_env, write_agent_script
from fakes.github import FakeGitHub, serve_github
from support import NO_TIMEOUT, Repo

ISSUE_COUNT = 1000
REPEAT = 7
LABELS = ["bug", "type: bug", "security", "data-loss", "P1", "priority/low", "docs", "enhancement", "needs-info"]
AGENT_SCRIPT = """
def plan(): return {"summary": "Add a timeout.", "steps": [{"title": "Add it"}]}
def edit():
    replace("get(url)", "get(url, timeout=5)", "fetching.py")
    return {"summary": "Added a timeout."}
"""


@contextmanager
def serve_clone(repository: Path) -> Iterator[FakeGitHub]:
    """Clone `repository`, add one defect, and yield a fake GitHub that serves the clone."""
    with tempfile.TemporaryDirectory() as temporary_path:
        scratch_directory = Path(temporary_path).resolve()
        run_command(["git", "clone", "-q", repository, "clone"], scratch_directory)
        (scratch_directory / ".gitconfig").write_text(
            "[user]\nname = benchmark\nemail = benchmark@localhost\n", encoding="utf-8"
        )
        os.environ |= {
            "UPKEEP_STRICT": "1",  # the injected defect is a hardening finding
            "HOME": temporary_path,
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
            "UPKEEP_CHECK": "true",
        }
        repo = Repo(scratch_directory / "clone")
        repo.git("remote", "remove", "origin")
        repo.git("switch", "-qC", "main")
        with serve_github(repo.commit({"fetching.py": NO_TIMEOUT}), scratch_directory / "origin.git") as github_server:
            os.environ |= github_server.environment | build_agent_env(
                write_agent_script(scratch_directory, AGENT_SCRIPT)
            )
            yield github_server


def time_commands(github_server: FakeGitHub) -> dict[str, float]:
    """Return the seconds of one successful run of each workflow command, after an audit."""
    repo = github_server.repo
    durations = {}

    def time_command(command: str, *args: str, allowed_exit_codes: tuple[int, ...] = (0,)) -> None:
        durations[f"`upkeep {command}`"] = measure_seconds(
            [UPKEEP, *command.split(), *args], repo.root, 1, allowed_exit_codes=allowed_exit_codes
        )

    run_command([UPKEEP, "audit", "--upkeep-budget=0"], repo.root, AUDIT_EXIT_CODES)
    time_command("audit --upkeep-fix", "fetching.py", "-kp13")
    time_command("restore --last")
    time_command("run", "Add a timeout")
    time_command("janitor", "--improvements=0")
    time_command("build", "Add a timeout", "--slices=1", "--improvements=0")
    time_command("issues fix", str(github_server.add_issue("It hangs", "In fetching.py.", labels=["bug"])["number"]))
    time_command("issues file", "--budget=0", allowed_exit_codes=AUDIT_EXIT_CODES)  # 1 if it withholds findings
    time_command("maintain", "--budget=all", allowed_exit_codes=AUDIT_EXIT_CODES)
    repo.git("switch", "-qc", "topic")
    edited_paths = (find_large_module(repo.root), "fetching.py")
    repo.commit({path: b"# edited\n" + (repo.root / path).read_bytes() for path in edited_paths})
    github_server.add_check(github_server.push("topic"))
    pull_number = str(github_server.add_pull("topic")["number"])
    time_command("pr review", pull_number)
    time_command("pr simplify", pull_number)
    return durations


def time_ranking(issues_json: bytes) -> float:
    start = time.perf_counter()
    issues = ranking.sort_issues(msgspec.json.decode(issues_json, type=list[Issue]))
    for issue in issues:
        ranking.find_skip_label(issue)
    return time.perf_counter() - start


def time_queue(github_server: FakeGitHub) -> dict[str, float]:
    """Return the seconds that `issues fix` takes with an empty queue and with ISSUE_COUNT issues."""
    rng = random.Random(0)
    fix_argv = [UPKEEP, "issues", "fix"]
    root = github_server.repo.root
    durations = {"`upkeep issues fix`, empty queue": measure_seconds(fix_argv, root, REPEAT, allowed_exit_codes=(0,))}
    for number in range(ISSUE_COUNT):
        body = f"It breaks in fetching.py. {'More words. ' * rng.randrange(300)}"
        github_server.add_issue(f"Defect {number}", body, labels=rng.sample(LABELS, rng.randrange(4)))
    issues_json = msgspec.json.encode(list(github_server.issues.values()))
    durations[f"decode and rank {ISSUE_COUNT:,} issues"] = statistics.median(
        time_ranking(issues_json) for _ in range(REPEAT)
    )
    durations[f"`upkeep issues fix --dry-run`, {ISSUE_COUNT:,} issues"] = measure_seconds(
        [*fix_argv, "--dry-run"], root, 3, allowed_exit_codes=(0,)
    )
    return durations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repositories", type=resolve_repository, nargs="+")
    openapi.find_violations = lambda *exchange: []  # schema validation would dominate the timings
    columns: dict[str, dict[str, str]] = {}
    for repository in parser.parse_args().repositories:
        durations = {}
        for benchmark in (time_commands, time_queue):
            with serve_clone(repository) as github_server:
                durations |= benchmark(github_server)
        columns[repository.name] = {label: f"{seconds:.2f}" for label, seconds in durations.items()}
    print_table("seconds", columns)


if __name__ == "__main__":
    main()
