"""Run the rules on a patched copy: the task's findings must be gone, and no new finding may appear."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from ..airlock.sandbox.tree_copy import build_exclusion_matcher
from ..audit import targets
from ..audit.checks import Checker
from ..audit.pass_registry import PassRegistry
from ..audit.run_state import RunState
from ..host.git import Git
from ..host.ledger.store import Ledger
from ..host.paths import compute_digest
from ..records import Finding, Scan, Target
from ..settings import Settings
from .patch import Patch
from .task import Task


class _CheckResults(NamedTuple):
    scans: dict[str, Scan]
    findings: list[Finding]  # all except notes, including accepted ones
    errors: dict[str, str]  # of cross-file rules, by pass id


class Rechecker:
    """Compares the findings of the tree `git` with those of its patched copies.

    The scans of a patched copy are discarded, unless there is a `shared_cache` to store them in.
    """

    def __init__(
        self,
        settings: Settings,
        git: Git,
        run_state: RunState,
        pass_registry: PassRegistry,
        known_targets: Mapping[str, Target] | None,
        shared_cache: Ledger | None,
    ) -> None:
        self._settings = settings
        self._git = git
        self._run_state = run_state
        self._pass_registry = pass_registry
        self._known_targets = known_targets
        self._shared_cache = shared_cache
        self._max_file_bytes = settings.max_file_bytes
        self._lock = threading.Lock()

    def check_patch(self, task: Task, patch: Patch, directory: Path) -> list[str]:
        """Return the validation failures of `patch`, which is applied in the exact copy at `directory`."""
        if not patch:
            return []
        contents = {change.path: change.after for change in patch}
        with self._lock:
            before = self._unpatched_results
            patched_targets = targets.inspect_files(directory, contents, self._max_file_bytes)
            all_targets = self._merge_targets(patched_targets, contents)
            with nullcontext() if self._shared_cache else self._cache.rollback_transaction():
                after = self._run_rules(directory, all_targets)
        failures = [
            f"{path} could no longer be checked: {reason}"
            for path, reason in self._find_uncheckable_files(patched_targets, before, after)
        ]
        task_pass_ids = {finding.pass_id for finding in task.findings}
        for pass_id, error in after.errors.items():
            if pass_id in task_pass_ids or pass_id not in before.errors:
                failures.append(error)
        return [*failures, *_compare_findings(task, before.findings, self._redact_excluded(after.findings))]

    @cached_property
    def _targets(self) -> Mapping[str, Target]:
        return self._known_targets or targets.discover_targets(self._git, self._max_file_bytes)

    @cached_property
    def _cache(self) -> Ledger:
        """The scan cache. Scans of a patched tree must not reach the stored ledger."""
        return self._shared_cache or self._run_state.ledger.copy_to_memory()

    @cached_property
    def _unpatched_results(self) -> _CheckResults:
        return self._run_rules(self._git.root, self._targets)

    def _merge_targets(
        self, patched_targets: Mapping[str, Target], contents: Mapping[str, bytes | None]
    ) -> dict[str, Target]:
        """Return all targets of the patched tree, sorted by path. `contents` holds the patched files."""
        merged = {path: target for path, target in self._targets.items() if path not in contents}
        for path, target in patched_targets.items():
            # With the digest of the patch's content, a scan rejects a file that a running command has rewritten.
            digest = compute_digest(contents[path] or b"") if target.digest else ""
            excluded = self._targets.get(path, target).excluded
            merged[path] = structs.replace(target, digest=digest, excluded=excluded)
        return dict(sorted(merged.items()))

    def _run_rules(self, root: Path, all_targets: Mapping[str, Target]) -> _CheckResults:
        checker = Checker(root, self._git, self._pass_registry, self._cache, self._max_file_bytes)
        scans, cross_file = checker.check_targets(all_targets)
        findings = [*(finding for scan in scans.values() for finding in scan.findings), *cross_file.findings]
        return _CheckResults(scans, [finding for finding in findings if not finding.is_note], cross_file.errors)

    def _redact_excluded(self, findings: list[Finding]) -> list[Finding]:
        """Remove the messages about files that no model may see. A message may quote its file."""
        is_excluded = build_exclusion_matcher(self._settings)
        return [
            structs.replace(finding, message="(withheld)") if is_excluded(finding.path) else finding
            for finding in findings
        ]

    def _find_uncheckable_files(
        self, patched_targets: Mapping[str, Target], before: _CheckResults, after: _CheckResults
    ) -> Iterator[tuple[str, str]]:
        """Yield the path and reason for each file that the patch hides from the rules. Its findings are not fixed."""
        for path, target in sorted(patched_targets.items()):
            old_scan, new_scan = before.scans.get(path), after.scans.get(path)
            # An import or an attribute may override the exclusion that the unpatched file has by itself.
            original = targets.inspect_files(self._git.root, [path], self._max_file_bytes).get(path, target)
            was_checked = path in self._targets and not self._targets[path].excluded
            if was_checked and target.excluded not in ("", original.excluded):
                yield path, f"{target.excluded}."
            elif not new_scan:
                continue
            elif new_scan.errors:
                yield path, next(iter(new_scan.errors.values()))
            elif new_scan.unchecked_reason and not (old_scan and old_scan.unchecked_reason):
                yield path, f"{new_scan.unchecked_reason}."
            elif old_scan and old_scan.language not in (new_scan.language, "text"):
                yield path, f"it is no longer {old_scan.language}."


def _compare_findings(task: Task, before: list[Finding], after: list[Finding]) -> Iterator[str]:
    """Yield a message for each finding in `after` that is unfixed or new.

    Findings are compared by count, because editing or moving a line changes the fingerprint of an existing finding.
    """
    to_fix = [finding for finding in task.findings if finding.verification_level == "checked"]
    fingerprints_to_fix = {(finding.path, finding.fingerprint) for finding in to_fix}
    allowed = [finding for finding in before if (finding.path, finding.fingerprint) not in fingerprints_to_fix]

    def count_excess(get_key: Callable[[Finding], Hashable]) -> Counter[Hashable]:
        return Counter(map(get_key, after)) - Counter(map(get_key, allowed))

    # A task that may change any file may move a finding from one file to another.
    get_scope_key = _get_file_key if task.paths else _get_rule_key
    excess_by_line, excess_by_file, excess_by_scope = map(count_excess, (_get_line_key, _get_file_key, get_scope_key))
    lines_to_fix = set(map(_get_line_key, to_fix))
    unfixed_files = set(map(_get_file_key, to_fix)) & excess_by_file.keys()
    for finding in after:
        if _get_line_key(finding) not in excess_by_line:
            continue
        description = f"{finding.rule} at {finding.path}:{finding.line}: {finding.message}"
        if _get_line_key(finding) in lines_to_fix or _get_file_key(finding) in unfixed_files:
            yield f"Still there: {description}"
        elif get_scope_key(finding) in excess_by_scope:
            yield f"New finding: {description}"


def _get_rule_key(finding: Finding) -> Hashable:
    return finding.rule


def _get_file_key(finding: Finding) -> Hashable:
    return finding.rule, finding.path


def _get_line_key(finding: Finding) -> Hashable:
    return finding.rule, finding.path, finding.symbol, finding.quote
