"""Sorts, groups and counts the results of a run, once for all reports."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from ..records import REPOSITORY, Finding, Run, Verdict
from ..text_formatting import format_count
from .text import format_scope, get_finding_status

STATUS_ORDER = ("high", "medium", "fixed", "note", "accepted", "dismissed")
# Within a severity, findings are ranked by harm: security, then behaviour (any other pass), then code, then docs.
SECURITY_HARM, BEHAVIOUR_HARM, CODE_HARM, DOCS_HARM = range(4)
HARM_BY_PASS_ID = {
    "p04": SECURITY_HARM,
    **dict.fromkeys(("p05", "p12", "p14", "p29"), CODE_HARM),
    **dict.fromkeys(("p21", "p26"), DOCS_HARM),
}


class PassCounts(NamedTuple):
    """The item and finding counts of one pass."""

    label: str
    item_count: int
    failing_count: int
    note_count: int
    accepted_count: int
    error_count: int
    skipped_count: int


class Problem(NamedTuple):
    """A closed gate, an error or a failure that has no finding, with all the items that share its `reason`."""

    kind: Literal["closed", "error", "failed"]
    reason: str
    verdicts: list[Verdict]


def is_gate(verdict: Verdict) -> bool:
    return verdict.label.startswith("gate-")


def is_pass(verdict: Verdict) -> bool:
    return verdict.pass_id[-2:].isdigit()


def get_group_name(verdict: Verdict) -> str:
    """Return the label of a pass, "gates" for a gate, or "workflow" for a workflow's stage."""
    if is_pass(verdict):
        return verdict.label
    return "gates" if is_gate(verdict) else "workflow"


def sort_by_priority(findings: Iterable[Finding]) -> list[Finding]:
    """Sort `findings` by `STATUS_ORDER`, class and harm. Within those, go round-robin over rules, then over passes."""
    rule_counts: Counter[tuple[object, ...]] = Counter()
    pass_counts: Counter[tuple[object, ...]] = Counter()

    def get_tie_breaker(finding: Finding) -> tuple[bool, str, int]:
        return finding.state == "open", finding.path, finding.line

    def assign_rank(finding: Finding) -> tuple[int, ...]:
        harm = HARM_BY_PASS_ID.get(finding.pass_id, BEHAVIOUR_HARM)
        tier = STATUS_ORDER.index(get_finding_status(finding)), finding.category == "note", harm
        rule_counts[tier, finding.rule] += 1
        rule_round = rule_counts[tier, finding.rule]
        pass_counts[tier, rule_round, finding.pass_id] += 1
        return *tier, rule_round, pass_counts[tier, rule_round, finding.pass_id]

    return sorted(sorted(findings, key=get_tie_breaker), key=assign_rank)


def sample_across_rules(findings: list[Finding], limit: int) -> list[Finding]:
    """Return at most `limit` of the sorted `findings`, in their order, from as many different rules as possible."""
    rule_counts: Counter[str] = Counter()
    rounds = []
    for finding in findings:
        rule_counts[finding.rule] += 1
        rounds.append(rule_counts[finding.rule])
    selected_indexes = sorted(range(len(findings)), key=rounds.__getitem__)[:limit]
    return [findings[index] for index in sorted(selected_indexes)]


