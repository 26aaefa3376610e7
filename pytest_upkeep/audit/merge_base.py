"""The findings of a base commit, which show what a change introduced in files that it did not touch."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct, structs

from ..host.git import Git
from ..host.ledger.store import CACHE_ENTRY_KIND
from ..host.paths import compute_digest, resolve_path, unescape_path
from ..records import Target
from .checks import Checker, IgnoreQuery
from .targets import inspect_files

_CACHE_ENTRY = "merge-base-findings"


class _CachedFindings(Struct, frozen=True):
    key: str
    fingerprints: set[tuple[str, str]]
    ignore_queries: list[IgnoreQuery] = []


def load_base_fingerprints(
    checker: Checker, commit: str, targets: Mapping[str, Target], changed_paths: Collection[str]
) -> set[tuple[str, str]]:
    """Return the path and fingerprint of each finding at `commit`. The result is cached in the checker's ledger.

    `targets` are the files of the work tree, which differs from `commit` only in `changed_paths`. A rule that fails at
    `commit` contributes nothing, so all of its current findings count as introduced.
    """
    exclusions = [f"{path} {target.excluded}" for path, target in targets.items() if target.excluded]
    key = compute_digest(commit, checker.registry.fingerprint, *exclusions)
    cached = checker.cache.get_entry(CACHE_ENTRY_KIND, _CACHE_ENTRY, _CachedFindings)
    if cached and cached.key == key and all(query.is_current(checker.git) for query in cached.ignore_queries):
        return cached.fingerprints
    with TemporaryDirectory(prefix="upkeep-base-") as temporary_directory, checker.cache.rollback_transaction():
        root = Path(temporary_directory)
        base_targets = {path: target for path, target in targets.items() if path not in changed_paths}
        _link_unchanged_files(checker.root, root, base_targets, changed_paths)
        restored_paths = _write_base_files(checker.git, commit, root, changed_paths)
        for path, target in inspect_files(root, restored_paths, checker.max_bytes).items():
            base_targets[path] = structs.replace(target, excluded=targets.get(path, target).excluded)
        scans, cross_file = replace(checker, root=root).check_targets(dict(sorted(base_targets.items())))
    findings = [*(finding for scan in scans.values() for finding in scan.findings), *cross_file.findings]
    fingerprints = {(finding.path, finding.fingerprint) for finding in findings}
    if not cross_file.errors and not any(scan.errors for scan in scans.values()):
        checker.cache.save_entry(
            CACHE_ENTRY_KIND, _CACHE_ENTRY, _CachedFindings(key, fingerprints, cross_file.ignore_queries)
        )
    return fingerprints


def _link_unchanged_files(
    work_tree: Path, root: Path, unchanged_paths: Collection[str], changed_paths: Collection[str]
) -> None:
    """Mirror `unchanged_paths` under `root`, with one symlink for each directory that contains no changed path."""
    real_directories = {""}
    for path in changed_paths:
        directory = path.rpartition("/")[0]
        while directory not in real_directories:
            real_directories.add(directory)
            directory = directory.rpartition("/")[0]
    links = set()
    for path in unchanged_paths:
        while (parent := path.rpartition("/")[0]) not in real_directories:
            path = parent
        if path not in real_directories:
            links.add(path)
    for path in links:
        link = resolve_path(root, path)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(resolve_path(work_tree, path))


def _write_base_files(git: Git, commit: str, root: Path, changed_paths: Collection[str]) -> list[str]:
    """Write the version at `commit` of each of `changed_paths` under `root`, and return the paths that it has."""
    entries = {path: entry for path, entry in git.list_tree(commit).items() if path in changed_paths}
    # An untrusted tree may contain a `..` entry, which git itself refuses to check out.
    blobs = {
        path: entry for path, entry in entries.items() if entry.is_blob and ".." not in unescape_path(path).split("/")
    }
    contents = git.read_blobs(entry.object_id for entry in blobs.values())
    for (path, entry), content in zip(blobs.items(), contents, strict=True):
        file = resolve_path(root, path)
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("xb") as stream:  # never through a link into the work tree
            stream.write(b"" if entry.is_symlink else content)
        file.chmod(0o700 if entry.is_executable else 0o600)
    return list(blobs)
