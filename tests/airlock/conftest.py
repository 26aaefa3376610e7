from contextlib import ExitStack

import pytest
from fakes.agents import write_agent_script
from support import CLEAN

from pytest_upkeep.airlock.call_service import ModelCallService
from pytest_upkeep.airlock.client import Airlock, ModelRequest
from pytest_upkeep.airlock.replies import ReviewReply
from pytest_upkeep.airlock.review.reviewer import Reviewer
from pytest_upkeep.airlock.sandbox.tree_copy import acquire_copy
from pytest_upkeep.airlock.sandbox.validation_runner import ValidationRunner
from pytest_upkeep.audit.selection import Selection
from pytest_upkeep.audit.workspace import open_workspace
from pytest_upkeep.plugin.audit_run import AuditRun
from pytest_upkeep.plugin.extensions import Extensions
from pytest_upkeep.plugin.services import Services


@pytest.fixture(autouse=True)
def unset_claude_login(monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def set_env(monkeypatch):
    """Return a function that sets environment variables, such as those of `FakeModelServer.build_env`."""
    return lambda variables: [monkeypatch.setenv(name, value) for name, value in variables.items()]


@pytest.fixture
def build_flags(tmp_path):
    def merge_flags(agent, flags):
        backend_flags = {} if agent is None else {"backend": "command", "command": write_agent_script(tmp_path, agent)}
        return backend_flags | {name.replace("_", "-"): value for name, value in flags.items()}

    return merge_flags


@pytest.fixture
def ask_model(repo, build_flags):
    """Return a function that sends one model request in this process."""

    def send_request(agent=None, request=None, **flags):
        if not (repo.root / "a.py").exists():
            repo.write({"a.py": CLEAN})
        with ExitStack() as stack:
            workspace = stack.enter_context(open_workspace(repo.root, build_flags(agent, flags)))
            airlock = Airlock(
                workspace.settings,
                Extensions(workspace.root, load_conftest=True).create_backends(workspace),
                ModelCallService(workspace.settings, workspace.run_state),
            )
            copy = stack.enter_context(acquire_copy(workspace.run_state.directory, workspace.git, workspace.settings))
            return airlock.ask(
                request or ModelRequest("review", "Review it.", ReviewReply, "a.py", ("p03",)), copy.directory
            )

    return send_request


@pytest.fixture
def run_review(repo, build_flags):
    """Return a function that runs an audit with reviews in this process, bypassing pytest's protocol for speed."""

    def run_audit(agent=None, passes=("p03",), **flags):
        with open_workspace(repo.root, build_flags(agent, flags)) as workspace:
            extensions = Extensions(workspace.root, load_conftest=True)
            item_filter = (lambda path, label: label[:3] in passes) if passes else None
            services, selection = Services(workspace, extensions), Selection({}, item_filter, frozenset(passes))
            audit_run = AuditRun(
                workspace, extensions, services, extensions.build_pass_registry(workspace), selection, 0
            )
            verdicts, jobs = audit_run.split_items(runs_every_item=False)
            reviewer = Reviewer(
                services.airlock,
                ValidationRunner(workspace.git, workspace.settings),
                workspace.root,
                workspace.root / audit_run.copy_directory,
            )
            for path, job in jobs.items():
                result = reviewer.review_file(audit_run.recorder.begin_review(path))
                audit_run.recorder.record_review(result)
                verdicts += [*job.verdicts.values(), *result.verdicts]
            return AuditResult(
                audit_run.finish_run({verdict.node_id: verdict for verdict in verdicts}, interrupted=False)
            )

    return run_audit


class AuditResult:
    def __init__(self, run):
        self.spend = run.summary.spend
        self.call_count = run.summary.spend.calls
        self.notices = " ".join(run.notices)
        self.gate_errors = " ".join(verdict.reason for verdict in run.verdicts if verdict.label.startswith("gate-"))
        self.verdicts = [verdict for verdict in run.verdicts if not verdict.label.startswith("gate-")]
        self.outcomes = [verdict.outcome for verdict in self.verdicts]
        self.verdicts_by_path = {verdict.path: verdict for verdict in self.verdicts}
        self.reasons = " ".join(verdict.reason for verdict in self.verdicts)
        self.findings = [
            finding
            for verdict in self.verdicts
            for finding in verdict.findings
            if finding.verification_level != "checked"
        ]
