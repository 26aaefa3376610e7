"""Path escaping, digests, atomic writes and private directories."""

import os
import re
import tempfile
from hashlib import sha256
from pathlib import Path

from ..errors import UpkeepError

TEMPORARY_FILE_PREFIX = ".upkeep-writing-"

_NEEDS_ESCAPE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\udc80-\udcff]|\\(?=x[0-9a-f]{2})")
_ESCAPE_SEQUENCE = re.compile(r"(?:\\x[0-9a-f]{2})+")


def escape_path(name: str) -> str:
    r"""Return `name` as printable text, with undecodable bytes and control characters as `\xNN`."""
    if name.isprintable() and "\\" not in name:
        return name
    return _NEEDS_ESCAPE.sub(lambda match: "".join(f"\\x{byte:02x}" for byte in os.fsencode(match[0])), name)


def unescape_path(path: str) -> str:
    """Invert `escape_path`."""
    if "\\" not in path:
        return path
    return _ESCAPE_SEQUENCE.sub(lambda match: os.fsdecode(bytes.fromhex(match[0].replace("\\x", ""))), path)


def resolve_path(root: Path, path: str) -> Path:
    """Return the file system path for the escaped `path`, which is relative to `root`."""
    return root / unescape_path(path)


def compute_digest(*parts: str | bytes) -> str:
    """Return the first 32 hex digits of the SHA-256 of the NUL-joined `parts`."""
    data = b"\0".join(part if isinstance(part, bytes) else part.encode(errors="backslashreplace") for part in parts)
    return sha256(data).hexdigest()[:32]


def write_atomically(path: Path, data: bytes, mode: int = 0o644) -> None:
    """Replace `path` with `data`, so that a reader never sees a partial file. Creates missing parents."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, temporary_path = tempfile.mkstemp(dir=path.parent, prefix=TEMPORARY_FILE_PREFIX)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        os.chmod(temporary_path, mode)
        os.replace(temporary_path, path)
    finally:
        Path(temporary_path).unlink(missing_ok=True)


def fsync_directory(directory: Path) -> None:
    """Flush the entries of `directory` to disk, so that they survive a power failure."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def reject_symlink(path: Path) -> Path:
    """Return `path`, or raise `UpkeepError` if it is a symbolic link."""
    if path.is_symlink():
        raise UpkeepError(f"{path} is a symbolic link, which could redirect private data. Remove it.")
    return path


def create_private_directory(path: Path) -> Path:
    """Create the owner-only directory `path` if it is missing, and return it."""
    reject_symlink(path).mkdir(mode=0o700, parents=True, exist_ok=True)
    return path
