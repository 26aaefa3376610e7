"""Runs a recipe on a pull request. Interrupted or repeated runs still produce one comment and at most one push."""

from contextlib import suppress

from msgspec import Struct, field, structs

from ...airlock.routes import get_routes
from ...errors import UpkeepError
from ...host.github.client import GitHubClient
from ...host.github.models import PullRequest
from ...host.github.remote import PushConflictError
from ...host.github.text import sanitize_line
from ...host.paths import compute_digest
from ...records import Event, Verdict
from ...text_formatting import format_count
from ..github import markdown
from ..github.commit_store import CommitStore
from ..guides import read_guides
from ..specialist_review import mark_reported
from ..workflow import Workflow
from .changes import PullRequestChanges, find_changed_paths
from .eligibility import PullRequestPermissions, get_refusal_reason
from .recipes import RECIPES, PullRequestJob
from .review_context import build_review_context

PULL_REQUEST_RESULTS = "visit"  # the ledger entry kind, keyed by recipe, pull request number and --repair


class PullRequestResult(Struct, frozen=True):
    """The result of a recipe. It is saved before anything is pushed or the summary is posted."""

    base: str
    head: str
    tip: str  # the recipe's last commit, or `head` if it made none
    cache_key: str = field(name="key")  # a digest of the other inputs; empty if another run could do better
    summary: str = field(name="account")
    verdicts: list[Verdict]
    is_published: bool = field(name="delivered", default=False)
    version: int = 1

    @property
    def has_commits(self) -> bool:
        return self.tip != self.head


