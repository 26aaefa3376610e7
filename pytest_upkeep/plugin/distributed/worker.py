"""An xdist worker: it runs the controller's plan, and writes only to its own copy of the tree."""

from pathlib import Path
from typing import Any

import msgspec
import pytest
from msgspec import structs

from ...airlock.call_service import ModelCallService
from ...airlock.client import Airlock
from ...airlock.gates import check_airlock_gates
from ...airlock.sandbox.tree_copy import acquire_copy
from ...audit import targets
from ...audit.configuration import Configuration, load_configuration
from ...audit.workspace import create_workspace
from ...errors import UpkeepError
from ...host.crashes import describe_error
from ...host.git import Git
from ...records import Gate
from ..execution_plan import ExecutionPlan, compute_reviewer_digest
from ..extensions import Extensions
from ..fixtures import GET_DEFAULT_SERVICE
from ..items import ItemRunner
from ..review_recorder import ReviewRecorder
from ..services import AIRLOCK, GATES, Services
from .rpc import create_proxy


def start_worker(config: pytest.Config, worker_input: dict[str, Any]) -> None:
    """Register the items that the controller sent. If this worker cannot run them, each becomes an error."""
    plan = msgspec.msgpack.decode(worker_input["upkeep_plan"], type=ExecutionPlan)
    channel = worker_input["upkeep_channel"]
    recorder = create_proxy(channel, ReviewRecorder)
    try:
        plan = _prepare_worker(config, plan, recorder, create_proxy(channel, ModelCallService))
    except Exception as error:
        gate = Gate("worker", False, f"The worker at {Path.cwd()} is refused: {describe_error(error)}")
        config.stash[GET_DEFAULT_SERVICE] = {GATES: [gate]}.__getitem__
        plan = structs.replace(plan, root=str(Path.cwd()))
    config.pluginmanager.register(ItemRunner(plan, recorder))


def _prepare_worker(
    config: pytest.Config, plan: ExecutionPlan, recorder: ReviewRecorder, call_service: ModelCallService
) -> ExecutionPlan:
    """Provide the fixtures, and return `plan` adapted to this machine's checkout."""
    git = Git(Path(plan.root).absolute())
    local_state = load_configuration(git.root, plan.flags).settings.state
    settings = structs.replace(plan.settings, state=local_state)
    workspace = create_workspace(Configuration(settings, plan.flags, git.root), git, "audit")
    run_state = workspace.run_state
    config.add_cleanup(run_state.resources.close)
    has_own_checkout = bool(plan.file_digests)
    if has_own_checkout:
        _require_same_files(workspace.git, plan)  # before its conftest runs
    extensions = Extensions(git.root, config.pluginmanager, load_conftest=plan.load_conftest)
    backends = extensions.create_backends(workspace)
    gates = plan.gates
    if has_own_checkout:
        gates = [*gates, *check_airlock_gates(workspace.settings, workspace.run_state, backends)]
        copy = run_state.resources.enter_context(acquire_copy(run_state.directory, git, settings))
        plan = structs.replace(plan, root=str(git.root), copy_directory=str(copy.directory))
    run_state.is_ledger_read_only = True  # only the controller writes it
    services = Services(
        workspace, extensions, {AIRLOCK: Airlock(settings, backends, call_service, on_tick=recorder.check_connection)}
    )
    services.use_gates(gates)
    services.provide_fixtures(config)
    return plan


def _require_same_files(git: Git, plan: ExecutionPlan) -> None:
    if plan.reviewer_digest != compute_reviewer_digest():
        raise UpkeepError("Its pytest-upkeep is not the controller's. Install the same version on both.")
    local_targets = targets.discover_targets(git, plan.settings.max_file_bytes)
    local_digests = {path: target.digest for path, target in local_targets.items()}
    differing = sorted({path for path, _ in local_digests.items() ^ plan.file_digests.items()})
    if differing:
        raise UpkeepError(
            f"{len(differing)} of its files differ, such as {differing[0]}. "
            "Check out the same commit there, with no local changes on either side."
        )
