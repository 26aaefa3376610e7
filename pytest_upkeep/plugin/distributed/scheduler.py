"""The controller's side of xdist: each worker gets the execution plan, an RPC channel and whole files."""

from collections.abc import Generator, Mapping
from typing import Any

import msgspec
import pytest
from execnet import HostNotFound
from msgspec import structs

from ...airlock.call_service import ModelCallService
from ...records import Target
from .. import compat
from ..execution_plan import ExecutionPlan, compute_reviewer_digest
from ..launch import CLEAN_SESSION
from ..review_recorder import ReviewRecorder
from .rpc import start_rpc_server

WORKER_CRASH_MESSAGE = "The worker that was handling this file died."


class WorkerScheduler:
    def __init__(
        self,
        config: pytest.Config,
        plan: ExecutionPlan,
        targets: Mapping[str, Target],
        recorder: ReviewRecorder,
        call_service: ModelCallService,
    ) -> None:
        self._config = config
        self._plan = plan
        self._targets = targets
        self._recorder = recorder
        self._call_service = call_service
        self._lost_node_ids: list[str] = []
        option = config.option
        option.dist, option.loadscopereorder = "loadfile", False  # xdist would ignore --tx without a mode
        if option.maxworkerrestart is None:  # or a worker that cannot start is replaced indefinitely
            option.maxworkerrestart = len(option.tx) + 3
        if option.numprocesses:
            option.tx = option.tx[: len(plan.jobs)]
        # The selection is in the plan, since path arguments are invalid on another machine.
        extra_args = [f"-p{name}" for name in option.plugins if f"-p{name}" not in CLEAN_SESSION]
        if option.markexpr:
            extra_args.append(f"-m{option.markexpr}")
        compat.set_worker_arguments(config, [*CLEAN_SESSION, *extra_args])

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self) -> Generator[None]:
        try:
            yield
        except (HostNotFound, EOFError, OSError) as error:
            cause = f"{type(error).__name__}: {error}".rstrip(": ")
            raise pytest.UsageError(
                f"A worker cannot be reached ({cause}). Check each --tx, or leave it out."
            ) from None

    def pytest_xdist_setupnodes(self, specs: list[Any]) -> None:
        compat.disable_worker_rsync(self._config, specs)

    def pytest_configure_node(self, node: Any) -> None:
        plan, spec = self._plan, node.gateway.spec
        if not spec.popen or spec.chdir:
            flags = {name: value for name, value in plan.flags.items() if name != "state"}
            digests = {path: target.digest for path, target in self._targets.items()}
            plan = structs.replace(
                plan, flags=flags, file_digests=digests, root=".", reviewer_digest=compute_reviewer_digest()
            )
        channel = node.gateway.newchannel()
        start_rpc_server(channel, self._recorder, self._call_service)
        node.workerinput.update(upkeep_plan=msgspec.msgpack.encode(plan), upkeep_channel=channel)

    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        return compat.create_file_scheduler(config, log, self._lost_node_ids)

    def pytest_handlecrashitem(self, report: pytest.TestReport) -> None:
        report.when, report.longrepr = "setup", WORKER_CRASH_MESSAGE
        for node_id in self._lost_node_ids:
            lost = pytest.TestReport(
                node_id, report.location, {}, "failed", WORKER_CRASH_MESSAGE, "setup", node=report.node
            )
            self._config.hook.pytest_runtest_logreport(report=lost)
