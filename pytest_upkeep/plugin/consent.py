"""Whether this invocation may execute the repository's `.upkeep/conftest.py`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import UpkeepError
lazy from ..host.git import Git
lazy from ..host.trust import is_trusted
lazy from ..records import Gate

CONFTEST = ".upkeep/conftest.py"
NOCONFTEST_VARIABLE = "UPKEEP_NOCONFTEST"
NOCONFTEST_HELP = f"do not load {CONFTEST}"


class UntrustedConftestError(UpkeepError):
    """The repository has a conftest, and the user has not allowed it to run."""

    def __init__(self) -> None:
        self.gate = Gate(
            "trust",
            False,
            f"{CONFTEST} would run as code on this machine, and this clone is not trusted.",
            "Read it and run `upkeep trust`, or skip it with --noconftest.",
        )
        super().__init__(f"The trust gate is closed. {self.gate.verdict.reason}")


def should_load_conftest(root: Path, checkout: Path, *, has_consent: bool = False) -> bool:
    """Return whether to load the conftest under `root`. Raise `UntrustedConftestError` if that needs consent.

    `checkout` is a directory of the user's clone. `root` is that clone, or a temporary copy of one of its commits.
    """
    if _is_enabled(NOCONFTEST_VARIABLE) or not (root / CONFTEST).is_file():
        return False
    if has_consent or _is_enabled("CI") or _is_enabled("PRE_COMMIT") or is_trusted(Git(checkout)):
        return True
    raise UntrustedConftestError


@contextmanager
def apply_noconftest(noconftest: bool) -> Iterator[None]:
    """Put `--noconftest` in the environment, where nested sessions and child commands inherit it."""
    if not noconftest or _is_enabled(NOCONFTEST_VARIABLE):
        yield
        return
    os.environ[NOCONFTEST_VARIABLE] = "1"
    try:
        yield
    finally:
        del os.environ[NOCONFTEST_VARIABLE]


def _is_enabled(variable: str) -> bool:
    return os.environ.get(variable, "").lower() not in ("", "0", "false")
