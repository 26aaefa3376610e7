"""Slices: groups of related files, with stable ids."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import PurePosixPath

from ..errors import UsageError, suggest_close_match
from ..host.git import Git
from ..records import REPOSITORY
from ..settings import Settings
from ..sources import file_types
from ..text_formatting import format_name_list
from .path_patterns import build_path_matcher
from .run_state import RunState

MAX_RENAMING_COMMITS = 200


class Slices:
    """The slices that the settings declare, in order. If there are none, each source directory is a slice."""

    def __init__(
        self, settings: Settings, git: Git, run_state: RunState, path_filter: Callable[[str], bool] = lambda path: True
    ) -> None:
        self._git = git
        self._notices = run_state.notices
        self._path_filter = path_filter
        deleted_paths = set(git.read_fields("ls-files", "-z", "--deleted"))
        self._paths = [path for path in git.list_files() if path not in deleted_paths]
        self._declared = settings.slices
        self._derived = {} if self._declared else _group_by_directory(filter(path_filter, self._paths))
        self.ids = list(self._declared or self._derived)

    def list_files(self, slice_id: str) -> list[str]:
        if slice_id in self._derived:
            return self._derived[slice_id]
        if slice_id not in self._declared:
            hint = suggest_close_match(slice_id, self.ids)
            raise UsageError(f"There is no slice {slice_id!r}.{hint} `upkeep maintain --list` shows them.")
        origin, selectors = f"The slice {slice_id!r}", self._declared[slice_id]
        positive_selectors = [selector for selector in selectors if not selector.startswith("!")]
        if not positive_selectors:
            raise UsageError(f"{origin} selects nothing. Give it paths or patterns, or remove it.")
        is_in_slice = build_path_matcher(selectors, origin)
        renamed_paths = set()
        for selector in positive_selectors:
            renamed_paths |= self._follow_renames(origin, selector, is_in_slice)
        paths = [path for path in self._paths if path in renamed_paths or is_in_slice(path)]
        return list(filter(self._path_filter, paths))

    def get_next_id(self, slice_id: str) -> str | None:
        """Return the id that follows `slice_id`, or None after the last. A deleted directory keeps its position."""
        if not self._declared:
            return next((other_id for other_id in self.ids if other_id > slice_id), None)
        if slice_id not in self.ids[:-1]:
            return None
        return self.ids[self.ids.index(slice_id) + 1]

    def _follow_renames(self, origin: str, selector: str, is_in_slice: Callable[[str], bool]) -> set[str]:
        """Return the current paths of the renamed files of `selector`, if it no longer matches any file."""
        is_match = build_path_matcher([selector], origin)
        if any(map(is_match, self._paths)):
            return set()
        new_paths: set[str] = set()
        for old_path, new_path in self._renames:
            if old_path in new_paths or (is_match(old_path) and is_in_slice(old_path)):
                new_paths.add(new_path)
        new_paths.intersection_update(self._paths)
        if not new_paths:
            raise UsageError(
                f"{origin} has the selector {selector!r}, which matches no file, and git knows of no rename. "
                "Correct or remove it under [slices]; in a shallow clone, fetch more history."
            )
        destination = format_name_list(sorted(new_paths), 1)
        notice = f"{origin} follows a rename from {selector} to {destination}. Update [slices]."
        if notice not in self._notices:
            self._notices.append(notice)
        return new_paths

    @cached_property
    def _renames(self) -> list[tuple[str, str]]:
        return _list_renames(self._git) if self._git.head else []


def _list_renames(git: Git) -> list[tuple[str, str]]:
    """Return the old and new path of each recent rename, oldest first, ending with the staged ones."""
    diff_options = ("-z", "--name-status", "--find-renames", "--diff-filter=R")
    log_options = ("--format=", "--no-show-signature", "--reverse", f"--max-count={MAX_RENAMING_COMMITS}")
    committed_fields = git.read_fields("log", *diff_options, *log_options, "HEAD", "--")
    fields = [*committed_fields, *git.read_fields("diff", *diff_options, "HEAD", "--")]
    return list(zip(fields[1::3], fields[2::3], strict=True))


def _group_by_directory(paths: Iterable[str]) -> dict[str, list[str]]:
    """Group the code in `paths` by directory. A test goes with the module that it is named after, if that is unique."""
    slices = defaultdict(list)
    directories_by_module = defaultdict(set)
    test_paths = []
    for path in paths:
        language = file_types.detect_language(path, b"")
        if language not in file_types.CODE_LANGUAGES:
            continue
        role = file_types.detect_role(path, language)
        if role == "test":
            test_paths.append(path)
        elif role == "main":
            file = PurePosixPath(path)
            directory = path.rpartition("/")[0] or REPOSITORY
            module_name = file.parent.name if file.stem == "__init__" else file.stem
            slices[directory].append(path)
            directories_by_module[module_name].add(directory)
    for path in test_paths:
        stem = PurePosixPath(path).stem
        module_name = stem.removeprefix("test_").removesuffix("_test").removesuffix(".test")
        if module_name != stem and len(directories_by_module[module_name]) == 1:
            (directory,) = directories_by_module[module_name]
            slices[directory].append(path)
    return dict(sorted(slices.items()))
