"""Running an audit: check the repository, and select the items of this run."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

from msgspec import structs

from ..host.ledger.store import LedgerError
from ..records import REPOSITORY, Finding, RunScope, Target, Verdict, compute_outcome
from .checks import Checker, ProgressCallback
from .findings.baseline import BaselineEntry, load_baseline
from .findings.tracker import FindingTracker
from .introduced import FindingKey, find_introduced_findings
from .pass_registry import PassRegistry
from .recorder import AuditRecorder
from .results import CheckResults, list_raw_findings
from .scope import compute_scope
from .selection import Selection, build_scope_filter, explain_unaudited_paths, is_narrowed, require_included, sort_paths
from .targets import discover_targets
from .workspace import Workspace


class Audit:
    """The checks' verdicts on the current work tree. The constructor runs each check that has no cached result."""

    def __init__(
        self,
        workspace: Workspace,
        registry: PassRegistry,
        selection: Selection | None = None,
        processes: int = 0,
        progress: ProgressCallback = lambda completed_count, total_count: None,
    ) -> None:
        settings = workspace.settings
        self.workspace = workspace
        self.registry = registry
        self.selection = selection or Selection()
        self.get_exclusion_reason = build_scope_filter(workspace, self.selection)
        self.baseline = load_baseline(workspace.configuration.root)
        self._discovered_targets = discover_targets(workspace.git, settings.max_file_bytes)
        require_included(settings, self._discovered_targets)
        try:
            self._run_checks(processes, progress)
        except LedgerError as error:
            if settings.require_ledger:
                raise
            workspace.run_state.continue_without_ledger(error)
            self._run_checks(processes, progress)
        self._recorder = AuditRecorder(workspace, self._results, self.selection, self.get_exclusion_reason)
        self.notices = explain_unaudited_paths(workspace.root, self.selection, self.targets, self.get_exclusion_reason)
        self.notices += registry.warnings

    def _run_checks(self, processes: int, progress: ProgressCallback) -> None:
        git, ledger = self.workspace.git, self.workspace.run_state.ledger
        max_bytes = self.workspace.settings.max_file_bytes
        checker = Checker(git.root, git, self.registry, ledger, max_bytes, processes, progress)
        self.scans, cross_file = checker.check_targets(self._discovered_targets)
        self.targets = self._discovered_targets | {
            path: structs.replace(self._discovered_targets[path], excluded="")
            for path, scan in self.scans.items()
            if scan.imported_as and scan.role != "excluded"
        }
        self.minhashes = {path: scan.minhash for path, scan in self.scans.items()}
        self.baseline.follow_renames(self.minhashes)
        introduced = self._find_introduced_findings(checker, list_raw_findings(self.scans, cross_file))
        self._results = CheckResults(
            git,
            ledger,
            self.registry,
            self.targets,
            self.scans,
            cross_file,
            self.baseline,
            introduced,
            self.get_exclusion_reason,
            is_strict=self.workspace.settings.strict,
        )
        # The fingerprints, by path, of the findings that the change introduced in files outside its scope.
        self._introduced: dict[str, set[str]] = {}
        for path, fingerprint in introduced:
            if self.get_exclusion_reason(path):
                self._introduced.setdefault(path, set()).add(fingerprint)

    def _find_introduced_findings(self, checker: Checker, findings: list[Finding]) -> set[FindingKey]:
        settings = self.workspace.settings
        get_other_exclusion_reason = cache(build_scope_filter(self.workspace, self.selection, with_unchanged=True))
        get_exclusion_reason = cache(self.get_exclusion_reason)

        def is_relevant(finding: Finding) -> bool:
            """Return whether the result of the run depends on whether `finding` is new."""
            if finding.is_suppressed_inline or get_other_exclusion_reason(finding.path):
                return False
            if get_exclusion_reason(finding.path):
                return finding.category != "note"
            return finding.category == "hardening" and not settings.strict

        return find_introduced_findings(
            settings, checker, self._discovered_targets, findings, is_relevant, get_exclusion_reason
        )

    @property
    def tracker(self) -> FindingTracker:
        return self._results.tracker

    def resolve_findings(self) -> None:
        """Recompute the state of each finding. Call it after a change to `baseline`."""
        self._results.resolve_findings(self.baseline)

    def get_target(self, path: str) -> Target:
        return self._results.get_target(path)

    def list_paths(self) -> list[str]:
        """Return the paths in this run's scope, in run order, with the repository itself last."""
        targets = [
            target for path, target in self.targets.items() if target.digest and not self.get_exclusion_reason(path)
        ]
        targets += [self.targets[path] for path in self._introduced]
        failing_paths = {finding.path for finding in self.tracker.recorded.values() if finding.fails}
        failing_paths.update(filter(self._results.has_failing_finding, self._results.findings))
        paths = sort_paths(self.workspace.settings, self.workspace.run_state.ledger, targets, failing_paths)
        if not self.get_exclusion_reason(REPOSITORY):
            paths.append(REPOSITORY)
        return paths

    def get_verdicts(self, path: str) -> list[Verdict]:
        """Return the verdict of each selected pass on `path`. An unchanged file has only the introduced findings."""
        verdicts = self._results.build_verdicts(path, self.selection)
        if path not in self._introduced:
            return verdicts
        filtered_verdicts = []
        for verdict in verdicts:
            findings = tuple(finding for finding in verdict.findings if finding.fingerprint in self._introduced[path])
            if findings:
                outcome = "error" if verdict.outcome == "error" else compute_outcome(findings)
                filtered_verdicts.append(structs.replace(verdict, findings=findings, outcome=outcome))
        return filtered_verdicts

    def get_findings(self, paths: Iterable[str]) -> list[Finding]:
        """Return the current findings in `paths`: those of the checks, then the recorded ones of reviews."""
        unique_paths = dict.fromkeys(paths)
        verdicts = [verdict for path in unique_paths for verdict in self.get_verdicts(path)]
        check_findings = [finding for verdict in verdicts for finding in verdict.findings]
        review_findings = [finding for finding in self.tracker.get_review_findings() if finding.path in unique_paths]
        return check_findings + review_findings

    def list_sites(self, findings: Iterable[Finding]) -> list[Finding]:
        """Return `findings`, each replaced by its sites in this run's scope if it stands for several."""
        return [
            site
            for finding in findings
            for site in self._results.sites.get(finding.id, [finding])
            if site.id == finding.id or not self.get_exclusion_reason(site.path)
        ]

    def select_items(
        self,
        is_also_due: Callable[[Verdict], bool] = lambda verdict: False,
        is_reviewed: Callable[[Verdict], bool] = lambda verdict: False,
    ) -> list[Verdict]:
        """Return the verdicts of this run's items, in run order. If there are none, add a notice with the reason.

        `is_also_due` adds items under `--due`. An item that no rule checks is selected only if `is_reviewed` is true.
        """
        settings = self.workspace.settings
        paths = self.list_paths()
        last_failed_items = self._find_last_failed_items(paths) if self.selection.last_failed else set()
        selected: list[Verdict] = []
        file_count = applicable_count = review_only_count = 0
        for path in paths:
            if file_count == settings.limit and path != REPOSITORY:
                continue
            candidates = self.get_verdicts(path)
            verdicts = [
                verdict
                for verdict in candidates
                if not self._results.is_review_only(path, verdict.pass_id) or is_reviewed(verdict)
            ]
            review_only_count += len(candidates) - len(verdicts)
            applicable_count += len(verdicts)
            if settings.due:
                verdicts = [verdict for verdict in verdicts if verdict.selected or is_also_due(verdict)]
            if last_failed_items:
                verdicts = [verdict for verdict in verdicts if (path, verdict.label) in last_failed_items]
            if verdicts:
                file_count += 1
                selected += verdicts
        if not selected and applicable_count:
            notice = f"Nothing to do: none of the {applicable_count:,} selected items is new, stale or failing."
            self.notices.append(notice)
        elif not selected and review_only_count:
            notice = "Nothing was checked: the selected passes have no rule for these files, and no review ran."
            self.notices.append(notice)
        elif settings.since and paths == [REPOSITORY]:
            self.notices.append(f"No file is audited: none of those selected has changed since {settings.since}.")
        elif not selected:
            self.notices.append(self._explain_no_applicable_pass())
        return selected

    def _explain_no_applicable_pass(self) -> str:
        pass_ids = sorted(self.selection.named_pass_ids)
        if not pass_ids:
            return "Nothing to do: no selected pass applies to any of the selected files."
        if self.selection.named_pass_ids.isdisjoint(self.registry.passes):
            return f"Nothing to do: the settings disable {', '.join(pass_ids)}."
        labels = ", ".join(self.registry.all_passes[pass_id].label for pass_id in pass_ids)
        return f"Nothing to do: {labels} applies to none of the selected files."

    def _find_last_failed_items(self, paths: Iterable[str]) -> set[tuple[str, str]]:
        """Return the selected items in `paths` whose last verdict failed. If none did, `--lf` runs all of them."""
        review_verdicts = self.workspace.run_state.ledger.get_verdict_keys("review")
        recorded = [*self._results.recorded_verdicts.items(), *review_verdicts.items()]
        failed_items = {item for item, (_, outcome) in recorded if outcome in ("failed", "error")}
        failed_paths = {path for path, _ in failed_items}.intersection(paths)
        return failed_items & {(path, verdict.label) for path in failed_paths for verdict in self.get_verdicts(path)}

    def compute_scope(self, verdicts: Iterable[Verdict]) -> RunScope:
        """Return the scope of a run that reported `verdicts`."""
        settings = self.workspace.settings
        is_subset = is_narrowed(settings, self.selection)
        default_reason = "not due" if settings.due else "no selected pass reached it"

        def get_exclusion_reason(path: str) -> str:
            return self.get_exclusion_reason(path) or default_reason

        return compute_scope(self.targets, self.scans, verdicts, get_exclusion_reason, is_narrowed=is_subset)

    def record_verdicts(self, verdicts: Sequence[Verdict]) -> bool:
        """Save `verdicts`, and close the findings that they show to be fixed. Return whether the ledger changed."""
        # A verdict that lists only the introduced findings would close the others.
        unfiltered = {
            verdict.node_id: verdict
            for path in self._introduced
            for verdict in self._results.build_verdicts(path, self.selection)
        }
        if unfiltered:
            verdicts = [unfiltered.get(verdict.node_id, verdict) for verdict in verdicts]
        return self._recorder.record_verdicts(verdicts)

    def close_obsolete_findings(self) -> bool:
        """Close the findings of the selected items that no longer exist. Return whether there were any."""
        return self._recorder.close_obsolete_findings()

    def is_entry_fixed(self, path: str, entry: BaselineEntry) -> bool:
        """Return whether the baseline's `entry` for `path` was checked for and is no longer reported."""
        return self._recorder.is_entry_fixed(path, entry)
