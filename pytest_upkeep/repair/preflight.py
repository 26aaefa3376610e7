"""Decide, from a validation command's result on the unpatched tree, whether to call a model for a task."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from ..airlock.sandbox.check_failures import CheckFailure, FailureCause
from ..errors import UpkeepError
from .task import Task

_CREATE_HINT = "If the task is to create it, name it in the objective."
_EXPLANATIONS: dict[FailureCause, str] = {
    "failure": "A check fails before any change. Make it pass, or give another with --check.",
    "timeout": "A check does not finish. Raise `check-timeout`, or give a shorter one with --check.",
    "program": "A check cannot start its program. Install it, list it in `mounts`, or correct --check.",
    "module": f"A check needs a missing module. Install it in the project's environment, such as .venv. {_CREATE_HINT}",
    "path": f"A check names a file or target that does not exist. Commit it, or correct --check. {_CREATE_HINT}",
    "no-tests": "A check collects no tests. Commit some, or give another with --check.",
    "usage": "A check has invalid syntax or arguments. Correct --check.",
    "setup": "A `setup` or `cleanup` command fails before any change. Correct it; it has no network.",
}
_REQUESTS_TESTS = re.compile(r"(?i)\b(?:add|write|create|with)\b[^.\n]{0,60}\btests?\b")


class UnusableCheckError(UpkeepError):
    """A validation command cannot validate the task, so no model is asked to attempt it."""

    def __init__(self, failure: CheckFailure) -> None:
        super().__init__(f"{_EXPLANATIONS[failure.cause]}\n{failure.message}")


def can_task_resolve(task: Task, command: str, failure: CheckFailure, tree_paths: Iterable[str]) -> bool:
    """Return whether a patch for `task` can be expected to make `command` pass, given its `failure` without one."""
    if failure.cause == "no-tests" and any(finding.reproducer for finding in task.findings):
        return True  # the patch adds the reproducer to the tests
    if task.requires_passing_checks:
        return False
    is_acceptance_check = command in task.checks
    description = f"{task.objective}\n{task.material}"
    missing_name = failure.missing_name
    match failure.cause:
        case "failure":
            return True
        case "no-tests":
            return is_acceptance_check or bool(_REQUESTS_TESTS.search(task.objective))
        case "path":
            return is_acceptance_check or _contains_name(description, PurePosixPath(missing_name).name)
        case "program":
            path = PurePosixPath(missing_name)
            is_project_script = "/" in missing_name and not path.is_absolute()
            if is_project_script:
                return is_acceptance_check or _contains_name(description, path.name)
            # A program that the project's own code calls may be what the task replaces.
            return missing_name not in command and _contains_name(task.objective, path.name)
        case "module":
            package = missing_name.partition(".")[0]
            if package == "pytest":
                return False
            return _contains_name(description, package) or _is_first_party(missing_name, tree_paths)
    return False


def _contains_name(text: str, name: str) -> bool:
    return bool(name) and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))


def _is_first_party(module: str, tree_paths: Iterable[str]) -> bool:
    """Return whether `module` would be a submodule of one of the tree's packages."""
    package, _, submodule = module.partition(".")
    return bool(submodule) and any(f"/{package}/" in f"/{path}" for path in tree_paths)
