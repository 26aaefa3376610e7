"""`upkeep issues file`: synchronizes the repository's issues with the checkout's findings."""

from contextlib import suppress
from functools import cached_property

from ...audit.findings.tracker import DISMISSAL_ENTRY_KIND
from ...audit.runner import Audit
from ...errors import UpkeepError
from ...host.github.client import GitHubClient
from ...host.github.models import Issue
from ...host.github.text import sanitize_line
from ...records import REPOSITORY, Event, Finding, Verdict
from ...report.overview import sort_by_priority
from ...report.text import format_single_line
from ...text_formatting import format_count
from ..github.disclosure_policy import may_publish
from ..workflow import Workflow
from .finding_issue import RECURRENCE_PASS_ID, FindingMarker, format_issue_body, format_issue_title, match_findings
from .reviews import get_unfinished_verdicts

NOT_PLANNED_REASON = "Closed as not planned in {}"  # stored in the ledger, and matched when the issue is reopened

_PAST_TENSES = {"file": "Filed", "close": "Closed", "reopen": "Reopened", "dismiss": "Dismissed"}


class IssueFiler:
    """Files new findings, closes and reopens their issues, and dismisses the findings that are not planned."""

    def __init__(self, workflow: Workflow, github: GitHubClient, audit: Audit) -> None:
        self._workflow = workflow
        self._github = github
        self._audit = audit
        self._git = workflow.workspace.git
        self._settings = workflow.workspace.settings
        self._run_state = workflow.workspace.run_state
        self._ledger = self._run_state.ledger

    def run(self) -> None:
        audit = self._audit
        self._workflow.verdicts += get_unfinished_verdicts(self._record_audit())
        # Read all issues before any write, so that a failed lookup cannot be mistaken for a missing issue.
        filed_issues = [
            (issue, marker)
            for issue in self._github.list_issues("all")
            if (marker := FindingMarker.from_trusted_issue(issue, self._github))
        ]
        current_findings = audit.get_findings([*audit.targets, REPOSITORY])
        matches = match_findings((marker for _, marker in filed_issues), current_findings, audit.targets)
        self._sync_dismissals({matches[marker].id: issue for issue, marker in filed_issues if marker in matches})
        for issue, marker in filed_issues:
            finding = matches.get(marker)
            if issue.state == "open" and not finding and self._is_fixed(marker):
                self._change_issue_state(issue, marker, is_fixed=True)
            elif issue.state_reason == "completed" and finding and self._has_recurred(marker, finding):
                self._change_issue_state(issue, marker, is_fixed=False, only_undo_own=finding.state != "returned")

        filed_ids = {finding.id for finding in matches.values()}
        failing_findings = [
            finding
            for finding in audit.get_findings(audit.list_paths())
            if finding.fails and finding.pass_id != RECURRENCE_PASS_ID
        ]
        self._file_issues([finding for finding in failing_findings if finding.id not in filed_ids])
        if filed_count := sum(finding.id in filed_ids for finding in failing_findings):
            self._run_state.notices.append(f"Already filed: {format_count(filed_count, 'finding')}.")
        elif not failing_findings:
            self._run_state.notices.append("Nothing to file: no finding is open.")

    def _record_audit(self) -> list[Verdict]:
        """Save the audit's verdicts and finding states in the ledger, and return the verdicts."""
        audit, tracker = self._audit, self._audit.tracker
        verdicts = audit.select_items()
        with self._ledger.transaction():
            changed = [finding for finding in tracker.get_review_findings() if finding != tracker.recorded[finding.id]]
            tracker.record_findings(self._run_state.run_id, changed)
            audit.record_verdicts(verdicts)
            audit.close_obsolete_findings()
        return verdicts

    def _sync_dismissals(self, issues_by_finding_id: dict[str, Issue]) -> None:
        """Dismiss each finding whose issue is closed as not planned, and undo that when the issue's state changes."""
        dismissals = self._ledger.get_entries(DISMISSAL_ENTRY_KIND, str)
        for finding_id, issue in issues_by_finding_id.items():
            reason = NOT_PLANNED_REASON.format(issue.html_url)
            if issue.state == "closed" and issue.state_reason == "not_planned":
                if finding_id not in dismissals:
                    self._ledger.save_entry(DISMISSAL_ENTRY_KIND, finding_id, reason)
                    self._record_action("dismiss", issue.number, f"{finding_id}, as #{issue.number} is not planned.")
            elif dismissals.get(finding_id) == reason:
                self._ledger.delete_entry(DISMISSAL_ENTRY_KIND, finding_id)
        if self._ledger.get_entries(DISMISSAL_ENTRY_KIND, str) != dismissals:
            self._audit.resolve_findings()
            self._record_audit()

    def _has_recurred(self, marker: FindingMarker, finding: Finding) -> bool:
        """Return whether `finding` is a regression. Unless the ledger recorded its fix, the checkout may predate it."""
        if not finding.fails or not self._reflects_default_branch(marker, finding.path):
            return False
        return finding.state == "returned" or self._git.head == self._remote_head

    def _is_fixed(self, marker: FindingMarker) -> bool:
        """Return whether the finding's rule ran and no longer reports it. A model's finding needs a recorded review."""
        recorded = self._audit.tracker.recorded.get(marker.id)
        path = recorded.path if recorded else marker.path
        return self._audit.is_entry_fixed(path, marker.baseline_entry) and self._reflects_default_branch(marker, path)

    def _reflects_default_branch(self, marker: FindingMarker, path: str) -> bool:
        """Return False for a topic branch, an outdated checkout, or uncommitted changes to `path`."""
        if path in self._uncommitted_paths:
            return False
        if self._is_on_default_branch:
            with suppress(UpkeepError):  # the commit was rebased, or is missing from a shallow clone
                if self._git.is_ancestor(marker.commit):
                    return True
        return self._git.head == self._remote_head

    @cached_property
    def _is_on_default_branch(self) -> bool:
        return self._git.text("branch", "--show-current") == self._github.repository.default_branch

    @cached_property
    def _remote_head(self) -> str:
        """The tip of the default branch on GitHub, or an empty string if there is no remote."""
        remote = self._github.remote
        if not remote.url:
            return ""
        return remote.resolve_ref(f"refs/heads/{self._github.repository.default_branch}")

    @cached_property
    def _uncommitted_paths(self) -> set[str]:
        return self._git.list_changed_files("HEAD") if self._git.head else set(self._audit.targets)

    @cached_property
    def _unmerged_paths(self) -> set[str]:
        """The paths in which a topic branch differs from the default branch.

        An issue about one would publish the branch's code, and report a defect that the default branch does not have.
        """
        if self._is_on_default_branch or not self._remote_head:
            return set()
        self._github.remote.fetch_commits(self._remote_head)
        return set(self._git.read_fields("diff", "-z", "--name-only", "--no-renames", self._remote_head, "HEAD", "--"))

    def _change_issue_state(
        self, issue: Issue, marker: FindingMarker, *, is_fixed: bool, only_undo_own: bool = False
    ) -> None:
        """Close `issue` if `is_fixed`, or else reopen it, unless a user reverted the same change last time.

        With `only_undo_own`, do so only if this command made the last state change. Each comment's key includes the
        number of earlier state changes, which identifies the changes that this command made.
        """
        github, number = self._github, issue.number
        transition, opposite = ("fixed", "returned") if is_fixed else ("returned", "fixed")
        change_count = sum(event.event in ("closed", "reopened") for event in github.list_issue_events(number))
        comments = github.list_comments(number)
        comment_keys = {comment.marker for comment in comments if comment.marker and github.is_trusted_post(comment)}
        is_last_change_own = f"{opposite} {change_count - 1}" in comment_keys
        was_reverted = f"{transition} {change_count - 2}" in comment_keys
        if not is_last_change_own and (only_undo_own or was_reverted):
            return
        status = "is fixed" if is_fixed else "has recurred"
        if not self._settings.dry_run:
            key = f"{transition} {change_count}"
            if key not in comment_keys:
                body = f"Finding `{sanitize_line(marker.id)}` {status} at {self._git.head[:12]}."
                github.upsert_comment(number, key, body)
            if is_fixed:
                github.set_issue_state(number, "closed", "completed")
            else:
                github.set_issue_state(number, "open", "reopened")
        verb = "close" if is_fixed else "reopen"
        self._record_action(verb, number, f"#{number}, which {status}: {format_single_line(issue.title)}")

    def _file_issues(self, findings: list[Finding]) -> None:
        """File up to `max_issues` of `findings`, highest priority first, and report how many were not filed."""
        publishable = [finding for finding in findings if may_publish(finding, self._settings)]
        committed = [finding for finding in publishable if finding.path not in self._uncommitted_paths]
        merged = sort_by_priority(finding for finding in committed if finding.path not in self._unmerged_paths)
        max_issues = self._settings.max_issues
        security_reason = "from this public repository. Add --security to publish."
        unmerged_reason = "in files that differ from GitHub's default branch."
        self._report_unfiled(len(findings) - len(publishable), "security finding", security_reason)
        self._report_unfiled(len(publishable) - len(committed), "finding", "in files with uncommitted changes.")
        self._report_unfiled(len(committed) - len(merged), "finding", unmerged_reason)
        self._report_unfiled(len(merged) - max_issues, "finding", f"until the next run: max-issues is {max_issues}.")
        for finding in merged[:max_issues]:
            self._file_issue(finding)

    def _file_issue(self, finding: Finding) -> None:
        title = format_issue_title(finding)
        if self._settings.dry_run:
            self._record_action("file", finding.id, title)
            return
        key = FindingMarker.from_finding(finding, self._git.head).key
        body = format_issue_body(finding, self._git.head)
        issue = self._github.create_issue(key, title, body, self._settings.issue_labels)
        self._record_action("file", finding.id, f"{issue.html_url}: {title}")

    def _report_unfiled(self, count: int, noun: str, reason: str) -> None:
        if count > 0:
            self._run_state.notices.append(f"Withheld {format_count(count, noun)} {reason}")

    def _record_action(self, verb: str, subject_id: int | str, description: str) -> None:
        action = f"Would {verb}" if self._settings.dry_run else _PAST_TENSES[verb]
        message = f"{action} {description}"
        self._workflow.record_stage(f"issues-{verb}-{subject_id}", "passed")
        self._workflow.record_action(message)
        self._workflow.emit_event(Event("progress", message))
