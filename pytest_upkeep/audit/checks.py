"""Running every deterministic check over a tree, reusing the results that the ledger has cached."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec import DecodeError, Struct, structs

from ..analysis.index import Index, outline
from ..errors import NotCheckedError
from ..host.git import Git
from ..host.ledger import scan_cache
from ..host.ledger.scan_cache import ScanResult
from ..host.ledger.store import CACHE_ENTRY_KIND, Ledger
from ..host.paths import compute_digest
from ..records import REPOSITORY, Finding, Scan, Target
from ..sources.hit import Hit
from ..sources.load import read_source
from .external_linters import LinterError
from .findings.builder import FindingBuilder
from .findings.renames import match_renames
from .history import History
from .imports import compute_imported_roles
from .pass_registry import TY_PREFIX, PassRegistry
from .python_versions import assign_python_versions
from .rules import Rule
from .scan import build_error_scan, compute_scan_key, scan_batch
from .type_check_cache import TypeCheck
lazy from ..host.pool import map_batches

ProgressCallback = Callable[[int, int], None]  # receives the completed and the total file count

MAX_BATCH_FILES = 250
MAX_AUTOMATIC_PROCESSES = 8
MIN_BYTES_PER_PROCESS = 400_000

_CROSS_FILE_KEY_ENTRY = "crossed-key"
_CROSS_FILE_RESULT_ENTRY = "crossed"


class IgnoreQuery(Struct, frozen=True):
    """The paths that a rule checked against git's ignore patterns, and those of them that matched."""

    paths: list[str]
    ignored: set[str]

    def is_current(self, git: Git) -> bool:
        """Repeat the query, which covers all patterns: global, per clone, and in files that are not targets."""
        return git.find_ignored_paths(self.paths) == self.ignored


class CrossFileResult(Struct, frozen=True):
    """The result of the rules on the `Index`."""

    key: str = ""
    findings: list[Finding] = []
    errors: dict[str, str] = {}  # by pass id
    ignore_queries: list[IgnoreQuery] = []
    site_counts: dict[str, int] = {}  # by rule id, for rules with `count_sites`


