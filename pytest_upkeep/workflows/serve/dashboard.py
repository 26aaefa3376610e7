"""The dashboard: the jobs, and each repository's supervised run, spend, quota and report."""

import os
import threading
import time
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from ...airlock.budget.limiter import MODEL_USAGE_KIND, ModelUsage
from ...audit.run_state import LEDGER_FILE
from ...errors import UpkeepError
from ...host.ledger.store import Ledger
from ...host.paths import compute_digest
from ...records import Spend
from ...report import html
from ..supervised import control
from ..supervised.journal import SupervisedRunStatus
from .context import ServedRepository, ServerContext

MAX_LISTED_JOBS = 10  # applies to waiting jobs and to finished jobs separately
SECONDS_PER_DAY = 24 * 3600


@dataclass
class RepositoryStatus:
    """What the dashboard shows for one repository. `report_version` changes whenever its report would."""

    run_status: SupervisedRunStatus | None = None
    model_usage: dict[str, ModelUsage] = field(default_factory=dict)
    daily_spend: Spend = field(default_factory=Spend)
    report_version: str = ""
    error: str = ""


def get_repository_status(state_directory: Path) -> RepositoryStatus:
    """Read a repository's status. If that fails, the result is partial and has an `error`."""
    status = RepositoryStatus()
    ledger_path = state_directory / LEDGER_FILE
    try:
        status.run_status = control.get_run_status(state_directory)
        if os.path.exists(ledger_path):
            with closing(Ledger(ledger_path)) as ledger:
                status.model_usage = ledger.get_entries(MODEL_USAGE_KIND, ModelUsage)
                status.daily_spend = _sum_daily_spend(ledger)
                status.report_version = _get_report_version(ledger)
    except (UpkeepError, OSError) as error:
        status.error = str(error)
    return status


def _sum_daily_spend(ledger: Ledger) -> Spend:
    cutoff = time.time() - SECONDS_PER_DAY
    return sum((run.spend for run in ledger.list_runs(limit=500) if run.started > cutoff), Spend())


def _get_report_version(ledger: Ledger) -> str:
    """Return a digest of the state that the report shows, or "" if there has been no audit."""
    audits = ledger.list_runs("audit", 1)
    if not audits:
        return ""
    last_audit = audits[0]
    if last_audit.status == "running":  # ignore its findings, or the report would be regenerated for each file
        return compute_digest(last_audit.id)
    return compute_digest(last_audit.id, str(ledger.execute_sql("SELECT max(at) FROM findings")))


class Dashboard:
    """Renders the server's HTML pages. Generated reports are cached in `report_directory`."""

    def __init__(self, context: ServerContext, report_directory: Path) -> None:
        self._context = context
        self._report_directory = report_directory
        self._template = html.compile_template(html.read_asset("dashboard.html.j2", __package__))
        self._assets = {
            "style": html.read_asset("page.css") + html.read_asset("dashboard.css", __package__),
            "script": html.read_asset("dashboard.js", __package__),
        }
        self._report_versions: dict[str, str] = {}
        self._report_lock = threading.Lock()

    def render_sign_in(self, *, is_token_rejected: bool) -> str:
        return self._template.render(self._assets, repository=None, is_token_rejected=is_token_rejected)

    def render_status(self, repository: ServedRepository) -> str:
        context = self._context
        return self._template.render(
            self._assets,
            repository=repository,
            repositories=context.repositories,
            status=get_repository_status(repository.state_directory),
            jobs=context.queue.list_jobs(MAX_LISTED_JOBS),
            waiting_count=context.queue.count_jobs("waiting"),
            progress=dict(context.progress),
            mask_secrets=context.mask_secrets,
            now=time.time(),
        )

    def render_report(self, repository: ServedRepository) -> bytes:
        """Return the HTML report. A subprocess generates it, so a large ledger costs the server no memory or CPU."""
        path = self._report_directory / repository.name / "index.html"
        with self._report_lock:
            version = get_repository_status(repository.state_directory).report_version
            if self._report_versions.get(repository.root) != version or not path.exists():
                path.unlink(missing_ok=True)
                arguments = ("ledger", "report", "--compact", "--", str(path.parent))
                _, output = self._context.run_upkeep(repository, *arguments)
                if not path.exists():
                    raise UpkeepError(output)
                self._report_versions[repository.root] = version
            return path.read_bytes()
