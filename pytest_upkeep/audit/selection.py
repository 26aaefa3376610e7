"""Filtering and ordering the files of a run."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from ..config_files import read_text
from ..errors import UsageError
from ..host.ledger.audit_queries import get_review_statistics
from ..host.ledger.scan_cache import find_excluded_paths
from ..host.ledger.store import Ledger
from ..host.paths import compute_digest, escape_path, resolve_path, unescape_path
from ..records import REPOSITORY, TEXT_RULES, Target
from ..settings import Settings
from .path_patterns import build_path_matcher
from .workspace import Workspace
lazy from .slices import Slices

IGNORE_FILE = ".upkeepignore"


@dataclass(frozen=True)
class Selection:
    """The items that the command line selects, in addition to the filters in the settings."""

    paths: Mapping[str, frozenset[str] | None] = field(default_factory=dict)  # each with its labels; None for all
    item_filter: Callable[[str, str], bool] | None = None  # receives a path and a label
    named_pass_ids: frozenset[str] = frozenset()  # the passes that were requested by name
    last_failed: bool = False

    def includes_item(self, path: str, label: str) -> bool:
        labels = self.paths.get(path)
        if labels is not None and label not in labels and not self._includes_parent_of(path):
            return False
        return self.item_filter is None or self.item_filter(path, label)

    def _includes_parent_of(self, path: str) -> bool:
        return any(self.paths.get(directory, ()) is None for directory in iter_parent_directories(path))


def iter_parent_directories(path: str) -> Iterable[str]:
    """Yield the directories that contain `path`, from its parent up to the repository."""
    while path := path.rpartition("/")[0]:
        yield path
    yield REPOSITORY


def resolve_path_argument(root: Path, argument: str) -> str:
    """Return the command-line path `argument`, escaped and relative to `root`. A final symlink is not followed."""
    path = Path(os.path.abspath(argument if os.path.lexists(argument) else unescape_path(argument)))
    if not os.path.lexists(path):
        raise UsageError(f"There is no file or directory {escape_path(argument)!r}. Check the path.")
    for candidate in (path.parent.resolve() / path.name, path, path.resolve()):
        if candidate.is_relative_to(root):
            return escape_path(candidate.relative_to(root).as_posix())
    raise UsageError(f"{escape_path(argument)} is outside the repository {root}. Audit one repository at a time.")


def build_scope_filter(
    workspace: Workspace, selection: Selection, *, with_unchanged: bool = False
) -> Callable[[str], str]:
    """Return a function that gives the reason why a path is outside this run, or an empty string if it is inside.

    With `with_unchanged`, a file is not excluded merely for being outside the change of `--since` or `--pre-commit`.
    """
    settings, git = workspace.settings, workspace.git
    ignore_file = workspace.configuration.root / IGNORE_FILE
    ignore_patterns = read_text(ignore_file).split("\n") if ignore_file.is_file() else []
    is_ignored = build_path_matcher(ignore_patterns, IGNORE_FILE)
    is_included = build_path_matcher(settings.include, "include")
    is_excluded = build_path_matcher(settings.exclude, "exclude")
    changed_paths = git.list_changed_files(settings.since) if settings.since and not with_unchanged else None
    requires_name = not with_unchanged if settings.pre_commit else bool(selection.paths)
    shard_index, shard_count = parse_shard(settings.shard)
    slice_paths = set(Slices(settings, git, workspace.run_state).list_files(settings.slice)) if settings.slice else None
    directories = {path for path, labels in selection.paths.items() if labels is None}

    def get_exclusion_reason(path: str) -> str:
        if requires_name and path not in selection.paths and directories.isdisjoint(iter_parent_directories(path)):
            return "it was not named"
        if slice_paths is not None and path not in slice_paths:
            return f"it is not in the slice {settings.slice}"
        if shard_count > 1 and int(compute_digest(path), 16) % shard_count != shard_index - 1:
            return "it belongs to another shard"
        if path == REPOSITORY:
            return ""
        if is_ignored(path):
            return f"it matches {IGNORE_FILE}"
        if is_excluded(path) or (settings.include and not is_included(path)):
            return "the include and exclude patterns leave it out"
        if settings.depth and path.count("/") >= settings.depth:
            return f"it is deeper than {settings.depth}"
        if changed_paths is not None and path not in changed_paths:
            return f"it has not changed since {settings.since}"
        return ""

    return get_exclusion_reason


def build_visibility_filter(workspace: Workspace) -> Callable[[str, str], bool]:
    """Return a predicate for the ledger rows that the settings still cover, given a path and a label or rule id."""
    get_exclusion_reason = cache(build_scope_filter(workspace, Selection()))
    settings, ledger = workspace.settings, workspace.run_state.ledger
    pass_ids_by_name = get_pass_ids_by_name(ledger) if settings.disable else {}
    disabled_ids = {pass_ids_by_name.get(name, name) for name in map(normalize_id, settings.disable)}
    text_only_paths = find_excluded_paths(ledger)
    text_pass_ids = {rule_id.partition("/")[0] for rule_id in TEXT_RULES}

    @cache
    def is_disabled(name: str) -> bool:
        return name in disabled_ids or re.split("[-/]", name)[0] in disabled_ids

    def is_visible(path: str, name: str) -> bool:
        if get_exclusion_reason(path) or is_disabled(name):
            return False
        return path not in text_only_paths or name in TEXT_RULES or name.partition("-")[0] in text_pass_ids

    return is_visible


def get_pass_ids_by_name(ledger: Ledger) -> dict[str, str]:
    """Return the id of each pass that has a verdict in `ledger`, keyed by both its name and its label."""
    pass_ids = {}
    for label in ledger.list_labels():
        pass_id, _, name = label.partition("-")
        pass_ids[label] = pass_ids[name] = pass_id
    return pass_ids


def normalize_id(name: str) -> str:
    """Return `name` in lower case, with a two-digit pass number: `P6` becomes `p06`, and `p6/x` becomes `p06/x`."""
    return re.sub(r"^([a-z]+)(\d)\b", r"\g<1>0\2", name.lower())


def parse_shard(text: str) -> tuple[int, int]:
    """Return I and N of the shard `I/N`. An empty `text` means `1/1`."""
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text or "1/1")
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"The shard {text!r} is not of the form I/N with I from 1 to N. Try 1/4.")
    return int(match[1]), int(match[2])


def is_narrowed(settings: Settings, selection: Selection) -> bool:
    """Return whether a run covers only some of the items that the repository's permanent exclusions leave."""
    by_path = selection.paths and selection.paths != {REPOSITORY: None}
    by_item = selection.item_filter or selection.last_failed
    by_change = settings.since or settings.pre_commit
    by_position = settings.include or settings.exclude or settings.depth or settings.limit or settings.slice
    return bool(by_path or by_item or by_change or by_position or settings.shard)


