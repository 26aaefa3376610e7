"""The state of the clone. These are notes: they say nothing about the commit under audit."""

import time
from pathlib import Path

from pytest_upkeep.api import REPOSITORY, History, Hit, Hits, Pass

PASS = Pass(
    "p02",
    "branches",
    scope="the repository",
    paths=lambda history: [REPOSITORY],
    brief="You are shown the clone's branches, stashes and worktrees. Name the one merge, rebase or closure that would "
    "help most: finished work that never landed, a branch drifting out of reach, or two that do the same job. Report "
    "nothing if the list is tidy.",
)

SECONDS_PER_DAY = 86_400
STALE_DAYS = 90
MAX_COMMITS_BEHIND = 200
TRUNK_NAMES = ("main", "master", "trunk", "develop")


def _get_branch_ages(history: History) -> dict[str, int]:
    """Return the number of days since the last commit of each local branch."""
    rows = history.git.text("for-each-ref", "--format=%(committerdate:unix) %(refname:lstrip=2)", "refs/heads")
    return {name: _compute_age_days(timestamp) for timestamp, name in (row.split(" ", 1) for row in rows.splitlines())}


def _get_merge_status(history: History) -> tuple[str, dict[str, bool]]:
    """Return the trunk, and whether each other branch is merged into it."""
    branches = history.compute_once(_get_branch_ages)
    trunk = next((name for name in TRUNK_NAMES if name in branches), "")
    others = [name for name in branches if name not in TRUNK_NAMES]
    if not trunk or not others:
        return trunk, {}
    merged = history.git.text(
        "for-each-ref", "--format=%(refname:lstrip=2)", f"--merged=refs/heads/{trunk}", "refs/heads"
    )
    current = history.git.text("branch", "--show-current")
    return trunk, {name: name in merged.splitlines() for name in others if name != current}


def _compute_age_days(timestamp: str) -> int:
    return int(time.time() - int(timestamp)) // SECONDS_PER_DAY


@PASS.rule(
    History,
    name="merged-branch",
    category="note",
    why="Merged branches obscure the ones that have unmerged work.",
    remedy="Delete it with `git branch -d`.",
    bad="git branch done",
    good="git switch -c open && git commit --allow-empty -m work && git switch main",
)
def check_merged_branch(history: History) -> Hits:
    """A local branch other than the current one is fully merged into the trunk."""
    trunk, merged = history.compute_once(_get_merge_status)
    for name in filter(merged.get, merged):
        yield Hit(1, f"Branch `{name}` is fully merged into `{trunk}`", key=name)


@PASS.rule(
    History,
    name="abandoned-branch",
    category="note",
    why="Unmerged work becomes harder to merge with every commit on the trunk.",
    remedy="Rebase and finish it, or delete it.",
    bad="git switch -c old && GIT_COMMITTER_DATE=2020-01-01T00:00 git commit --allow-empty -m work && git switch main",
    good="git switch -c new && git commit --allow-empty -m work && git switch main",
)
def check_abandoned_branch(history: History) -> Hits:
    """An unmerged local branch has had no commit for 90 days, or is over 200 commits behind the trunk."""
    trunk, merged = history.compute_once(_get_merge_status)
    for name, days in history.compute_once(_get_branch_ages).items():
        if merged.get(name, True):
            continue
        if days > STALE_DAYS:
            yield Hit(1, f"Branch `{name}` is unmerged and has had no commit for over {STALE_DAYS} days", key=name)
            continue
        behind_count = int(history.git.text("rev-list", "--count", f"refs/heads/{name}..refs/heads/{trunk}"))
        if behind_count > MAX_COMMITS_BEHIND:
            yield Hit(1, f"Branch `{name}` is over {MAX_COMMITS_BEHIND} commits behind `{trunk}`", key=name)


@PASS.rule(
    History,
    name="forgotten-stash",
    category="note",
    why="A stash is never pushed, so its changes are lost with the clone.",
    remedy="Turn it into a branch with `git stash branch`, or drop it.",
    bad="touch draft && GIT_COMMITTER_DATE=2020-01-01T00:00 git stash -u",
    good="touch draft && git stash -u",
)
def check_forgotten_stash(history: History) -> Hits:
    """A stash is over 90 days old."""
    for row in history.git.text("stash", "list", "--format=%ct %h").splitlines():
        timestamp, commit = row.split()
        if _compute_age_days(timestamp) > STALE_DAYS:
            yield Hit(1, f"Stash {commit} is over {STALE_DAYS} days old", key=commit)


@PASS.rule(
    History,
    name="lost-worktree",
    category="note",
    why="Git keeps a deleted worktree's branch locked until the worktree is pruned.",
    remedy="Run `git worktree prune`.",
    bad="git worktree add ../side && rm -r ../side",
    good="git worktree add ../side",
)
def check_lost_worktree(history: History) -> Hits:
    """Git lists a worktree as prunable."""
    if (history.git.common_directory / "worktrees").is_dir():
        for block in history.git.text("worktree", "list", "--porcelain").split("\n\n"):
            if "\nprunable" in block:
                name = Path(block.splitlines()[0].removeprefix("worktree ")).name
                yield Hit(1, f"Worktree `{name}` no longer exists", key=name)
