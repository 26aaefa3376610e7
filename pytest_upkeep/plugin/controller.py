"""The pytest plugin of the process that plans an audit: it replays, distributes and reports the items."""

import time
from collections.abc import Generator, Iterable

import pytest

from ..audit.workspace import Workspace
from ..errors import UpkeepError
from ..records import Run, Verdict
from ..report import terminal
from ..report.disclosure import redact_verdict
from ..report.progress import show_progress
from ..text_formatting import format_count
from .audit_run import AuditRun
from .execution_plan import ExecutionPlan
from .extensions import Extensions
from .outcomes import build_test_reports, extract_verdict


class Controller:
    """Items in `plan` run through pytest. The `replayed` verdicts become reports directly, at a tenth of the cost."""

    def __init__(
        self,
        config: pytest.Config,
        workspace: Workspace,
        extensions: Extensions,
        audit_run: AuditRun,
        plan: ExecutionPlan,
        replayed: list[Verdict],
        *,
        allows_deselection: bool,
    ) -> None:
        self._config = config
        self._workspace = workspace
        self._extensions = extensions
        self._audit_run = audit_run
        self._jobs = plan.jobs
        self._replayed = replayed
        self._allows_deselection = allows_deselection
        self._planning_seconds = time.time() - workspace.run_state.started
        self._reported: dict[str, Verdict] = {}  # by node id
        self.run: Run | None = None  # set when the session finishes

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self) -> Generator[None]:
        yield
        if reporter := self._config.pluginmanager.get_plugin("terminalreporter"):
            reporter.showfspath = False

    def pytest_report_collectionfinish(self) -> list[str]:
        if not self._replayed or self._config.option.verbose < 0:
            return []
        return [f"replaying {format_count(len(self._replayed), 'item')}, checked in {self._planning_seconds:.2f}s"]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        """With `--fix`, a failure is reported only after the repairs have been tried."""
        held_failures = self._audit_run.recorder.held_failures
        ready = self._replayed
        if self._workspace.settings.fix:
            held_failures += [verdict for verdict in ready if verdict.outcome == "failed"]
            ready = [verdict for verdict in ready if verdict.outcome != "failed"]
        try:
            self._replay(session, ready)
            with show_progress("Reviewing") as self._update_progress:
                result = yield
            if not self._allows_deselection:
                self._replay(session, self._find_lost_items())
            if held_failures:
                self._replay(session, self._audit_run.repair_failures(held_failures))
            return result
        except KeyboardInterrupt:
            self._replay(session, [verdict for verdict in held_failures if verdict.node_id not in self._reported])
            raise
        finally:
            session.testscollected += len(self._replayed)  # or pytest exits with NO_TESTS_COLLECTED

    def _replay(self, session: pytest.Session, verdicts: Iterable[Verdict]) -> None:
        option = self._config.option
        needs_all_phases = bool(getattr(option, "xmlpath", None)) or option.verbose > 0
        log_report = self._config.hook.pytest_runtest_logreport
        for verdict in verdicts:
            self._reported[verdict.node_id] = verdict
            redacted = redact_verdict(verdict, security=self._workspace.settings.security)
            for report in build_test_reports(redacted, all_phases=needs_all_phases):
                log_report(report=report)
            if session.shouldfail:
                raise session.Failed(session.shouldfail)

    def _find_lost_items(self) -> list[Verdict]:
        """Return an error for each item that no worker reported, so that the run cannot pass without it."""
        seen_node_ids = {*self._reported, *(verdict.node_id for verdict in self._audit_run.recorder.held_failures)}
        reason = "No worker ran this item. Run again, or without -n."
        return [
            Verdict(verdict.path, verdict.label, "error", reason=reason)
            for job in self._jobs.values()
            for verdict in job.verdicts.values()
            if verdict.node_id not in seen_node_ids
        ]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not self._jobs or report.nodeid in self._reported or (report.passed and report.when != "call"):
            return
        path, _, suffix = report.nodeid.rpartition("::upkeep[")
        planned = self._jobs[path].verdicts.get(suffix.removesuffix("]")) if path in self._jobs else None
        if planned:
            self._reported[report.nodeid] = extract_verdict(report, planned)
            self._update_progress(len(self._reported) - len(self._replayed), self._audit_run.executed_item_count)

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self) -> Generator[None, tuple[str, str, str], tuple[str, str, str]]:
        """Print no dot for each item, since a large repository has tens of thousands."""
        status = yield
        return status if self._config.option.verbose > 0 else (status[0], "", "")

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if self._config.option.collectonly:
            return
        try:
            interrupted = exitstatus in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR)
            self.run = self._audit_run.finish_run(self._reported, interrupted=interrupted)
            self._extensions.send_report(self.run, self._workspace)
        except UpkeepError as error:
            pytest.exit(str(error), pytest.ExitCode.INTERNAL_ERROR)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if not self.run:
            closed_gates = [gate.verdict.reason for gate in self._audit_run.gates if not gate.open]
            for notice in (*closed_gates, *self._audit_run.notices):
                terminalreporter.line(notice)
            return
        writer = self._config.get_terminal_writer()
        summary = terminal.render_summary(
            self.run,
            self._workspace.root,
            self._workspace.run_state,
            self._workspace.configuration,
            width=writer.fullwidth,
            colour=writer.hasmarkup,
        )
        terminalreporter.write(summary)
