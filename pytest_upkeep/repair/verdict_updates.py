"""Update an audit's verdicts after repairs have changed the audited files."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msgspec import structs

from ..airlock.sandbox import masked_files
from ..audit.checks import read_masked_lines
from ..audit.findings.builder import FindingBuilder
from ..records import Finding, Target, Verdict, compute_outcome
from .fix_output import FileRepair, combine_patches
from .patch import Change, decode_change

RECURRENCE_RULE_ID = "p30/came-back"  # its `Hit.key` is the id of the finding that recurred
MAX_SUMMARY_LENGTH = 1000

type RecurrenceOrigins = Mapping[tuple[str, str], str]


def map_recurrence_origins(root: Path, targets: Mapping[str, Target], findings: Iterable[Finding]) -> RecurrenceOrigins:
    """Map the path and fingerprint of each recurrence finding to the id of the one in `findings` that recurred.

    Call this before the files change: a fingerprint depends on the text of the finding's line.
    """
    builders: dict[str, FindingBuilder] = {}
    origins = {}
    for finding in findings:
        if finding.state != "returned":
            continue
        path = finding.path
        if path not in builders:
            builders[path] = FindingBuilder(path, read_masked_lines(root, targets.get(path)), [])
        _, fingerprint = builders[path].assign_identity(RECURRENCE_RULE_ID, finding.line, finding.id)
        origins[path, fingerprint] = finding.id
    return origins


def update_verdicts(
    verdicts: Sequence[Verdict], applied: Sequence[FileRepair], recurrence_origins: RecurrenceOrigins
) -> list[Verdict]:
    """Return `verdicts` with the findings of `applied` marked fixed, and the others at their new line numbers."""
    summaries = {finding.id: repair.summary[:MAX_SUMMARY_LENGTH] for repair in applied for finding in repair.findings}
    line_maps = {change.path: _map_line_numbers(change) for change in combine_patches(applied)}

    def update_finding(finding: Finding) -> Finding:
        origin_id = recurrence_origins.get((finding.path, finding.fingerprint), finding.id)
        if origin_id in summaries:
            return structs.replace(finding, state="fixed", reason=summaries[origin_id])
        line_map = line_maps.get(finding.path, {})
        return structs.replace(finding, line=line_map.get(finding.line, finding.line))

    def update_verdict(verdict: Verdict) -> Verdict:
        findings = tuple(map(update_finding, verdict.findings))
        outcome = compute_outcome(findings, is_incomplete=bool(verdict.reason))
        return structs.replace(verdict, findings=findings, outcome=outcome)

    return list(map(update_verdict, verdicts))


def _map_line_numbers(change: Change) -> dict[int, int]:
    """Map the old number of each line that `change` leaves intact to its new number."""
    old_lines, new_lines = map(masked_files.split_lines, decode_change(change))
    unchanged = masked_files.map_unchanged_lines(old_lines, new_lines)
    return {old_index + 1: new_index + 1 for new_index, old_index in unchanged.items()}
