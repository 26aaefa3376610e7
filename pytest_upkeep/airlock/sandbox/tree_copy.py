"""Disposable copies of a work tree. They are cached between runs, and only changed files are copied again."""

import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from ...audit.path_patterns import build_path_matcher
from ...host import passwords, secret_detection, syntax
from ...host.git import Git
from ...host.locks import acquire_free_directory
from ...host.paths import (
    compute_digest,
    create_private_directory,
    escape_path,
    resolve_path,
    unescape_path,
    write_atomically,
)
from ...settings import Settings
from ...sources import file_types
from . import masked_files

MAX_FILE_BYTES = 20_000_000
SENTINEL_MTIME = 1_000_000_000  # an old mtime, so that even a write in the same clock tick changes the signature
SECRET_FILE_PATTERN = re.compile(
    r"(^|/)(\.env([._-](?!example|sample|template|dist)[^/]*)?|\.envrc|\.dev\.vars|[._]netrc|\.(npm|pypi)rc|\.pgpass"
    r"|\.my\.cnf|\.s3cfg|\.boto|\.htpasswd|\.vault[_-](token|pass\w*)|\.git-credentials|id_(rsa|dsa|ecdsa|ed25519)"
    r"|(auth|\.?credentials|\.?secrets?)\.(json|ya?ml|toml|ini)|credentials|\.secrets|kubeconfig|\.docker/config\.json)$"
    r"|(^|/)\.(ssh|aws|gnupg|kube)/"
    r"|\.(env(\.local)?|pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfstate(\.backup)?|tfvars(\.json)?)$"
)

type StatSignature = tuple[int, int, int, int]  # size, mtime, ctime, mode
type CopiedFile = tuple[StatSignature, StatSignature, str]  # source signature, copy signature, source digest


class DirectoryListing(NamedTuple):
    """The entries of a directory in the copy, valid while the directory has this `signature`."""

    signature: StatSignature
    files: list[str]
    directories: list[str]


class CopyManifest(NamedTuple):
    version: str
    files: dict[str, CopiedFile]
    listings: dict[str, DirectoryListing]


def build_exclusion_matcher(settings: Settings) -> Callable[[str], bool]:
    """Return a predicate that matches the paths that must not be sent to a model."""
    matches_never_send = build_path_matcher(settings.never_send, "never-send")
    return lambda path: bool(SECRET_FILE_PATTERN.search(path.lower())) or matches_never_send(path)


def _get_signature(file_stat: os.stat_result) -> StatSignature:
    """Return a value that every edit changes, because no program can set a file's ctime."""
    return file_stat.st_size, file_stat.st_mtime_ns, file_stat.st_ctime_ns, file_stat.st_mode


def _create_file(file_name: str, content: bytes, *, executable: bool) -> None:
    descriptor = os.open(file_name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o755 if executable else 0o644)
    with open(descriptor, "wb") as file:
        file.write(content)


def _compute_version(settings: Settings) -> str:
    """Return a digest of the code and settings that mask or exclude files. A new version invalidates a copy."""
    modules = (secret_detection, passwords, syntax, masked_files, file_types)
    source_files = [__file__, *(str(module.__file__) for module in modules)]
    return compute_digest(*(Path(file).read_bytes() for file in source_files), *settings.never_send)


