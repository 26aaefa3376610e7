"""The plan and goal files that users write, and the stored status of each goal."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct
lazy import tomli_w

from ...config_files import TomlTable, read_toml, validate_config
from ...errors import UsageError, check_format_version
from ...host.ledger.store import Ledger
from ...host.paths import compute_digest, write_atomically
from .prompts import PlanReply
from .repositories import contains_commits

GOAL_ENTRY_KIND = "goal"  # the ledger entry kind of `GoalStatus`, keyed by `get_goal_key`
DEFAULT_GOALS_PATH = ".upkeep/goals.toml"
VERSION = 1


class PlanSlice(TomlTable, frozen=True):
    title: str
    detail: str = ""
    checks: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.title.strip():
            raise ValueError("its title is empty")
        if any(not check.strip() or "\0" in check for check in self.checks):
            raise ValueError("one of its checks is empty, or contains a NUL character")

    def __str__(self) -> str:
        return f"{self.title}\n\n{self.detail}".strip()


class Goal(PlanSlice, frozen=True):
    status: Literal["pending", "done", "skip"] = "pending"


class PlanFile(TomlTable, frozen=True):
    slices: Annotated[tuple[PlanSlice, ...], Meta(min_length=1)]
    summary: str = ""
    version: Literal[1] = 1


class GoalFile(TomlTable, frozen=True):
    goals: Annotated[tuple[Goal, ...], Meta(min_length=1)]
    summary: str = ""
    version: Literal[1] = 1


class GoalStatus(Struct, frozen=True):
    status: str
    note: str = ""  # the branch that implements the goal, or the reason that it is not done
    commits: dict[str, str] = {}  # the commits that implement the goal, by repository root
    version: int = 1


def _read_versioned_toml[T](path: Path, file_type: type[T]) -> T:
    table = read_toml(path)
    check_format_version(path.name, table.get("version"), VERSION, UsageError)
    return validate_config(table, file_type, path.name)


def read_plan(path: Path) -> PlanFile:
    return _read_versioned_toml(path, PlanFile)


def read_goals(path: Path) -> GoalFile:
    if not path.exists():
        raise UsageError(f'There is no goal list at {path}. Write one, or draft it: upkeep goals --draft "BRIEF"')
    goal_file = _read_versioned_toml(path, GoalFile)
    index_by_title: dict[str, int] = {}
    for index, goal in enumerate(goal_file.goals):
        first_index = index_by_title.setdefault(goal.title, index)
        if first_index != index:
            raise UsageError(f"goals[{index}] in {path.name} has the title of goals[{first_index}]. Make it unique.")
    return goal_file


def write_goals(path: Path, draft: PlanReply) -> bool:
    """Write `draft` as a new goal file. Returns True, the value that its stage stores."""
    require_new_path(path)
    blocks = [tomli_w.dumps({"version": VERSION, "summary": draft.summary}, multiline_strings=True)]
    for step in draft.steps:
        goal = {"title": step.title, "detail": step.detail, "checks": step.checks}
        blocks.append(f"[[goals]]\n{tomli_w.dumps(goal, multiline_strings=True)}")
    write_atomically(path, "\n".join(blocks).encode())
    return True


def require_new_path(path: Path) -> None:
    if path.exists():
        raise UsageError(f"{path} already exists. Move it, or give the draft another path.")


def get_goal_key(path: Path, goal: Goal) -> str:
    """Return the ledger key of `goal`. Changing its title, detail or checks changes the key."""
    return compute_digest(str(path), goal.title, goal.detail, *goal.checks)


def get_goal_status(ledger: Ledger, path: Path, goal: Goal, tips: Mapping[str, str]) -> GoalStatus:
    """Return the status of `goal`. A stored status counts only if `tips` contains its commits."""
    if goal.status != "pending":
        return GoalStatus(goal.status, f"as {path.name} says")
    stored = ledger.get_entry(GOAL_ENTRY_KIND, get_goal_key(path, goal), GoalStatus) or GoalStatus("pending")
    if contains_commits(tips, stored.commits):
        return stored
    return GoalStatus("pending", f"met on {stored.note}, which is not merged here")


def reset_goal_statuses(ledger: Ledger, path: Path) -> bool:
    """Delete the stored status of each goal in `path`. Returns True, the value that its stage stores."""
    for goal in read_goals(path).goals:
        ledger.delete_entry(GOAL_ENTRY_KIND, get_goal_key(path, goal))
    return True
