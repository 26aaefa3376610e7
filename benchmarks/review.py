"""The overhead of model review: the host's time per file, and the speedup from parallel workers.

python benchmarks/review.py host REPOSITORY [--files 40]
python benchmarks/review.py workers [--files 64] [--workers 8] [--seconds 2]
"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path

from measure import AUDIT_EXIT_CODES, UPKEEP, Timing, resolve_repository, run_command

AGENT_SCRIPT = """\
#!/bin/sh
cat >/dev/null
sleep "$1"
results=$(echo "$UPKEEP_PASSES" | sed 's/[^,][^,]*/{"pass": "&", "outcome": "clean"}/g')
echo "{\\"results\\": [$results]}"
"""


def read_clocks() -> Timing:
    """Return the wall clock, and the CPU time of all terminated child processes."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Timing(time.monotonic(), usage.ru_utime + usage.ru_stime)


def time_audit(repository: Path, state_directory: Path, *args: str) -> Timing:
    start = read_clocks()
    run_command([UPKEEP, "audit", f"--state={state_directory}", *args], repository, AUDIT_EXIT_CODES)
    return read_clocks().subtract(start)


def read_completed_reviews(state_directory: Path) -> set[str]:
    """Return the first line, which names the file, of each review transcript that has a complete reply."""
    transcripts = [file.read_text(encoding="utf-8") for file in state_directory.glob("logs/*/*-review.txt")]
    return {text.partition("\n")[0] for text in transcripts if '"outcome": "clean"}]}' in text}


def time_review(repository: Path, state_directory: Path, file_count: int, agent_seconds: float, *args: str) -> Timing:
    """Time an audit whose agent sleeps for `agent_seconds`. Exit unless it reviews exactly `file_count` files."""
    agent_file = state_directory.parent / "agent.sh"
    agent_file.write_text(AGENT_SCRIPT, encoding="utf-8")
    earlier_reviews = read_completed_reviews(state_directory)
    backend_flags = ["--backend=command", f"--command=sh {agent_file} {agent_seconds}", f"--budget={file_count}"]
    timing = time_audit(repository, state_directory, *backend_flags, *args)
    reviewed_count = len(read_completed_reviews(state_directory) - earlier_reviews)
    if reviewed_count != file_count:
        sys.exit(f"Expected {file_count} reviewed files, got {reviewed_count}.")
    return timing


def benchmark_host_overhead(repository: Path, large_budget: int, scratch_directory: Path) -> None:
    """Print the time that a review adds to an unchanged audit, per file. It includes the agent's startup."""
    state_directory = scratch_directory / "state"
    time_audit(repository, state_directory)
    baseline = min(time_audit(repository, state_directory) for _ in range(2))
    print(f"{'audit with no review':32} {baseline.wall:6.2f} s wall {baseline.cpu:6.2f} s CPU")
    budgets = {"first review, creating the copy": 5, "default budget": 5, "larger budget": large_budget}
    for label, file_count in budgets.items():
        overhead = time_review(repository, state_directory, file_count, 0).subtract(baseline)
        wall, cpu = overhead.wall / file_count, overhead.cpu / file_count
        print(f"{label:32} {wall:6.3f} s wall {cpu:6.3f} s CPU added for each of {file_count} files")


def benchmark_workers(file_count: int, worker_count: int, agent_seconds: float, scratch_directory: Path) -> None:
    """Print the speedup of `worker_count` workers over a serial review of `file_count` generated files."""
    repository = scratch_directory / "repository"
    run_command(["git", "init", "-q", repository], scratch_directory)
    for index in range(file_count):
        source = f'"""Step {index}."""\n\n\ndef step_{index}(value):\n    return value + {index}\n'
        (repository / f"step_{index}.py").write_text(source, encoding="utf-8")
    worker_flags = [f"-n{worker_count}", f"--upkeep-concurrency={worker_count}"]
    serial = time_review(repository, scratch_directory / "serial", file_count, agent_seconds)
    parallel = time_review(repository, scratch_directory / "parallel", file_count, agent_seconds, *worker_flags)
    print(f"{file_count} files, {agent_seconds:g} s each")
    print(f"serial {serial.wall:.1f} s, {worker_count} workers {parallel.wall:.1f} s")
    print(f"{serial.wall / parallel.wall:.1f}x faster")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    subparsers = parser.add_subparsers(dest="benchmark", required=True)
    host_parser = subparsers.add_parser("host")
    host_parser.add_argument("repository", type=resolve_repository)
    host_parser.add_argument("--files", type=int, default=40)
    workers_parser = subparsers.add_parser("workers")
    workers_parser.add_argument("--files", type=int, default=64)
    workers_parser.add_argument("--workers", type=int, default=8)
    workers_parser.add_argument("--seconds", type=float, default=2.0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_path:
        if options.benchmark == "host":
            benchmark_host_overhead(options.repository, options.files, Path(temporary_path))
        else:
            benchmark_workers(options.files, options.workers, options.seconds, Path(temporary_path))


if __name__ == "__main__":
    main()
