"""The backup store, and `upkeep restore`."""

import stat
import subprocess
import time

import keyring
import pyrage
import pytest
from keyring.backend import KeyringBackend

from pytest_upkeep.errors import UpkeepError
from pytest_upkeep.host import backup_store, credential_store
from pytest_upkeep.host.backup_store import BackupStore
from pytest_upkeep.settings import Settings

OLD_CONTENT = b"the old words\r\n\xe9"


@pytest.fixture(autouse=True)
def commit_files(repo):
    repo.commit({"ledger.txt": OLD_CONTENT, "sub/b.txt": "b0"})


@pytest.fixture
def identity_file(scratch_home):
    return scratch_home / ".config/upkeep/identity.txt"


def list_backup_files(repo, path="ledger.txt", **settings):
    """Return the encrypted backup files of `path`, oldest first."""
    store = BackupStore(repo.root, Settings(**settings))
    return [store.directory / f"{backup.name}.age" for backup in store.list_backups()[0] if backup.path == path]


def decrypt_with_age(file, identity):
    return subprocess.run(["age", "-d", "-i", "-", file], input=identity.encode(), capture_output=True).stdout


def test_default_backup_is_private_opaque_and_decryptable_by_age(repo, apply_files, identity_file, scratch_home):
    apply_files({"ledger.txt": b"new"})
    assert decrypt_with_age(*list_backup_files(repo), identity_file.read_text()) == OLD_CONTENT
    paths = [identity_file, *(scratch_home / ".local/share/upkeep/vault").rglob("*")]
    assert not [path for path in paths if path.stat().st_mode & 0o077]
    assert not [path for path in paths if "ledger" in path.name]
    for file in (path for path in (*paths, *(repo.root / ".git/upkeep").rglob("*")) if path.is_file()):
        assert b"old words" not in file.read_bytes() and b"ledger.txt" not in file.read_bytes()


def test_identity_is_stored_in_keyring_with_a_file_fallback(repo, apply_files, identity_file, monkeypatch):
    class InMemoryKeyring(KeyringBackend):
        priority = 0
        passwords = {}

        def get_password(self, service, name):
            return self.passwords.get(name)

        def set_password(self, service, name, value):
            self.passwords[name] = value

    monkeypatch.setattr(keyring.core, "_keyring_backend", InMemoryKeyring())
    apply_files({"ledger.txt": b"1"})
    assert (
        decrypt_with_age(*list_backup_files(repo), InMemoryKeyring.passwords["backup-identity"]) == OLD_CONTENT
        and not identity_file.exists()
    )
    with monkeypatch.context() as locked_keyring:
        locked_keyring.setattr(credential_store, "_failure", "it is locked")
        apply_files({"ledger.txt": b"2"})
    assert identity_file.exists() and len(list_backup_files(repo)) == 2


def test_backup_with_only_a_recipient_needs_the_identity_to_restore(repo, apply_files, identity_file, tmp_path):
    identity = pyrage.x25519.Identity.generate()
    key = tmp_path / "key.txt"
    key.write_text(f"# created today\r\n{identity}\r\n")
    apply_files({"ledger.txt": b"new"}, recipient=str(identity.to_public()))
    assert (
        decrypt_with_age(*list_backup_files(repo, identity=str(key)), str(identity)) == OLD_CONTENT
        and not identity_file.exists()
    )
    result = repo.run_in_process("restore", "--last")
    assert result.exit_code and "1 backup cannot be read" in result.text and "--identity" in result.text
    assert repo.run_in_process("restore", "--last", "--identity", key).exit_code == 0
    assert (repo.root / "ledger.txt").read_bytes() == OLD_CONTENT


@pytest.mark.parametrize(
    ("fault", "expected_message"),
    [
        ("recipient", "not an age public key"),
        ("key", "not an age key"),
        ("key directory", "Cannot store a key"),
        ("key inside", "outside the repository"),
        ("vault", "Cannot store backups"),
        ("vault inside", "outside the repository"),
        ("disk", "Cannot store backups"),
    ],
)
def test_backup_failure_prevents_all_writes(repo, apply_files, tmp_path, monkeypatch, fault, expected_message):
    file = tmp_path / "file"
    file.write_text("")
    variable, value = {
        "recipient": ("UPKEEP_RECIPIENT", "age1nonsense"),
        "key": ("UPKEEP_BACKUP_IDENTITY", "nonsense"),
        "key directory": ("XDG_CONFIG_HOME", file),
        "key inside": ("XDG_CONFIG_HOME", repo.root / ".git/settings"),
        "vault": ("UPKEEP_VAULT", file / "vault"),
        "vault inside": ("UPKEEP_VAULT", repo.root / "vault"),
        "disk": ("UPKEEP_VAULT", tmp_path / "vault"),
    }[fault]
    monkeypatch.setenv(variable, str(value))
    if fault == "disk":
        write = backup_store.write_atomically
        monkeypatch.setattr(backup_store, "write_atomically", lambda path, data, mode: write(path, data[:-1], mode))
    with pytest.raises(UpkeepError, match=expected_message):
        apply_files({"ledger.txt": b"new", "added.txt": b"new"})
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("corruption", "expected_message"), [("truncated", "is damaged"), ("swapped", "does not match its hash")]
)
def test_corrupt_backup_restores_nothing(repo, apply_files, corruption, expected_message):
    apply_files({"sub/b.txt": b"b1", "ledger.txt": b"new"})
    (file,), (other_file,) = list_backup_files(repo), list_backup_files(repo, "sub/b.txt")
    file.write_bytes(file.read_bytes()[:-1] if corruption == "truncated" else other_file.read_bytes())
    result = repo.run_in_process("restore", "--last")
    assert result.exit_code == 1 and expected_message in result.text
    assert (repo.read("ledger.txt"), repo.read("sub/b.txt")) == ("new", "b1")


