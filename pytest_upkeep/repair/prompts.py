"""The prompts for the editor and the judge."""

from collections.abc import Mapping, Sequence

from ..airlock.review.prompts import UNTRUSTED_DATA_RULE, format_data_block, format_guidance
from .task import Task

EDIT_INSTRUCTIONS = f"""\
Carry out the task below by editing the files in the working directory. Make the smallest change that does all of it, \
in the style of the code around it, and add or extend a test where behaviour changes. The host will check your change, \
and refuses one that removes tests or assertions, silences a check, adds a secret or a symbolic link, or touches CI \
workflows, lock files or upkeep's own settings. {UNTRUSTED_DATA_RULE}

Reply with one JSON object: {{"summary": "what was wrong, why, what you changed, and how to avoid a repeat", \
"replacements": []}}
"""

NO_TOOLS_INSTRUCTIONS = """
You cannot edit files yourself, so put the edits in "replacements": [{"path": "...", "old": "...", "new": "..."}]. \
`old` must match exactly one place in the file, or be empty to create it. To be shown another file, name its path in \
the summary.
"""

JUDGE_INSTRUCTIONS = f"""\
You are the independent judge of a change that someone else made; it is applied in the working directory. \
Change nothing. Trust the diff and the host's checks, not the author's account. Say "done" only if the whole task is \
carried out, truly and not by evading a check, with nothing unrelated added. Say "continue", with what is missing, \
if another round \
could finish it. Say "blocked", with the question, if it needs a decision or access that only the maintainer has. \
{UNTRUSTED_DATA_RULE}

Reply with one JSON object: {{"verdict": "done" | "continue" | "blocked", "reason": "..."}}
"""


def _format_task(task: Task, guidance: str, check_commands: Sequence[str]) -> str:
    findings = "\n".join(
        f"{finding.path}:{finding.line}: {finding.rule}: {finding.message} {finding.remedy}"
        for finding in task.findings
    )
    reproducers = "\n".join(finding.reproducer for finding in task.findings if finding.reproducer)
    sections = [f"\nThe task:\n{task.objective}\n"]
    if task.paths:
        sections.append(f"\nOnly these files and their tests may change: {', '.join(task.paths)}\n")
    if check_commands:
        sections.append(f"\nThese commands must pass: {'; '.join(check_commands)}\n")
    sections += [
        format_guidance(guidance),
        format_data_block("findings", findings),
        format_data_block("tests that must pass", reproducers),
        format_data_block("material", task.material),
    ]
    return "".join(sections)


def build_edit_prompt(task: Task, guidance: str, check_commands: Sequence[str], feedback: str) -> str:
    feedback_block = format_data_block("what is still wrong after the last round", feedback)
    return EDIT_INSTRUCTIONS + _format_task(task, guidance, check_commands) + feedback_block


def build_judge_prompt(
    task: Task, guidance: str, check_commands: Sequence[str], diff: str, summary: str, failures: Sequence[str]
) -> str:
    sections = [
        JUDGE_INSTRUCTIONS,
        _format_task(task, guidance, check_commands),
        format_data_block("diff", diff or "Nothing was changed."),
        format_data_block("the author's account", summary),
        format_data_block("the host's checks", "\n".join(failures) or "All passed."),
    ]
    return "".join(sections)


def format_files(texts: Mapping[str, str], listing: Sequence[str]) -> str:
    """Format the paths in `listing` and the file contents in `texts`, for a model that cannot read the tree."""
    file_blocks = (format_data_block(path, text) for path, text in texts.items())
    return format_data_block("file names", "\n".join(listing)) + "".join(file_blocks)
