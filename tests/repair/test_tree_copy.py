"""A cached copy is identical to a new one after synchronization."""

import os

from pytest_upkeep.airlock.sandbox.tree_copy import acquire_copy
from pytest_upkeep.host.git import Git
from pytest_upkeep.settings import Settings


def read_copy(repo, state_directory, modify_copy=lambda copy: None, **settings):
    """Return the text of each path in a synchronized copy, or False for a directory. Then call `modify_copy`."""
    with acquire_copy(state_directory, Git(repo.root), Settings(**settings), exact=True) as copy:
        contents = {
            str(path.relative_to(copy.directory)): path.is_file() and path.read_text()
            for path in copy.directory.rglob("*")
        }
        modify_copy(copy)
    return contents


def test_sync_discards_all_modifications(repo, tmp_path):
    repo.commit({"a.txt": "one", "sub/b.txt": "two", "c.txt": "three", "kept/deep/e.txt": "four"})
    read_copy(repo, tmp_path / "state")
    outside = tmp_path / "outside"
    outside.mkdir()

    def corrupt_copy(copy):
        copy.write_file("a.txt", b"ONE")
        copy.write_file("kept/deep/extra.txt", b"")
        copy.write_file("c.txt", None)
        copy.write_file("c.txt/deep/d.txt", b"")
        (copy.directory / "sub").rename(outside / "sub")
        (copy.directory / "sub").symlink_to(outside / "sub")
        (outside / "sub/b.txt").write_text("theirs")

    assert read_copy(repo, tmp_path / "state", corrupt_copy) == read_copy(repo, tmp_path / "state")
    assert (outside / "sub/b.txt").read_text() == "theirs"


def test_sync_follows_the_work_tree_and_the_settings(repo, tmp_path):
    state_directory = tmp_path / "state"
    repo.commit({"a.txt": "one", "sub/b.txt": "two", "c.txt": "three", "d.txt": "four", ".env": "A=1"})
    assert ".env" not in read_copy(repo, state_directory)
    file_stat = (repo.root / "a.txt").stat()
    repo.write({"a.txt": "ONE"}).git("rm", "-q", "sub/b.txt", "c.txt")
    os.utime(repo.root / "a.txt", ns=(file_stat.st_atime_ns, file_stat.st_mtime_ns))
    repo.write({"sub": "a file", "c.txt/e.txt": "five"})
    expected = {"a.txt": "ONE", "sub": "a file", "c.txt": False, "c.txt/e.txt": "five"}
    assert read_copy(repo, state_directory) == expected | {"d.txt": "four"}
    assert read_copy(repo, state_directory, never_send=("d.txt",)) == expected
