"""The round-robin order in which `upkeep maintain` reviews slices.

The position is stored in the ledger. If the ledger is lost, it is recovered from the markers of earlier pull requests.
"""

import re
from itertools import islice
from typing import NamedTuple
from urllib.parse import quote, unquote

from msgspec import Struct, field, structs

from ..audit import targets
from ..audit.run_state import RunState
from ..audit.selection import Selection, build_scope_filter
from ..audit.slices import Slices
from ..audit.workspace import Workspace
from ..errors import UsageError
from ..host.github.client import GitHubClient
from ..host.github.models import PullRequest

WORKFLOW_NAME = "maintain"  # names the lock, the ledger entries and the pull request markers
MANUAL_CYCLE = 0  # the cycle number of a slice that was selected with --slice
MAX_ATTEMPTS = 3
MAX_SEARCHED_PULL_REQUESTS = 1000  # bounds the search when the ledger has no rotation state


class ScheduledSlice(NamedTuple):
    cycle: int
    slice: str

    @property
    def key(self) -> str:
        """The marker of this slice's pull request."""
        return f"{WORKFLOW_NAME} {self.cycle} {quote(self.slice)}"


class RotationState(Struct, frozen=True):
    slice: str = ""
    cycle: int = 1
    attempt_count: int = field(name="attempts", default=0)  # failed repairs, and pull requests closed unmerged
    rejected_pull_number: int = field(name="declined", default=0)  # the latest pull request closed unmerged
    last_seen_pull_number: int = field(name="seen", default=0)  # pull requests up to this number have been processed
    version: int = 1


def build_slices(workspace: Workspace) -> Slices:
    """Return the slices of `workspace`, without the files that the audit excludes."""
    get_exclusion_reason = build_scope_filter(workspace, Selection())
    targets_by_path = targets.discover_targets(workspace.git, workspace.settings.max_file_bytes)

    def is_included(path: str) -> bool:
        return path in targets_by_path and not targets_by_path[path].excluded and not get_exclusion_reason(path)

    slices = Slices(workspace.settings, workspace.git, workspace.run_state, is_included)
    if not slices.ids:
        raise UsageError("No source files were found to form slices. Declare slices under [slices] in upkeep.toml.")
    return slices


def load_rotation_state(run_state: RunState) -> RotationState:
    return run_state.ledger.get_entry(WORKFLOW_NAME, "position", RotationState) or RotationState()


def parse_scheduled_slice(pull: PullRequest, github: GitHubClient) -> ScheduledSlice | None:
    """Return the slice in the marker of `pull`, or None unless it is a trusted maintenance pull request."""
    match = re.fullmatch(rf"{WORKFLOW_NAME} (\d{{1,9}}) (\S*)", pull.marker)
    if not match or pull.is_from_fork or not github.is_trusted_post(pull):
        return None
    return ScheduledSlice(int(match[1]), unquote(match[2]))


class SliceRotation:
    """Tracks the current slice, and saves every change of position in the ledger."""

    def __init__(self, run_state: RunState, slices: Slices) -> None:
        self._ledger = run_state.ledger
        self._notices = run_state.notices
        self._slices = slices
        self.state = load_rotation_state(run_state)

    @property
    def current_slice(self) -> ScheduledSlice:
        return ScheduledSlice(self.state.cycle, self.state.slice)

    def sync_with_github(self, github: GitHubClient) -> None:
        """Apply the outcome of the rotation's latest pull request. None of its pull requests may be open."""
        last_seen_number = self.state.last_seen_pull_number
        for pull in islice(github.iterate_pull_requests(), MAX_SEARCHED_PULL_REQUESTS):
            if pull.number <= last_seen_number:
                break
            self._update_state(last_seen_pull_number=max(self.state.last_seen_pull_number, pull.number))
            scheduled = parse_scheduled_slice(pull, github)
            if scheduled and scheduled.cycle != MANUAL_CYCLE:
                self._apply_closed_pull_request(pull, scheduled)
                break
        if self.state.slice not in self._slices.ids:
            self._select_slice(self._slices.get_next_id(self.state.slice) or self._slices.ids[0], self.state.cycle)
        self._save_state()

    def _apply_closed_pull_request(self, pull: PullRequest, scheduled: ScheduledSlice) -> None:
        if scheduled != self.current_slice:
            self._select_slice(scheduled.slice, scheduled.cycle)
        if pull.merged_at:
            outcome = f"merged. {self.advance()}"
        else:
            self._update_state(rejected_pull_number=pull.number)
            outcome = f"closed unmerged. {self.record_failed_attempt()}"
        self._notices.append(f"{pull.html_url} for the slice {scheduled.slice} was {outcome}")

    def advance(self) -> str:
        """Select the next slice, and return a notice that names it."""
        next_id = self._slices.get_next_id(self.state.slice)
        if next_id is None:
            self._select_slice(self._slices.ids[0], self.state.cycle + 1)
            notice = f"The next slice is {self.state.slice}, which starts cycle {self.state.cycle}."
        else:
            self._select_slice(next_id, self.state.cycle)
            notice = f"The next slice is {next_id}."
        self._save_state()
        return notice

    def record_failed_attempt(self) -> str:
        """Count a failed attempt, and return a notice. After `MAX_ATTEMPTS`, advance so that no other slice starves."""
        self._update_state(attempt_count=self.state.attempt_count + 1)
        if self.state.attempt_count >= MAX_ATTEMPTS:
            return f"After {MAX_ATTEMPTS} attempts, the slice is skipped until the next cycle. {self.advance()}"
        self._save_state()
        return "The slice will be retried."

    def _select_slice(self, slice_id: str, cycle: int) -> None:
        self._update_state(slice=slice_id, cycle=cycle, attempt_count=0, rejected_pull_number=0)

    def _update_state(self, **changes: str | int) -> None:
        self.state = structs.replace(self.state, **changes)

    def _save_state(self) -> None:
        self._ledger.save_entry(WORKFLOW_NAME, "position", self.state)
