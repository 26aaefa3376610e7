"""Detecting renamed files by their content.

Git's rename detection needs the history and a staged new path. A MinHash of the lines needs neither, so accepted
findings also follow a rename in a shallow clone.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from posixpath import basename
from zlib import crc32

from ...sources.base import Source

MINHASH_SIZE = 12
MAX_HASHED_CHARACTERS = 50_000
MAX_FILES_PER_HASH = 50  # a line that this many files share identifies none of them


def compute_minhash(source: Source) -> str:
    """Return the smallest hashes of the lines of `source`. Files that share most lines share most of these."""
    hashes = set(map(crc32, source.text[:MAX_HASHED_CHARACTERS].encode().split(b"\n"))) - {0}
    return " ".join(f"{value:x}" for value in sorted(hashes)[:MINHASH_SIZE])


def match_renames(deleted_minhashes: Mapping[str, str], added_minhashes: Mapping[str, str]) -> dict[str, str]:
    """Return the new path, by old path, of each renamed file. The most similar files are paired first."""
    paths_by_hash = defaultdict(list)
    for path, minhash in added_minhashes.items():
        for value in minhash.split():
            paths_by_hash[value].append(path)
    candidates = []
    for old_path, minhash in deleted_minhashes.items():
        hashes = minhash.split()
        distinctive_hashes = [value for value in hashes if len(paths_by_hash[value]) < MAX_FILES_PER_HASH]
        shared_counts = Counter(path for value in distinctive_hashes for path in paths_by_hash[value])
        for new_path, shared_count in shared_counts.items():
            if 2 * shared_count >= max(len(hashes), len(added_minhashes[new_path].split())):
                candidates.append((-shared_count, basename(old_path) != basename(new_path), old_path, new_path))
    renames: dict[str, str] = {}
    matched_paths = set()
    for *_, old_path, new_path in sorted(candidates):
        if old_path not in renames and new_path not in matched_paths:
            renames[old_path] = new_path
            matched_paths.add(new_path)
    return renames
