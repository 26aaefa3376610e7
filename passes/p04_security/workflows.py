"""GitHub Actions workflows that run an outsider's text or code with the repository's token."""

import re

from pytest_upkeep.analysis.taint.workflows import (
    EXPRESSION,
    find_untrusted_contexts,
    get_entries,
    get_items,
    get_text,
    iter_jobs,
    parse_workflow,
)
from pytest_upkeep.api import Hit, Hits, Source

from .definition import PASS

_PULL_REQUEST_REF = r"pull_request\.(head\.(sha|ref)|merge_commit_sha)|github\.head_ref|refs/pull/"
_EXAMPLE_PATH = ".github/workflows/triage.yml"
_EXAMPLE_JOB = "on: {}\njobs:\n  triage:\n    runs-on: ubuntu-latest\n    steps:\n"
_EXAMPLE_BUILD = (
    "      - uses: actions/checkout@v4\n        with:\n          ref: ${{ github.event.pull_request.head.sha }}\n"
    "      - run: make\n"
)


@PASS.rule(
    Source,
    name="workflow-injection",
    severity="high",
    cwe=78,
    why="The value is substituted before the script runs, so an outsider's text runs with the job's token.",
    remedy='Put the value in `env:`, and use it in the script as `"$NAME"`.',
    bad={_EXAMPLE_PATH: _EXAMPLE_JOB.format("issues") + '      - run: echo "${{ github.event.issue.title }}"\n'},
    good={
        _EXAMPLE_PATH: _EXAMPLE_JOB.format("issues")
        + '      - run: echo "$TITLE"\n        env:\n          TITLE: ${{ github.event.issue.title }}\n'
    },
)
def check_workflow_injection(source: Source) -> Hits:
    """An expression in a step's `run` or `script` may evaluate to a title, body, branch name or commit message:
    directly, through `||`, `&&`, `format`, `join` or `toJSON`, or through the `env` context."""
    if source.language != "yaml" or not any(
        find_untrusted_contexts(match[1]) for _, match in source.matches(EXPRESSION)
    ):
        return
    root = parse_workflow(source)
    for job in iter_jobs(root):
        for step in map(get_entries, get_items(job.get("steps"))):
            variables = get_entries(get_entries(root).get("env")) | get_entries(job.get("env"))
            variables |= get_entries(step.get("env"))
            untrusted_variables = {
                f"env.{name}"
                for name, value in variables.items()
                if any(map(find_untrusted_contexts, re.findall(EXPRESSION, get_text(value))))
            }
            script = step.get("run") or get_entries(step.get("with")).get("script")
            if not script:
                continue
            for match in re.compile(EXPRESSION).finditer(source.text, script.start_mark.index, script.end_mark.index):
                for context in find_untrusted_contexts(match[1], untrusted_variables):
                    yield Hit(source.get_line_number(match.start()), f"`{context}` is substituted into a script")


@PASS.rule(
    Source,
    name="untrusted-checkout",
    severity="high",
    cwe=829,
    why="Under `pull_request_target` the job has the repository's secrets, and the checked-out code can read them.",
    remedy="Build pull requests under `pull_request`, which has no secrets.",
    bad={_EXAMPLE_PATH: _EXAMPLE_JOB.format("pull_request_target") + _EXAMPLE_BUILD},
    good={_EXAMPLE_PATH: _EXAMPLE_JOB.format("pull_request") + _EXAMPLE_BUILD},
)
def check_untrusted_checkout(source: Source) -> Hits:
    """A `pull_request_target` job checks out the pull request and then runs a script or a local action. It is a
    hardening finding if the job has an `if`, `needs` or `environment`, which may require approval."""
    root = parse_workflow(source) if source.has("pull_request_target") else None
    triggers = get_entries(root).get("on")
    if "pull_request_target" not in (get_text(triggers), *get_entries(triggers), *map(get_text, get_items(triggers))):
        return
    for job in iter_jobs(root):
        steps = [get_entries(step) for step in get_items(job.get("steps"))]
        for index, step in enumerate(steps):
            ref = get_entries(step.get("with")).get("ref")
            if not ref or not re.search(_PULL_REQUEST_REF, get_text(ref)):
                continue
            if any("run" in later or get_text(later.get("uses")).startswith("./") for later in steps[index + 1 :]):
                is_gated = "if" in step or job.keys() & {"if", "needs", "environment"}
                message = "The pull request's code is checked out in a privileged job"
                yield Hit(ref.start_mark.line + 1, message, category="hardening" if is_gated else None)
