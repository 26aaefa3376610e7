"""Saving the checks' verdicts in the ledger, and closing the findings that they show to be fixed."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from msgspec import structs

from ..analysis.index import Index
from ..host.ledger.audit_queries import delete_check_verdicts
from ..records import REPOSITORY, TEXT_RULES, Finding, Verdict
from .findings.baseline import BaselineEntry
from .results import CheckResults
from .selection import Selection, build_scope_filter
from .workspace import Workspace


class AuditRecorder:
    """A finding counts as fixed only if its item is in the run's scope, and its rule ran and did not report it."""

    def __init__(
        self,
        workspace: Workspace,
        results: CheckResults,
        selection: Selection,
        get_exclusion_reason: Callable[[str], str],
    ) -> None:
        self._workspace = workspace
        self._run_state = workspace.run_state
        self._results = results
        self._selection = selection
        self._get_exclusion_reason = get_exclusion_reason
        self._labels = results.registry.labels
        self._pass_ids_by_label = {label: pass_id for pass_id, label in self._labels.items()}

    def record_verdicts(self, verdicts: Sequence[Verdict]) -> bool:
        """Save `verdicts` and the resulting changes to findings. Return whether the ledger changed."""
        tracker, recorded_verdicts = self._results.tracker, self._results.recorded_verdicts
        items_with_findings = tracker.get_items_with_findings()
        changed_findings = []
        changed_verdicts = []
        for verdict in verdicts:
            path = verdict.path
            if verdict.findings or (path, verdict.pass_id) in items_with_findings:
                changed_findings += tracker.compute_changes(verdict, self._get_applied_rules(path))
            if verdict.selected and recorded_verdicts.get((path, verdict.label)) != (verdict.key, verdict.outcome):
                changed_verdicts.append(verdict)
        ledger, run_id = self._run_state.ledger, self._run_state.run_id
        with ledger.transaction():
            ledger.save_verdicts(run_id, changed_verdicts)
            tracker.record_findings(run_id, changed_findings)
        return bool(changed_verdicts or changed_findings)

    def close_obsolete_findings(self) -> bool:
        """Close the findings of deleted files and of passes that no longer apply. Return whether there were any."""
        obsolete_items = list(self._find_obsolete_items())
        uncollected_items = list(self._find_uncollected_items())
        fixed_findings = [
            *self._find_fixed_in_obsolete_items(obsolete_items),
            *self._find_fixed_in_uncollected_items(uncollected_items),
            *self._find_fixed_in_unchecked_files(),
        ]
        if obsolete_items or uncollected_items or fixed_findings:
            ledger = self._run_state.ledger
            closed_findings = [structs.replace(finding, state="fixed", reason="") for finding in fixed_findings]
            with ledger.transaction():
                delete_check_verdicts(ledger, uncollected_items)
                self._results.tracker.record_findings(self._run_state.run_id, closed_findings)
                ledger.delete_verdicts(obsolete_items)
        return bool(fixed_findings)

    def is_entry_fixed(self, path: str, entry: BaselineEntry) -> bool:
        """Return whether the baseline's `entry` for `path` was checked for and is no longer reported."""
        if self._get_exclusion_reason(path):
            return False
        if self._is_deleted(path):
            return True
        results = self._results
        finding_id = results.tracker.statuses[path].get(entry.fingerprint, entry).id
        rule = results.registry.rules.get(entry.rule)
        if not rule:  # the entry comes from a review, or from a disabled rule
            recorded = results.tracker.recorded.get(finding_id)
            return bool(recorded and recorded.verification_level != "checked" and recorded.state == "fixed")
        if results.get_scan(path).errors or rule.pass_id in results.pass_errors:
            return False
        if results.get_target(path).excluded and path not in results.scans:
            return False
        return rule.id in self._get_applied_rules(path) and finding_id not in results.finding_ids

    def _find_obsolete_items(self) -> Iterator[tuple[str, str]]:
        """Yield the path and label of each recorded item that no longer exists."""
        results = self._results
        items = set(results.recorded_verdicts)
        for path, pass_id in results.tracker.get_items_with_findings():
            if pass_id in self._labels:
                items.add((path, self._labels[pass_id]))
        for path, label in items:
            if label not in self._pass_ids_by_label:
                continue
            pass_id = self._pass_ids_by_label[label]
            if results.has_item(path, pass_id) or pass_id in results.pass_errors:
                continue
            scan = results.get_scan(path)
            if scan.unchecked_reason or scan.errors or results.get_target(path).excluded:
                continue
            if path not in results.targets and path in self._paths_outside_sparse_checkout:
                continue
            if self._is_in_scope(path, label):
                yield path, label

    def _find_uncollected_items(self) -> Iterator[tuple[str, str]]:
        """Yield the recorded items that no rule checks any longer, although their reviews remain valid."""
        results = self._results
        for path, label in results.recorded_verdicts:
            scan, pass_id = results.get_scan(path), self._pass_ids_by_label.get(label)
            if not pass_id or scan.errors:
                continue
            if results.has_item(path, pass_id):
                is_uncollected = results.is_review_only(path, pass_id)
            else:
                is_uncollected = bool(scan.restriction)
            if is_uncollected and self._is_in_scope(path, label):
                yield path, label

    def _find_fixed_in_obsolete_items(self, items: list[tuple[str, str]]) -> Iterator[Finding]:
        tracker = self._results.tracker
        for path, label in items:
            pass_id = self._pass_ids_by_label[label]
            for finding in tracker.get_unfixed_findings(path, pass_id, from_checks=True):
                if self._is_deleted(path) or finding.rule in self._conclusive_rules:
                    yield finding
            if self._is_deleted(path):  # otherwise a review's finding stays open until the next review
                yield from tracker.get_unfixed_findings(path, pass_id, from_checks=False)

    def _find_fixed_in_uncollected_items(self, items: list[tuple[str, str]]) -> Iterator[Finding]:
        for path, label in items:
            for finding in self._results.tracker.get_unfixed_findings(path, self._pass_ids_by_label[label]):
                if finding.rule in self._get_applied_rules(path):
                    yield finding

    def _find_fixed_in_unchecked_files(self) -> Iterator[Finding]:
        """Yield the fixed findings of the text rules in files whose verdicts, being skipped, close no finding."""
        results = self._results
        for path, pass_id in results.tracker.get_items_with_findings():
            scan, label = results.get_scan(path), self._labels.get(pass_id)
            if not label or not scan.unchecked_reason or scan.errors or not self._is_in_scope(path, label):
                continue
            for finding in results.tracker.get_unfixed_findings(path, pass_id):
                if finding.rule in self._get_applied_rules(path) and finding.id not in results.finding_ids:
                    yield finding

    def _get_applied_rules(self, path: str) -> set[str]:
        """Return the ids of the rules for which the absence of a finding in `path` means that it is fixed."""
        scan = self._results.get_scan(path)
        if scan.unchecked_reason or scan.role == "excluded":
            return self._conclusive_rules & TEXT_RULES
        return self._conclusive_rules

    @cached_property
    def _conclusive_rules(self) -> set[str]:
        """The ids of the rules that had all of their input. Cross-file rules lack the facts of a broken file."""
        results = self._results
        broken_paths = [
            path
            for path, scan in results.scans.items()
            if scan.errors or (scan.unchecked_reason and results.has_failing_finding(path))
            if not results.targets[path].excluded
        ]
        is_index_complete = True
        if broken_paths:
            get_exclusion_reason = build_scope_filter(self._workspace, Selection())
            is_index_complete = all(map(get_exclusion_reason, broken_paths))
        return {rule.id for rule in results.registry.rules.values() if is_index_complete or rule.on is not Index}

    @cached_property
    def _paths_outside_sparse_checkout(self) -> set[str]:
        return self._workspace.git.list_sparse_excluded_files()

    def _is_in_scope(self, path: str, label: str) -> bool:
        return not self._get_exclusion_reason(path) and self._selection.includes_item(path, label)

    def _is_deleted(self, path: str) -> bool:
        if path == REPOSITORY or path in self._results.targets:
            return False
        return path not in self._paths_outside_sparse_checkout