def require_included(settings: Settings, paths: Iterable[str]) -> None:
    """Raise `UsageError` if `settings.include` matches none of `paths`, since a typo would make every run pass."""
    patterns = settings.include
    if patterns and not any(map(build_path_matcher(patterns, "include"), paths)):
        raise UsageError(f"No file matches include = {list(patterns)}. Correct it: each is one gitignore pattern.")


def explain_unaudited_paths(
    root: Path, selection: Selection, targets: Mapping[str, Target], get_exclusion_reason: Callable[[str], str]
) -> list[str]:
    """Return a notice for each of `selection.paths` that is not audited, or is audited only by the text rules."""
    notices = []
    for path in selection.paths:
        target = targets.get(path)
        if target:
            reason = get_exclusion_reason(path) if target.digest else target.excluded
        else:
            reason = _explain_missing_target(root, path, targets)
        if reason:
            notices.append(f"{path} is not audited: {reason}.")
        elif target and target.excluded:
            notices.append(f"{path} is checked only for secrets and conflict markers: {target.excluded}.")
    return notices


def _explain_missing_target(root: Path, path: str, targets: Mapping[str, Target]) -> str:
    """Return why `path` is not in `targets`, or an empty string if it is a directory that contains text files."""
    for directory in iter_parent_directories(path):
        if directory in targets:
            return f"it is inside {directory}, and {targets[directory].excluded}"
    if not resolve_path(root, path).is_dir():
        return "git ignores it"
    if path == REPOSITORY or any(target.path.startswith(f"{path}/") and target.digest for target in targets.values()):
        return ""
    return "it holds only ignored or binary files"


def sort_paths(settings: Settings, ledger: Ledger, targets: Iterable[Target], failing_paths: set[str]) -> list[str]:
    """Return the paths of `targets` sorted by `settings.order`, with those in `failing_paths` first."""
    review_statistics = get_review_statistics(ledger)
    rank_functions: dict[str, Callable[[Target], object]] = {
        "coverage": lambda target: review_statistics.get(target.path, (0, 0)),
        "oldest": lambda target: target.modified,
        "newest": lambda target: -target.modified,
        "random": lambda target: compute_digest(str(settings.seed), target.path),
    }
    get_rank = rank_functions[settings.order]
    ordered = sorted(targets, key=lambda target: (target.path not in failing_paths, get_rank(target), target.path))
    return [target.path for target in ordered]
