"""The file paths that pages and comments mention."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...sources import file_types
from ...sources.base import Source
from ...sources.doc import Doc
from ..index import Index, fact
from .prose_extraction import PLACEHOLDER_PREFIXES, describes_removal, iter_prose_lines

_SUFFIXES = "py|sh|md|rst|txt|toml|ya?ml|json|cfg|ini|in|js|ts|html|css|conf"
_PATH = rf"(?<![^\s`'\"(])(?:\./)?((?>(?:[\w.-]++/)*)[\w.-]*\w\.(?:{_SUFFIXES}))(?![\w/*{{<-]|\.\w)"
_PLACEHOLDER = (
    rf"(?i)(^|[/_.-])({PLACEHOLDER_PREFIXES}|sample|new|name|path|other|(file|module|[a-z])\b)|name\.|/\d+\."
    r"|(?-i:NN|XX)"
)
_COMMAND_PREFIX = r"(\b(python3?|bash|sh|source|-r) |(^|\$ )\./)$"


class PathMention(NamedTuple):
    line: int
    path: str
    is_executed: bool  # whether a command runs or reads it


@fact(Source, roles="main example")
def path_mentions(source: Source) -> list[PathMention]:
    if file_types.is_historical_document(source.path) or not (source.is_code or isinstance(source, Doc)):
        return []
    mentions = []
    for line, text in iter_prose_lines(source, rf"\.(?:{_SUFFIXES})\b"):
        for match in re.finditer(_PATH, text) if not describes_removal(source, line) else ():
            before = text[max(0, match.start() - 30) : match.start(1)]
            is_traceback_or_value = before.endswith(('File "', '= "'))
            if not re.search(_PLACEHOLDER, match[1]) and not is_traceback_or_value:
                mentions.append(PathMention(line, match[1], bool(re.search(_COMMAND_PREFIX, before))))
    return mentions


def path_exists(index: Index, path: str) -> bool:
    """Return whether `path` is a file or a directory, or is below a symbolic link or a submodule."""
    if path in index.paths or path in index.directories or path == ".":
        return True
    while path := path.rpartition("/")[0]:
        if path in index.paths:
            return True
    return False


def _normalize_file_name(path: str) -> str:
    return path.rpartition("/")[2].replace("-", "_").replace(".yaml", ".yml").replace(".rst", ".md")


def _group_paths_by_name(index: Index) -> dict[str, list[str]]:
    paths_by_name = defaultdict(list)
    for path in sorted(index.paths):
        paths_by_name[_normalize_file_name(path)].append(path)
    return dict(paths_by_name)


def find_similar_paths(index: Index, path: str) -> list[str]:
    """Return the files that have the name of `path`, apart from hyphens and equivalent suffixes."""
    return index.compute_once(_group_paths_by_name).get(_normalize_file_name(path), [])


def find_missing_paths(index: Index) -> Iterator[tuple[str, PathMention, str]]:
    """Yield the page, the mention and the probable replacement, if any, of each missing path in this repository."""
    for page, mentions in index.facts(path_mentions).items():
        for mention in mentions:
            path = mention.path
            if ".." in path or path != posixpath.normpath(path) or path_exists(index, path):
                continue
            similar_paths = find_similar_paths(index, path)
            if any(similar.endswith(f"/{path}") for similar in similar_paths):  # relative to another directory
                continue
            top_directory, slash, _ = path.partition("/")
            if not slash:
                suffix = posixpath.splitext(path)[1]
                if (
                    similar_paths
                    and re.search("[-_]", path)
                    and suffix != ".html"
                    and similar_paths[0].endswith(suffix)
                ):
                    yield page, mention, posixpath.basename(similar_paths[0])
            elif top_directory in index.directories or f"src/{top_directory}" in index.directories:
                candidate = similar_paths[0] if len(similar_paths) == 1 else ""
                is_moved = candidate.removeprefix("src/").startswith(f"{top_directory}/")
                yield page, mention, candidate if is_moved and index.get_role(candidate) != "fixture" else ""
