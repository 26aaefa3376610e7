"""The time that the host adds to a repair, excluding the agent and the validation commands.

    python benchmarks/repair.py REPOSITORY [--repairs 5] [--profile]

In a temporary clone, this inserts a request with no timeout into a large module, runs the audit, and times the whole
repair: tree copies, policy, rescan, backup and patch application. The agent is a script and the validation command is
`true`. Both run in the sandbox, and the time spent waiting for them is subtracted. Each repair opens a new workspace,
as a new run does. The first is cold: it creates the two tree copies that later repairs only update.
"""

import argparse
import cProfile
import gc
import os
import pstats
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from measure import Timing, compute_median_timing, resolve_repository, run_command

from pytest_upkeep.airlock.call_service import ModelCallService
from pytest_upkeep.airlock.client import Airlock
from pytest_upkeep.audit.runner import Audit
from pytest_upkeep.audit.workspace import Workspace, open_workspace
from pytest_upkeep.host import processes
from pytest_upkeep.host.backup_store import BackupStore
from pytest_upkeep.plugin.extensions import Extensions
from pytest_upkeep.repair.fixing import Fixer

RULE_ID = "p13/no-timeout"
DEFECT_SOURCE = "\n\ndef fetch_url(url):\n    import requests\n\n    return requests.get(url)\n"
AGENT_SCRIPT = """
if [ "$UPKEEP_ROLE" = judge ]; then echo '{"verdict": "done", "reason": "It has a timeout."}'; exit; fi
sed -i 's/requests.get(url)$/requests.get(url, timeout=5)/' "$UPKEEP_TARGET"
echo '{"summary": "Added a timeout."}'
"""


@contextmanager
def open_host_clocks() -> Iterator[Callable[[], Timing]]:
    """Yield a function that reads the clocks. Its wall time excludes the time spent in sandboxed programs."""
    sandbox_durations = []
    run_process = processes.run_process

    def run_timed_process(*args: Any, **options: Any) -> processes.ProcessResult:
        start = time.perf_counter()
        try:
            return run_process(*args, **options)
        finally:
            sandbox_durations.append(time.perf_counter() - start)

    def read_clocks() -> Timing:
        return Timing(time.perf_counter() - sum(sandbox_durations), sum(os.times()[:4]))

    with mock.patch.object(processes, "run_process", run_timed_process):
        yield read_clocks


@contextmanager
def open_audit(root: Path, flags: dict[str, Any]) -> Iterator[tuple[Workspace, Audit, Extensions]]:
    with open_workspace(root, flags) as workspace:
        workspace.run_state.acquire_lock(workspace.settings.lock_wait)
        extensions = Extensions(root)
        yield workspace, Audit(workspace, extensions.build_pass_registry(workspace)), extensions


def list_large_modules(root: Path, flags: dict[str, Any]) -> list[str]:
    """Return the non-test modules by descending size, without the largest tenth, which are outliers."""
    with open_audit(root, flags) as (_, audit, _):
        paths = [path for path, scan in audit.scans.items() if (scan.language, scan.role) == ("python", "main")]
        paths.sort(key=lambda path: audit.targets[path].size, reverse=True)
        return paths[len(paths) // 10 :]


def time_repair(root: Path, path: str, flags: dict[str, Any], profile: cProfile.Profile | None = None) -> Timing:
    """Append the defect to `path`, repair it, and return the host's time."""
    with (root / path).open("a", encoding="utf-8") as file:
        file.write(DEFECT_SOURCE)
    with (
        open_audit(root, flags) as (workspace, audit, extensions),
        open_host_clocks() as read_clocks,
        ExitStack() as stack,
    ):
        settings = workspace.settings
        failed_verdicts = [
            verdict
            for verdict in audit.get_verdicts(path)
            if any(finding.rule == RULE_ID for finding in verdict.findings)
        ]
        call_service = ModelCallService(settings, workspace.run_state)
        airlock = Airlock(settings, extensions.create_backends(workspace), call_service)
        if profile:  # run the tasks in this thread, so that the profile includes them
            stack.enter_context(
                mock.patch("concurrent.futures.ThreadPoolExecutor.map", lambda _, *args: map(*args, strict=False))
            )
            stack.enter_context(profile)
        gc.collect()
        start = read_clocks()
        context = extensions.create_repair_context(workspace, audit.registry, airlock)
        context.known_targets = audit.targets
        fixer = Fixer(audit, context, BackupStore(root, settings))
        outcomes = [verdict.outcome for verdict in fixer.fix_findings(failed_verdicts)]
        timing = read_clocks().subtract(start)
    if outcomes != ["passed"] or (root / path).read_text(encoding="utf-8").endswith(DEFECT_SOURCE):
        sys.exit(f"{path} was not repaired: {' '.join([*fixer.errors, *workspace.run_state.notices])}")
    return timing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository", type=resolve_repository)
    parser.add_argument("--repairs", type=int, default=5, help="number of warm repairs after the cold one")
    parser.add_argument("--state", type=Path, help="a state directory, so that later invocations reuse the audit")
    parser.add_argument("--profile", action="store_true", help="also profile one more warm repair")
    options = parser.parse_args()
    gc.set_threshold(1_000_000)  # the threshold that an audit uses
    with tempfile.TemporaryDirectory() as temporary_path:
        scratch_directory = Path(temporary_path).resolve()
        root = scratch_directory / "clone"
        run_command(["git", "clone", "--quiet", options.repository, root], scratch_directory)
        agent_file = scratch_directory / "agent.sh"
        agent_file.write_text(AGENT_SCRIPT, encoding="utf-8")
        os.environ |= {
            "XDG_CONFIG_HOME": str(scratch_directory / "config"),
            "XDG_DATA_HOME": str(scratch_directory / "data"),
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
        }
        state_directory = options.state or scratch_directory / "state"
        shutil.rmtree(state_directory / "copies", ignore_errors=True)
        flags = {
            "backend": "command",
            "command": shlex.join(["sh", str(agent_file)]),
            "check": ["true"],
            "fix": True,
            "strict": True,  # RULE_ID is a hardening rule
            "state": str(state_directory),
        }
        paths = list_large_modules(root, flags)
        timings = []
        for path in paths[: options.repairs + 1]:
            timing = time_repair(root, path, flags)
            print(f"{'warm' if timings else 'cold'}  {timing.wall:5.2f} s  ({timing.cpu:5.2f} s of CPU)  {path}")
            timings.append(timing)
        if warm_timings := timings[1:]:
            median = compute_median_timing(warm_timings)
            print(f"median of the warm repairs: {median.wall:.2f} s ({median.cpu:.2f} s of CPU, including the agent)")
        if options.profile:
            profile = cProfile.Profile()
            time_repair(root, paths[len(timings)], flags, profile)
            pstats.Stats(profile).sort_stats("cumulative").print_stats("upkeep|passes", 60)


if __name__ == "__main__":
    main()
