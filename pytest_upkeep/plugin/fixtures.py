"""The fixtures behind every item and every command. A client overrides them in `.upkeep/conftest.py`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from msgspec import structs

from ..airlock.client import Airlock, CallCancelledError, CallDeferredError
from ..airlock.review.planner import merge_verdicts
from ..airlock.review.prompts import ReviewRequest
from ..airlock.review.reviewer import Reviewer, build_incomplete_result
from ..errors import UpkeepError
from ..host.backup_store import BackupStore
from ..host.ledger.store import Ledger
from ..records import Gate, Target, Verdict
from ..report.disclosure import redact_verdict
from ..report.text import describe_verdict
from .items import ITEM_RUNNER, VERDICT, TargetFile

GET_DEFAULT_SERVICE = pytest.StashKey[Callable[[str], Any]]()  # takes a fixture's name


@pytest.fixture(scope="session")
def upkeep_gates(pytestconfig: pytest.Config) -> list[Gate]:
    """The gates. While one is closed, no file is scanned or changed, and no model is called."""
    gates: list[Gate] = pytestconfig.stash[GET_DEFAULT_SERVICE]("upkeep_gates")
    return gates


@pytest.fixture(scope="session")
def upkeep_ledger(pytestconfig: pytest.Config) -> Ledger:
    """The ledger, in which runs, verdicts and findings are recorded."""
    ledger: Ledger = pytestconfig.stash[GET_DEFAULT_SERVICE]("upkeep_ledger")
    return ledger


@pytest.fixture(scope="session")
def upkeep_airlock(pytestconfig: pytest.Config) -> Airlock:
    """The client that every model call goes through."""
    airlock: Airlock = pytestconfig.stash[GET_DEFAULT_SERVICE]("upkeep_airlock")
    return airlock


@pytest.fixture(scope="session")
def upkeep_backup(pytestconfig: pytest.Config) -> BackupStore:
    """The store in which files are saved before a repair changes them."""
    backup_store: BackupStore = pytestconfig.stash[GET_DEFAULT_SERVICE]("upkeep_backup")
    return backup_store


@pytest.fixture(scope="module")
def upkeep_target(request: pytest.FixtureRequest) -> Target:
    """The file that the item is about."""
    return _get_target_file(request).job.target


@pytest.fixture
def upkeep_verdict(
    request: pytest.FixtureRequest, upkeep_pass: str, upkeep_gates: list[Gate], upkeep_target: Target
) -> Verdict:
    """The item's verdict. An error is raised here, during setup, so that pytest counts it as an error."""
    job = _get_target_file(request).job
    verdict = job.verdicts[upkeep_pass]
    closed_gate = next((gate for gate in upkeep_gates if not gate.open), None)
    if closed_gate and not upkeep_pass.startswith("gate-"):
        pytest.fail(closed_gate.verdict.reason, pytrace=False)
    if request.config.option.setupshow:
        _show_services(request)
    if job.review_request and any(brief.label == upkeep_pass for brief in job.review_request.pass_prompts):
        try:
            reviews = _review_file(request, structs.replace(job.review_request, target=upkeep_target))
        except CallCancelledError as error:  # the controller is gone
            pytest.fail(str(error), pytrace=False)
        verdict = merge_verdicts(verdict, reviews[upkeep_pass])
    request.node.stash[VERDICT] = verdict
    request.node.user_properties.append(("upkeep.evidence", verdict.evidence))
    if verdict.outcome == "error":
        settings = request.config.stash[ITEM_RUNNER].plan.settings
        pytest.fail(describe_verdict(redact_verdict(verdict, security=settings.security)), pytrace=False)
    return verdict


def _show_services(request: pytest.FixtureRequest) -> None:
    """Request the services that the controller uses on the item's behalf, so that `--setup-show` lists them."""
    request.getfixturevalue("upkeep_ledger")
    if request.config.stash[ITEM_RUNNER].plan.settings.fix:
        request.getfixturevalue("upkeep_backup")


def _get_target_file(request: pytest.FixtureRequest) -> TargetFile:
    file: TargetFile = request.node.getparent(TargetFile)
    return file


def _review_file(request: pytest.FixtureRequest, outline: ReviewRequest) -> dict[str, Verdict]:
    """Return the review verdicts of the item's file, by label. One model call serves all of its items."""
    file, item_runner = _get_target_file(request), request.config.stash[ITEM_RUNNER]
    if not file.review_result:
        airlock = request.getfixturevalue("upkeep_airlock")
        deferral_reason = item_runner.recorder.get_deferral_reason()
        failure = CallDeferredError(deferral_reason) if deferral_reason else UpkeepError("The review was interrupted.")
        file.review_result = build_incomplete_result(outline, failure)
        if not deferral_reason:
            review_request = structs.replace(
                item_runner.recorder.begin_review(file.job.target.path), target=outline.target
            )
            reviewer = Reviewer(
                airlock,
                item_runner.validation_runner,
                Path(item_runner.plan.root),
                Path(item_runner.plan.copy_directory),
            )
            result = reviewer.review_file(review_request)
            item_runner.recorder.record_review(result)
            file.review_result = result
    return {verdict.label: verdict for verdict in file.review_result.verdicts}
