"""`upkeep ask`: answer a question about a run, from another process."""

from collections.abc import Mapping
from typing import Any

import msgspec

from ...airlock.sandbox.masked_files import mask_content
from ...audit.workspace import Workspace
from ...errors import UpkeepError
from ...host.secret_detection import mask_secrets
from ...repair.patch import format_masked_diff
from ..workflow import Workflow
from . import prompts
from .journal import RunDirectory, SupervisedRunStatus
from .launch import open_run_workspace
from .repositories import RunRepositories
from .session import build_planner_request, load_checkpoint


def answer_question(
    caller: Workspace,
    flags: Mapping[str, Any],
    run_directory: RunDirectory,
    status: SupervisedRunStatus,
    question: str,
) -> str:
    """Return the planner's answer to `question`, given a copy of the run's commits and its uncommitted patch."""
    journal = run_directory.read_journal()
    with open_run_workspace(caller.settings, caller.root, {**flags, "report": ""}, journal, "ask") as workspace:
        workflow = Workflow(workspace)
        if not workflow.check_gates():
            raise UpkeepError(" ".join(verdict.reason for verdict in workflow.verdicts if verdict.reason))
        if workspace.settings.dry_run:
            return "A dry run asks no model."
        patch = load_checkpoint(journal, status.stage).patch
        messages = list(run_directory.read_messages().values())
        run_json = msgspec.json.encode({"objective": journal.text, "run": status, "the maintainer said": messages})
        material = f"{run_json.decode()}\n{format_masked_diff(patch)}"
        context = workflow.create_repair_context(RunRepositories(workspace.run_state, journal.tips).get_clone())
        prompt = prompts.build_planner_prompt(prompts.ANSWER_QUESTION.format(question), context.guidance, material)
        with context.acquire_copy() as copy:
            for change in patch:
                content = mask_content(change.after, change.path) if change.after else change.after
                copy.write_file(change.path, content, executable=change.executable)
            reply = context.airlock.ask(build_planner_request(prompt, "ask", copy), copy.directory)
    return mask_secrets(reply.summary)
