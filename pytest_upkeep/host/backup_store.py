"""Backups: age-encrypted, under opaque names, outside the repository.

Each backup is two files. NAME.age holds the original content, so the `age` program alone can recover it.
NAME.meta.age holds the metadata. All backups of one file share a directory.
"""

import os
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field, structs
lazy import pyrage

from ..config_files import read_text
from ..directories import get_user_config_directory, get_user_data_directory
from ..errors import UpkeepError, UsageError
from ..settings import Settings
from . import credential_store
from .checkout_id import get_checkout_id
from .git import Git
from .locks import acquire_lock
from .paths import compute_digest, create_private_directory, fsync_directory, reject_symlink, write_atomically

FORMAT_VERSION = 1
IDENTITY_KEY_NAME = "backup-identity"
METADATA_SUFFIX = ".meta.age"


class BackupError(UpkeepError):
    """A backup cannot be created or read. No file is modified without a backup."""


class Backup(Struct, frozen=True):
    """The metadata of a file before a run changed it. `digest` is empty if the file did not exist."""

    version: int
    name: str
    path: str
    run_id: str = field(name="run")
    created_at: float = field(name="at")
    digest: str
    mode: int
    replacement_digest: str = field(name="replaced_by")  # of the content that the run wrote


class BackupStore:
    """The encrypted backups of the checkout at `root`."""

    def __init__(self, root: Path, settings: Settings) -> None:
        self._root = root
        self._settings = settings
        self._base_directory = Path(settings.vault or get_user_data_directory() / "vault").expanduser().resolve()
        self._identity_file = get_user_config_directory() / "identity.txt"

    @cached_property
    def directory(self) -> Path:
        """The directory of this checkout's backups."""
        git_directory = Path(Git(self._root).text("rev-parse", "--absolute-git-dir"))
        try:
            return self._base_directory / get_checkout_id(git_directory)
        except OSError as error:
            remedy = "Check its permissions and free space."
            raise BackupError(f"Cannot store the checkout id in {git_directory}: {error.strerror}. {remedy}") from None

    @cached_property
    def _identities(self) -> list[Any]:
        """The age identities from all sources, because a scheduled run may lack the desktop session's keyring."""
        files = [self._identity_file] if reject_symlink(self._identity_file).exists() else []
        if self._settings.identity:
            files.append(Path(self._settings.identity).expanduser())
        variable = credential_store.CREDENTIAL_VARIABLES[IDENTITY_KEY_NAME]
        texts = [os.environ.get(variable, ""), *map(read_text, files)]
        with suppress(credential_store.KeyringUnavailableError):
            texts.append(credential_store.read_keyring(IDENTITY_KEY_NAME))
        lines = dict.fromkeys(line.strip() for text in texts for line in text.splitlines())
        try:
            return [pyrage.x25519.Identity.from_str(line) for line in lines if line and not line.startswith("#")]
        except pyrage.IdentityError:
            sources = ", ".join([variable, "the keyring", *map(str, files)])
            raise UsageError(f"A backup identity is not an age key (AGE-SECRET-KEY-1…). Check: {sources}.") from None

    @cached_property
    def recipients(self) -> list[Any]:
        """The age public keys to which new backups are encrypted. An identity is generated if there is none."""
        if self._settings.recipient:
            try:
                return [pyrage.x25519.Recipient.from_str(self._settings.recipient.strip())]
            except pyrage.RecipientError:
                raise BackupError("The recipient is not an age public key (age1…). Correct UPKEEP_RECIPIENT.") from None
        if not self._identities:
            self._generate_identity()
        return [identity.to_public() for identity in self._identities]

    def _generate_identity(self) -> None:
        del self._identities  # reload under the lock: another process may have generated one
        try:
            with acquire_lock(create_private_directory(self._identity_file.parent) / "identity.lock", timeout=30):
                if not self._identities:
                    identity = pyrage.x25519.Identity.generate()
                    self._store_identity(identity)
                    self._identities.append(identity)
        except OSError as error:
            remedy = "Fix that error, or set an age public key in UPKEEP_RECIPIENT."
            raise BackupError(f"Cannot store a key in {self._identity_file}: {error.strerror}. {remedy}") from None

    def _store_identity(self, identity: Any) -> None:
        """Store `identity` in the keyring, or in a file if there is no keyring."""
        try:
            credential_store.store_credential(IDENTITY_KEY_NAME, str(identity))
        except credential_store.KeyringUnavailableError:
            self._require_outside_repository(self._identity_file, "XDG_CONFIG_HOME")
            write_atomically(self._identity_file, f"{identity}\n".encode(), 0o600)
            fsync_directory(self._identity_file.parent)

    def _require_outside_repository(self, path: Path, variable: str) -> None:
        if path.resolve().is_relative_to(self._root):
            raise BackupError(
                f"Backups and their key must be outside the repository, and {path} is not. Set {variable}."
            )

    def _build_write_error(self, error: Exception) -> BackupError:
        cause = getattr(error, "strerror", None) or error
        return BackupError(f"Cannot store backups in {self.directory}: {cause}. Fix that error, or set UPKEEP_VAULT.")

    def initialize(self) -> None:
        """Create the backup directory and a key if they are missing. Raise `BackupError` on failure."""
        self._require_outside_repository(self.directory, "UPKEEP_VAULT")
        salt = self.directory / "salt"
        try:
            create_private_directory(create_private_directory(self.directory.parent) / self.directory.name)
            if self.recipients and not salt.exists():
                write_atomically(salt, os.urandom(16), 0o600)
        except OSError as error:
            raise self._build_write_error(error) from None

    def _get_file_directory(self, path: str) -> Path:
        """Return the directory for the backups of `path`. Its name is salted, so it does not reveal `path`."""
        return self.directory / compute_digest((self.directory / "salt").read_bytes(), path)[:16]

    def create_backup(
        self, run_id: str, path: str, content: bytes | None, mode: int, replacement: bytes | None
    ) -> Backup:
        """Store and verify the `content` and `mode` of `path`, which run `run_id` will overwrite with `replacement`.

        None means that the file does not exist. Raise `BackupError` on failure.
        """
        self.initialize()
        try:
            file_directory = create_private_directory(self._get_file_directory(path))
            timestamp_ns = _get_next_timestamp_ns(file_directory)
            backup = Backup(
                version=FORMAT_VERSION,
                name=f"{file_directory.name}/{timestamp_ns:016x}",
                path=path,
                run_id=run_id,
                created_at=timestamp_ns / 1e9,
                digest=compute_content_digest(content),
                mode=mode,
                replacement_digest=compute_content_digest(replacement),
            )
            self._write_encrypted(self.directory / f"{backup.name}.age", content or b"")
            self._write_encrypted(self.directory / f"{backup.name}{METADATA_SUFFIX}", msgspec.json.encode(backup))
            fsync_directory(file_directory)
            fsync_directory(self.directory)
        except (OSError, pyrage.EncryptError, pyrage.DecryptError) as error:
            raise self._build_write_error(error) from None
        return backup

    def _write_encrypted(self, file: Path, plaintext: bytes) -> None:
        """Encrypt `plaintext` to `file`, and verify it with an ephemeral identity: the user's may be unavailable."""
        ephemeral_identity = pyrage.x25519.Identity.generate()
        write_atomically(file, pyrage.encrypt(plaintext, [*self.recipients, ephemeral_identity.to_public()]), 0o600)
        if pyrage.decrypt(file.read_bytes(), [ephemeral_identity]) != plaintext:
            raise OSError(0, "a backup does not decrypt to its original content")

    def prune_backups(self, path: str) -> None:
        """Delete all but the latest `keep-backups` backups of `path`, and any incomplete files of a killed run."""
        file_directory = self._get_file_directory(path)
        latest_files = _list_metadata_files(file_directory)[-self._settings.keep_backups :]
        retained_names = {file.name.removesuffix(METADATA_SUFFIX) for file in latest_files}
        for file in sorted(file_directory.iterdir(), reverse=True):
            if file.name.partition(".")[0] not in retained_names:
                file.unlink()

    def list_backups(self) -> tuple[list[Backup], list[str]]:
        """Return the readable backups, oldest first, and the names of the unreadable ones."""
        return self.list_backups_in(self.directory)

    def list_backups_in(self, directory: Path) -> tuple[list[Backup], list[str]]:
        """Like `list_backups`, for any `directory`. Outside `self.directory`, each name is an absolute path."""
        readable, unreadable = [], []
        prefix = "" if directory == self.directory else f"{directory}/"
        for file_directory in directory.glob("*"):
            for file in _list_metadata_files(file_directory):
                if backup := self._read_metadata(file):
                    readable.append(structs.replace(backup, name=prefix + backup.name))
                else:
                    unreadable.append(f"{prefix}{file_directory.name}/{file.name.removesuffix(METADATA_SUFFIX)}")
        return sorted(readable, key=lambda backup: get_timestamp_ns(backup.name)), unreadable

    def _read_metadata(self, file: Path) -> Backup | None:
        """Return None if `file` cannot be decrypted, is corrupt, or has a newer format version."""
        try:
            backup = msgspec.json.decode(self._decrypt_file(file), type=Backup)
        except BackupError, msgspec.DecodeError:
            return None
        return backup if backup.version <= FORMAT_VERSION else None

    def read_backup(self, backup: Backup) -> bytes | None:
        """Return the content of `backup`, or None if the file did not exist. Raise `BackupError` if it is corrupt."""
        remedy = "`upkeep restore --list` shows the others."
        try:
            content = self._decrypt_file(self.directory / f"{backup.name}.age") if backup.digest else None
        except BackupError as error:
            raise BackupError(f"The backup of {backup.path} is damaged: {error}. {remedy}") from None
        if compute_content_digest(content) != backup.digest:
            raise BackupError(f"The backup of {backup.path} does not match its hash. {remedy}")
        return content

    def _decrypt_file(self, file: Path) -> bytes:
        try:
            return bytes(pyrage.decrypt(file.read_bytes(), self._identities))
        except (OSError, pyrage.DecryptError) as error:
            raise BackupError(f"{file}: {error}") from None


def _list_metadata_files(file_directory: Path) -> list[Path]:
    return sorted(file_directory.glob("[0-9a-f]" * 16 + METADATA_SUFFIX))


def _get_next_timestamp_ns(file_directory: Path) -> int:
    """Return a time later than every backup's. If the clock is set back, pruning must not delete the newest."""
    lower_bounds = (get_timestamp_ns(file.name) + 1 for file in _list_metadata_files(file_directory))
    return max([time.time_ns(), *lower_bounds])


def get_timestamp_ns(name: str) -> int:
    """Return the creation time in the backup's `name`, which is readable without the key."""
    return int(Path(name).name[:16], 16)


def compute_content_digest(content: bytes | None) -> str:
    """Return the digest of `content`, or an empty string for a file that does not exist."""
    return "" if content is None else compute_digest(content)