class Overview:
    """The data that reports present. `errors`, `skips` and `failures_without_findings` map reasons to verdicts."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.scope_sentences = format_scope(run.scope)

        verdicts_by_label: dict[str, list[Verdict]] = defaultdict(list)
        for verdict in run.verdicts:
            verdicts_by_label[verdict.label].append(verdict)
        groups: dict[str, list[Verdict]] = defaultdict(list)
        for verdicts in verdicts_by_label.values():
            groups[get_group_name(verdicts[0])].extend(verdicts)
        self.groups = dict(sorted(groups.items()))
        self._label_by_pass_id = {
            verdicts[0].pass_id: label for label, verdicts in verdicts_by_label.items() if is_pass(verdicts[0])
        }

        # A workflow's stage may repeat a finding of a pass; the last occurrence is used.
        unique_findings = {
            (finding.id, finding.path, finding.fingerprint): finding
            for verdict in run.verdicts
            for finding in verdict.findings
        }
        self.findings = sort_by_priority(unique_findings.values())
        self.failing = [finding for finding in self.findings if finding.fails]
        self.status_counts = Counter(map(get_finding_status, self.findings))

        self.errors = _group_by_reason(verdict for verdict in run.verdicts if verdict.outcome == "error")
        self.skips = _group_by_reason(verdict for verdict in run.verdicts if verdict.outcome == "skipped")
        self.failures_without_findings = _group_by_reason(
            verdict
            for verdict in run.verdicts
            if verdict.outcome == "failed" and not any(finding.fails for finding in verdict.findings)
        )

    def get_findings_with_status(self, status: str) -> list[Finding]:
        return [finding for finding in self.findings if get_finding_status(finding) == status]

    def get_pass_label(self, finding: Finding) -> str:
        return self._label_by_pass_id.get(finding.pass_id, finding.pass_id)

    def count_by_pass(self) -> list[PassCounts]:
        findings = Counter((self.get_pass_label(finding), get_finding_status(finding)) for finding in self.findings)
        rows = []
        for label, verdicts in self.groups.items():
            outcomes = Counter(verdict.outcome for verdict in verdicts)
            row = PassCounts(
                label,
                item_count=len(verdicts),
                failing_count=findings[label, "high"] + findings[label, "medium"],
                note_count=findings[label, "note"],
                accepted_count=findings[label, "accepted"],
                error_count=outcomes["error"],
                skipped_count=outcomes["skipped"],
            )
            rows.append(row)
        return rows

    @property
    def problems(self) -> list[Problem]:
        """Closed gates, then errors, then failures that have no finding."""
        errors = [
            Problem("closed" if is_gate(verdicts[0]) else "error", reason, verdicts)
            for reason, verdicts in self.errors.items()
        ]
        failures = [Problem("failed", reason, verdicts) for reason, verdicts in self.failures_without_findings.items()]
        return errors + failures

    @property
    def is_interrupted(self) -> bool:
        return self.run.summary.status == "interrupted"

    @property
    def is_successful(self) -> bool:
        return not (self.failing or self.errors or self.failures_without_findings or self.is_interrupted)

    @property
    def headline(self) -> str:
        """The result of the run in one phrase, such as "3 findings in 2 files, 1 error"."""
        parts = ["interrupted"] if self.is_interrupted else []
        if self.failing:
            file_count = len({finding.path for finding in self.failing})
            parts.append(f"{format_count(len(self.failing), 'finding')} in {format_count(file_count, 'file')}")
        if self.failures_without_findings:
            parts.append(format_count(_count_verdicts(self.failures_without_findings), "failed item"))
        if self.errors:
            parts.append(format_count(_count_verdicts(self.errors), "error"))
        if self.status_counts["fixed"]:
            parts.append(f"{format_count(self.status_counts['fixed'], 'finding')} fixed")
        return (", ".join(parts) or self._format_success_headline()).capitalize()

    def _format_success_headline(self) -> str:
        """Return the headline of a run with no failure. Only a complete audit may report "nothing to do"."""
        if self.run.summary.command != "audit":
            return f"ended with {format_count(_count_verdicts(self.skips), 'item')} skipped" if self.skips else "done"
        scope = self.run.scope
        if scope and scope.is_narrowed:
            return f"no findings in the selection: {scope.checked_count:,} of {format_count(scope.file_count, 'file')}"
        if scope and not scope.checked_count:
            return "no file was checked"
        if self.skips or (scope and scope.has_unanalysed_code):
            return "no findings in what was checked"
        return "nothing to do"


def _group_by_reason(verdicts: Iterable[Verdict]) -> dict[str, list[Verdict]]:
    """Group `verdicts` by reason: gates first, then the largest groups."""
    groups: dict[str, list[Verdict]] = defaultdict(list)
    for verdict in verdicts:
        groups[verdict.reason or "No reason was given."].append(verdict)
    reasons = sorted(groups, key=lambda reason: (not is_gate(groups[reason][0]), -len(groups[reason])))
    return {reason: groups[reason] for reason in reasons}


def _count_verdicts(verdicts_by_reason: dict[str, list[Verdict]]) -> int:
    return sum(map(len, verdicts_by_reason.values()))


def describe_items(verdicts: list[Verdict]) -> str:
    """Return the id of a single item, or the count and files of several."""
    first = verdicts[0]
    if len(verdicts) == 1:
        return first.label if is_gate(first) else first.node_id
    location = "the repository" if first.path == REPOSITORY else first.path
    other_file_count = len({verdict.path for verdict in verdicts}) - 1
    if other_file_count:
        location += f" and {format_count(other_file_count, 'other file')}"
    return f"{format_count(len(verdicts), 'item')} in {location}"
