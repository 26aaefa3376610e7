"""The state that all workflows share: gates, the airlock, stage verdicts and the final report."""

from dataclasses import replace
from functools import cached_property

from msgspec import structs

from ..airlock.client import Airlock
from ..audit.pass_registry import PassRegistry
from ..audit.run_record import record_run
from ..audit.workspace import Workspace
from ..errors import UpkeepError, UsageError
from ..host.git import Git
from ..host.secret_detection import mask_secrets
from ..plugin.extensions import Extensions
from ..plugin.services import Services
from ..records import REPOSITORY, Event, Finding, Outcome, Run, RunScope, Verdict
from ..repair.context import BaseResults, RepairContext


class Workflow:
    """The services and the recorded stages of one workflow run."""

    def __init__(self, workspace: Workspace, extensions: Extensions | None = None) -> None:
        self.workspace = workspace
        self.extensions = extensions or Extensions(workspace.configuration.root)
        self.services = Services(workspace, self.extensions)
        self.scope: RunScope | None = None  # set by a workflow that audits the checkout
        self.verdicts: list[Verdict] = []
        self.diff = ""  # the workflow's changes, for the reports
        self.has_acted = False  # whether the run changed anything, even without a model call
        self._base_results: BaseResults = {}

    def check_gates(self) -> bool:
        """Record the verdict of each gate, and return whether all gates are open."""
        gates = self.services.gates
        self.verdicts += [gate.verdict for gate in gates]
        return all(gate.open for gate in gates)

    @cached_property
    def pass_registry(self) -> PassRegistry:
        return self.extensions.build_pass_registry(self.workspace)

    @cached_property
    def airlock(self) -> Airlock:
        if not self.services.backends:
            raise UsageError(f"`upkeep {self.workspace.run_state.command}` needs a model. Choose one with --backend.")
        return self.services.airlock

    def create_repair_context(self, tree: Git) -> RepairContext:
        """Return a context for repairs to the clone `tree`. Create a new one after each commit."""
        context = self.extensions.create_repair_context(self.workspace, self.pass_registry, self.airlock)
        return replace(context, git=tree, base_results=self._base_results)

    def record_stage(self, stage: str, outcome: Outcome, reason: str = "", findings: tuple[Finding, ...] = ()) -> None:
        """Record the outcome of `stage`, which the reports show as one test case."""
        self.verdicts.append(Verdict(REPOSITORY, stage, outcome, findings, mask_secrets(reason)))

    def record_action(self, notice: str) -> None:
        """Add `notice` to the output, and mark the run as having changed something."""
        self.has_acted = True
        self.workspace.run_state.notices.append(notice)

    def emit_event(self, event: Event) -> None:
        """Send `event` to the event hooks. A delivery failure becomes a notice, and does not stop the workflow."""
        try:
            self.extensions.send_event(structs.replace(event, text=mask_secrets(event.text)), self.workspace)
        except UpkeepError as error:
            notices = self.workspace.run_state.notices
            notice = mask_secrets(f"An event was not delivered. {error}")
            if notice not in notices:
                notices.append(notice)

    def finish_run(self, *, interrupted: bool = False) -> Run:
        """Write the run to the ledger, send it to the report hooks, and return it."""
        spend = self.services.call_service.limiter.spent if "airlock" in vars(self) else None
        has_acted = self.has_acted or bool(spend and spend.calls)
        run = record_run(
            self.workspace.git,
            self.workspace.run_state,
            self.verdicts,
            spend=spend,
            idle=not has_acted,
            interrupted=interrupted,
        )
        run = structs.replace(run, diff=self.diff, acted=has_acted, scope=self.scope)
        self.extensions.send_report(run, self.workspace)
        return run


def get_exit_code(run: Run) -> int:
    return int(any(verdict.outcome in ("failed", "error") for verdict in run.verdicts))
