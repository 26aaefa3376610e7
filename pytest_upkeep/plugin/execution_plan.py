"""The plain data that the controller passes to each process that runs items."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from ..airlock.review.prompts import ReviewRequest
from ..host.paths import compute_digest
from ..records import Gate, Target, Verdict
from ..settings import Settings


class FileJob(Struct, frozen=True):
    """A file's items, each with the verdict that is known so far, and the review that remains to be done."""

    target: Target
    verdicts: dict[str, Verdict]  # by label
    review_request: ReviewRequest | None = None  # names only the passes; the recorder supplies the rest


class ExecutionPlan(Struct, frozen=True):
    settings: Settings
    flags: dict[str, Any] = {}
    gates: list[Gate] = []
    jobs: dict[str, FileJob] = {}  # by path
    root: str = ""
    copy_directory: str = ""  # the read-only copy that this machine's reviews share
    file_digests: dict[str, str] = {}  # every file's digest; sent only to workers that have a checkout of their own
    reviewer_digest: str = ""  # for those workers too: the controller's `reviewer_digest`
    load_conftest: bool = False  # whether the controller loaded it


def compute_reviewer_digest() -> str:
    """Hash the code that masks, prompts and validates replies. A worker's must match, to share the cache keys."""
    package = Path(__file__).parents[1]
    return compute_digest(
        *(file.read_bytes() for part in ("airlock", "host") for file in sorted(package.glob(f"{part}/**/*.py")))
    )
