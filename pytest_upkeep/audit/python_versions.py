"""The oldest Python version that each file must run on, from the nearest manifest's `requires-python`."""

import posixpath
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from msgspec import structs

from ..analysis.project.manifests import Manifest, manifest
from ..errors import NotCheckedError
from ..records import Target
from ..sources import load
from ..sources.python import parse_minimum_minor

MANIFEST_NAMES = ("pyproject.toml", "setup.cfg", "setup.py")  # in order of precedence


def assign_python_versions(root: Path, targets: Mapping[str, Target], max_bytes: int) -> dict[str, Target]:
    """Return `targets` with `python_minor` set. A nested project does not inherit the version of the outer one."""

    @cache
    def find_minor(directory: str) -> int:
        candidates = (targets.get(posixpath.join(directory, name)) for name in MANIFEST_NAMES)
        manifests = [_read_manifest(root, target, max_bytes) for target in candidates if target]
        for project in manifests:
            if project.python:
                return parse_minimum_minor(project.python)
        if not directory or any(project.packaged for project in manifests):
            return 0
        return find_minor(posixpath.dirname(directory))

    return {
        path: structs.replace(target, python_minor=find_minor(path.rpartition("/")[0]))
        for path, target in targets.items()
    }


def _read_manifest(root: Path, target: Target, max_bytes: int) -> Manifest:
    if not target.digest or target.size > max_bytes:
        return Manifest()
    try:
        return manifest.extract(load.read_source(root, target)) or Manifest()
    except NotCheckedError, OSError, RecursionError:  # the manifest's own scan reports the problem
        return Manifest()
