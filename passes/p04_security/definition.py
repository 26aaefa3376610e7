"""The pass that the other modules of this package add their rules to."""

from pytest_upkeep.api import Pass

PASS = Pass(
    "p04",
    "security",
    scope="any text",
    applies=lambda source: True,
    tests=True,
    brief="Name the input that an outsider controls, and follow it to a shell, a query, a path, a template or a "
    "deserialiser. Also report credentials in files, logs or arguments, skipped checks of certificates or permissions, "
    "and files that others can read or swap. Give the input that does the harm. Runs of X are masked secrets.",
)
NON_TEST_ROLES = "main example"  # tests use unsafe constructs on purpose
