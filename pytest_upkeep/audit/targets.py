"""Discovering the files of a work tree, and classifying the binary, generated and vendored ones."""

import hashlib
import os
import re
import stat
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from ..host.git import Git
from ..host.paths import compute_digest, unescape_path
from ..records import Target
from ..sources.load import get_encoding
from .findings import baseline

BINARY, GENERATED, VENDORED = "it is binary", "it is generated", "it is vendored"
# Inferred from a path or a header, so an import overrides them.
LOOKS_GENERATED, LOOKS_VENDORED = PRESUMED_EXCLUSIONS = "it looks generated", "it looks vendored"
VENDOR_DIRECTORY = re.compile(r"(?:^|/)(?:_?vendor(?:ed)?|_?extern|(?:third|3rd)[_-]?party)/")

LinguistAttributes = Mapping[tuple[str, str], bool]  # by path and attribute name

_HEAD_BYTES = 8000  # the prefix of a file that is searched for null bytes
_SARIF_FILE = "upkeep.sarif"
_REPORT_FILES = (_SARIF_FILE, "junit.xml", "summary.md", "index.html")
_OWN_OUTPUT = re.compile(rb'<\?xml .{0,600}<testcase classname="[^"]*" name="upkeep\[|\{"format":"upkeep-ledger"')
_BINARY_SUFFIXES = (".gif", ".gz", ".ico", ".jpeg", ".jpg", ".mo", ".png", ".pyc", ".ttf", ".woff", ".woff2", ".zip")
_VENDORED = re.compile(
    rf"{VENDOR_DIRECTORY.pattern}|(^|/)(node_modules|site-packages|bower_components)/"
    r"|(^|/)(externals/[^/]+/|(deps|external)/[^/]+/(?!.*\.py$)|[a-z][\w-]*[a-z]-\d+\.\d+\.\d+/)"
    r"|(^|/)(config\.(guess|sub)|install-sh|ltmain\.sh|depcomp)$"
)
_GENERATED_NAME = re.compile(
    r"([.-]min\.(js|css)|\.(js|css)\.map|\.lock|-lock\.(json|yaml)|\bgo\.sum|_pb2(_grpc)?\.pyi?|\.pb\.go)$"
)
_EXPLICIT_MARKER = re.compile(
    rb"^\W{1,8}(?:@generated"
    rb"|(?:(?:warning|note|attention)\W+)?do not edit(?: this file)?(?: by hand| manually| directly|(?! *[a-z])))",
    re.MULTILINE,
)
_GENERATED_HEADER = re.compile(
    rb"^\W{1,8}(?:(?:this (?:file|code|module) (?:is|was|has been) |code )?(?:auto-?|automatically )generated"
    rb"|(?:this (?:file|code|module) (?:is|was|has been)|code) generated"
    rb"|this is an? (?:auto-?|automatically )?generated)",
    re.MULTILINE,
)
_GENERATOR_CREDIT = re.compile(rb"^\W{1,8}generated (?:by|from|with) ", re.MULTILINE)
_EDIT_PROHIBITION = re.compile(rb"(?:do not|don't|never) (?:\w+ly |hand-)?(?:edit|modify|change)")


def discover_targets(git: Git, max_bytes: int) -> dict[str, Target]:
    """Return a target, by path, for every file in the work tree that git does not ignore."""
    paths = exclude_reports(git.list_files())
    attributes = {}
    if _uses_linguist(git, paths):
        attributes = git.get_attributes(paths, "linguist-generated", "linguist-vendored")
    return inspect_files(git.root, paths, max_bytes, attributes)


def exclude_reports(paths: list[str]) -> list[str]:
    """Return `paths` without upkeep's reports, which name the code's symbols and would make dead code look used."""
    prefixes = [path.removesuffix(_SARIF_FILE) for path in paths if path.rpartition("/")[2] == _SARIF_FILE]
    report_paths = {prefix + name for prefix in prefixes for name in _REPORT_FILES}
    return [path for path in paths if path not in report_paths]


def _uses_linguist(git: Git, paths: list[str]) -> bool:
    files = [git.root / unescape_path(path) for path in paths if path.endswith(".gitattributes")]
    files.append(git.common_directory / "info/attributes")
    return any(file.is_file() and b"linguist-" in file.read_bytes() for file in files)


