"""`run_audit`: the one function that runs an audit, for `pytest --upkeep` and for the workflows."""

import os
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import NamedTuple

import pytest

from ..audit.pass_registry import PassRegistry
from ..audit.selection import Selection
from ..audit.workspace import Workspace
from ..errors import UsageError
from ..records import Run
from . import compat
from .audit_run import AuditRun
from .consent import UntrustedConftestError, should_load_conftest
from .controller import Controller
from .execution_plan import ExecutionPlan
from .extensions import Extensions
from .items import ItemRunner
from .launch import CLEAN_SESSION, is_pytest_command, isolate_from_client
from .services import Services
lazy from .distributed.scheduler import WorkerScheduler

SelectionBuilder = Callable[[PassRegistry], Selection]  # a selection may name passes that the conftest defines


class AuditResult(NamedTuple):
    run: Run | None  # None if the session only collected, or failed before the run was recorded
    exit_code: int


def run_audit(
    workspace: Workspace, build_selection: SelectionBuilder, config: pytest.Config | None = None
) -> AuditResult:
    """Evaluate the gates, run the checks, reviews and repairs, and record and report the run.

    The items run in the pytest session of `config`. By default that is a new session that prints nothing.
    """
    if config is None:
        with (
            open(os.devnull, "w", encoding="utf-8") as null_stream,
            redirect_stdout(null_stream),
            isolate_from_client(),
            compat.open_config(CLEAN_SESSION) as silent_config,
        ):
            return run_audit(workspace, build_selection, silent_config)
    trust_error = None
    try:
        load_conftest = should_load_conftest(workspace.root, workspace.root, has_consent=is_pytest_command(config))
    except UntrustedConftestError as error:
        load_conftest, trust_error = False, error
    extensions = Extensions(workspace.root, config.pluginmanager, load_conftest=load_conftest)
    if trust_error:
        extensions.closed_gates.append(trust_error.gate)
    try:
        controller = _plan_audit(config, workspace, extensions, build_selection)
    except UsageError as error:
        if trust_error:  # the conftest may define the pass or the backend that `error` names
            raise UsageError(f"{error} {trust_error}") from None
        raise
    exit_code = compat.run_session(config)
    return AuditResult(controller.run, exit_code)


def _plan_audit(
    config: pytest.Config, workspace: Workspace, extensions: Extensions, build_selection: SelectionBuilder
) -> Controller:
    """Run the checks, and register the plugins that run and report the resulting items."""
    option = config.option
    registry = extensions.build_pass_registry(workspace)
    selection = build_selection(registry)
    services = Services(workspace, extensions)
    process_count = option.numprocesses if isinstance(option.numprocesses, int) else 0
    audit_run = AuditRun(workspace, extensions, services, registry, selection, process_count)
    runs_every_item = bool(option.collectonly or option.markexpr or option.setupshow or extensions.affects_items)
    replayed, jobs = audit_run.split_items(runs_every_item=runs_every_item)
    plan = ExecutionPlan(
        workspace.settings,
        dict(workspace.configuration.flags),
        audit_run.gates,
        jobs,
        str(workspace.root),
        audit_run.copy_directory,
        load_conftest=extensions.conftest is not None,
    )
    option.keyword = ""  # already applied to the plan
    option.continue_on_collection_errors = True  # or pytest treats replayed failures as collection errors
    services.provide_fixtures(config)
    config.pluginmanager.register(ItemRunner(plan, audit_run.recorder))
    if audit_run.review_requests and option.tx and not option.collectonly:
        config.pluginmanager.register(
            WorkerScheduler(config, plan, audit_run.targets, audit_run.recorder, services.call_service)
        )
    else:
        option.dist, option.tx = "no", []  # only reviews are distributed
    controller = Controller(
        config, workspace, extensions, audit_run, plan, replayed, allows_deselection=runs_every_item
    )
    config.pluginmanager.register(controller)
    return controller
