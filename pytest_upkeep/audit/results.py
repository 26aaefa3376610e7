"""The findings and errors of the checks, grouped by item, and the verdict that each item gets from them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Mapping

from msgspec import structs

from ..host.git import Git
from ..host.ledger.store import Ledger
from ..records import REPOSITORY, Finding, Outcome, Scan, Target, Verdict, compute_outcome
from .checks import CrossFileResult, read_masked_lines, run_rules
from .findings.baseline import Baseline
from .findings.builder import FindingBuilder
from .findings.grouping import collapse_conventions, group_by_cause, merge_group
from .findings.tracker import FindingTracker
from .history import History
from .introduced import FindingKey
from .pass_registry import PassRegistry
from .scan import SECURITY_PASS_ID
from .selection import Selection

_EMPTY_SCAN = Scan("", "", "main", ())


class CheckResults:
    """The per-file, cross-file and history results of one tree, with the state of each finding resolved."""

    def __init__(
        self,
        git: Git,
        ledger: Ledger,
        registry: PassRegistry,
        targets: Mapping[str, Target],
        scans: Mapping[str, Scan],
        cross_file: CrossFileResult,
        baseline: Baseline,
        introduced: Container[FindingKey],
        get_exclusion_reason: Callable[[str], str],
        *,
        is_strict: bool,
    ) -> None:
        """A hardening finding fails only if it is in `introduced`, or if `is_strict`."""
        self._introduced = introduced
        self._get_exclusion_reason = get_exclusion_reason
        self._is_strict = is_strict
        self.registry = registry
        self.targets = targets
        self.scans = scans
        self._git = git
        self._ledger = ledger
        self._cross_file = cross_file
        self.resolve_findings(baseline)

    def resolve_findings(self, baseline: Baseline) -> None:
        """Give each finding its id and state from the ledger and `baseline`, and run the rules on the `History`."""
        self.tracker = FindingTracker(self._ledger, baseline, self._git)
        self.recorded_verdicts = self._ledger.get_verdict_keys("checks")  # (key, outcome) by (path, label)
        self.pass_errors = dict(self._cross_file.errors)  # of cross-file and history rules, by pass id
        self.findings: dict[str, dict[str, list[Finding]]] = defaultdict(dict)  # by path and pass id
        self.finding_ids: set[str] = set()
        findings = self._resolve_states(list_raw_findings(self.scans, self._cross_file))
        findings = collapse_conventions(findings, self._count_sites())
        groups = group_by_cause(findings)
        self.sites = {site.id: group for group in groups if len(group) > 1 for site in group}  # by each one's id
        self._add_findings(merge_group(group, self._get_site_priority) for group in groups)
        self._run_history_rules()

    def _count_sites(self) -> Counter[str]:
        """Return the number of candidate sites by rule id, except for the rules whose severity the user has set."""
        site_counts = Counter(self._cross_file.site_counts)
        for scan in self.scans.values():
            if scan.site_counts:
                site_counts.update(scan.site_counts)
        for rule_id in self.registry.severities:
            del site_counts[rule_id]
        return site_counts

    def _is_introduced(self, finding: Finding) -> bool:
        return (finding.path, finding.fingerprint) in self._introduced

    def _get_site_priority(self, site: Finding) -> int:
        """Rank a site in this run's scope highest, so that a file outside the scope cannot hide its finding."""
        return 2 * (not self._get_exclusion_reason(site.path)) + self._is_introduced(site)

    def _resolve_states(self, findings: Iterable[Finding]) -> list[Finding]:
        """Give each finding its id and state, and make a note of each hardening finding that must not fail."""
        resolved_findings = []
        for finding in findings:
            resolved = self.tracker.resolve_state(finding)
            if resolved.category == "hardening" and not self._is_strict and not self._is_introduced(resolved):
                resolved = structs.replace(resolved, severity="low")
            resolved_findings.append(resolved)
            self.finding_ids.add(resolved.id)
        return resolved_findings

    def _add_findings(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self.findings[finding.path].setdefault(finding.pass_id, []).append(finding)

    def _run_history_rules(self) -> None:
        current_findings = [finding for path in self.findings for finding in self.list_findings(path)]
        current_findings += [
            finding
            for finding in self.tracker.get_review_findings()
            if finding.path in self.targets or finding.path == REPOSITORY
        ]
        file_types = {path: (scan.language, scan.role) for path, scan in self.scans.items()}
        history = History(self._git, self._ledger, self.targets, file_types, current_findings)
        hits_by_path, errors = run_rules(self.registry, history)
        self.pass_errors |= errors
        for path, hits in hits_by_path.items():
            lines = read_masked_lines(self._git.root, self.targets.get(path))
            findings = FindingBuilder(path, lines, []).build_findings(hits, self.registry.severities)
            self._add_findings(self._resolve_states(findings))
        for pass_id, audit_pass in self.registry.passes.items():
            if audit_pass.paths and pass_id not in errors:
                for path in audit_pass.paths(history):
                    self.findings[path].setdefault(pass_id, [])
        for pass_id in self.pass_errors:
            self.findings[REPOSITORY].setdefault(pass_id, [])

    def get_scan(self, path: str) -> Scan:
        """Return the scan of `path`, or an empty one if it is not a text file."""
        return self.scans.get(path, _EMPTY_SCAN)

    def get_target(self, path: str) -> Target:
        return self.targets.get(path) or Target(path)

    def list_findings(self, path: str) -> list[Finding]:
        return [finding for findings in self.findings.get(path, {}).values() for finding in findings]

    def has_failing_finding(self, path: str) -> bool:
        return any(finding.fails for finding in self.list_findings(path))

    def has_item(self, path: str, pass_id: str) -> bool:
        return pass_id in self.get_scan(path).passes or pass_id in self.findings.get(path, ())

    def is_review_only(self, path: str, pass_id: str) -> bool:
        """Return whether no rule checked this item, so that only a review can pass it."""
        scan = self.get_scan(path)
        if pass_id not in scan.review_only and self.registry.passes[pass_id].rules:
            return False
        has_error = pass_id in scan.errors or pass_id in self.pass_errors
        return not has_error and not self.findings.get(path, {}).get(pass_id)

    def build_verdicts(self, path: str, selection: Selection) -> list[Verdict]:
        """Return the verdict of each pass in `selection` that applies to `path`."""
        scan = self.get_scan(path)
        findings_by_pass = self.findings.get(path, {})
        pass_ids = sorted({*scan.passes, *findings_by_pass}) if findings_by_pass else scan.passes
        is_filtered = selection.item_filter or selection.paths
        producer = self.registry.tool_versions
        verdicts = []
        for pass_id in pass_ids:
            label = self.registry.labels[pass_id]
            if is_filtered and not selection.includes_item(path, label):
                continue
            findings: tuple[Finding, ...] = ()
            if pass_id in findings_by_pass:
                findings = tuple(sorted(findings_by_pass[pass_id], key=lambda finding: finding.line))
            error = scan.errors.get(pass_id) or self.pass_errors.get(pass_id)
            skip_reason = _get_skip_reason(scan, pass_id)
            outcome = "error" if error else compute_outcome(findings, is_incomplete=bool(skip_reason))
            # Without a due reason, the ledger gets no verdict of the checks.
            is_review_only = self.is_review_only(path, pass_id)
            due_reason = "" if is_review_only else self._get_due_reason(path, label, scan.key, outcome)
            reason = error or skip_reason
            verdicts.append(Verdict(path, label, outcome, findings, reason, "checks", scan.key, producer, due_reason))
        return verdicts

    def _get_due_reason(self, path: str, label: str, key: str, outcome: Outcome) -> str:
        """Return why the item is due, or an empty string if it is not failing and the ledger has this verdict."""
        recorded = self.recorded_verdicts.get((path, label))
        if not recorded:
            return "never checked"
        recorded_key, recorded_outcome = recorded
        if recorded_key != key:
            return "the file, a rule or a setting changed"
        if recorded_outcome != outcome:
            return "another file or the baseline changed"
        return "still failing" if outcome in ("failed", "error") else ""


def list_raw_findings(scans: Mapping[str, Scan], cross_file: CrossFileResult) -> list[Finding]:
    """Return the per-file and cross-file findings, before they get an id and a state."""
    return [*(*scan.findings for scan in scans.values()), *cross_file.findings]


def _get_skip_reason(scan: Scan, pass_id: str) -> str:
    if not scan.unchecked_reason:
        return ""
    if pass_id == SECURITY_PASS_ID and scan.language not in ("python", "shell", "yaml"):
        return ""  # for other languages this pass consists of a text rule, which has run
    return f"Not checked: {scan.unchecked_reason}."