class TreeCopy:
    """A copy, in `cache_directory`, of the files that are neither ignored by git nor excluded from models.

    By default the content is masked with `masked_files.mask_content`. An `exact` copy, which is for running checks,
    preserves every byte and also contains the keys and certificates among the test fixtures.
    """

    def __init__(self, cache_directory: Path, git: Git, settings: Settings, *, exact: bool) -> None:
        self.directory = create_private_directory(cache_directory / "tree")
        self.source_root = git.root
        self._git = git
        self._is_exact = exact
        self._is_excluded = build_exclusion_matcher(settings)
        self._matches_never_send = build_path_matcher(settings.never_send, "never-send")
        self._version = _compute_version(settings)
        self._manifest_path = cache_directory / "manifest"
        self._files: dict[str, CopiedFile] = {}
        self._listings: dict[str, DirectoryListing] = {}
        with suppress(OSError, msgspec.DecodeError):
            manifest = msgspec.msgpack.decode(self._manifest_path.read_bytes(), type=CopyManifest)
            if manifest.version == self._version:
                self._files, self._listings = manifest.files, manifest.listings

    def __contains__(self, path: str) -> bool:
        return path in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def is_allowed(self, path: str) -> bool:
        """Return whether this copy may contain `path`."""
        if self._is_exact and file_types.detect_role(path, "text") == "fixture":
            return not self._matches_never_send(path)
        return not self._is_excluded(path)

    def sync(self) -> None:
        """Make the copy match the work tree, whichever of the two has changed."""
        with ThreadPoolExecutor(1) as executor:
            source_paths = executor.submit(self._git.list_files)
            copy_signatures = self._stat_copied_files()
        source_signatures = dict(self._stat_source_files(source_paths.result()))
        self._files = {
            path: (source_signature, copy_signature, digest)
            for path, (source_signature, copy_signature, digest) in self._files.items()
            if copy_signature == copy_signatures.get(path) and path in source_signatures
        }
        for path in copy_signatures.keys() - self._files.keys():
            self.write_file(path, None)
        self._remove_empty_directories({path.rpartition("/")[0] for path in source_signatures})
        for path, signature in source_signatures.items():
            if self._get_source_signature(path) != signature:
                self._copy_file(path, signature)
        manifest = CopyManifest(self._version, self._files, self._listings)
        write_atomically(self._manifest_path, msgspec.msgpack.encode(manifest), 0o600)

    def read_file(self, path: str) -> bytes | None:
        """Return the content of `path`, or None unless it is a regular file. Symlinks are not followed."""
        file = resolve_path(self.directory.resolve(), path)
        if os.path.realpath(file) != str(file) or not file.is_file():
            return None
        return file.read_bytes()

    def list_changed_paths(self) -> list[str]:
        """Return the paths that were modified, added or removed since the last `sync`."""
        current = self._stat_copied_files()
        recorded = {path: copy_signature for path, (_, copy_signature, _) in self._files.items()}
        return sorted(path for path in current.keys() | recorded.keys() if current.get(path) != recorded.get(path))

    def has_source_changed(self, path: str) -> bool:
        """Return whether `path` has changed in the work tree since it was copied."""
        file = resolve_path(self.source_root, path)
        signature = _get_signature(file.lstat()) if os.path.lexists(file) else None
        return signature != self._get_source_signature(path)

    def write_file(self, path: str, content: bytes | None, *, executable: bool = False) -> None:
        """Write `path`, or remove it if `content` is None. Symlinks, which an agent may create, are not followed."""
        file = resolve_path(self.directory, path)
        expected_parent = os.path.join(os.path.realpath(self.directory), *Path(unescape_path(path)).parts[:-1])
        if os.path.realpath(file.parent) != expected_parent:
            raise masked_files.EditMappingError(f"{path} is outside the tree, or behind a symbolic link")
        if file.is_dir() and not file.is_symlink():
            shutil.rmtree(file)
        file.unlink(missing_ok=True)
        if content is not None:
            file.parent.mkdir(parents=True, exist_ok=True)
            _create_file(str(file), content, executable=executable)

    def _get_source_signature(self, path: str) -> StatSignature | None:
        """Return the signature that `path` had in the work tree when it was copied."""
        return self._files[path][0] if path in self._files else None

    def _remove_empty_directories(self, directories_with_files: set[str]) -> None:
        """Remove the copy's empty directories, which Python could import as namespace packages."""
        for directory in reversed(self._listings):
            if directory and directory not in directories_with_files:
                with suppress(OSError):  # it contains other directories
                    os.rmdir(f"{self.directory}/{unescape_path(directory)}")

    def _stat_source_files(self, paths: list[str]) -> Iterator[tuple[str, StatSignature]]:
        """Yield each of the work tree's `paths` that belongs in this copy, with its signature."""
        root = f"{self.source_root}/"

        @cache
        def is_behind_symlink(directory: str) -> bool:
            if not directory:
                return False
            return is_behind_symlink(directory.rpartition("/")[0]) or os.path.islink(root + directory)

        for path in paths:
            name = unescape_path(path)
            try:
                file_stat = os.lstat(root + name)
            except OSError:
                continue
            is_regular = stat.S_ISREG(file_stat.st_mode) and file_stat.st_size <= MAX_FILE_BYTES
            is_copyable = is_regular or (self._is_exact and stat.S_ISLNK(file_stat.st_mode))
            if not is_copyable or is_behind_symlink(name.rpartition("/")[0]):
                continue
            if path in self._files or self.is_allowed(path):
                yield path, _get_signature(file_stat)

    def _copy_file(self, path: str, signature: StatSignature) -> None:
        """Copy `path`, unless only its `signature` has changed, as happens when the source is another clone."""
        name = unescape_path(path)
        source, destination = f"{self.source_root}/{name}", f"{self.directory}/{name}"
        previous = self._files.pop(path, None)
        *_, mode = signature
        try:
            content = os.readlink(os.fsencode(source)) if stat.S_ISLNK(mode) else Path(source).read_bytes()
        except OSError:  # unreadable, or deleted since it was listed
            self.write_file(path, None)
            return
        digest = compute_digest(content)
        if previous:
            (*_, previous_mode), copy_signature, previous_digest = previous
            if previous_digest == digest and previous_mode == mode:
                self._files[path] = (signature, copy_signature, digest)
                return
            os.unlink(destination)
        parent = os.path.dirname(destination)
        if not os.path.isdir(parent):
            os.makedirs(parent)
        if stat.S_ISLNK(mode):
            os.symlink(content, destination)
        else:
            if not self._is_exact:
                content = masked_files.mask_content(content, path)
            _create_file(destination, content, executable=bool(mode & stat.S_IXUSR))
        os.utime(destination, (SENTINEL_MTIME, SENTINEL_MTIME), follow_symlinks=False)
        self._files[path] = (signature, _get_signature(os.lstat(destination)), digest)

    def _stat_copied_files(self) -> dict[str, StatSignature]:
        """Return the signature of every file in the copy. Only directories that have changed are listed again."""
        root = f"{self.directory}/"
        cached_listings = self._listings
        self._listings = {}
        signatures = {}
        directories = [""]  # grows during the iteration
        for directory in directories:
            listing = cached_listings.get(directory)
            if not listing or listing.signature != _get_signature(os.lstat(root + unescape_path(directory))):
                listing = _list_directory(root, unescape_path(directory))
            self._listings[directory] = listing
            directories += listing.directories
            for path in listing.files:
                signatures[path] = _get_signature(os.lstat(root + unescape_path(path)))
        return signatures


def _list_directory(root: str, directory: str) -> DirectoryListing:
    """Reset the permissions and mtime of `directory`, and list it. `root` ends with a slash."""
    full_path = root + directory
    os.chmod(full_path, 0o700)
    os.utime(full_path, (SENTINEL_MTIME, SENTINEL_MTIME))
    listing = DirectoryListing(_get_signature(os.lstat(full_path)), [], [])
    with os.scandir(full_path) as entries:
        for entry in entries:
            paths = listing.directories if entry.is_dir(follow_symlinks=False) else listing.files
            paths.append(escape_path(entry.path.removeprefix(root)))
    return listing


@contextmanager
def acquire_copy(state_directory: Path, git: Git, settings: Settings, *, exact: bool = False) -> Iterator[TreeCopy]:
    """Lock a copy of the tree `git` for exclusive use, and synchronize it."""
    copies_directory = create_private_directory(create_private_directory(state_directory) / "copies")
    with acquire_free_directory(copies_directory, "exact" if exact else "shown") as cache_directory:
        copy = TreeCopy(cache_directory, git, settings, exact=exact)
        copy.sync()
        yield copy
