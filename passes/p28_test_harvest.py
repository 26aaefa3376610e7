"""Bug fixes that have no regression test."""

import re

from pytest_upkeep.api import REPAIR_ENTRY_KIND, History, Hit, Hits, Pass, RepairRecord
from pytest_upkeep.sources import file_types

PASS = Pass(
    "p28",
    "test-harvest",
    scope="recently fixed code",
    paths=lambda history: {*history.compute_once(_find_recent_fixes), *history.compute_once(_find_reproducers)},
    reviewed=False,
    brief="This code was fixed recently. Work out which input exposed the defect, and look for a test that feeds it. "
    "Report a fix that no test would notice being undone, and say what the cheapest such test would assert.",
)

RECENT_COMMITS = 20
_EXAMPLE_SETUP = "touch app.py test_app.py && git add . && git commit -m Start"
_BUG_FIX_SUBJECT = re.compile(r"^fix|\b(bug|crash|regression)\b", re.IGNORECASE)
_COSMETIC_SUBJECT = re.compile(r"typo|\b(docs?|docstrings?|comments?|lint|format|style|typ(e|es|ing)|mypy|ci)\b", re.I)


def _find_recent_fixes(history: History) -> dict[str, tuple[str, bool]]:
    """Return the latest recent bug-fix commit of each file, and whether that commit changed a test."""
    if not history.git.head or not any(role == "test" for _, role in history.file_types.values()):
        return {}
    log_arguments = ["log", "-z", f"-{RECENT_COMMITS}", "--min-parents=1", "--no-merges", "--no-renames", "--name-only"]
    commits: list[tuple[str, list[str]]] = []
    for field in history.git.read_fields(*log_arguments, "--no-show-signature", "--format=/%h %s"):
        if field.startswith("/"):  # a commit header; no path starts with a slash
            commits.append((field[1:], []))
        else:
            commits[-1][1].append(field.removeprefix("\\x0a"))
    fixes: dict[str, tuple[str, bool]] = {}
    for title, paths in commits:
        commit, _, subject = title.partition(" ")
        if _BUG_FIX_SUBJECT.search(subject) and not _COSMETIC_SUBJECT.search(subject):
            roles = {path: history.file_types.get(path, ("", "")) for path in paths}
            has_test = any(role in ("test", "fixture") for _, role in roles.values())
            for path, (language, role) in roles.items():
                if language in file_types.CODE_LANGUAGES and role == "main":
                    fixes.setdefault(path, (commit, has_test))
    return fixes


def _find_reproducers(history: History) -> dict[str, set[str]]:
    """Return the tests that repairs added, by repaired file."""
    tests: dict[str, set[str]] = {}
    for repair in history.ledger.get_entries(REPAIR_ENTRY_KIND, RepairRecord).values():
        if repair.tests and repair.path in history.targets:
            tests.setdefault(repair.path, set()).update(repair.tests)
    return tests


@PASS.rule(
    History,
    name="untested-fix",
    category="note",
    why="No test would fail if the fix were reverted.",
    remedy="Add a test that fails without that commit.",
    bad=f"{_EXAMPLE_SETUP} && echo 'x = 1' > app.py && git commit -am 'Fix sum'",
    good=f"{_EXAMPLE_SETUP} && echo 'x = 1' | tee *.py && git commit -am 'Fix sum'",
)
def check_untested_fix(history: History) -> Hits:
    """One of the last 20 commits is a bug fix by its subject, and changed this file and no test."""
    for path, (commit, has_test) in history.compute_once(_find_recent_fixes).items():
        if not has_test:
            yield Hit(1, f"Bug fix {commit} changed this file and no test", path, key=commit)


@PASS.rule(
    History,
    name="lost-reproducer",
    category="note",
    why="The test was known to detect a real defect, which can now recur unnoticed.",
    remedy="Restore the test, or check that another one covers the defect.",
)
def check_lost_reproducer(history: History) -> Hits:
    """A test file that a repair added no longer exists."""
    for path, tests in history.compute_once(_find_reproducers).items():
        for test in sorted(tests):
            if test not in history.targets:
                yield Hit(1, f"The reproducer `{test}` is no longer in the suite", path, key=test)
