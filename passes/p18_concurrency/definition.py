"""The pass that this package's rules belong to."""

from pytest_upkeep.api import Pass, code_with

PASS = Pass(
    "p18",
    "concurrency",
    scope="code that shares state",
    applies=code_with(
        *(
            "threading",
            "multiprocessing",
            "concurrent.futures",
            "asyncio",
            "Lock(",
            "flock",
            "os.fork",
            "signal.signal",
        ),
        *("go func", "Mutex", "synchronized", "Promise.all", " &\n"),
    ),
    brief="Find what two threads, tasks or processes can reach at once: variables, files, rows. Give a concrete order "
    "of events that breaks it, such as a check that is stale by the time of the act, a lost update, locks taken in two "
    "orders, a blocked event loop, or work whose failure nobody collects.",
)
