"""The built-in recipes. Like a client's recipe, each is a function of a session, a text and options.

Journals store the option names and the stage names, so renaming either breaks `--resume`.
"""

from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from ...airlock.sandbox.tree_copy import build_exclusion_matcher
from ...audit.selection import build_visibility_filter
from ...audit.workspace import Workspace
from ...host.ledger import queries
from ...host.secret_detection import mask_secrets
from ...report.text import format_location
from . import goal_files, prompts
from .goal_files import GOAL_ENTRY_KIND, GoalStatus, PlanFile, PlanSlice
from .prompts import PlanReply, PlanStep
from .session import RunHaltedError, Session

type Recipe = Callable[..., None]

MAX_AUDIT_HINTS = 30


def run_objective(
    session: Session, initial_objective: str, planner: str = "off", follow_ups: int = 3, wait: float = 0
) -> None:
    """`upkeep run`: implement `initial_objective`, then each follow-up objective that is accepted."""
    if planner == "off":
        session.work("objective-1", initial_objective)
        return
    objective = initial_objective
    plan = session.plan("plan", prompts.FIRST_PLAN.format(initial_objective))
    _show_plan(session, plan)
    for number in count(1):
        work = session.work(f"objective-{number}", objective, str(plan))
        progress = f"{plan}\n\nJust finished: {objective}\n{work.summary}"
        plan = session.plan(f"replan-{number}", prompts.NEXT_PLAN.format(initial_objective), progress)
        _show_plan(session, plan)
        proposed = plan.next_objective.strip()
        if not proposed:
            return
        auto_accept = planner == "auto" and number <= follow_ups
        objective = session.propose_objective(f"proposal-{number}", proposed, auto_accept=auto_accept, timeout=wait)
        if not objective:
            return


def run_janitor(session: Session, guidance: str, cycles: int = 1, improvements: int = 1, reviews: int = 1) -> None:
    """`upkeep janitor`: in each of `cycles`, list candidate refactors, choose one and implement it."""
    guidance_suffix = f"\nThe maintainer asks: {guidance}" if guidance else ""
    completed_refactors = ""
    for number in range(1, cycles + 1):
        prefix = f"cycle-{number}"
        material = _format_audit_hints(session.workspace) + completed_refactors
        reply = session.plan(f"{prefix}-candidates", prompts.FIND_CANDIDATES + guidance_suffix, material)
        if not reply.nothing_to_do:
            reply = session.plan(f"{prefix}-choice", prompts.CHOOSE_CANDIDATE + guidance_suffix, str(reply))
        if reply.nothing_to_do:
            session.report(f"No refactor is worth making. {reply.summary}")
            return
        refactor = PlanSlice(prompts.REFACTOR + guidance_suffix)
        _plan_and_implement(session, prefix, refactor, str(reply), reply.summary, improvements, reviews)
        completed_refactors += f"\nDone already: {reply.summary}"


def run_build(
    session: Session, brief: str, slices: int = 3, improvements: int = 1, reviews: int = 1, plan: Any = None
) -> None:
    """`upkeep build`: implement each slice of `plan`, a serialized `PlanFile`, or of a plan made from `brief`."""
    parent_plan = msgspec.convert(plan, PlanFile) if plan else _split_brief(session, brief, slices)
    titles = [plan_slice.title for plan_slice in parent_plan.slices]
    outline = "\n".join(f"{number}. {title}" for number, title in enumerate(titles, 1))
    for number, plan_slice in enumerate(parent_plan.slices, 1):
        todo = titles[number - 1 :]
        context = f"{parent_plan.summary}\n\nThis is slice {number}; those before it are done:\n{outline}"
        _plan_and_implement(
            session, f"slice-{number}", plan_slice, context, plan_slice.title, improvements, reviews, todo
        )
    session.show_plan(parent_plan.summary)


def run_goals(session: Session, file: str, fresh: bool = False) -> None:
    """`upkeep goals`: implement the pending goals of `file` in order, and store each one's status in the ledger."""
    path = Path(file)
    ledger = session.workspace.run_state.ledger
    if fresh:
        session.stage("forget-statuses", bool, lambda: goal_files.reset_goal_statuses(ledger, path))
    visited_keys: set[str] = set()
    while True:
        goal_file = goal_files.read_goals(path)  # reread for each goal, since the user may edit it during the run
        remaining = [goal for goal in goal_file.goals if goal_files.get_goal_key(path, goal) not in visited_keys]
        session.show_plan(goal_file.summary, [goal.title for goal in remaining if goal.status == "pending"])
        if not remaining:
            return
        goal = remaining[0]
        key = goal_files.get_goal_key(path, goal)
        visited_keys.add(key)
        slug = "-".join(goal.title.lower().split())[:40]
        stage = f"goal-{slug}-{key[:6]}"
        previous = goal_files.get_goal_status(ledger, path, goal, session.tips)
        if previous.status in ("done", "skip") and previous.note != session.branch:
            session.skip(stage, f"{previous.status}, {previous.note}")
            continue
        try:
            session.work(stage, str(goal), goal_file.summary, goal.checks)
        except RunHaltedError as error:
            ledger.save_entry(GOAL_ENTRY_KIND, key, GoalStatus(error.state, mask_secrets(str(error))))
            raise
        if previous.status != "done":
            ledger.save_entry(GOAL_ENTRY_KIND, key, GoalStatus("done", session.branch, dict(session.tips)))


