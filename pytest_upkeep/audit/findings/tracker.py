"""The lifecycle of findings: their permanent ids, their states, and when they count as fixed."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cache

from msgspec import Struct, structs

from ...errors import UpkeepError
from ...host.git import Git
from ...host.ledger.audit_queries import list_findings_fixed_by_run, list_findings_fixed_since
from ...host.ledger.store import Ledger
from ...host.paths import compute_digest
from ...records import Finding, State, Verdict
from .baseline import Baseline
lazy from ...host.backup_store import Backup

ID_LENGTH = 10
# Ledger entries of this kind hold the reason for a dismissal that is not in the baseline, by finding id.
DISMISSAL_ENTRY_KIND = "dismissal"
# Cache entries whose key has this prefix hold a finding that a workflow observed in another work tree.
OBSERVED_FINDING_PREFIX = "sighting "


class FindingStatus(Struct, frozen=True):
    """The id, state and reason that a finding gets if this run reports it."""

    id: str
    state: State
    reason: str = ""


def apply_status(finding: Finding, status: FindingStatus | None) -> Finding:
    """Return `finding` with `status`, or as a new finding if that is None. An inline suppression keeps its state."""
    status = status or FindingStatus(compute_digest(finding.path, finding.fingerprint)[:ID_LENGTH], "new")
    if finding.is_suppressed_inline:
        return structs.replace(finding, id=status.id)
    return structs.replace(finding, id=status.id, state=status.state, reason=status.reason)


def reopen_restored_findings(
    ledger: Ledger, run_id: str, backups: Sequence[Backup], unrestored_paths: Container[str]
) -> None:
    """Reopen the findings whose fixes are undone by restoring `backups`, so that they do not count as regressions.

    `unrestored_paths` are the files that the same runs changed and that are not restored.
    """
    findings = []
    for backup in backups:
        findings += list_findings_fixed_since(ledger, backup.path, backup.created_at)
    for undone_run_id in {backup.run_id for backup in backups}:
        # A repair can fix a finding in a file that it does not change. Only a repair records a `reason`.
        fixed_findings = list_findings_fixed_by_run(ledger, undone_run_id)
        findings += [finding for finding in fixed_findings if finding.reason and finding.path not in unrestored_paths]
    ledger.save_findings(run_id, [structs.replace(finding, state="open", reason="") for finding in findings])


def _is_from_checks(finding: Finding) -> bool:
    return finding.verification_level == "checked"


class FindingTracker:
    """Matches the findings of a run with those in the ledger and the baseline."""

    def __init__(self, ledger: Ledger, baseline: Baseline, git: Git) -> None:
        self._ledger = ledger
        self._is_ancestor = cache(git.is_ancestor)
        self._list_changed_files = cache(git.list_changed_files)
        self.recorded = {finding.id: finding for finding in ledger.list_findings()}
        self.statuses: dict[str, dict[str, FindingStatus]] = defaultdict(dict)  # by path and fingerprint
        # By (path, pass id, whether the checks reported it), then by finding id.
        self._unfixed: dict[tuple[str, str, bool], dict[str, Finding]] = defaultdict(dict)
        dismissal_reasons = ledger.get_entries(DISMISSAL_ENTRY_KIND, str)
        # After a rename, an unfixed finding can have the path and fingerprint of a fixed one, and takes precedence.
        for finding in sorted(self.recorded.values(), key=lambda finding: finding.state != "fixed"):
            if finding.id in dismissal_reasons:
                status = FindingStatus(finding.id, "dismissed", dismissal_reasons[finding.id])
            else:
                status = FindingStatus(finding.id, "returned" if finding.state in ("fixed", "returned") else "open")
            self.statuses[finding.path][finding.fingerprint] = status
            if finding.state != "fixed":
                self._get_unfixed_group(finding)[finding.id] = finding
        self._baseline_ids = set()
        for path, entry in baseline.list_entries():
            finding_id = self.statuses[path].get(entry.fingerprint, entry).id
            self.statuses[path][entry.fingerprint] = FindingStatus(finding_id, entry.state, entry.reason)
            self._baseline_ids.add(entry.id)

    def _get_unfixed_group(self, finding: Finding) -> dict[str, Finding]:
        return self._unfixed[finding.path, finding.pass_id, _is_from_checks(finding)]

    def resolve_state(self, finding: Finding) -> Finding:
        """Return `finding` with its permanent id and its current state."""
        status = self.statuses[finding.path].get(finding.fingerprint)
        resolved = apply_status(finding, status)
        # The id may belong to a finding in a renamed file that previously had this path.
        while not status and (resolved.id in self.recorded or resolved.id in self._baseline_ids):
            resolved = structs.replace(resolved, id=compute_digest(resolved.id)[:ID_LENGTH])
        has_just_returned = resolved.state == "returned" and self.recorded[resolved.id].state == "fixed"
        if has_just_returned and self._is_fixed_on_other_branch(resolved):
            return structs.replace(resolved, state="open")
        return resolved

    def _is_fixed_on_other_branch(self, finding: Finding) -> bool:
        """Return whether `finding` reappeared because of a branch switch, which is not a regression.

        The switch is either to a branch that never had the fix, or back from one that never had the defect.
        """
        previous_commit, fix_commit = self._ledger.get_fix_commit_range(finding.id)
        if not fix_commit:
            return False
        try:
            was_on_this_branch = previous_commit and self._is_ancestor(previous_commit)
            if was_on_this_branch and not self._is_ancestor(previous_commit, fix_commit):
                return True
            return not self._is_ancestor(fix_commit) and finding.path not in self._list_changed_files(fix_commit)
        except UpkeepError:  # a rebase removed the commit, or the clone is shallow
            return False

    def get_unfixed_findings(self, path: str, pass_id: str, *, from_checks: bool = True) -> list[Finding]:
        """Return an item's recorded findings that are not fixed: those of the checks, or else those of reviews."""
        return list(self._unfixed.get((path, pass_id, from_checks), {}).values())

    def get_review_findings(self) -> list[Finding]:
        """Return the unfixed findings of model reviews, in the state that the current baseline gives them."""
        return [
            self.resolve_state(finding)
            for finding in self.recorded.values()
            if not _is_from_checks(finding) and finding.state != "fixed"
        ]

    def format_unreviewed_notices(self, verdicts: Iterable[Verdict]) -> Iterator[str]:
        """Yield a notice if earlier reviews left failing findings in items of `verdicts` that were only checked."""
        failing_findings = [finding for finding in self.get_review_findings() if finding.fails]
        if not failing_findings:
            return
        checked_items = {(verdict.path, verdict.pass_id) for verdict in verdicts if verdict.evidence == "checks"}
        finding_count = sum((finding.path, finding.pass_id) in checked_items for finding in failing_findings)
        if finding_count:
            yield f"Not reviewed in this run, and still open: {finding_count:,} of a model's findings."
            yield "`upkeep ledger findings` lists them."

    def get_items_with_findings(self) -> set[tuple[str, str]]:
        """Return the path and pass id of each item that has an unfixed finding in the ledger."""
        return {(path, pass_id) for (path, pass_id, _), findings in self._unfixed.items() if findings}

    def compute_changes(self, verdict: Verdict, applied_rules: Container[str]) -> list[Finding]:
        """Return the findings that `verdict` adds, changes or shows to be fixed.

        A finding of the checks can be fixed only if its rule id is in `applied_rules`.
        """
        changes = [finding for finding in verdict.findings if self.recorded.get(finding.id) != finding]
        if verdict.reason:
            return changes
        from_checks = verdict.evidence == "checks"
        reported_ids = {finding.id for finding in verdict.findings}
        for finding in self.get_unfixed_findings(verdict.path, verdict.pass_id, from_checks=from_checks):
            if finding.id not in reported_ids and (finding.rule in applied_rules or not from_checks):
                changes.append(structs.replace(finding, state="fixed", reason=""))
        return changes

    def record_findings(self, run_id: str, findings: Iterable[Finding]) -> None:
        """Save `findings` in the ledger and in this tracker."""
        findings = list(findings)
        self._ledger.save_findings(run_id, findings)
        for finding in findings:
            self.recorded[finding.id] = finding
            unfixed = self._get_unfixed_group(finding)
            if finding.state == "fixed":
                unfixed.pop(finding.id, None)
            else:
                unfixed[finding.id] = finding