def inspect_files(
    root: Path, paths: Iterable[str], max_bytes: int, attributes: LinguistAttributes | None = None
) -> dict[str, Target]:
    """Return a target for each of `paths` that exists. A file that is not text gets no digest."""

    @cache
    def has_symlink_component(directory: str) -> bool:
        if not directory:
            return False
        return has_symlink_component(directory.rpartition("/")[0]) or os.path.islink(
            f"{root}/{unescape_path(directory)}"
        )

    targets = {}
    attributes = attributes or {}
    for path in paths:
        absolute_path = f"{root}/{unescape_path(path)}"
        try:
            status = os.lstat(absolute_path)
        except FileNotFoundError, NotADirectoryError:
            continue
        except OSError:
            targets[path] = Target(path, "unreadable")
            continue
        if stat.S_ISLNK(status.st_mode) or has_symlink_component(path.rpartition("/")[0]):
            targets[path] = Target(path, excluded="it is a symbolic link, or behind one")
        elif not stat.S_ISREG(status.st_mode):
            targets[path] = Target(path, excluded="it is a submodule, or not a regular file")
        else:
            digest, exclusion = _inspect_content(path, absolute_path, status.st_size > max_bytes, attributes)
            is_executable = bool(status.st_mode & stat.S_IXUSR)
            targets[path] = Target(path, digest, status.st_size, status.st_mtime, is_executable, exclusion)
    return targets


def _inspect_content(
    path: str, absolute_path: str, is_oversized: bool, attributes: LinguistAttributes
) -> tuple[str, str]:
    """Return the file's digest and its exclusion reason. Either may be empty."""
    if path.endswith(_BINARY_SUFFIXES):
        return "", BINARY
    try:
        with open(absolute_path, "rb", buffering=0) as file:
            data = file.read(_HEAD_BYTES) if is_oversized else file.read()
            if _is_binary(path, data[:_HEAD_BYTES]):
                return "", BINARY
            if path == baseline.PATH or _OWN_OUTPUT.match(data):  # like the reports, they name the symbols of findings
                return "", "upkeep wrote it"
            if is_oversized:
                digest = hashlib.file_digest(file, lambda: hashlib.sha256(data)).hexdigest()[:32]
            else:
                digest = compute_digest(data)
    except OSError:
        return "unreadable", ""
    return digest, _get_exclusion(path, data, attributes)


def _is_binary(path: str, head: bytes) -> bool:
    """Return whether `head` has a null character. A Python file with one is undecodable source, not binary."""
    return b"\0" in head and not path.endswith(".py") and "\0" in head.decode(get_encoding(head), "replace")


def _get_exclusion(path: str, data: bytes, attributes: LinguistAttributes) -> str:
    """Return why a text file gets only the text rules. Attributes and markers take precedence over inference."""
    is_vendored = attributes.get((path, "linguist-vendored"))
    is_generated = attributes.get((path, "linguist-generated"))
    if is_vendored:
        return VENDORED
    if is_generated:
        return GENERATED
    generated_reason = _detect_generated(path, data) if is_generated is None else ""
    if generated_reason != GENERATED and is_vendored is None and _VENDORED.search(path):
        return LOOKS_VENDORED
    return generated_reason


def _detect_generated(path: str, data: bytes) -> str:
    """Return `GENERATED` for an explicit marker, `LOOKS_GENERATED` for weaker evidence, or an empty string."""
    head = data[:400].lower()
    if b"generated" in head or b"do not edit" in head:
        has_header, has_credit = _GENERATED_HEADER.search(head), _GENERATOR_CREDIT.search(head)
        if _EXPLICIT_MARKER.search(head) or ((has_header or has_credit) and _EDIT_PROHIBITION.search(head)):
            return GENERATED
        # Project templates credit their generator in modules that are maintained by hand from then on.
        may_be_scaffold = path.endswith(".py") and "migrations" not in path.split("/")
        if has_header or (has_credit and not may_be_scaffold):
            return LOOKS_GENERATED
    is_minified = path.endswith((".js", ".css")) and len(data) > 500 * (data.count(b"\n") + 2)
    has_generated_name = not path.endswith((".txt", ".po", ".rst", ".md")) and _GENERATED_NAME.search(path[-20:])
    return LOOKS_GENERATED if is_minified or has_generated_name else ""
