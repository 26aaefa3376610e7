"""The files of a supervised run.

Only the run writes its status and its journal. Other processes write messages, decisions and stop requests.
"""

import os
import shutil
import time
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field

from ...host.versioned_files import read_record, write_record
from ...records import Spend

VERSION = 1
LOCK_NAME = "supervised"  # allows one run at a time in a repository
MAX_RETAINED_RUNS = 20
STOPPED_MESSAGE = "You stopped it."

SupervisedRunState = Literal["running", "done", "blocked", "stalled", "out of budget", "stopped", "failed", "killed"]


class PlanSummary(Struct, frozen=True):
    """The plan that `upkeep status` shows."""

    summary: str
    todo: tuple[str, ...] = ()


class StageReview(Struct, frozen=True):
    """The result of a round: the judge's verdict. `reason` starts with any checks that failed."""

    stage: str
    verdict: Literal["done", "continue", "blocked"]
    reason: str


class ObjectiveProposal(Struct, frozen=True):
    """The next objective that the planner proposes, and the user's decision on it."""

    stage: str
    objective: str
    state: Literal["pending", "accepted", "rejected"] = "pending"


class SupervisedRunStatus(Struct):
    """The progress or outcome of a run. Its text is masked, but is model output: escape it before display."""

    id: str
    recipe: str
    title: str
    started: float
    state: SupervisedRunState = "running"
    reason: str = ""
    stage: str = ""
    round: int = 0
    finished_stages: list[str] = field(name="finished", default=[])
    comment: str = ""  # the agent's latest comment
    branch: str = ""  # empty until there is a commit
    spend: Spend = Spend()  # the total over all resumptions
    plan: PlanSummary | None = None
    review: StageReview | None = None
    proposal: ObjectiveProposal | None = None


class Journal(Struct):
    """The state that is needed to resume a run."""

    recipe: str
    text: str
    options: dict[str, Any]
    flags: dict[str, Any]
    model_settings: dict[str, Any] = field(name="model")  # the settings that select the model, from any source
    bases: dict[str, str]  # the base commit of each repository, by root; the primary repository is first
    tips: dict[str, str]  # the latest commit of each repository, by root
    stages: dict[str, Any] = {}  # the return value of each finished stage
    checkpoints: dict[str, Any] = field(name="drafts", default={})  # a `WorkCheckpoint` for each unfinished stage
    no_check: bool = False  # whether --no-check was given

    @property
    def primary_root(self) -> str:
        """The root of the repository in which the run was started."""
        return next(iter(self.bases))


class RunDirectory:
    """Reads and writes the records of one run. Each record is a JSON file."""

    def __init__(self, state_directory: Path, run_id: str) -> None:
        self.run_id = run_id
        self.path = state_directory / "supervised" / run_id

    def write_record(self, name: str, record: object) -> None:
        write_record(self._get_record_path(name), record, VERSION)

    def read_record[T](self, name: str, record_type: type[T]) -> T:
        remedy = f"Delete {self.path}; the run's branch is not affected."
        return read_record(self._get_record_path(name), record_type, VERSION, remedy)

    def read_journal(self) -> Journal:
        return self.read_record("journal", Journal)

    def write_journal(self, journal: Journal) -> None:
        self.write_record("journal", journal)

    def read_status(self) -> SupervisedRunStatus:
        return self.read_record("activity", SupervisedRunStatus)

    def write_status(self, status: SupervisedRunStatus) -> None:
        self.write_record("activity", status)

    def has_stop_request(self) -> bool:
        return self._get_record_path("stop").exists()

    def write_stop_request(self) -> None:
        self.write_record("stop", True)

    def clear_stop_request(self) -> None:
        self._get_record_path("stop").unlink(missing_ok=True)

    def write_message(self, text: str) -> None:
        """Store a message from the user. Each has its own file, so that concurrent senders need no lock."""
        self.write_record(f"told-{time.time_ns()}-{os.urandom(3).hex()}", text)

    def list_message_names(self) -> list[str]:
        """Return the record names of the user's messages, oldest first."""
        return sorted(path.stem for path in self.path.glob("told-*.json"))

    def read_messages(self) -> dict[str, str]:
        """Return the text of the user's messages by record name, oldest first."""
        return {name: self.read_record(name, str) for name in self.list_message_names()}

    def write_decision(self, decision: ObjectiveProposal) -> None:
        self.write_record("decision", decision)

    def apply_decision(self, proposal: ObjectiveProposal | None) -> ObjectiveProposal | None:
        """Return the user's decision on a pending `proposal`, or `proposal` itself if there is none."""
        if not proposal or proposal.state != "pending" or not self._get_record_path("decision").exists():
            return proposal
        decision = self.read_record("decision", ObjectiveProposal)
        return decision if decision.stage == proposal.stage else proposal

    def _get_record_path(self, name: str) -> Path:
        return self.path / f"{name}.json"


def list_run_directories(state_directory: Path) -> list[RunDirectory]:
    """Return the stored runs, most recently active first."""
    status_paths = sorted(state_directory.glob("supervised/*/activity.json"), key=lambda path: -path.stat().st_mtime_ns)
    return [RunDirectory(state_directory, path.parent.name) for path in status_paths]


def prune_old_runs(state_directory: Path) -> None:
    """Delete all but the `MAX_RETAINED_RUNS` most recently active runs."""
    for run_directory in list_run_directories(state_directory)[MAX_RETAINED_RUNS:]:
        shutil.rmtree(run_directory.path, ignore_errors=True)
