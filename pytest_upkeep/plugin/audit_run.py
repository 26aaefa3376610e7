"""The steps of one audit that are independent of pytest: gates, checks, review planning, repairs and recording."""

from collections.abc import Mapping
from functools import partial

from msgspec import structs

from ..airlock.review.planner import ReviewPlanner, merge_verdicts
from ..airlock.review.prompts import ReviewRequest
from ..airlock.sandbox.tree_copy import acquire_copy
from ..audit.pass_registry import PassRegistry
from ..audit.run_record import record_run
from ..audit.runner import Audit
from ..audit.selection import Selection
from ..audit.workspace import Workspace
from ..errors import UpkeepError
from ..host.ledger.store import LedgerError
from ..records import REPOSITORY, Finding, Outcome, Run, Target, Verdict
from ..report.progress import show_progress
from .execution_plan import FileJob
from .extensions import Extensions
from .review_recorder import ReviewRecorder
from .services import Services
lazy from ..repair.fixing import Fixer

REPAIR_LABEL = "repair"  # of the item that reports whether --upkeep-fix could do its work


class AuditRun:
    """Creating one evaluates the gates and, if all are open, runs the checks and plans the reviews."""

    def __init__(
        self,
        workspace: Workspace,
        extensions: Extensions,
        services: Services,
        registry: PassRegistry,
        selection: Selection,
        process_count: int,
    ) -> None:
        self._workspace = workspace
        self._extensions = extensions
        self._services = services
        self.gates = services.gates
        self.targets: Mapping[str, Target] = {}
        self.review_requests: dict[str, ReviewRequest] = {}
        self.notices: list[str] = []
        self.copy_directory = ""
        self.executed_item_count = 0
        self._audit: Audit | None = None
        self._planner: ReviewPlanner | None = None
        self._check_verdicts: list[Verdict] = []
        self._cached_reviews: dict[str, Verdict] = {}  # by node id; these need no model call
        self._fixed_findings: list[Finding] = []
        self._diff = ""
        if all(gate.open for gate in self.gates):
            with show_progress("Checking") as update_progress:
                self._audit = Audit(workspace, registry, selection, process_count, update_progress)
            self.targets, self.notices = self._audit.targets, self._audit.notices
            self._plan_reviews(self._audit)
        self.recorder = ReviewRecorder(self._planner)

    def _plan_reviews(self, audit: Audit) -> None:
        workspace = self._workspace
        if not self._services.backends:
            self._check_verdicts = audit.select_items()
            return
        if workspace.settings.dry_run:
            self.notices += [f"Gate {gate.name} is open: {gate.detail}" for gate in self.gates]
        self._planner = planner = ReviewPlanner(audit, self._services.backends, self._services.call_service)
        with workspace.run_state.ledger.transaction():
            self._check_verdicts = audit.select_items(planner.needs_review, planner.is_reviewable)
            self._cached_reviews, self.review_requests = planner.plan_reviews(self._check_verdicts)
        if self.review_requests:
            copy = acquire_copy(workspace.run_state.work_directory, workspace.git, workspace.settings)
            self.copy_directory = str(workspace.run_state.resources.enter_context(copy).directory)

    def split_items(self, *, runs_every_item: bool) -> tuple[list[Verdict], dict[str, FileJob]]:
        """Return the verdicts that can be replayed, and the jobs, by path, that must run as pytest items."""
        verdicts = [gate.verdict for gate in self.gates] + self._check_verdicts
        if self._cached_reviews:
            verdicts = [self._merge_cached_review(verdict) for verdict in verdicts]
        if not (runs_every_item or self.review_requests):
            return verdicts, {}
        jobs = {path: FileJob(request.target, {}, request) for path, request in self.review_requests.items()}
        replayed = []
        for verdict in verdicts:
            if runs_every_item or verdict.path in jobs:
                target = self.targets.get(verdict.path) or Target(verdict.path)
                jobs.setdefault(verdict.path, FileJob(target, {})).verdicts[verdict.label] = verdict
            else:
                replayed.append(verdict)
        self.executed_item_count = len(verdicts) - len(replayed)
        return replayed, jobs

    def _merge_cached_review(self, verdict: Verdict) -> Verdict:
        review = self._cached_reviews.get(verdict.node_id)
        return merge_verdicts(verdict, review) if review else verdict

    def repair_failures(self, failures: list[Verdict]) -> list[Verdict]:
        """Try to repair `failures`. Return the verdict of the repair itself, then `failures` as they now stand."""
        if not self._audit:
            return failures
        context = self._extensions.create_repair_context(self._workspace, self._audit.registry, self._services.airlock)
        context.known_targets = self._audit.targets
        fixer = Fixer(self._audit, context, self._services.backup_store)
        try:
            updated = fixer.fix_findings(failures)
        except (UpkeepError, OSError) as error:
            return [Verdict(REPOSITORY, REPAIR_LABEL, "error", reason=str(error)), *failures]
        self._fixed_findings = [
            finding for verdict in updated for finding in verdict.findings if finding.state == "fixed"
        ]
        self._diff = fixer.diff
        outcome: Outcome = "error" if fixer.errors else "passed"
        return [Verdict(REPOSITORY, REPAIR_LABEL, outcome, reason=" ".join(fixer.errors)), *updated]

    def finish_run(self, reported: Mapping[str, Verdict], *, interrupted: bool) -> Run:
        """Record the `reported` verdicts, keyed by node id, and return the finished run."""
        workspace = self._workspace
        verdicts = list(reported.values())
        spend = scope = None
        if self._planner:
            spend = self._services.call_service.limiter.spent
            self.notices += self._planner.get_final_notices()
        if self._audit:
            self.notices += self._audit.tracker.format_unreviewed_notices(verdicts)
            scope = self._audit.compute_scope(verdicts)
        save_run = partial(
            record_run,
            workspace.git,
            workspace.run_state,
            shard=workspace.settings.shard,
            spend=spend,
            interrupted=interrupted,
            notices=self.notices,
            scope=scope,
        )
        try:
            idle = not self._record_verdicts(reported) and not (spend and spend.calls)
            run = save_run(verdicts, idle=idle)
        except LedgerError as error:
            if workspace.settings.require_ledger:
                raise
            workspace.run_state.continue_without_ledger(error)
            run = save_run(verdicts)
        return structs.replace(run, diff=self._diff)

    def _record_verdicts(self, reported: Mapping[str, Verdict]) -> bool:
        """Save the verdicts of the items that reached one. Return whether the ledger changed."""
        audit = self._audit
        if not audit:
            return True
        completed_node_ids = {node_id for node_id, verdict in reported.items() if verdict.producer}
        completed = [verdict for verdict in self._check_verdicts if verdict.node_id in completed_node_ids]
        has_new_verdicts = audit.record_verdicts(completed)
        has_closed_findings = audit.close_obsolete_findings()
        if self._planner:
            reviews = [review for node_id, review in self._cached_reviews.items() if node_id in reported]
            self._planner.cache.save_verdicts(reviews)
            self._planner.save_deferred_verdicts(reported)
        audit.tracker.record_findings(self._workspace.run_state.run_id, self._fixed_findings)
        return has_new_verdicts or has_closed_findings or bool(self._fixed_findings)
