"""Recording the end of a run, and building the `Run` that the reports render."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import structs

from ..host.git import Git
from ..host.ledger.audit_queries import count_failing_findings
from ..host.paths import escape_path
from ..records import Run, RunScope, RunSummary, Spend, Verdict
from .run_state import RunState


def build_run_summary(git: Git, run_state: RunState) -> RunSummary:
    """Return the summary of a run that is still in progress."""
    return RunSummary(run_state.run_id, run_state.command, run_state.started, run_state.revision or git.head)


def record_run(
    git: Git,
    run_state: RunState,
    verdicts: Sequence[Verdict],
    *,
    spend: Spend | None = None,
    idle: bool = False,
    interrupted: bool = False,
    notices: Iterable[str] = (),
    scope: RunScope | None = None,
    shard: str = "",
) -> Run:
    """Save the finished run in the ledger. An `idle` run changed nothing, and replaces the previous idle run."""
    ledger = run_state.ledger
    completed_shard = ""
    if scope and not interrupted:
        default_shard = "" if scope.is_narrowed else "1/1"
        completed_shard = shard or default_shard
    summary = structs.replace(
        build_run_summary(git, run_state),
        status="interrupted" if interrupted else "finished",
        seconds=round(time.time() - run_state.started, 2),
        counts=dict(Counter(verdict.outcome for verdict in verdicts)),
        open_findings=count_failing_findings(ledger),
        spend=spend or Spend(),
        shard=completed_shard,
    )
    ledger.save_run(summary, is_idle=idle and not shard)  # a merged report needs the run of every shard
    all_notices = [*run_state.notices, *notices]
    return Run(summary, escape_path(git.root.name), list(verdicts), ledger.list_runs("audit"), all_notices, scope=scope)
