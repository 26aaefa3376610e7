"""The test function that every item is an instance of, and how items are collected and run."""

from collections.abc import Generator
from functools import cached_property
from pathlib import Path
from types import ModuleType

import msgspec
import pytest

from ..airlock.review.reviewer import ReviewResult
from ..airlock.sandbox.validation_runner import ValidationRunner
from ..host.git import Git
from ..host.paths import resolve_path
from ..records import Verdict
from ..report.disclosure import redact_verdict
from ..report.text import describe_verdict
from . import compat
from .execution_plan import ExecutionPlan, FileJob
from .outcomes import XFAIL_REASON
from .review_recorder import ReviewRecorder

VERDICT = pytest.StashKey[Verdict]()


def upkeep(upkeep_verdict: Verdict, pytestconfig: pytest.Config) -> None:
    if upkeep_verdict.outcome == "failed":
        settings = pytestconfig.stash[ITEM_RUNNER].plan.settings
        pytest.fail(describe_verdict(redact_verdict(upkeep_verdict, security=settings.security)), pytrace=False)
    if upkeep_verdict.outcome == "skipped":
        pytest.skip(upkeep_verdict.reason)
    if upkeep_verdict.outcome == "xfailed":
        pytest.xfail(XFAIL_REASON)


_TEST_MODULE = ModuleType("upkeep_suite")
vars(_TEST_MODULE).update(upkeep=upkeep)


class TargetFile(compat.InMemoryModule):
    """A file as a test module, so that module-scoped fixtures last for one file."""

    test_module = _TEST_MODULE
    job: FileJob
    review_result: ReviewResult | None = None


def create_target_file(session: pytest.Session, root: Path, job: FileJob) -> TargetFile:
    file = TargetFile.from_parent(session, path=resolve_path(root, job.target.path), nodeid=job.target.path)
    file.job = job
    return file


class ItemRunner:
    """Collects the jobs in `plan` and runs them as pytest items, on the controller or on a worker."""

    def __init__(self, plan: ExecutionPlan, recorder: ReviewRecorder) -> None:
        self.plan = plan
        self.recorder = recorder

    @cached_property
    def validation_runner(self) -> ValidationRunner:
        """Runs the reproducers that reviews return."""
        return ValidationRunner(Git(Path(self.plan.root)), self.plan.settings, self.recorder.check_connection)

    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash[ITEM_RUNNER] = self

    def pytest_collection(self, session: pytest.Session) -> bool:
        hook = session.config.hook
        files = [create_target_file(session, Path(self.plan.root), job) for job in self.plan.jobs.values()]
        session.items = [*session.genitems(file) for file in files]
        hook.pytest_collection_modifyitems(session=session, config=session.config, items=session.items)
        session.testscollected = len(session.items)
        hook.pytest_collection_finish(session=session)
        return True

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if file := metafunc.definition.getparent(TargetFile):
            metafunc.parametrize("upkeep_pass", list(file.job.verdicts))

    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        """With --upkeep-fix, hold a failure until the repairs have been tried."""
        if not self.plan.settings.fix:
            return None
        reports = compat.run_item_unlogged(item, nextitem)
        verdict = item.stash.get(VERDICT, None)
        failed_phases = [report.when for report in reports if report.failed]
        if verdict and verdict.outcome == "failed" and failed_phases == ["call"]:
            self.recorder.hold_failure(verdict)
        else:
            for report in reports:
                item.ihook.pytest_runtest_logreport(report=report)
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if verdict := item.stash.get(VERDICT, None):
            vars(report)["upkeep"] = msgspec.json.encode(verdict).decode()
        return report


ITEM_RUNNER = pytest.StashKey[ItemRunner]()
