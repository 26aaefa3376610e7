"""What pytest's own arguments mean to an audit: paths, node ids, `-k`, `--deselect`, `--ignore` and `--lf`."""

import glob
import os
import re
from argparse import Namespace
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path

from ..audit.pass_registry import PassRegistry
from ..audit.selection import Selection, resolve_path_argument
from ..errors import UsageError, suggest_close_match
from ..host.git import Git
from ..host.paths import resolve_path
from ..records import REPOSITORY
from .compat import compile_keyword_expression

_NODE_ID = re.compile(r"(.*?)(?:::upkeep(?:\[([\w-]+)\])?)?", re.DOTALL)
_WORD = r"[^\s()]+"  # of a -k expression


def find_start_directory(arguments: list[str]) -> Path:
    """Return the working directory, or that of the first of `arguments` if it is in another repository."""
    working_directory = Path.cwd()
    first_path = Path(_parse_node_id(arguments[0])[0]).absolute() if arguments else working_directory
    is_below_root = (
        ".." not in first_path.parts
        and first_path.is_relative_to(working_directory)
        and (working_directory / ".git").exists()
    )
    if is_below_root or not first_path.exists():
        return working_directory
    try:
        resolve_path_argument(Git(working_directory).root, str(first_path))
    except UsageError:
        return first_path if first_path.is_dir() else first_path.parent
    return working_directory


def _parse_node_id(argument: str) -> tuple[str, str | None]:
    match = _NODE_ID.fullmatch(argument)
    return (match[1], match[2]) if match else (argument, None)


def build_selection(options: Namespace, git: Git, registry: PassRegistry) -> Selection:
    """Return the items that pytest's own `options` select."""
    paths: dict[str, frozenset[str] | None] = {}
    named_pass_ids: set[str] = set()
    for argument in options.file_or_dir:
        path_argument, label = _parse_node_id(argument)
        path = resolve_path_argument(git.root, path_argument)
        if label and path != REPOSITORY and resolve_path(git.root, path).is_dir():
            raise UsageError(
                f"{path} is a directory, and an item is about one file. Name the directory, with -k {label}."
            )
        previous_labels = paths.get(path, frozenset())
        if label and not label.startswith("gate-"):
            pass_id = registry.resolve_id(label)
            named_pass_ids.add(pass_id)
            label = registry.all_passes[pass_id].label
        paths[path] = previous_labels | {label} if label and previous_labels is not None else None
    filters = []
    if options.keyword.strip():
        filters.append(_compile_keyword_filter(options.keyword, git, registry, named_pass_ids))
    if prefixes := tuple(options.deselect or ()):
        filters.append(lambda path, label: not f"{path}::upkeep[{label}]".startswith(prefixes))
    if globs := [*map(glob.escape, options.ignore or ()), *(options.ignore_glob or ())]:
        patterns = [os.path.relpath(pattern, git.root) + suffix for pattern in globs for suffix in ("", "/*")]
        filters.append(lambda path, label: not any(fnmatchcase(path, pattern) for pattern in patterns))
    combined_filter = (
        (lambda path, label: all(item_filter(path, label) for item_filter in filters)) if filters else None
    )
    return Selection(paths, combined_filter, frozenset(named_pass_ids), options.last_failed)


def _compile_keyword_filter(
    text: str, git: Git, registry: PassRegistry, named_pass_ids: set[str]
) -> Callable[[str, str], bool]:
    """Return a filter on an item's path and label, and add the passes that `text` selects to `named_pass_ids`.

    A word that is a pass's id or name means exactly that pass. Any other word matches as in pytest.
    """
    try:
        evaluate = compile_keyword_expression(text)
    except Exception as error:  # the class differs between pytest releases
        raise UsageError(f"Cannot read the -k expression {text!r}: {error}. Try -k 'p04 or p13'.") from None
    labels = {}
    negated_words = re.findall(_WORD, " ".join(re.findall(rf"\bnot\b\s*(\([^()]*\)|{_WORD})", text)))
    for word in re.findall(_WORD, text):
        if registry.find_pass(word) or re.fullmatch(r"[pP]\d+", word):
            labels[word] = registry.all_passes[registry.resolve_id(word)].label
        elif re.fullmatch(r"[pP]\d+/[\w-]+", word):
            raise UsageError(f"-k selects passes, not rules such as {word}. Use -k {word.partition('/')[0]}.")
        elif word not in ("and", "or", "not", *negated_words) and not _matches_any_node_id(word.lower(), git, registry):
            hint = suggest_close_match(word, (upkeep_pass.name for upkeep_pass in registry.all_passes.values()))
            raise UsageError(f"-k {word} matches no pass and no file.{hint} `upkeep passes` lists the passes.")

    def is_selected(path: str, label: str) -> bool:
        def matches_word(word: str, /, **_: object) -> bool:
            return label == labels[word] if word in labels else word.lower() in f"{path}::upkeep[{label}]".lower()

        return evaluate(matches_word)

    excluded = {labels.get(word) for word in negated_words}
    named_pass_ids.update(label.partition("-")[0] for label in labels.values() if label not in excluded)
    return is_selected


def _matches_any_node_id(word: str, git: Git, registry: PassRegistry) -> bool:
    if word.startswith("gate"):
        return True
    labels = [upkeep_pass.label for upkeep_pass in registry.all_passes.values()]
    paths = (REPOSITORY, *git.list_files())
    return any(word in f"{path}::upkeep[{label}]".lower() for path in paths for label in labels)
