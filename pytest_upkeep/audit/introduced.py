"""The findings that the change under `--since` or `--pre-commit` introduced."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence

from ..records import Finding, Target
from ..settings import Settings
from .checks import Checker
from .merge_base import load_base_fingerprints

type FindingKey = tuple[str, str]  # path and fingerprint


def find_introduced_findings(
    settings: Settings,
    checker: Checker,
    targets: Mapping[str, Target],
    findings: Sequence[Finding],
    is_relevant: Callable[[Finding], bool],
    get_exclusion_reason: Callable[[str], str],
) -> set[FindingKey]:
    """Return those of `findings` that satisfy `is_relevant` and that the base commit does not have.

    The base commit is checked only if there is a relevant finding. A changed file that has an exclusion reason is no
    part of the change: pre-commit does not name an untracked file.
    """
    if not settings.since and not settings.pre_commit:
        return set()
    candidates = {(finding.path, finding.fingerprint) for finding in findings if is_relevant(finding)}
    git = checker.git
    if not candidates or not git.head:
        return {key for key in candidates if not get_exclusion_reason(key[0])}
    base_ref = settings.since or os.environ.get("PRE_COMMIT_FROM_REF") or "HEAD"  # pre-commit sets it for a push
    changed_paths = git.list_changed_files(base_ref)
    candidates = {key for key in candidates if key[0] not in changed_paths or not get_exclusion_reason(key[0])}
    if not changed_paths or not candidates:
        return set()
    base_keys = load_base_fingerprints(checker, git.find_merge_base(base_ref), targets, changed_paths)
    current_keys = {(finding.path, finding.fingerprint) for finding in findings}
    return _exclude_moved(candidates - base_keys, base_keys - current_keys, changed_paths)


def _exclude_moved(added: set[FindingKey], removed: set[FindingKey], changed_paths: Collection[str]) -> set[FindingKey]:
    """Return `added` without the findings that only moved between changed files, as they do in a rename."""
    removed_counts = Counter(fingerprint for path, fingerprint in removed if path in changed_paths)
    introduced = set()
    for path, fingerprint in sorted(added):
        if path in changed_paths and removed_counts[fingerprint] > 0:
            removed_counts[fingerprint] -= 1
        else:
            introduced.add((path, fingerprint))
    return introduced
