"""Changing the baseline: accepting all current findings, and dismissing or reopening individual ones."""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct, structs

from ...errors import UsageError
from ...host.ledger.store import CACHE_ENTRY_KIND
from ...host.secret_detection import mask_secrets
from ...records import Finding, Verdict
from ..run_record import record_run
from ..runner import Audit
from . import baseline
from .tracker import DISMISSAL_ENTRY_KIND, OBSERVED_FINDING_PREFIX

MIN_ID_PREFIX_LENGTH = 4
MAX_ACCEPT_ROUNDS = 3  # accepting a finding can remove another that depends on it, such as its recurrence


class AcceptResult(Struct):
    added_count: int
    removed_count: int
    total_count: int
    errors: list[Verdict]


def accept_findings(audit: Audit, is_rule_selected: Callable[[str], bool]) -> AcceptResult:
    """For the rule ids that satisfy `is_rule_selected`, add the failing findings and remove the fixed entries."""
    old_ids = _get_entry_ids(audit.baseline)
    for _ in range(MAX_ACCEPT_ROUNDS):
        verdicts = _list_verdicts(audit)
        accepted_findings = [
            structs.replace(finding, state="accepted")
            for finding in audit.list_sites(_list_findings(audit, verdicts))
            if finding.fails and is_rule_selected(finding.rule)
        ]
        fixed_ids = {
            entry.id
            for path, entry in audit.baseline.list_entries()
            if is_rule_selected(entry.rule) and audit.is_entry_fixed(path, entry)
        }
        audit.baseline.remove_entries(fixed_ids)
        audit.baseline.add_findings(accepted_findings, audit.minhashes)
        if not accepted_findings and not fixed_ids:
            break
        audit.resolve_findings()
    new_ids = _get_entry_ids(audit.baseline)
    _save_baseline(audit)
    errors = [verdict for verdict in verdicts if verdict.outcome == "error"]
    return AcceptResult(len(new_ids - old_ids), len(old_ids - new_ids), len(new_ids), errors)


def dismiss_findings(audit: Audit, id_prefixes: Sequence[str], reason: str) -> list[Finding]:
    """Add the findings that `id_prefixes` identify to the baseline as dismissed for `reason`, and return them."""
    reason = mask_secrets(" ".join(reason.encode(errors="replace").decode().split()))
    findings = _resolve_id_prefixes(audit, id_prefixes)
    dismissed_findings = [structs.replace(finding, state="dismissed", reason=reason) for finding in findings]
    audit.baseline.add_findings(dismissed_findings, audit.minhashes)
    audit.resolve_findings()
    _save_baseline(audit)
    return dismissed_findings


def reopen_findings(audit: Audit, id_prefixes: Sequence[str]) -> list[Finding]:
    """Undo the acceptance or dismissal of the findings that `id_prefixes` identify, and return them."""
    findings = _resolve_id_prefixes(audit, id_prefixes)
    for finding in findings:
        if finding.is_suppressed_inline:
            location = f"{finding.path}:{finding.line}"
            raise UsageError(f"A comment at {location} suppresses {finding.id}. Remove that comment.")
    identities = {(finding.path, finding.fingerprint) for finding in audit.list_sites(findings)}
    entry_ids = {entry.id for path, entry in audit.baseline.list_entries() if (path, entry.fingerprint) in identities}
    audit.baseline.remove_entries(entry_ids)
    ledger = audit.workspace.run_state.ledger
    for finding in findings:
        ledger.delete_entry(DISMISSAL_ENTRY_KIND, finding.id)
    audit.resolve_findings()
    _save_baseline(audit)
    return findings


def _get_entry_ids(current_baseline: baseline.Baseline) -> set[str]:
    return {entry.id for _, entry in current_baseline.list_entries()}


def _list_verdicts(audit: Audit) -> list[Verdict]:
    return [verdict for path in audit.list_paths() for verdict in audit.get_verdicts(path)]


def _list_review_findings(audit: Audit) -> list[Finding]:
    """Return the unfixed findings of model reviews in the scope of `audit`."""
    paths = set(audit.list_paths())
    return [finding for finding in audit.tracker.get_review_findings() if finding.path in paths]


def _list_findings(audit: Audit, verdicts: Iterable[Verdict]) -> list[Finding]:
    """Return the findings of `verdicts`, followed by those of model reviews."""
    return [finding for verdict in verdicts for finding in verdict.findings] + _list_review_findings(audit)


def _resolve_id_prefixes(audit: Audit, id_prefixes: Iterable[str]) -> list[Finding]:
    """Return the finding that each of `id_prefixes` identifies. Raise `UsageError` unless exactly one matches."""
    candidates = _list_findings(audit, _list_verdicts(audit))
    current_ids = {finding.id for finding in candidates}
    observed = audit.workspace.run_state.ledger.get_entries(CACHE_ENTRY_KIND, Finding, OBSERVED_FINDING_PREFIX)
    candidates += [finding for finding in observed.values() if finding.id not in current_ids]
    findings = []
    for argument in id_prefixes:
        prefix = argument.strip("[] ").lower()
        matches = [finding for finding in candidates if finding.id.startswith(prefix)]
        if not matches or len(prefix) < MIN_ID_PREFIX_LENGTH:
            raise UsageError(f"No current finding has the id {argument!r}. `upkeep ledger findings` lists them.")
        if len(matches) > 1:
            raise UsageError(f"{len(matches)} findings have an id that starts with {argument!r}. Give a longer prefix.")
        findings += matches
    return findings


def _save_baseline(audit: Audit) -> None:
    """Write the baseline, then record the resulting states and verdicts in the ledger."""
    workspace = audit.workspace
    if workspace.settings.dry_run:
        return
    for path, file in audit.baseline.files.items():
        file.minhash = audit.minhashes.get(path) or file.minhash
    if audit.baseline.list_entries() or (workspace.root / baseline.PATH).exists():
        audit.baseline.save(workspace.root)
    verdicts = _list_verdicts(audit)
    run_state, tracker = workspace.run_state, audit.tracker
    with run_state.ledger.transaction():
        changes = [finding for finding in _list_review_findings(audit) if finding != tracker.recorded[finding.id]]
        tracker.record_findings(run_state.run_id, changes)
        has_new_results = audit.record_verdicts(verdicts)
        has_closed_findings = audit.close_obsolete_findings()
        record_run(workspace.git, run_state, verdicts, idle=not (has_new_results or has_closed_findings))
