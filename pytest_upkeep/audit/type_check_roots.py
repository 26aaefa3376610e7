"""The directories in which ty looks for the first-party modules that a file imports."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from .python_versions import MANIFEST_NAMES

_SOURCE_DIRECTORIES = ("src", "lib")


class SearchRoots:
    """Chooses each file's search path. Files with equal search paths are checked by one ty process."""

    def __init__(self, python_paths: Collection[str], all_paths: Collection[str]) -> None:
        self._packages = {posixpath.dirname(path) for path in python_paths if path.endswith("/__init__.py")}
        self._projects = {"", *(posixpath.dirname(path) for path in all_paths if path.endswith(MANIFEST_NAMES))}
        self._names: dict[str, set[str]] = defaultdict(set)  # the modules and packages in each directory
        self._directories = {""}
        for stem in (*(path.removesuffix(".py") for path in python_paths), *self._packages):
            directory, name = posixpath.split(stem)
            self._names[directory].add(name)
            self._directories.update(_iter_parents(directory))
        self._shared_roots = [
            root
            for project in sorted(self._projects)
            for root in self._list_project_roots(project)
            if not project or root != project or posixpath.basename(project).replace("-", "_") in self._names[root]
        ]
        self._provider_counts = Counter(name for root in self._shared_roots for name in self._names[root])
        self._roots_by_directory: dict[str, tuple[str, ...]] = {}

    @property
    def layout(self) -> list[str]:
        """The directories that affect how every import is resolved."""
        return [*sorted(self._packages), *sorted(self._projects)]

    def get_roots(self, path: str) -> tuple[str, ...]:
        directory = posixpath.dirname(path)
        if directory not in self._roots_by_directory:
            self._roots_by_directory[directory] = self._compute_roots(directory)
        return self._roots_by_directory[directory]

    def _compute_roots(self, directory: str) -> tuple[str, ...]:
        """Return the shared roots, after the roots of `directory` if one of its modules has a namesake in them.

        ty itself falls back to the directories above a file for a module that is in no root.
        """
        parents = list(_iter_parents(directory))
        import_root = next(parent for parent in parents if parent not in self._packages)
        project = next(parent for parent in parents if parent in self._projects)
        own_roots = [import_root, *self._list_project_roots(project)]
        has_namesake = any(
            self._provider_counts[name] > (root in self._shared_roots)
            for root in own_roots
            for name in self._names[root]
        )
        return tuple(dict.fromkeys([*(own_roots if has_namesake else ()), *self._shared_roots]))

    def _list_project_roots(self, project: str) -> list[str]:
        roots = [project, *(posixpath.join(project, name) for name in _SOURCE_DIRECTORIES)]
        return [root for root in roots if root in self._directories and root not in self._packages]


def _iter_parents(directory: str) -> Iterator[str]:
    """Yield `directory` and each directory above it. The last is the repository's root, an empty string."""
    while directory:
        yield directory
        directory = posixpath.dirname(directory)
    yield ""
