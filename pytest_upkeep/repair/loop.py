"""Edit, validate and judge in rounds, until the checks and the judge accept the patch or the loop must stop."""

import re
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from msgspec import structs

from ..airlock.client import CallDeferredError, ModelRequest
from ..airlock.replies import EditReply, JudgeReply
from ..airlock.sandbox.masked_files import EditMappingError
from ..airlock.sandbox.tree_copy import TreeCopy
from ..errors import UpkeepError
from ..sources import file_types
from . import prompts
from .context import RepairContext
from .patch import Change, Patch, format_masked_diff
from .task import RepairResult, Task
from .working_copy import WorkingCopy

MAX_LISTED_PATHS = 500
MAX_MENTIONED_FILES = 10


def run_repair(
    context: RepairContext,
    task: Task,
    get_user_guidance: Callable[[], str] = lambda: "",
    on_round: Callable[[RepairResult], None] = lambda result: None,
    on_edit: Callable[[RepairResult], None] = lambda result: None,
) -> RepairResult:
    """Perform `task` in a copy of the tree. Nothing outside the copy is modified.

    `get_user_guidance` is called before each model call. `on_round` receives the state after each round that does not
    finish the task; resume from it with `Task.start` and `Task.feedback`. `on_edit` receives the state between an edit
    and its validation; resume from it with `Task.unjudged`.
    """
    loop = None
    try:
        if findings := context.validator.find_passing_reproducers(task):
            locations = ", ".join(f"{finding.path}:{finding.line}" for finding in findings)
            reason = f"The reproducer for {locations} passes already, so it cannot validate a repair."
            return RepairResult("blocked", reason=reason)
        context.require_usable_checks(task)
        with context.acquire_copy() as copy:
            loop = _RepairLoop(context, task, WorkingCopy(copy, context.git, task.paths), get_user_guidance)
            while loop.state.rounds < context.workspace.settings.rounds:
                loop.run_round(on_edit)
                if loop.state.status != "exhausted":
                    break
                on_round(loop.state)
            return loop.state
    except (UpkeepError, OSError) as error:
        state = loop.state if loop else RepairResult("error", task.start)
        status = "deferred" if isinstance(error, CallDeferredError) else "error"
        return structs.replace(state, status=status, reason=str(error))