@dataclass(frozen=True)
class Checker:
    root: Path
    git: Git  # answers ignore queries; `root` may be a copy of its work tree
    registry: PassRegistry
    cache: Ledger
    max_bytes: int
    processes: int = 0  # 0 derives the count from the CPU count and the size of the stale files
    progress: ProgressCallback = lambda completed_count, total_count: None

    def check_targets(self, targets: Mapping[str, Target]) -> tuple[dict[str, Scan], CrossFileResult]:
        """Return each text file's scan by path, and the cross-file result. Renames are applied to the ledger."""
        targets = assign_python_versions(self.root, targets, self.max_bytes)
        try:
            return self._check_targets(targets)
        except DecodeError:  # the cache is corrupt, or another release wrote it
            scan_cache.clear_scans(self.cache)
            return self._check_targets(targets)

    def _check_targets(self, targets: Mapping[str, Target]) -> tuple[dict[str, Scan], CrossFileResult]:
        text_targets = {path: target for path, target in targets.items() if target.digest}
        parsed_targets = {path: target for path, target in text_targets.items() if target.size <= self.max_bytes}
        fingerprint, codes = self.registry.fingerprint, self.registry.type_check_codes
        with TypeCheck([self.root, self.git.root], parsed_targets, self.cache, fingerprint, codes) as type_check:
            type_check.start_if_uncached()
            scans = self._update_scans(text_targets)
            return scans, self._check_cross_file(targets, scans, type_check)

    def _update_scans(self, text_targets: Mapping[str, Target]) -> dict[str, Scan]:
        """Rescan the stale files, remove the deleted ones from the cache, and return the scans of `text_targets`."""
        cached_scans = scan_cache.load_scans(self.cache)
        scans = {path: cached_scans[path] for path in text_targets if path in cached_scans}
        roles = {path: scan.imported_as for path, scan in scans.items() if scan.imported_as}
        stale_targets = self._find_stale(text_targets, scans, roles, retry_errors=True)
        deleted_minhashes = {path: scan.minhash for path, scan in cached_scans.items() if path not in text_targets}
        if stale_targets or deleted_minhashes:
            with self.cache.transaction():
                while True:  # each round reveals the imports of the files that the previous one reclassified
                    scans |= self._scan_and_store(stale_targets)
                    roles = compute_imported_roles(text_targets, scans)
                    stale_targets = self._find_stale(text_targets, scans, roles, retry_errors=False)
                    if not stale_targets:
                        break
                if deleted_minhashes:
                    added_minhashes = {path: scan.minhash for path, scan in scans.items() if path not in cached_scans}
                    self.cache.rename_paths(match_renames(deleted_minhashes, added_minhashes))
                    scan_cache.delete_scans(self.cache, deleted_minhashes)
        return {path: scans[path] for path in text_targets}

    def _find_stale(
        self, targets: Mapping[str, Target], scans: Mapping[str, Scan], roles: Mapping[str, str], *, retry_errors: bool
    ) -> list[Target]:
        """Return the targets, each with its imported role from `roles`, whose scan is missing or outdated."""
        stale_targets = []
        for path, discovered in targets.items():
            target = structs.replace(discovered, imported_as=roles[path]) if path in roles else discovered
            scan = scans.get(path)
            if scan and scan.errors:
                is_stale = retry_errors
            else:
                is_stale = not scan or scan.key != compute_scan_key(target, self.registry)
            if is_stale:
                stale_targets.append(target)
        return stale_targets

    def _scan_and_store(self, targets: list[Target]) -> dict[str, Scan]:
        scans: dict[str, Scan] = {}
        for results in self._scan_in_batches(targets):
            scans |= {result.path: result.scan for result in results}
            scan_cache.save_scans(self.cache, results)
            self.progress(len(scans), len(targets))
        return scans

    def _scan_in_batches(self, targets: list[Target]) -> Iterator[list[ScanResult]]:
        scan_targets = partial(scan_batch, self.root, registry=self.registry, max_bytes=self.max_bytes)
        process_count = self._compute_process_count(targets)
        batch_count = min(max(2 * process_count, math.ceil(len(targets) / MAX_BATCH_FILES)), len(targets))
        sorted_targets = sorted(targets, key=lambda target: (target.path.endswith(".py"), target.size))
        batches: list[Sequence[Target]] = [sorted_targets[start::batch_count] for start in range(batch_count)]
        if not process_count or not hasattr(os, "fork"):
            return map(scan_targets, batches)
        error = "The process that was checking this file died."
        build_crash_result = partial(build_error_scan, registry=self.registry, error=error)
        return map_batches(scan_targets, batches, process_count, build_crash_result)

    def _compute_process_count(self, targets: list[Target]) -> int:
        """Return the number of worker processes for scanning `targets`; 0 to scan them in this process."""
        if self.processes:
            return min(self.processes, len(targets))
        total_bytes = sum(target.size for target in targets)
        process_count = min(os.cpu_count() or 1, MAX_AUTOMATIC_PROCESSES, total_bytes // MIN_BYTES_PER_PROCESS)
        return process_count if process_count > 1 else 0

    def _check_cross_file(
        self, targets: Mapping[str, Target], scans: Mapping[str, Scan], type_check: TypeCheck
    ) -> CrossFileResult:
        """Return the cross-file result, from the cache if no file, rule or ignore pattern has changed."""
        is_cacheable = not any(scan.errors for scan in scans.values())
        scan_keys = "".join(scan.key for scan in scans.values())
        key = compute_digest(self.registry.fingerprint, "\n".join(targets), scan_keys)
        if is_cacheable and self.cache.get_entry(CACHE_ENTRY_KIND, _CROSS_FILE_KEY_ENTRY, str) == key:
            cached = self.cache.get_entry(CACHE_ENTRY_KIND, _CROSS_FILE_RESULT_ENTRY, CrossFileResult)
            if cached and all(query.is_current(self.git) for query in cached.ignore_queries):
                return cached
        result = self._run_index_rules(key, targets, scans, type_check)
        if is_cacheable and type_check.is_cacheable and not result.errors:
            with self.cache.transaction():
                self.cache.save_entry(CACHE_ENTRY_KIND, _CROSS_FILE_KEY_ENTRY, key)
                self.cache.save_entry(CACHE_ENTRY_KIND, _CROSS_FILE_RESULT_ENTRY, result)
        return result

    def _run_index_rules(
        self, key: str, targets: Mapping[str, Target], scans: Mapping[str, Scan], type_check: TypeCheck
    ) -> CrossFileResult:
        ignore_queries = []

        def find_ignored(paths: Iterable[str]) -> set[str]:
            path_list = list(paths)
            if not path_list:
                return set()
            query = IgnoreQuery(path_list, self.git.find_ignored_paths(path_list))
            ignore_queries.append(query)
            return set(query.ignored)

        encoded_facts = {path: facts for path, facts in scan_cache.load_facts(self.cache).items() if path in scans}
        file_types = {path: (scan.language, scan.role) for path, scan in scans.items()}
        index = Index(targets, file_types, encoded_facts, self.registry.facts, find_ignored, self.git)
        type_check_errors = self._add_type_diagnostics(index, scans, type_check)
        hits_by_path, errors = run_rules(self.registry, index)
        errors |= type_check_errors
        findings = []
        for path, hits in hits_by_path.items():
            role = index.get_role(path)
            applicable_hits = [(rule, hit) for rule, hit in hits if path == REPOSITORY or role in rule.roles]
            if applicable_hits:
                lines = read_masked_lines(self.root, targets.get(path))
                builder = FindingBuilder(path, lines, index.get_fact(path, outline) or [])
                findings += builder.build_findings(applicable_hits, self.registry.severities)
        fired_rules = [self.registry.rules[rule_id] for rule_id in {finding.rule for finding in findings}]
        site_counts = {rule.id: rule.count_sites(index) for rule in fired_rules if rule.count_sites}
        return CrossFileResult(key, findings, errors, ignore_queries, site_counts)

    def _add_type_diagnostics(self, index: Index, scans: Mapping[str, Scan], type_check: TypeCheck) -> dict[str, str]:
        """Fill in `index.type_diagnostics`. If ty fails, return its error for each pass that uses it, by pass id."""
        try:
            if self.registry.type_check_codes:
                index.type_diagnostics = type_check.update_diagnostics(index, scans)
        except (LinterError, OSError) as error:
            message = f"ty cannot run: {error}." if isinstance(error, OSError) else str(error)
            rules = self.registry.rules.values()
            return {rule.pass_id: message for rule in rules if any(code.startswith(TY_PREFIX) for code in rule.uses)}
        return {}


def run_rules(
    registry: PassRegistry, subject: Index | History
) -> tuple[dict[str, list[tuple[Rule, Hit]]], dict[str, str]]:
    """Run the rules that accept `subject`. Return their hits by path, and their errors by pass id."""
    hits_by_path = defaultdict(list)
    errors = {}
    for rule in registry.rules.values():
        if not isinstance(subject, rule.on):
            continue
        try:
            hits = [Hit(*hit) for hit in rule.check(subject)]
        except Exception as error:  # an exception in a rule affects only its own pass
            errors[rule.pass_id] = f"Rule {rule.id} raised {error!r}."
            continue
        for hit in hits:
            hits_by_path[hit.path or REPOSITORY].append((rule, hit))
    return hits_by_path, errors


def read_masked_lines(root: Path, target: Target | None) -> list[str]:
    """Return the masked lines of `target`; an empty list for the repository itself or an unreadable file."""
    if not target or not target.digest:
        return []
    try:
        return read_source(root, target).lines
    except NotCheckedError, OSError:
        return []
