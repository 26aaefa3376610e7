"""The pass that this package's rules belong to."""

from pytest_upkeep.api import Pass, code_with

PASS = Pass(
    "p11",
    "cleanup",
    scope="code that holds temp files, locks or children",
    applies=code_with("tempfile", "mktemp", "mkdtemp", ".acquire(", "flock", "Popen(", "trap ", "chdir(", "spawn("),
    brief="List what this code holds for a while: temporary files, locks, child processes, mounts, a changed folder or "
    "terminal. For each, ask what is left after an error, an early return, SIGINT and SIGTERM. Report cleanup that is "
    "skipped, that can itself fail and hide the first error, or that removes too much.",
)
