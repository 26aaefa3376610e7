"""The services that the repairs of one work tree share."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property

from ..airlock.client import Airlock
from ..airlock.review.reviewer import Reviewer
from ..airlock.sandbox.tree_copy import TreeCopy, acquire_copy
from ..airlock.sandbox.validation_runner import ValidationRunner
from ..audit.pass_registry import PassRegistry
from ..audit.workspace import Workspace
from ..host.git import Git
from ..host.ledger.store import Ledger
from ..records import Target
from . import policy
from .patch import Patch
from .patch_review import review_patched_files
from .patch_validator import CheckResultsByCommit, PatchValidator
from .recheck import Rechecker
from .task import Task

type BaseResults = dict[str, CheckResultsByCommit]  # by command


@dataclass
class RepairContext:
    """`git` is the tree to repair: the user's checkout, or a workflow's clone. Create a new context after it changes.

    Checks always run at the checkout's path and in its environment, whichever tree they test.
    """

    workspace: Workspace
    pass_registry: PassRegistry
    airlock: Airlock
    git: Git
    guidance: str = ""
    get_vetoes: Callable[[Task, Patch], Iterable[str]] = lambda task, patch: ()
    known_targets: Mapping[str, Target] | None = None  # the tree's files, if they are already discovered
    scan_cache: Ledger | None = None  # shared by consecutive contexts, so that each reuses the previous one's scans
    base_results: BaseResults = field(default_factory=dict)  # shared by the contexts of one run

    @cached_property
    def runner(self) -> ValidationRunner:
        return ValidationRunner(self.workspace.git, self.workspace.settings, lambda: self.airlock.on_tick())

    @cached_property
    def validator(self) -> PatchValidator:
        settings = self.workspace.settings
        rechecker = Rechecker(
            settings, self.git, self.workspace.run_state, self.pass_registry, self.known_targets, self.scan_cache
        )
        return PatchValidator(
            settings, self.git, self.runner, rechecker, lambda: self.acquire_copy(exact=True), self.base_results
        )

    def acquire_copy(self, *, exact: bool = False) -> AbstractContextManager[TreeCopy]:
        """Return an exclusive, synchronized copy of the tree. Its secrets are masked unless `exact` is true."""
        return acquire_copy(self.workspace.run_state.work_directory, self.git, self.workspace.settings, exact=exact)

    def find_violations(self, task: Task, patch: Patch) -> list[str]:
        """Return the reasons for which the policy or a veto hook rejects `patch`."""
        return [*policy.find_violations(task, patch, self.workspace.settings), *self.get_vetoes(task, patch)]

    def validate_patch(self, task: Task, patch: Patch, masked_copy: TreeCopy | None = None) -> list[str]:
        """Return the validation failures of `patch`. With the model's `masked_copy`, a new review is included."""
        if masked_copy is None:
            return self.validator.validate_patch(task, patch)

        def review_patch(exact_copy: TreeCopy) -> Iterable[str]:
            reviewer = Reviewer(self.airlock, self.runner, exact_copy.directory, masked_copy.directory)
            ledger = self.workspace.run_state.ledger
            return review_patched_files(reviewer, self.pass_registry, ledger, self.guidance, task.findings)

        return self.validator.validate_patch(task, patch, review_patch)

    def get_check_commands(self, task: Task) -> tuple[str, ...]:
        return self.validator.get_check_commands(task)

    def require_usable_checks(self, task: Task) -> None:
        self.validator.require_usable_checks(task)

    def require_working_setup(self) -> None:
        self.validator.require_working_setup()