class _RepairLoop:
    """`state` is the result if the loop stops now, so its status is "exhausted" until a round finishes the task."""

    def __init__(
        self, context: RepairContext, task: Task, working_copy: WorkingCopy, get_user_guidance: Callable[[], str]
    ) -> None:
        self._context = context
        self._task = task
        self._working_copy = working_copy
        self._tree_copy = working_copy.tree_copy
        self._get_user_guidance = get_user_guidance
        self._check_commands = context.get_check_commands(task)
        self._previous_attempts: set[tuple[Patch, str]] = set()  # each patch, and the reason for its rejection
        self._target_path = task.paths[0] if task.paths else task.focus
        self._pass_ids = tuple(dict.fromkeys(finding.pass_id for finding in task.findings))
        self.state = RepairResult("exhausted", task.start, task.feedback)
        working_copy.apply_patch(task.start)

    def run_round(self, on_edit: Callable[[RepairResult], None]) -> None:
        previous = self.state
        if self._task.unjudged is not None and previous.rounds == 0:
            self._update_state(summary=self._task.unjudged, rounds=1)
            self._validate_and_judge()
            return
        reply = self._request_edit(previous)
        self._update_state(summary=reply.summary, rounds=previous.rounds + 1)
        patch, rejection = self._build_patch(reply)
        is_repeated = (patch, rejection) in self._previous_attempts
        self._previous_attempts.add((patch, rejection))
        if rejection:
            self._working_copy.reset_to_patch(previous.patch)
            status = "stalled" if is_repeated else "exhausted"
            self._update_state(status=status, reason=f"The change was refused and undone: {rejection}.")
        elif is_repeated:
            self._update_state(status="stalled", reason=f"No progress. {previous.reason}")
        else:
            self._update_state(patch=patch)
            on_edit(self.state)
            self._validate_and_judge()

    def _update_state(self, **fields: object) -> None:
        self.state = structs.replace(self.state, **fields)

    def _get_guidance(self) -> str:
        return "\n\n".join(filter(None, (self._context.guidance, self._get_user_guidance())))

    def _request_edit(self, previous: RepairResult) -> EditReply:
        prompt = prompts.build_edit_prompt(self._task, self._get_guidance(), self._check_commands, previous.reason)
        request = ModelRequest(
            "edit",
            prompt,
            EditReply,
            self._target_path,
            self._pass_ids,
            get_inline_context=self._format_tree,
            roll_back=lambda: self._working_copy.reset_to_patch(previous.patch),
        )
        return self._context.airlock.ask(request, self._tree_copy.directory)

    def _build_patch(self, reply: EditReply) -> tuple[Patch, str]:
        """Return the patch after `reply`, and the reason for its rejection, which is empty if it is allowed."""
        try:
            self._working_copy.apply_replacements(reply.replacements)
            patch = self._add_reproducers(self._working_copy.build_patch())
            return patch, "; ".join(self._context.find_violations(self._task, patch))
        except EditMappingError as error:
            return (), str(error)
        except OSError as error:
            return (), error.strerror or str(error)

    def _validate_and_judge(self) -> None:
        patch = self.state.patch
        failures = self._context.validate_patch(self._task, patch, self._tree_copy)
        diff = format_masked_diff(patch)
        prompt = prompts.build_judge_prompt(
            self._task, self._get_guidance(), self._check_commands, diff, self.state.summary, failures
        )
        request = ModelRequest("judge", prompt, JudgeReply, self._target_path, self._pass_ids)
        reply = self._context.airlock.ask(request, self._tree_copy.directory)
        if reply.verdict == "done" and not failures:
            self._update_state(status="done" if self._check_commands else "unvalidated", reason=reply.reason)
        elif reply.verdict == "blocked":
            self._update_state(status="blocked", reason=reply.reason)
        else:
            if reply.verdict == "continue":
                failures.append(f"The judge: {reply.reason}")
            self._update_state(reason="\n".join(failures))

    def _add_reproducers(self, patch: Patch) -> Patch:
        """Add each reproducer to `patch` as a test file. The agent may edit that file, but the original must pass."""
        for finding in self._task.findings:
            if not finding.reproducer:
                continue
            stem = re.sub(r"\W", "_", PurePosixPath(finding.path).stem)
            path = f"{self._find_test_directory()}/test_{stem}_{finding.id}.py"
            if path not in self._tree_copy and all(change.path != path for change in patch):
                content = finding.reproducer.encode()
                self._tree_copy.write_file(path, content)
                patch += (Change(path, None, content),)
        return tuple(sorted(patch, key=lambda change: change.path))

    def _find_test_directory(self) -> str:
        """Return the least nested directory that contains a test file, or else `tests`."""
        test_paths = [
            path for path in self._tree_copy if "/test_" in path and file_types.detect_role(path, "python") == "test"
        ]
        if not test_paths:
            return "tests"
        return min(test_paths, key=_get_depth_key).rpartition("/")[0]

    def _format_tree(self) -> str:
        """Return the task's files, the changed files and the mentioned files, for a model without tools."""
        state, task = self.state, self._task
        text = f"{task.objective} {task.material} {state.summary} {state.reason}"
        paths = [*task.paths, *(change.path for change in state.patch)]
        return prompts.NO_TOOLS_INSTRUCTIONS + format_tree(self._tree_copy, text, paths, include_listing=not task.paths)


def format_tree(copy: TreeCopy, text: str, paths: Sequence[str] = (), *, include_listing: bool = True) -> str:
    """Format `paths` and the first files that `text` mentions, for a model that cannot read `copy`."""
    words = dict.fromkeys(re.findall(r"[\w./-]*\w", text))
    mentioned_paths = [word for word in words if word in copy][:MAX_MENTIONED_FILES]
    texts = {}
    for path in (*paths, *mentioned_paths):
        content = copy.read_file(path)
        if content is not None:
            texts[path] = content.decode(errors="replace")
    listing = sorted(copy, key=_get_depth_key)[:MAX_LISTED_PATHS] if include_listing else []
    return prompts.format_files(texts, listing)


def _get_depth_key(path: str) -> tuple[int, str]:
    return path.count("/"), path
