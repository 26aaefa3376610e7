"""Helpers that time a command and prepare the repositories to time it on."""

import math
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

SCRIPTS_DIRECTORY = Path(sys.executable).parent
UPKEEP = SCRIPTS_DIRECTORY / "upkeep"
WORK_DIRECTORY = Path(__file__).parent.parent / "build/benchmarks"  # for downloads and clones
GIT_IDENTITY = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost")
AUDIT_EXIT_CODES = (0, 1)  # an audit that reports findings exits 1

type Argv = Sequence[str | Path]


class Timing(NamedTuple):
    """Wall-clock seconds and CPU seconds."""

    wall: float
    cpu: float

    def subtract(self, other: Self) -> Self:
        return type(self)(self.wall - other.wall, self.cpu - other.cpu)


def compute_median_timing(timings: Sequence[Timing]) -> Timing:
    """Return the median of each field of `timings`."""
    return Timing(*map(statistics.median, zip(*timings, strict=True)))


def run_command(argv: Argv, cwd: Path, allowed_exit_codes: Sequence[int] = (0,)) -> str:
    """Run `argv` and return its standard output. Exit unless its exit code is in `allowed_exit_codes`."""
    process = subprocess.run(argv, cwd=cwd, capture_output=True, text=True, errors="replace", check=False)
    if process.returncode not in allowed_exit_codes:
        command = shlex.join(map(str, argv))
        sys.exit(f"{command} exited {process.returncode}:\n{process.stdout[-2000:]}{process.stderr[-2000:]}")
    return process.stdout


def measure_seconds(
    argv: Argv,
    cwd: Path,
    repeat: int,
    setup: Callable[[], object] = lambda: None,
    allowed_exit_codes: Sequence[int] = AUDIT_EXIT_CODES,
) -> float:
    """Return the median wall time of `repeat` runs of `argv`. `setup` runs before each, and is not timed."""
    durations = []
    for _ in range(repeat):
        setup()
        start = time.perf_counter()
        run_command(argv, cwd, allowed_exit_codes)
        durations.append(time.perf_counter() - start)
    return statistics.median(durations)


def measure_peak_megabytes(argv: Argv, cwd: Path) -> int:
    """Return the peak total proportional set size of the command and all its descendants. Linux only."""
    peak_kilobytes = 0
    with subprocess.Popen(argv, cwd=cwd, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak_kilobytes = max(peak_kilobytes, _read_process_tree_kilobytes(process.pid))
            time.sleep(0.03)
    return peak_kilobytes // 1024


def _read_process_tree_kilobytes(pid: int) -> int:
    with suppress(OSError, IndexError):  # the process has exited
        own_kilobytes = int(Path(f"/proc/{pid}/smaps_rollup").read_bytes().split(b"Pss:")[1].split()[0])
        children_files = Path(f"/proc/{pid}/task").glob("*/children")
        child_pids = [int(child_pid) for file in children_files for child_pid in file.read_bytes().split()]
        return own_kilobytes + sum(map(_read_process_tree_kilobytes, child_pids))
    return 0


def init_repository(directory: Path) -> None:
    """Create a git repository in `directory`, and commit all its files."""
    for arguments in (("init", "-q"), ("add", "-A"), (*GIT_IDENTITY, "commit", "-qm", "Import")):
        run_command(["git", *arguments], directory)


def list_tracked_files(root: Path, *patterns: str) -> list[str]:
    return run_command(["git", "ls-files", "-z", *patterns], root).split("\0")[:-1]


def download_source_release(requirement: str) -> Path:
    """Download the sdist of `requirement` from the package index, and return it as a git repository."""
    root = WORK_DIRECTORY / requirement.replace("==", "-")
    if (root / ".git").exists():
        return root
    download_directory = WORK_DIRECTORY / "download"
    shutil.rmtree(download_directory, ignore_errors=True)
    package_name = requirement.partition("==")[0]
    pip_download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", f"--no-binary={package_name}"]
    run_command([*pip_download, "-d", download_directory, requirement], WORK_DIRECTORY)
    with tarfile.open(next(download_directory.glob("*.tar.gz"))) as archive:
        archive.extractall(download_directory / "tree", filter="data")
    os.replace(next((download_directory / "tree").iterdir()), root)
    init_repository(root)
    return root


def resolve_repository(argument: str) -> Path:
    """Return the repository for a command-line `argument`: a path, or a release such as django==5.2."""
    WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    return download_source_release(argument) if "==" in argument else Path(argument).resolve()


def find_large_module(root: Path) -> str:
    """Return the path of the non-test module at the 90th percentile of size: large, but not an outlier."""
    paths = [path for path in list_tracked_files(root, "*.py") if "test" not in path]
    paths.sort(key=lambda path: (root / path).lstat().st_size, reverse=True)
    return paths[len(paths) // 10]


def build_monorepo(project_root: Path, min_file_count: int) -> Path:
    """Return a repository with enough copies of `project_root` to have at least `min_file_count` files."""
    root = WORK_DIRECTORY / f"{project_root.name}-copies"
    if (root / ".git").exists():
        return root
    copy_count = math.ceil(min_file_count / len(list_tracked_files(project_root)))
    for index in range(copy_count):
        shutil.copytree(project_root, root / f"copy{index}", symlinks=True, ignore=shutil.ignore_patterns(".git"))
    init_repository(root)
    return root


def print_table(title: str, columns: dict[str, dict[str, str]]) -> None:
    """Print a Markdown table. `columns` maps each column heading to its cells, by row label."""
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for label in dict.fromkeys(label for cells in columns.values() for label in cells):
        print(f"| {label} | {' | '.join(cells.get(label, '') for cells in columns.values())} |", flush=True)
