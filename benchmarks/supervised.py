"""The time that the host adds to a round of supervised work, excluding the agent and the validation commands.

    python benchmarks/supervised.py REPOSITORY... [--rounds 6] [--no-audit]

In a temporary clone, a scripted agent edits a large module in each round, and the judge approves after `--rounds`
rounds. The run has two objectives, each with that many rounds. The agent and the validation command, `true`, run in the
sandbox, and the time spent waiting for them is subtracted. The first round of a run also creates the clone and the tree
copies. The first round of a later objective also commits the previous objective and updates those copies.
"""

import argparse
import gc
import os
import shlex
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from measure import (
    AUDIT_EXIT_CODES,
    UPKEEP,
    Timing,
    compute_median_timing,
    find_large_module,
    print_table,
    resolve_repository,
    run_command,
)
from repair import open_host_clocks

from pytest_upkeep.audit.workspace import open_workspace
from pytest_upkeep.workflows.supervised.launch import RecipeRequest, open_run_workspace, run_supervised
from pytest_upkeep.workflows.workflow import get_exit_code

AGENT_SCRIPT = """
file=${1#:} rounds=$2
completed=$(grep -c '^# Round' "$file")
case $UPKEEP_ROLE in
plan) echo '{"summary": "Add comments.", "next_objective": "Add more"}' ;;
edit) echo "# Round $completed" >> "$file"; echo '{"summary": "Added a comment."}' ;;
judge) [ $((completed % rounds)) = 0 ] && echo '{"verdict": "done"}' || echo '{"verdict": "continue"}' ;;
esac
"""
ROUND_END_MESSAGES = ("] Accepted.", "] Not done yet.")


def time_rounds(root: Path, agent_file: Path, round_count: int) -> list[Timing]:
    """Run two objectives of `round_count` rounds each, and return the host's time for each round."""
    module_argument = f":{find_large_module(root)}"  # without the prefix, the sandbox would mount the path
    command = shlex.join(["sh", str(agent_file), module_argument, str(round_count)])
    flags = {"backend": "command", "command": command, "check": ["true"], "rounds": round_count}
    request = RecipeRequest("run", "Add comments", {"planner": "auto", "follow_ups": 1})
    with open_host_clocks() as read_clocks:
        timestamps = [read_clocks()]

        def record_round_end(progress_line: str) -> None:
            if any(message in progress_line for message in ROUND_END_MESSAGES):
                timestamps.append(read_clocks())

        with (
            open_workspace(root, flags) as command_workspace,
            open_run_workspace(command_workspace.settings, command_workspace.root, flags, None, "run") as workspace,
        ):
            run = run_supervised(workspace, flags, request, record_round_end)
    timings = [end.subtract(start) for start, end in pairwise(timestamps)]
    if get_exit_code(run) or len(timings) != 2 * round_count:
        reasons = " ".join(verdict.reason for verdict in run.verdicts)
        sys.exit(f"Expected a successful run of {2 * round_count} rounds, got {len(timings)} rounds: {reasons}")
    return timings


def benchmark_repository(
    repository: Path, scratch_directory: Path, round_count: int, *, audit_first: bool
) -> dict[str, str]:
    """Return the table column of `repository`."""
    root = Path(tempfile.mkdtemp(dir=scratch_directory))
    run_command(["git", "clone", "--quiet", repository, root], scratch_directory)
    agent_file = scratch_directory / "agent.sh"
    agent_file.write_text(AGENT_SCRIPT, encoding="utf-8")
    if audit_first:
        run_command([UPKEEP, "audit"], root, AUDIT_EXIT_CODES)
    timings = time_rounds(root, agent_file, round_count)
    later_timings = timings[1:round_count] + timings[round_count + 1 :]
    rows = {
        "first round of a run": timings[0],
        "first round of a later objective": timings[round_count],
        "other rounds, median": compute_median_timing(later_timings),
        "other rounds, slowest": max(later_timings),
    }
    return {label: f"{timing.wall:.2f} s ({timing.cpu:.2f} s of CPU)" for label, timing in rows.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repositories", type=resolve_repository, nargs="+")
    parser.add_argument("--rounds", type=int, default=6, choices=range(2, 101), metavar="N", help="per objective")
    parser.add_argument("--no-audit", action="store_true", help="start with an empty ledger")
    options = parser.parse_args()
    gc.set_threshold(100_000)  # the threshold that the `upkeep` command uses
    columns = {}
    with tempfile.TemporaryDirectory() as temporary_path:
        scratch_directory = Path(temporary_path).resolve()
        os.environ["XDG_CONFIG_HOME"] = str(scratch_directory / "config")
        for repository in options.repositories:
            columns[repository.name] = benchmark_repository(
                repository, scratch_directory, options.rounds, audit_first=not options.no_audit
            )
    print_table("host time", columns)


if __name__ == "__main__":
    main()