class PullRequestRunner:
    """Runs the recipe named `recipe` on `pull`, or reuses an earlier result, and publishes the result."""

    def __init__(
        self,
        workflow: Workflow,
        github: GitHubClient,
        pull: PullRequest,
        recipe: str,
        permissions: PullRequestPermissions,
    ) -> None:
        workspace = workflow.workspace
        self._workflow = workflow
        self._github = github
        self._pull = pull
        self._recipe = recipe
        self._permissions = permissions
        self._git = workspace.git
        self._settings = workspace.settings
        self._run_state = workspace.run_state
        self._job_name = f"{recipe}-{pull.number}"
        self._ledger_key = f"{self._job_name} {'repair' if permissions.repair else 'observe'}"
        self._storage_name = f"pulls/{self._job_name}"
        self._commit_store = CommitStore(workspace.settings, workspace.git, workspace.run_state, github.remote)

    def run(self) -> None:
        pull = self._pull
        previous = self._run_state.ledger.get_entry(PULL_REQUEST_RESULTS, self._ledger_key, PullRequestResult)
        # This command's own push triggers CI and webhooks, which must not restart the recipe.
        is_own_push = previous and previous.has_commits and previous.tip == pull.head.sha
        if previous and is_own_push and (previous.cache_key or not previous.is_published):
            self._reuse_result(previous)
            return
        if reason := get_refusal_reason(pull, self._github, self._settings, self._permissions):
            self._workflow.record_stage("admission", "failed", f"Pull request {pull.number} is refused. {reason}")
            return
        self._workflow.record_stage("admission", "passed", f"Base {pull.base.sha}, head {pull.head.sha}.")
        review_context = build_review_context(pull, self._github, self._settings)
        cache_key = self._compute_cache_key(review_context)
        if previous and self._can_reuse_result(previous, cache_key):
            self._reuse_result(previous)
            return
        self._github.remote.fetch_commits(pull.head.sha)
        _, changed_paths = find_changed_paths(self._git, pull)
        if self._settings.dry_run:
            subject = f"{pull.html_url} ({format_count(len(changed_paths), 'changed file')} at {pull.head.sha[:10]})"
            push_clause = f", push the verified commits to {pull.head.ref}," if self._permissions.repair else ""
            self._run_state.notices.append(f"Would {self._recipe} {subject}{push_clause} and comment.")
            return
        self._publish_result(self._run_recipe(review_context, cache_key))

    def _compute_cache_key(self, review_context: str) -> str:
        workflow, settings = self._workflow, self._settings
        route_fingerprints = [
            get_routes(settings, workflow.airlock.backends, role)[0].fingerprint
            for role in ("review", "verify", "edit", "judge")
        ]
        return compute_digest(
            self._pull.base.sha,
            review_context,
            workflow.create_repair_context(self._git).guidance,
            repr(structs.replace(settings, report="", show=0, notes=False, dry_run=False)),
            workflow.pass_registry.fingerprint,
            *route_fingerprints,
        )

    def _can_reuse_result(self, previous: PullRequestResult, cache_key: str) -> bool:
        """Return whether `previous` is still valid. Unpushed commits are valid for as long as the head is unchanged."""
        if previous.head != self._pull.head.sha:
            return False
        if previous.has_commits and not previous.is_published:
            return self._commit_store.restore_commit(self._storage_name, previous.tip, self._pull.head.ref)
        return previous.cache_key == cache_key

    def _run_recipe(self, review_context: str, cache_key: str) -> PullRequestResult:
        """Run the recipe, and save its commits and its result."""
        workflow = self._workflow
        base, head = self._pull.base.sha, self._pull.head.sha
        first_verdict_index = len(workflow.verdicts)
        guides = read_guides(workflow.workspace.configuration.root, self._settings)
        self._report_progress("Running the checks.")
        try:
            job = PullRequestJob(
                workflow,
                PullRequestChanges(workflow, self._pull),
                guides,
                review_context,
                cache_scope=self._job_name,
                may_repair=self._permissions.repair,
                report_progress=self._report_progress,
            )
            job.create_repair_context().require_working_setup()
            summary = RECIPES[self._recipe](job)
        except UpkeepError, OSError, KeyboardInterrupt:
            with suppress(UpkeepError):
                self._post_comment(base, head, f"Stopped. {markdown.SEE_OUTPUT}")
            raise
        tip = job.changes.clone.head
        if tip != head:
            self._commit_store.save_commits(self._storage_name, tip, head)
        verdicts = workflow.verdicts[first_verdict_index:]
        result = PullRequestResult(base, head, tip, cache_key if job.is_final else "", summary, verdicts)
        self._save_result(result)
        return result

    def _save_result(self, result: PullRequestResult) -> None:
        self._run_state.ledger.save_entry(PULL_REQUEST_RESULTS, self._ledger_key, result)

    def _reuse_result(self, result: PullRequestResult) -> None:
        self._run_state.notices.append(f"Reused an earlier run's result for {result.head[:10]}, with no model call.")
        self._workflow.verdicts += result.verdicts
        if not self._settings.dry_run:
            self._publish_result(result)

    def _publish_result(self, result: PullRequestResult) -> None:
        """Push the commits of `result`, if any, and post its summary."""
        current_pull = self._github.get_pull_request(self._pull.number)
        try:
            self._push_commits(result, current_pull)
        except UpkeepError as error:
            self._report_push_failure(result, current_pull, error)
            return
        push_notice = ""
        if result.has_commits:
            push_notice = f"The verified commits were pushed, ending at {result.tip}."
            self._workflow.record_stage("push", "passed", push_notice)
            self._run_state.notices.append(push_notice)
            self._commit_store.delete_commits(self._storage_name)
        url = self._post_comment(result.base, result.head, markdown.join_paragraphs(push_notice, result.summary))
        reported_verdicts = [
            structs.replace(verdict, findings=tuple(map(mark_reported, verdict.findings)))
            for verdict in result.verdicts
        ]
        self._save_result(structs.replace(result, verdicts=reported_verdicts, is_published=True))
        if not result.is_published:
            self._workflow.has_acted = True
        self._workflow.record_stage("comment", "passed", url)
        self._run_state.notices.append(f"The summary is at {url}")

    def _push_commits(self, result: PullRequestResult, current_pull: PullRequest) -> None:
        """Push any unpushed commits. Raise `PushConflictError` if someone else moved the branch, even without any."""
        head = current_pull.head
        if head.sha not in (result.head, result.tip) or self._is_push_reverted(result, current_pull):
            raise PushConflictError(f"A concurrent push changed the branch {head.ref}, and was not overwritten.")
        if result.is_published or head.sha == result.tip:
            return
        if current_pull.state != "open":
            raise UpkeepError("The pull request was closed during the run.")
        self._github.remote.push_commit(result.tip, head.ref, lease=result.head)

    def _is_push_reverted(self, result: PullRequestResult, current_pull: PullRequest) -> bool:
        """Return whether the branch was reset after the push. The API's head can be stale, so git confirms it."""
        if not (result.is_published and result.has_commits and current_pull.head.sha == result.head):
            return False
        return self._github.remote.resolve_ref(f"refs/heads/{current_pull.head.ref}") != result.tip

    def _report_push_failure(self, result: PullRequestResult, current_pull: PullRequest, error: UpkeepError) -> None:
        reason = str(error)
        if result.has_commits:
            reason += f" The verified changes are saved as commit {result.tip[:12]}."
        self._workflow.record_stage("push" if result.has_commits else "head", "failed", reason)
        if isinstance(error, PushConflictError):
            warning = sanitize_line(str(error))
        else:
            self._workflow.emit_event(Event("blocker", reason, self._recipe, current_pull.html_url))
            warning = f"The push failed. {markdown.SEE_OUTPUT}"
        if result.has_commits:
            warning += " The changes described below are not on the branch."
        self._post_comment(result.base, result.head, markdown.join_paragraphs(f"**{warning}**", result.summary))

    def _report_progress(self, message: str) -> None:
        self._workflow.emit_event(Event("progress", message, self._recipe))
        with suppress(UpkeepError):  # progress comments are best-effort; only the summary is required
            self._post_comment(self._pull.base.sha, self._pull.head.sha, f"In progress. {message}")

    def _post_comment(self, base: str, head: str, body: str) -> str:
        """Create or update the recipe's comment, and return its URL."""
        heading = f"## upkeep {self._recipe}\n\nHead {head}, against base {base}."
        return self._github.upsert_comment(self._pull.number, f"pr {self._recipe}", f"{heading}\n\n{body}").html_url