def draft_goals(session: Session, brief: str, file: str) -> None:
    """`upkeep goals --draft`: write the planner's goals for `brief` to `file`."""
    draft = session.plan("draft", prompts.DRAFT_GOALS.format(brief))
    if not draft.steps:
        draft = PlanReply(draft.summary, [PlanStep(brief)])
    session.stage("write", bool, lambda: goal_files.write_goals(Path(file), draft))
    notice = f"Drafted {file}. Read and edit it; running `upkeep goals` on it approves it."
    session.workspace.run_state.notices.append(notice)


def _split_brief(session: Session, brief: str, slice_count: int) -> PlanFile:
    """Ask the planner to divide `brief` into at most `slice_count` slices."""
    reply = session.plan("parent-plan", prompts.SPLIT_INTO_SLICES.format(slice_count, brief), most_steps=slice_count)
    steps = reply.steps
    if not steps:
        steps = [PlanStep(f"Build part {index + 1} of {slice_count}", brief) for index in range(slice_count)]
    slices = tuple(PlanSlice(step.title.strip() or brief, step.detail) for step in steps)
    return PlanFile(slices, f"{brief}\n\n{reply.summary}")


def _plan_and_implement(
    session: Session,
    stage_prefix: str,
    plan_slice: PlanSlice,
    context: str,
    commit_title: str,
    improvement_count: int,
    review_count: int,
    todo: Sequence[str] = (),
) -> None:
    """Plan `plan_slice`, improve the plan, implement it, then review it and fix what each review finds."""
    plan = session.plan(f"{stage_prefix}-plan", prompts.WRITE_PLAN.format(plan_slice), context)
    _show_plan(session, plan, todo)
    for number in range(1, improvement_count + 1):
        request = prompts.IMPROVE_PLAN.format(plan_slice)
        plan = session.plan(f"{stage_prefix}-improve-{number}", request, f"{context}\n\nThe plan:\n{plan}")
        _show_plan(session, plan, todo)

    material = f"{context}\n\nThe plan:\n{plan}"
    objective = prompts.IMPLEMENT.format(plan_slice)
    commits = [session.work(f"{stage_prefix}-implement", objective, material, plan_slice.checks, commit_title)]
    for number in range(1, review_count + 1):
        feedback = session.review(f"{stage_prefix}-review-{number}", str(plan_slice), commits, material)
        if feedback:
            fix = session.work(
                f"{stage_prefix}-mend-{number}",
                prompts.FIX_AFTER_REVIEW.format(plan_slice),
                f"{material}\n\nThe review:\n{feedback}",
                plan_slice.checks,
                f"After review: {commit_title}",
            )
            commits.append(fix)


def _show_plan(session: Session, plan: PlanReply, todo: Sequence[str] = ()) -> None:
    session.show_plan(plan.summary, todo or [step.title for step in plan.steps])


def _format_audit_hints(workspace: Workspace) -> str:
    """List the most fragile files, then the unresolved findings, with those in fragile files first."""
    ledger = workspace.run_state.ledger
    is_audited = build_visibility_filter(workspace)
    is_excluded = build_exclusion_matcher(workspace.settings)

    def is_visible(path: str, rule: str) -> bool:
        return is_audited(path, rule) and not is_excluded(path)

    fragile_files = queries.rank_fragile_files(ledger, is_visible)[:MAX_AUDIT_HINTS]
    scores = {file.path: file.score for file in fragile_files}
    findings = queries.list_visible_findings(ledger, is_visible, "state IN ('new', 'open', 'returned', 'accepted')")
    findings.sort(key=lambda finding: -scores.get(finding.path, 0))
    lines = [
        f"Fragile: {file.path}, with {file.found_count} defects found and {file.returned_count} returned"
        for file in fragile_files
    ]
    for finding in findings[:MAX_AUDIT_HINTS]:
        lines.append(f"{format_location(finding)}: {finding.rule}: {finding.message}")
    return "\n".join(lines)


RECIPES: dict[str, Recipe] = {
    "run": run_objective,
    "janitor": run_janitor,
    "build": run_build,
    "goals": run_goals,
    "draft-goals": draft_goals,
}
