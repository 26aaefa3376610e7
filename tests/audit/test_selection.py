"""Filtering and ordering the files of a run."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CLEAN, NO_TIMEOUT, P13, WITH_TIMEOUT, Repo

from pytest_upkeep.audit.workspace import open_workspace
from pytest_upkeep.errors import UsageError
from pytest_upkeep.host.paths import escape_path, unescape_path
from pytest_upkeep.records import Verdict

FILES = ["a.txt", "b.txt", "src/c.txt", "src/deep/d.txt"]


@pytest.fixture
def tree(repo):
    return repo.commit({name: f"{name}\n" for name in FILES})


def list_audited_paths(repo, **flags):
    return [
        verdict.path
        for verdict in repo.record_audit(**flags).values()
        if verdict.label == "p04-security" and verdict.path.endswith(".txt")
    ]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"include": ["src/"]}, FILES[2:]),
        ({"exclude": ["*.txt", "!b.txt"]}, ["b.txt"]),
        ({"include": ["src/"], "exclude": ["deep/"]}, ["src/c.txt"]),
        ({"depth": 2}, FILES[:3]),
        ({"limit": 1}, FILES[:1]),
    ],
)
def test_filters_narrow_the_selected_paths(tree, flags, expected):
    assert list_audited_paths(tree, **flags) == expected


def test_include_that_matches_nothing_is_a_usage_error(tree):
    with pytest.raises(UsageError, match="No file matches include"):
        tree.record_audit(include=["*.txt,*.py"])


@pytest.mark.parametrize("text", [b"# drafts\nsrc/\na.txt\n", b"\xef\xbb\xbfsrc/  \r\n\r\n/a.txt"])
def test_ignore_file_excludes_paths(tree, text):
    assert list_audited_paths(tree.write({".upkeepignore": text})) == ["b.txt"]


def test_since_selects_committed_edited_and_untracked_files(tree):
    tree.git("switch", "-qc", "work")
    tree.commit({"a.txt": "changed\n"})
    tree.git("switch", "-q", "main")
    tree.commit({"src/c.txt": "changed on main only\n"})
    tree.git("switch", "-q", "work")
    tree.write({"b.txt": "edited\n", "new.txt": "untracked\n"})
    os.utime(tree.root / "src/c.txt", (1, 1))
    index = (tree.root / ".git/index").read_bytes()
    assert list_audited_paths(tree, since="main") == ["a.txt", "b.txt", "new.txt"]
    assert (tree.root / ".git/index").read_bytes() == index
    with pytest.raises(UsageError, match="Check the name"):
        tree.record_audit(since="--output=x")


def test_since_in_a_shallow_clone_suggests_fetching_history(tree, tmp_path):
    tree.git("clone", "-q", "--depth=1", tree.root.as_uri(), tmp_path / "clone")
    result = Repo(tmp_path / "clone").pytest("--upkeep-since=HEAD~1")
    assert result.exit_code == 4 and "git fetch --unshallow" in result.err


def test_due_selects_new_stale_and_failing_items(tree):
    tree.write({"bad.py": NO_TIMEOUT, "good.py": WITH_TIMEOUT}).record_audit()
    tree.write({"b.txt": "edited\n", "new.txt": "new\n"})
    due = tree.record_audit(due=True)
    assert {
        node_id: verdict.selected for node_id, verdict in due.items() if ".txt::upkeep[p04" in node_id or P13 in node_id
    } == {
        "b.txt::upkeep[p04-security]": "the file, a rule or a setting changed",
        "new.txt::upkeep[p04-security]": "never checked",
        f"bad.py{P13}": "still failing",
    }
    result = tree.pytest("--upkeep-due", "-k", "p04")
    assert result.exit_code == 0 and "Nothing to do" in result.out


def test_order_setting_sorts_paths_with_failing_files_first(tree):
    for age, name in enumerate(FILES):
        os.utime(tree.root / name, (1000 - age, 1000 - age))
    assert list_audited_paths(tree, order="oldest") == FILES[::-1]
    assert list_audited_paths(tree, order="newest") == FILES
    shuffled = [list_audited_paths(tree, order="random", seed=seed) for seed in (1, 1, 2, 3)]
    assert shuffled[0] == shuffled[1] and len(set(map(tuple, shuffled))) > 1 and sorted(shuffled[0]) == FILES
    with open_workspace(tree.root) as workspace:
        reviews = {"a.txt": "passed", "b.txt": "skipped"}  # a deferred review does not count
        workspace.run_state.ledger.save_verdicts(
            "run", [Verdict(path, "p04-security", outcome, evidence="review") for path, outcome in reviews.items()]
        )
    assert list_audited_paths(tree) == [*FILES[1:], "a.txt"]
    tree.write({"z.py": NO_TIMEOUT})
    assert next(iter(tree.record_audit(order="oldest"))).startswith("z.py::")


def test_shards_partition_the_items_and_are_stable_when_a_file_is_added(tree):
    before = [set(tree.record_audit(shard=f"{index}/3")) for index in (1, 2, 3)]
    assert sorted(node_id for shard in before for node_id in shard) == sorted(tree.record_audit())
    tree.write({"0.txt": "first\n"})
    assert all(before[index - 1] <= set(tree.record_audit(shard=f"{index}/3")) for index in (1, 2, 3))


def test_excluded_files_are_reported_with_a_reason(repo, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/far.py").write_text(NO_TIMEOUT)
    (repo.root / "out.py").symlink_to(tmp_path / "outside/far.py")
    (repo.root / "away").symlink_to(tmp_path / "outside")
    (repo.root / "dangling.py").symlink_to("nowhere")
    os.mkfifo(repo.root / "pipe.py")
    repo.write(
        {
            ".gitignore": "ignored.py\n",
            ".gitattributes": "made.py linguist-generated\nlib/* linguist-vendored\nours.py -linguist-vendored\n",
            "header.py": f"# Generated by protoc. Do not edit.\n{NO_TIMEOUT}",
            "warned.py": f"# Do not edit the limits without asking.\n{NO_TIMEOUT}",
            "stamped.py": f"# Warning: DO NOT EDIT THIS FILE!\n{NO_TIMEOUT}",
            "blob.bin": b"\0" + NO_TIMEOUT.encode(),
        }
        | dict.fromkeys(
            ["ignored.py", "made.py", "lib/x.py", "vendor/x.py", "vendor/ours.py", "build/x.py"], NO_TIMEOUT
        )
    )
    (repo.root / "module").mkdir()
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},module")
    reasons = {
        "out.py": "it is a symbolic link",
        "dangling.py": "it is a symbolic link",
        "away/far.py": "it is inside away",
        "module": "it is a submodule",
        "ignored.py": "git ignores it",
        "blob.bin": "it is binary",
    }
    text_only = {
        "made.py": "it is generated",
        "header.py": "it is generated",
        "lib/x.py": "it is vendored",
        "vendor/x.py": "it looks vendored",
    }
    audited = {node_id.removesuffix(P13) for node_id in repo.record_audit() if P13 in node_id}
    assert audited == {"vendor/ours.py", "build/x.py", "warned.py"}
    result = repo.pytest("-v", *reasons, *text_only)
    assert (result.exit_code, result.item_outcomes) == (
        0,
        {f"{name}::upkeep[p04-security]": "passed" for name in text_only},
    )
    for name, reason in text_only.items():
        assert f"{name} is checked only for secrets and conflict markers: {reason}" in result.text
    assert [name for name, reason in reasons.items() if f"{name} is not audited: {reason}" not in result.text] == []


def test_reports_and_state_in_the_work_tree_are_not_audited(repo):
    repo.commit({"app.py": CLEAN})
    before = set(repo.record_audit())
    repo.pytest("--upkeep-report=out", "--upkeep-state=state")
    assert (repo.root / "out/index.html").is_file() and set(repo.record_audit()) == before


@settings(derandomize=True, database=None)
@given(st.lists(st.sampled_from([b"\\", b"x", b"e9", b"5c", b"\xe9", b"\xc3\xa9", b"\xc3", b"\n", b"\xc2\x85"])))
def test_escaped_path_is_one_printable_line_and_round_trips(parts):
    name = b"".join(parts)
    escaped = escape_path(os.fsdecode(name))
    assert len(escaped.encode().decode().splitlines()) <= 1
    assert os.fsencode(unescape_path(escaped)) == name


def test_non_ascii_pattern_matches_in_an_ascii_locale(repo):
    repo.write({"café.py": NO_TIMEOUT, "tea.py": NO_TIMEOUT, ".upkeepignore": "café.py\n"})
    result = repo.audit("-v", "-k", "p13", env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert list(result.item_outcomes) == [f"tea.py{P13}"]
