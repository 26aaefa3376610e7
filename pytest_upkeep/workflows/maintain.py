"""`upkeep maintain`: five specialists review one slice, and the file with the most severe finding is repaired."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ..airlock.call_service import RejectedFinding
from ..audit.runner import Audit
from ..host.github.client import GitHubClient
from ..host.github.text import redact_text, sanitize_line, sanitize_markdown
from ..records import Event, Finding, Verdict
from ..repair.context import RepairContext
from ..repair.fixing import OBJECTIVE
from ..repair.loop import run_repair
from ..repair.patch import format_masked_diff
from ..repair.task import RepairResult, Task
from ..report.disclosure import is_ci
from ..report.text import format_location, format_single_line
from ..text_formatting import format_count
from .clone import Clone, acquire_clone
from .github import markdown
from .github.disclosure_policy import may_publish
from .github.publishing import PendingPullRequest, PullRequestPublisher
from .guides import read_guides
from .rotation import MANUAL_CYCLE, WORKFLOW_NAME, ScheduledSlice, SliceRotation, build_slices, parse_scheduled_slice
from .specialist_review import MAINTENANCE_SPECIALISTS, SpecialistResult, SpecialistReview, sort_by_severity
from .workflow import Workflow

MAX_FEEDBACK_LENGTH = 10_000  # characters of maintainer comments in a retry's prompt


class MaintenanceRunner:
    """Reviews the next slice, or the one in the `slice` setting, and opens at most one pull request."""

    def __init__(self, workflow: Workflow, github: GitHubClient) -> None:
        workspace = workflow.workspace
        self._workflow = workflow
        self._github = github
        self._settings = workspace.settings
        self._run_state = workspace.run_state
        self._notices = workspace.run_state.notices
        self._publisher = PullRequestPublisher(workspace.settings, workspace.git, workspace.run_state, github)
        self._guides = read_guides(workspace.configuration.root, workspace.settings)

    def run(self) -> None:
        if self._publish_pending() or self._skip_if_pull_request_open(self._settings.slice):
            return
        workspace = self._workflow.workspace
        commit = self._github.remote.fetch_branch(self._github.repository.default_branch)
        self._run_state.revision = commit
        with acquire_clone(self._run_state.work_directory, workspace.git, commit) as clone:
            slices = build_slices(workspace.with_tree(clone.git))
            if self._settings.slice:
                rotation = None
                scheduled = ScheduledSlice(MANUAL_CYCLE, self._settings.slice)
            else:
                rotation = SliceRotation(self._run_state, slices)
                rotation.sync_with_github(self._github)
                scheduled = rotation.current_slice
            paths = slices.list_files(scheduled.slice)
            if self._settings.dry_run:
                file_count = format_count(len(paths), "file")
                review_count = len(paths) * len(MAINTENANCE_SPECIALISTS)
                self._notices.append(f"Would review {_format_slice(scheduled)} at {commit[:10]}: {file_count}.")
                self._notices.append(f"That takes up to {review_count:,} reviews, then at most one change.")
            elif rotation is None or not self._skip_if_pull_request_open(scheduled.slice):
                self._maintain_slice(clone, scheduled, paths, rotation)

    def _may_publish(self, finding: Finding | RejectedFinding) -> bool:
        return may_publish(finding, self._settings)

    def _publish_pending(self) -> bool:
        """Publish the pull requests that earlier runs could not, and return whether there were any."""
        pending_pulls = self._publisher.list_pending(f"{WORKFLOW_NAME} ")
        for pending in pending_pulls:
            if self._settings.dry_run:
                self._notices.append(f"Would publish the verified commit {pending.commit[:12]}.")
            else:
                self._publish(pending)
        return bool(pending_pulls)

    def _skip_if_pull_request_open(self, slice_id: str) -> bool:
        """Return whether `slice_id` has an open pull request, and record it. An empty `slice_id` means the rotation.

        The rotation has at most one open pull request, and so has each slice.
        """
        for pull in self._github.list_pull_requests("open"):
            scheduled = parse_scheduled_slice(pull, self._github)
            if not scheduled:
                continue
            is_blocking = scheduled.slice == slice_id if slice_id else scheduled.cycle != MANUAL_CYCLE
            if is_blocking:
                message = f"Nothing to do until {pull.html_url}, for the slice {scheduled.slice}, is merged or closed."
                self._record_success("pull-request", message)
                return True
        return False

    def _maintain_slice(
        self, clone: Clone, scheduled: ScheduledSlice, paths: list[str], rotation: SliceRotation | None
    ) -> None:
        workflow = self._workflow
        context = workflow.create_repair_context(clone.git)
        context.require_working_setup()
        workflow.emit_event(Event("progress", f"Reviewing {_format_slice(scheduled)}.", WORKFLOW_NAME))
        audit = Audit(workflow.workspace.with_tree(clone.git), workflow.pass_registry)
        reviewer = SpecialistReview(context, audit, MAINTENANCE_SPECIALISTS, self._guides, WORKFLOW_NAME)
        results = reviewer.review_files(paths, [verdict for path in paths for verdict in audit.get_verdicts(path)])

        if incomplete_verdicts := [verdict for result in results for verdict in result.incomplete_verdicts]:
            self._record_results(results)
            self._record_incomplete_review(scheduled, incomplete_verdicts)
            return
        failing_findings = _get_failing_findings(results)
        repairable_findings = [
            finding
            for finding in failing_findings
            if self._may_publish(finding) and not reviewer.get_skip_reason(finding.path)
        ]
        if not repairable_findings:
            self._record_results(results)
            status = "has only findings that need a manual fix" if failing_findings else "is clean"
            rotation_notice = rotation.advance() if rotation else ""
            self._record_success("slice", f"The slice {scheduled.slice} {status}. {rotation_notice}".strip())
            return
        if not context.get_check_commands(Task("")):
            self._record_failure(results, "No validation command is set. Give one with --check, and run again.")
            return

        editable_paths = [path for path in paths if not reviewer.get_skip_reason(path)]
        task = self._build_task(repairable_findings, editable_paths, rotation)
        context = replace(context, guidance=markdown.join_paragraphs(context.guidance, self._guides.get("edit", "")))
        repair_result = run_repair(context, task)
        if repair_result.status != "done":
            self._record_failed_repair(context, task, repair_result, results, rotation)
            return
        check_commands = context.get_check_commands(task)
        body = self._format_pull_request_body(scheduled, results, task.findings, repair_result, check_commands)
        self._record_results(results, task.findings)
        self._publish_repair(clone, scheduled, task, repair_result, body)

    def _build_task(self, findings: list[Finding], editable_paths: list[str], rotation: SliceRotation | None) -> Task:
        """Return the task for the file with the most severe finding. Each failed attempt selects the next file."""
        ranked_paths = list(dict.fromkeys(finding.path for finding in sort_by_severity(findings)))
        attempt_count = rotation.state.attempt_count if rotation else 0
        target_path = ranked_paths[attempt_count % len(ranked_paths)]
        other_paths = [path for path in editable_paths if path != target_path]
        rejected_pull_number = rotation.state.rejected_pull_number if rotation else 0
        return Task(
            OBJECTIVE,
            self._get_maintainer_feedback(rejected_pull_number) if rejected_pull_number else "",
            (target_path, *other_paths)[: self._settings.max_patch_files],
            tuple(finding for finding in findings if finding.path == target_path),
            requires_passing_checks=True,
        )

    def _get_maintainer_feedback(self, pull_number: int) -> str:
        """Return the maintainers' comments on a pull request that was closed unmerged."""
        github = self._github
        posts = [
            *github.list_comments(pull_number),
            *github.list_reviews(pull_number),
            *github.list_review_comments(pull_number),
        ]
        feedback = "\n\n".join(post.body for post in posts if post.body and github.is_maintainer_post(post))
        feedback = redact_text(feedback)[:MAX_FEEDBACK_LENGTH]
        return f"An earlier pull request for this slice was closed unmerged.\n\n{feedback}"

    def _publish_repair(
        self, clone: Clone, scheduled: ScheduledSlice, task: Task, repair_result: RepairResult, body: str
    ) -> None:
        finding_count = format_count(len(task.findings), "finding")
        title = sanitize_line(f"Maintain {scheduled.slice}: fix {finding_count} in {task.paths[0]}")
        message = f"{title}\n\n{sanitize_markdown(repair_result.summary)}\n\nUpkeep-Run: {self._run_state.run_id}\n"
        slug = re.sub(r"[^A-Za-z0-9_]+", "-", scheduled.slice).strip("-")[:60] or "root"
        branch = f"upkeep/{WORKFLOW_NAME}-{slug}-{scheduled.cycle}"
        base_branch = self._github.repository.default_branch
        self._workflow.record_stage("change", "passed", repair_result.reason)
        self._workflow.diff = format_masked_diff(repair_result.patch)
        commit = clone.commit_patch(repair_result.patch, message)
        self._publish(PendingPullRequest(scheduled.key, commit, branch, base_branch, title, body))

    def _publish(self, pending: PendingPullRequest) -> None:
        pull = self._publisher.publish(pending)
        message = f"Opened {pull.html_url}: {pending.title}"
        self._workflow.record_stage("pull-request", "passed", message)
        self._workflow.record_action(message)
        self._workflow.emit_event(Event("pull-request", pending.title, WORKFLOW_NAME, pull.html_url))

    def _record_success(self, stage: str, message: str) -> None:
        self._workflow.record_stage(stage, "passed", message)
        self._notices.append(message)

    def _record_failure(self, results: Sequence[SpecialistResult], reason: str) -> None:
        self._record_results(results)
        self._workflow.record_stage("change", "failed", reason.strip())

    def _record_incomplete_review(self, scheduled: ScheduledSlice, verdicts: Sequence[Verdict]) -> None:
        consequence = "" if scheduled.cycle == MANUAL_CYCLE else ", so the next run resumes it"
        message = f"The review of {_format_slice(scheduled)} is not finished{consequence}."
        has_error = any(verdict.outcome == "error" for verdict in verdicts)
        self._workflow.record_stage("slice", "error" if has_error else "skipped", message)

    def _record_failed_repair(
        self,
        context: RepairContext,
        task: Task,
        repair_result: RepairResult,
        results: Sequence[SpecialistResult],
        rotation: SliceRotation | None,
    ) -> None:
        consequence = ""
        if repair_result.status not in ("error", "deferred"):
            if context.validate_patch(Task(""), ()):  # counting this would use up the attempts of every slice
                consequence = "A check also fails without the patch, so this attempt is not counted. Fix or replace it."
            elif rotation:
                consequence = rotation.record_failed_attempt()
        message = f"{task.paths[0]} is not repaired ({repair_result.status}). {repair_result.reason}\n{consequence}"
        self._record_failure(results, message)
        if repair_result.status == "blocked":
            self._workflow.emit_event(Event("blocker", message, WORKFLOW_NAME))

    def _record_results(self, results: Sequence[SpecialistResult], fixed_findings: Sequence[Finding] = ()) -> None:
        """Record a stage for each specialist.

        A finding that the pull request lists as deferred does not fail its stage. Any other unfixed finding does,
        since it would otherwise go unreported.
        """
        for result in results:
            unfixed = [finding for finding in _get_failing_findings([result]) if finding not in fixed_findings]
            deferred = list(filter(self._may_publish, unfixed)) if fixed_findings else []
            lines = [f"deferred {_format_finding(finding)}" for finding in sort_by_severity(deferred)]
            updated = result.apply_fixes(fixed_findings, excluded=deferred)
            reason = updated.reason or "\n".join(lines)
            self._workflow.record_stage(updated.name, updated.outcome, reason, tuple(updated.findings))
            self._notices.append(f"{result.name}: {markdown.summarize_result(result)}")
            self._notices.extend(f"  {line}" for line in lines[: self._settings.show])
        if withheld := [finding for finding in _get_failing_findings(results) if not self._may_publish(finding)]:
            self._notices.append(
                "Security findings are withheld from this public repository. Add --security to fix them there."
            )
            if is_ci():
                details = " ".join(map(_format_finding, sort_by_severity(withheld)))
                self._workflow.emit_event(Event("blocker", details, WORKFLOW_NAME))

    def _format_pull_request_body(
        self,
        scheduled: ScheduledSlice,
        results: Sequence[SpecialistResult],
        fixed_findings: Sequence[Finding],
        repair_result: RepairResult,
        check_commands: Sequence[str],
    ) -> str:
        all_deferred = [finding for result in results for finding in result.findings if finding not in fixed_findings]
        all_rejected = [finding for result in results for finding in result.rejected_findings]
        deferred = list(filter(self._may_publish, all_deferred))
        rejected = list(filter(self._may_publish, all_rejected))
        placeholder, withheld_notice, instructions = "Nothing.", "", ""
        if deferred != all_deferred or rejected != all_rejected:
            placeholder = "Nothing that can be listed here."
            withheld_notice = "Claims about security are not described, since this repository is public."
        if scheduled.cycle != MANUAL_CYCLE:
            instructions = "Merge this pull request to advance to the next slice. Close it to retry this slice."
        return markdown.join_paragraphs(
            f"Maintenance of {sanitize_line(_format_slice(scheduled))} at {self._run_state.revision}.",
            sanitize_markdown(repair_result.summary),
            markdown.format_results_table(results),
            withheld_notice,
            markdown.format_section("Adopted", markdown.format_findings(fixed_findings)),
            markdown.format_section("Deferred", markdown.format_findings(deferred), placeholder),
            markdown.format_section("Rejected", markdown.format_rejected_findings(rejected), placeholder),
            markdown.format_validation(check_commands, fixed_findings),
            markdown.format_conclusion(repair_result),
            instructions,
        )


def _get_failing_findings(results: Sequence[SpecialistResult]) -> list[Finding]:
    return [finding for result in results for finding in result.findings if finding.fails]


def _format_finding(finding: Finding) -> str:
    return f"{format_location(finding)} {finding.rule} [{finding.id}]: {format_single_line(finding.message)}"


def _format_slice(scheduled: ScheduledSlice) -> str:
    if scheduled.cycle == MANUAL_CYCLE:
        return f"the slice {scheduled.slice}"
    return f"the slice {scheduled.slice} (cycle {scheduled.cycle})"
