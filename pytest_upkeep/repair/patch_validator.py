"""Validate a patch in an exact copy of the tree: rules, reproducers and validation commands."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass

from ..airlock.sandbox.check_failures import CheckFailure
from ..airlock.sandbox.tree_copy import TreeCopy
from ..airlock.sandbox.validation_runner import ValidationRunner
from ..errors import UpkeepError
from ..host.git import Git
from ..records import Finding
from ..settings import Settings
from .patch import Patch
from .preflight import UnusableCheckError, can_task_resolve
from .recheck import Rechecker
from .task import Task

type CheckResultsByCommit = dict[str, CheckFailure | None]  # None if the command passed


@dataclass(frozen=True)
class PatchValidator:
    """Validates patches to the tree `git`. `base_results` caches each command's results on the unpatched tree."""

    settings: Settings
    git: Git
    runner: ValidationRunner
    rechecker: Rechecker
    acquire_exact_copy: Callable[[], AbstractContextManager[TreeCopy]]
    base_results: dict[str, CheckResultsByCommit]

    def get_check_commands(self, task: Task) -> tuple[str, ...]:
        """Return the distinct, non-blank validation commands of the settings and of `task`."""
        commands = (*self.settings.check, *task.checks)
        return tuple(dict.fromkeys(command for command in commands if command.strip()))

    def validate_patch(
        self, task: Task, patch: Patch, review_patch: Callable[[TreeCopy], Iterable[str]] | None = None
    ) -> list[str]:
        """Return the validation failures of `patch`. If there are none, `review_patch` runs on the patched copy."""
        if task.findings and not patch:
            return ["Nothing was changed, so the findings remain."]
        if not patch:
            return [failure.message for failure in self._get_base_failures(self.get_check_commands(task)).values()]
        with self.acquire_exact_copy() as copy, ThreadPoolExecutor(1) as executor:
            for change in patch:
                copy.write_file(change.path, change.after, executable=change.executable)
            # This thread only waits for subprocesses, so the rules run concurrently.
            rule_failures = executor.submit(self.rechecker.check_patch, task, patch, copy.directory)
            command_failures = self._run_with_setup(
                copy, lambda: [*self._run_reproducers(task, copy), *self._run_checks(task, patch, copy)]
            )
            failures = rule_failures.result() + command_failures
            if review_patch and not failures:
                return list(review_patch(copy))
        return failures

    def find_passing_reproducers(self, task: Task) -> list[Finding]:
        """Return the findings of `task` whose reproducers pass on the unpatched tree, and so cannot validate a fix."""
        findings = [finding for finding in task.findings if finding.reproducer]
        if not findings:
            return []
        with self.acquire_exact_copy() as copy:
            return [finding for finding in findings if self._passes_reproducer(copy, finding)]

    def require_usable_checks(self, task: Task) -> None:
        """Raise `UnusableCheckError` if a check's result on the unpatched tree shows that it cannot validate `task`."""
        commands = self.get_check_commands(task)
        if not task.requires_passing_checks:
            commands = tuple(command for command in commands if not self._has_started(command))
        for command, failure in self._get_base_failures(commands).items():
            if not can_task_resolve(task, command, failure, self.git.list_files()):
                raise UnusableCheckError(failure)

    def require_working_setup(self) -> None:
        """Raise if a `setup` or `cleanup` command fails on the unpatched tree. Call this before any model call."""
        if not (self.settings.setup or self.settings.cleanup):
            return
        with self.acquire_exact_copy() as copy:
            if failures := self._run_with_setup(copy, list):
                raise UpkeepError(f"Fix the settings `setup` and `cleanup`, which have no network. {failures[0]}")

    def _has_started(self, command: str) -> bool:
        """Return whether `command` has passed, or failed as a test does, on any unpatched tree of this run."""
        results = self.base_results.get(command, {}).values()
        return any(failure is None or failure.cause == "failure" for failure in results)

    def _get_base_failures(self, commands: Sequence[str]) -> dict[str, CheckFailure]:
        """Return the failures of `commands` on the unpatched tree, by command. Each runs at most once per commit."""
        commit = self.git.head
        pending = [command for command in commands if commit not in self.base_results.get(command, {})]
        if pending:
            for command, failure in self._run_unpatched(pending).items():
                self.base_results.setdefault(command, {})[commit] = failure
        results = {command: self.base_results[command][commit] for command in commands}
        return {command: failure for command, failure in results.items() if failure}

    def _run_unpatched(self, commands: Sequence[str]) -> Mapping[str, CheckFailure | None]:
        results: dict[str, CheckFailure | None] = {}
        with self.acquire_exact_copy() as copy:

            def record_results() -> list[str]:
                results.update({command: self.runner.run_check(copy.directory, command) for command in commands})
                return []

            if setup_failures := self._run_with_setup(copy, record_results):
                return dict.fromkeys(commands, CheckFailure(setup_failures[0], "setup"))
        return results

    def _run_with_setup(self, copy: TreeCopy, run_body: Callable[[], list[str]]) -> list[str]:
        """Run `setup`, `run_body` and `cleanup`, and return their failures. `cleanup` runs even if `setup` fails."""
        setup_failure = next(self._run_commands(copy, self.settings.setup), None)
        failures = [setup_failure] if setup_failure else run_body()
        return [*failures, *self._run_commands(copy, self.settings.cleanup)]

    def _run_commands(self, copy: TreeCopy, commands: Iterable[str]) -> Iterator[str]:
        """Run `commands` lazily, and yield the message of each that fails."""
        for command in commands:
            if failure := self.runner.run_check(copy.directory, command):
                yield failure.message

    def _passes_reproducer(self, copy: TreeCopy, finding: Finding) -> bool:
        return self.runner.run_reproducer(copy.directory, finding.reproducer) == "green"

    def _run_reproducers(self, task: Task, copy: TreeCopy) -> Iterator[str]:
        for finding in task.findings:
            if finding.reproducer and not self._passes_reproducer(copy, finding):
                yield f"The reproducer of {finding.rule} at {finding.path}:{finding.line} still fails."

    def _run_checks(self, task: Task, patch: Patch, copy: TreeCopy) -> Iterator[str]:
        for command in self.get_check_commands(task):
            yield from self._run_commands(copy, [command])
            rewritten_paths = [change.path for change in patch if copy.read_file(change.path) != change.after]
            if rewritten_paths:
                yield f"`{command}` rewrites {', '.join(rewritten_paths)}, so it did not test this patch."
                return