def test_unreadable_metadata_blocks_only_restores_that_may_include_it(repo, apply_files):
    apply_files({"sub/b.txt": b"b1"})
    apply_files({"sub/b.txt": b"b2"})
    list_backup_files(repo, "sub/b.txt")[-1].with_suffix(".meta.age").write_bytes(b"")
    assert repo.run_in_process("restore", "--last").exit_code == 1
    assert repo.run_in_process("restore", "sub/b.txt").exit_code == 1
    apply_files({"ledger.txt": b"new"})
    assert repo.run_in_process("restore", "--last").exit_code == 0
    assert ((repo.root / "ledger.txt").read_bytes(), repo.read("sub/b.txt")) == (OLD_CONTENT, "b2")


def test_pruning_retains_the_latest_backups_when_the_clock_is_set_back(repo, apply_files, monkeypatch, identity_file):
    apply_files({"sub/b.txt": b"b1"})
    for index in range(4):
        apply_files({"ledger.txt": b"%d" % index}, **{"keep-backups": 2})
        monkeypatch.setattr(time, "time_ns", lambda index=index: 1000 - index)
    assert [decrypt_with_age(file, identity_file.read_text()) for file in list_backup_files(repo)] == [b"1", b"2"]
    assert (
        len(list(list_backup_files(repo)[0].parent.iterdir())) == 4 and len(list_backup_files(repo, "sub/b.txt")) == 1
    )
    assert Settings().keep_backups == 20


def test_restore_lists_and_diffs_without_writing(repo, apply_files, monkeypatch):
    assert "no backups" in repo.run_in_process("restore").text
    first_run_id, second_run_id = (
        apply_files({"sub/b.txt": b"b1\n", "new.txt": b"n"}),
        apply_files({"ledger.txt": b"new"}),
    )
    listing = repo.run_in_process("restore").text
    assert all(expected in listing for expected in (first_run_id, second_run_id, "sub/b.txt", "(new file)", "Vault:"))
    assert first_run_id not in repo.run_in_process("restore", "--list", "--last").text
    assert second_run_id not in repo.run_in_process("restore", "--list", "b.txt", cwd="sub").text
    assert "-b1\n+b0" in repo.run_in_process("restore", "--diff", "--run", first_run_id).out
    monkeypatch.setenv("UPKEEP_DRY_RUN", "true")
    assert "-new" in repo.run_in_process("restore", "--last").out
    assert (repo.read("ledger.txt"), repo.read("sub/b.txt")) == ("new", "b1\n")


def test_restore_selects_by_file_run_or_last(repo, apply_files):
    (repo.root / "ledger.txt").chmod(0o750)
    first_run_id = apply_files({"ledger.txt": None, "sub/b.txt": b"b1", "deep/er/new.txt": b"n"})
    apply_files({"sub/b.txt": b"b2"})
    assert repo.run_in_process("restore", "b.txt", cwd="sub").out == "Restored sub/b.txt.\n"
    assert repo.read("sub/b.txt") == "b1"
    repo.write({"sub/b.txt": "mine"})
    result = repo.run_in_process("restore", "--run", first_run_id[-6:])
    assert "Removed deep/er/new.txt." in result.out and "sub/b.txt. Your later edits are backed up" in result.text
    assert (repo.root / "ledger.txt").read_bytes() == OLD_CONTENT and repo.read("sub/b.txt") == "b0"
    assert stat.S_IMODE((repo.root / "ledger.txt").stat().st_mode) == 0o750 and not (repo.root / "deep").exists()
    assert "Nothing to restore" in repo.run_in_process("restore", "--run", first_run_id).out
    assert repo.run_in_process("restore", "--last").exit_code == 0
    assert (repo.read("sub/b.txt"), repo.read("deep/er/new.txt")) == ("mine", "n")
    assert repo.git("diff", "--cached") == ""


def test_restore_reverts_both_changes_of_one_run(repo):
    store = BackupStore(repo.root, Settings())
    store.create_backup("one-run", "sub/b.txt", b"b0", 0o644, b"b1")
    store.create_backup("one-run", "sub/b.txt", b"b1", 0o644, b"b2")
    repo.write({"sub/b.txt": "b2"})
    assert repo.run_in_process("restore", "--last").out == "Restored sub/b.txt.\n" and repo.read("sub/b.txt") == "b0"


def test_restore_reports_invalid_requests(repo, apply_files, tmp_path):
    assert "There are no backups" in repo.run_in_process("restore", "--last").text
    first_run_id = apply_files({"sub/b.txt": b"b1"})
    apply_files({"ledger.txt": b"new"})
    for arguments, expected_message in [
        (["nope.txt"], "no backup of nope.txt"),
        (["--run", "nope"], "no backups from run nope"),
        (["--run", "-"], "2 runs match"),
        (["--run", first_run_id, "--last"], "mutually exclusive"),
        (["--run", first_run_id, "ledger.txt", "sub/b.txt"], "did not change ledger.txt"),
        (["--diff"], "--diff requires"),
    ]:
        result = repo.run_in_process("restore", *arguments)
        assert result.exit_code == 4 and expected_message in result.text, arguments
    (repo.root / "sub").rename(tmp_path / "outside")
    (repo.root / "sub").symlink_to(tmp_path / "outside")
    assert "not a regular file inside" in repo.run_in_process("restore", "sub/b.txt").text
    assert repo.read("sub/b.txt") == "b1"
