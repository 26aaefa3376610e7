"""The API that recipes use. Each stage is journalled, so a run is resumed by calling its recipe again."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import NoReturn

import msgspec
from msgspec import Struct, field, structs

from ...airlock.client import CallCancelledError, ModelRequest
from ...airlock.replies import JudgeReply
from ...airlock.sandbox.tree_copy import TreeCopy
from ...errors import UpkeepError
from ...host.ledger.store import Ledger
from ...host.processes import POLL_INTERVAL
from ...host.secret_detection import mask_secrets
from ...records import Event
from ...repair.context import RepairContext
from ...repair.loop import format_tree, run_repair
from ...repair.patch import Patch, format_masked_diff
from ...repair.patch_application import write_patch_file
from ...repair.prompts import build_judge_prompt
from ...repair.task import RepairResult, Task
from ...report.text import format_single_line
from ...text_formatting import format_count
from ..workflow import Workflow
from . import prompts
from .journal import (
    Journal,
    ObjectiveProposal,
    PlanSummary,
    RunDirectory,
    StageReview,
    SupervisedRunState,
    SupervisedRunStatus,
)
from .prompts import PlanReply
from .repositories import RunRepositories
from .validation import NO_CHECK_MESSAGE, edits_code

_RUN_STATE_BY_REPAIR_STATUS: dict[str, SupervisedRunState] = {
    "blocked": "blocked",
    "stalled": "stalled",
    "exhausted": "out of budget",
    "deferred": "out of budget",
}
_VERDICT_LABELS = {"done": "Accepted.", "continue": "Not done yet.", "blocked": "Blocked."}


class RunHaltedError(UpkeepError):
    """The run ends in `state`, and can be resumed."""

    def __init__(self, state: SupervisedRunState, reason: str) -> None:
        super().__init__(reason)
        self.state = state


class StopRequested(KeyboardInterrupt):
    """Raised for `upkeep stop`. As with Ctrl-C, callers must not retry the model call or report it as failed."""


class CommittedWork(Struct, frozen=True):
    """A change that the checks and the judge accepted, and that is on the branch."""

    summary: str
    diff: str
    validated: bool


class WorkCheckpoint(Struct, frozen=True):
    """The state of an unfinished `work` stage after its last complete edit."""

    patch: Patch = ()
    feedback: str = ""
    unjudged_summary: str | None = field(name="unjudged", default=None)  # set until the edit has been judged
    round_count: int = field(name="count", default=0)


def load_checkpoint(journal: Journal, stage: str) -> WorkCheckpoint:
    """Return the checkpoint of `stage`, or an empty one."""
    return msgspec.convert(journal.checkpoints.get(stage, {}), WorkCheckpoint)


def build_planner_request(prompt: str, stage: str, copy: TreeCopy) -> ModelRequest[PlanReply]:
    return ModelRequest("plan", prompt, PlanReply, stage, get_inline_context=lambda: format_tree(copy, prompt))


def get_branch_name(journal: Journal, run_directory: RunDirectory) -> str:
    return f"upkeep/{_slugify(journal.recipe)}-{run_directory.run_id}"


def _slugify(name: str) -> str:
    return re.sub(r"\W+", "-", name).strip("-") or "stage"


def _truncate_middle(text: str) -> str:
    """Shorten `text` to one line. The end is kept, since a test runner prints its summary there."""
    line = format_single_line(text, len(text) + 1)
    return line if len(line) <= 300 else f"{line[:150]} … {line[-150:]}"


def _format_commit_message(title: str, summary: str) -> str:
    first_line = mask_secrets(title).strip().partition("\n")[0]
    subject = format_single_line(first_line.lstrip("# "), 72)
    return f"{subject}\n\n{mask_secrets(summary)}\n"


class Session:
    """Runs the stages of a recipe. A stage returns its value or halts the run.

    A stage that finished before the run was resumed returns its stored value, with no model call.
    """

    def __init__(
        self,
        workflow: Workflow,
        run_directory: RunDirectory,
        journal: Journal,
        status: SupervisedRunStatus,
        print_line: Callable[[str], None],
    ) -> None:
        self.workspace = workflow.workspace
        self.status = status
        self.branch = get_branch_name(journal, run_directory)
        self.tips = journal.tips
        self.has_unvalidated_work = False
        self._workflow = workflow
        self._directory = run_directory
        self._journal = journal
        self._print_line = print_line
        self._repositories = RunRepositories(self.workspace.run_state, journal.tips)
        self._stage_name_counts: Counter[str] = Counter()
        self._user_messages: dict[str, str] = {}
        self._previous_spend = status.spend
        status.finished_stages = list(journal.stages)
        workflow.airlock.on_tick = self._poll_control_files
        workflow.airlock.on_comment = self._record_comment

    def work(
        self, stage: str, objective: str, material: str = "", checks: Sequence[str] = (), title: str = ""
    ) -> CommittedWork:
        """Run the repair loop on `objective`, then commit the result. `title` is the commit's subject."""
        task = Task(objective, material, checks=tuple(checks))
        work = self.stage(stage, CommittedWork, lambda: self._repair_and_commit(task, title or objective))
        if not work.validated:
            self.has_unvalidated_work = True
            self.skip(f"{self.status.stage}-checks", "no command validated this work; only a model judged it")
        return work

    def plan(self, stage: str, request: str, material: str = "", most_steps: int | None = None) -> PlanReply:
        """Send `request` to the planner, which has read-only access to the work so far."""

        def validate_reply(reply: PlanReply) -> str:
            if most_steps is not None and len(reply.steps) > most_steps:
                return f"The plan has {len(reply.steps)} steps, and the limit is {most_steps}."
            return ""

        def call_planner() -> PlanReply:
            context = self._create_repair_context()
            self._require_usable_checks(context)
            prompt = prompts.build_planner_prompt(request, self._build_guidance(context), material)
            with context.acquire_copy() as copy:
                model_request = build_planner_request(prompt, self.status.stage, copy)
                reply = context.airlock.ask(replace(model_request, validate_reply=validate_reply), copy.directory)
            if error := validate_reply(reply):
                raise RunHaltedError("failed", error)
            self.report(str(reply))
            return reply

        return self.stage(stage, PlanReply, call_planner)

    def review(self, stage: str, objective: str, work: Sequence[CommittedWork], material: str = "") -> str:
        """Have a new judge review `work` against `objective`. Return its feedback, or "" if it accepts the work."""

        def call_judge() -> str:
            context = self._create_repair_context()
            self._require_usable_checks(context)
            diff = "".join(commit.diff for commit in work)
            summary = "\n".join(commit.summary for commit in work)
            task = Task(objective, material)
            guidance = self._build_guidance(context)
            prompt = build_judge_prompt(task, guidance, context.get_check_commands(task), diff, summary, ())
            with context.acquire_copy() as copy:
                reply = context.airlock.ask(ModelRequest("judge", prompt, JudgeReply), copy.directory)
            self._record_review(StageReview(self.status.stage, reply.verdict, reply.reason))
            if reply.verdict == "blocked":
                self.block(reply.reason)
            if reply.verdict == "done":
                return ""
            return reply.reason or "The work is not complete."

        return self.stage(stage, str, call_judge)

    def show_plan(self, summary: str, todo: Sequence[str] = ()) -> None:
        """Set the plan that `upkeep status` shows."""
        self.status.plan = PlanSummary(mask_secrets(summary), tuple(map(mask_secrets, todo)))

    def propose_objective(self, stage: str, objective: str, *, auto_accept: bool, timeout: float = 0) -> str:
        """Return the next objective, or "" to end the run. The user has `timeout` seconds to decide on `objective`."""
        if stage not in self._journal.stages:
            proposal = ObjectiveProposal(stage, mask_secrets(objective))
            self.status.stage = stage
            self.status.round = 0
            self.status.proposal = proposal
            if self._directory.apply_decision(proposal) == proposal:
                self.report(f"Proposed next: {proposal.objective}", needs_decision=not auto_accept)
            decision = self._wait_for_decision(proposal, timeout)
            if decision.state == "rejected" or (decision.state == "pending" and not auto_accept):
                return ""
            self.status.proposal = None
            objective = decision.objective
        return self.stage(stage, str, lambda: objective)

    def stage[T](self, name: str, shape: type[T], action: Callable[[], T]) -> T:
        """Call `action` once per run, and store its value, of type `shape`. A repeated `name` gets a numeric suffix."""
        name = _slugify(name)
        self._stage_name_counts[name] += 1
        if self._stage_name_counts[name] > 1:
            name = f"{name}.{self._stage_name_counts[name]}"
        self.status.stage = name
        self.status.round = 0
        self.status.comment = ""
        stages = self._journal.stages
        if name not in stages:
            self.report("started")
            stages[name] = msgspec.to_builtins(self._run_interruptible(action))
            self._journal.checkpoints.pop(name, None)
            self.status.finished_stages = list(stages)
            self.publish_commits()
            self.report(f"done; {self._format_token_count()} so far")
        self._workflow.record_stage(name, "passed")
        return msgspec.convert(stages[name], shape)

    def block(self, reason: str) -> NoReturn:
        """Halt the run as blocked, until the user resumes it."""
        raise RunHaltedError("blocked", reason)

    def skip(self, stage: str, reason: str) -> None:
        """Record `stage` as a skipped test case."""
        self._workflow.record_stage(_slugify(stage), "skipped", reason)

    def report(self, text: str, *, needs_decision: bool = False) -> None:
        """Save the status, and send `text` to the terminal, the log and the event hook."""
        text = mask_secrets(text)
        stage = self.status.stage
        self.save_status()
        self._print_line(f"[{stage}] {_truncate_middle(text)}")
        self._workflow.airlock.call_service.write_log(f"[{stage}] {text}")
        self._workflow.emit_event(Event("blocker" if needs_decision else "progress", text, stage))

    def save_status(self) -> None:
        self._update_spend()
        self._directory.write_status(self.status)

    def publish_commits(self) -> None:
        """Write the journal, then update the branch. If the process is killed in between, the next call updates it."""
        journal = self._journal
        previous_tips = dict(journal.tips)
        self._directory.write_journal(journal)
        self._repositories.update_branch(self.branch, journal.bases)
        if journal.tips != previous_tips:  # the user has committed on the branch, so the checkpoints are stale
            journal.checkpoints.clear()
            self._directory.write_journal(journal)
        self.status.branch = self.branch if journal.tips != journal.bases else ""

    def _update_spend(self) -> None:
        self.status.spend = self._previous_spend + self._workflow.airlock.call_service.limiter.spent

    def _format_token_count(self) -> str:
        self._update_spend()
        return format_count(self.status.spend.tokens, "token")

    @cached_property
    def _scan_ledger(self) -> Ledger:
        """An in-memory ledger that caches scans across stages."""
        return self.workspace.run_state.ledger.copy_to_memory()

    def _create_repair_context(self) -> RepairContext:
        """Return a context for the current tips, with the guidance and policy of the linked repositories."""
        repositories = self._repositories
        context = self._workflow.create_repair_context(repositories.get_clone())
        guidance = context.guidance
        if repositories.linked:
            guidance += "\n\n" + prompts.LINKED_REPOSITORIES.format(", ".join(repositories.linked))

        def get_vetoes(task: Task, patch: Patch) -> Iterator[str]:
            return chain(context.get_vetoes(task, patch), repositories.find_policy_violations(task, patch))

        return replace(context, guidance=guidance.strip(), get_vetoes=get_vetoes)

    def _require_usable_checks(self, context: RepairContext) -> None:
        """Try the run's checks before a planner or reviewer is called. The repair loop tries those of each task."""
        journal = self._journal
        if not edits_code(journal) or journal.tips != journal.bases:  # each commit has passed them
            return
        is_refactor = journal.recipe == "janitor"
        context.require_usable_checks(Task(journal.text, str(journal.options), requires_passing_checks=is_refactor))

    def _repair_and_commit(self, task: Task, title: str) -> CommittedWork:
        """Run the repair loop from the stage's checkpoint, and commit its patch or halt the run."""
        context = replace(self._create_repair_context(), scan_cache=self._scan_ledger)
        if not context.get_check_commands(task) and not self._journal.no_check:  # a goal was added during the run
            raise RunHaltedError("failed", NO_CHECK_MESSAGE)
        checkpoint = load_checkpoint(self._journal, self.status.stage)

        def save_progress(result: RepairResult, unjudged_summary: str | None = None) -> None:
            self.status.round = checkpoint.round_count + result.rounds
            self._save_checkpoint(WorkCheckpoint(result.patch, result.reason, unjudged_summary, self.status.round))

        def on_edit(result: RepairResult) -> None:
            save_progress(result, result.summary)
            self.report(f"round {self.status.round}, at {self._format_token_count()}: {result.summary}")

        def on_rejection(result: RepairResult) -> None:
            save_progress(result)
            self._record_review(StageReview(self.status.stage, "continue", result.reason))

        self.status.round = checkpoint.round_count
        task = structs.replace(
            task, start=checkpoint.patch, feedback=checkpoint.feedback, unjudged=checkpoint.unjudged_summary
        )
        result = run_repair(context, task, self._format_user_messages, on_rejection, on_edit)
        if result.status in ("done", "unvalidated"):
            self._raise_if_new_message()  # a message may have arrived too late for the judge
            self._record_review(StageReview(self.status.stage, "done", result.reason))
            self._repositories.commit_patch(result.patch, _format_commit_message(title, result.summary))
            return CommittedWork(result.summary, format_masked_diff(result.patch), validated=result.status == "done")
        if result.status == "blocked":
            save_progress(result)
            self._record_review(StageReview(self.status.stage, "blocked", result.reason))
        if result.patch:
            run_state = self.workspace.run_state
            run_state.notices.append(f"Unfinished work: {write_patch_file(run_state, result.patch)}")
        reason = result.reason
        if result.status == "exhausted":
            reason = f"Not done in {format_count(result.rounds, 'round')} (--rounds). {reason}"
        raise RunHaltedError(_RUN_STATE_BY_REPAIR_STATUS.get(result.status, "failed"), reason)

    def _save_checkpoint(self, checkpoint: WorkCheckpoint) -> None:
        self._journal.checkpoints[self.status.stage] = msgspec.to_builtins(checkpoint)
        self._directory.write_journal(self._journal)

    def _record_review(self, review: StageReview) -> None:
        self.status.review = structs.replace(review, reason=mask_secrets(review.reason))
        self.report(f"{_VERDICT_LABELS[review.verdict]} {review.reason}")

    def _record_comment(self, text: str) -> None:
        self.status.comment = text
        self.report(text)

    def _wait_for_decision(self, proposal: ObjectiveProposal, timeout: float) -> ObjectiveProposal:
        """Return the user's decision, or `proposal` itself after `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while self._directory.apply_decision(proposal) == proposal and time.monotonic() < deadline:
            self._raise_if_stop_requested()
            time.sleep(POLL_INTERVAL)
        return self._directory.apply_decision(proposal) or proposal

    def _run_interruptible[T](self, action: Callable[[], T]) -> T:
        """Call `action`, and restart it for each new user message. The cancelled call's partial edits are discarded."""
        while True:
            self._raise_if_stop_requested()
            self._user_messages = self._directory.read_messages()
            try:
                return action()
            except CallCancelledError:
                # Without `unjudged_summary`, the editor receives the message before the judge is called.
                checkpoint = load_checkpoint(self._journal, self.status.stage)
                self._save_checkpoint(structs.replace(checkpoint, unjudged_summary=None))
                self.report("interrupted by your message")

    def _format_user_messages(self) -> str:
        if not self._user_messages:
            return ""
        return prompts.USER_MESSAGES.format("\n".join(f"- {text}" for text in self._user_messages.values()))

    def _build_guidance(self, context: RepairContext) -> str:
        return f"{context.guidance}\n\n{self._format_user_messages()}".strip()

    def _poll_control_files(self) -> None:
        self._raise_if_stop_requested()
        self._raise_if_new_message()

    def _raise_if_stop_requested(self) -> None:
        if self._directory.has_stop_request():
            raise StopRequested

    def _raise_if_new_message(self) -> None:
        if self._directory.list_message_names() != list(self._user_messages):
            raise CallCancelledError
