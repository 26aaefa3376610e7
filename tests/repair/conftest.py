"""Fixtures that run repairs in this process, with the real sandbox, git and backup store."""

from contextlib import chdir, contextmanager
from types import SimpleNamespace

import pytest
from fakes.agents import write_agent_script

from pytest_upkeep.airlock.call_service import ModelCallService
from pytest_upkeep.airlock.client import Airlock
from pytest_upkeep.audit.runner import Audit
from pytest_upkeep.audit.workspace import open_workspace
from pytest_upkeep.host import credential_store
from pytest_upkeep.host.backup_store import BackupStore
from pytest_upkeep.plugin.extensions import Extensions
from pytest_upkeep.repair.fixing import Fixer
from pytest_upkeep.repair.patch import Change
from pytest_upkeep.repair.patch_application import apply_to_work_tree, read_current_content


@pytest.fixture(autouse=True)
def reset_keyring_failure(monkeypatch):
    monkeypatch.setattr(credential_store, "_failure", "")


@pytest.fixture
def timeout_agent():
    """The source of an agent that fixes `support.NO_TIMEOUT`."""
    return 'def edit(): return replace("get(url)", "get(url, timeout=5)") or {"summary": "It could hang."}\n'


@pytest.fixture
def open_context(repo, tmp_path):
    """A context manager that yields an `Audit` and a `RepairContext`, given an agent's source and settings."""

    @contextmanager
    def open_audit_and_context(agent=None, **flags):
        if agent is not None:
            flags |= {"backend": "command", "command": write_agent_script(tmp_path, agent)}
        with chdir(repo.root), open_workspace(repo.root, flags) as workspace:
            settings, run_state = workspace.settings, workspace.run_state
            run_state.acquire_lock(settings.lock_wait)
            extensions = Extensions(repo.root, load_conftest=True)
            audit = Audit(workspace, extensions.build_pass_registry(workspace))
            airlock = Airlock(settings, extensions.create_backends(workspace), ModelCallService(settings, run_state))
            yield audit, extensions.create_repair_context(workspace, audit.registry, airlock)

    return open_audit_and_context


@pytest.fixture
def run_fix(open_context):
    """A function that runs --upkeep-fix on the static findings. It first passes the context to `configure_context`."""

    def run_fixer(agent=None, configure_context=lambda context: None, **flags):
        with open_context(agent, **flags) as (audit, context):
            context.known_targets = audit.targets
            verdicts = audit.select_items()
            configure_context(context)
            fixer = Fixer(audit, context, BackupStore(audit.workspace.root, audit.workspace.settings))
            findings = [finding for verdict in fixer.fix_findings(verdicts) for finding in verdict.findings]
            return SimpleNamespace(
                fixed_paths=sorted(finding.path for finding in findings if finding.state == "fixed"),
                findings=findings,
                output=" ".join([*audit.notices, *fixer.errors]),
                diff=fixer.diff,
                call_count=context.airlock.call_service.limiter.spent.calls,
            )

    return run_fixer


@pytest.fixture
def apply_files(repo):
    """A function that writes `files` to the work tree as a repair does, in a new run. It returns the run id."""

    def apply_in_new_run(files, **flags):
        patch = tuple(Change(path, read_current_content(repo.root, path), content) for path, content in files.items())
        with open_workspace(repo.root, flags) as workspace:
            backup_store = BackupStore(repo.root, workspace.settings)
            apply_to_work_tree(workspace.settings, workspace.root, workspace.run_state, backup_store, patch)
        return workspace.run_state.run_id

    return apply_in_new_run
