"""pytest's own arguments, and the outcomes of the contract."""

import json
import re
import shlex
from xml.etree import ElementTree

import pytest
from support import CLEAN, NO_TIMEOUT, P13, WITH_TIMEOUT


@pytest.fixture
def mixed_repo(repo):
    return repo.commit({"a.py": NO_TIMEOUT, "b.py": NO_TIMEOUT.replace("fetch", "load"), "p2p/ok.py": WITH_TIMEOUT})


def get_labels(result):
    return {node.rpartition("[")[2][:-1] for node in result.item_outcomes}


def test_each_outcome_in_the_terminal_and_in_pytests_junit(repo, tmp_path):
    repo.commit({"old.py": NO_TIMEOUT, "upkeep.toml": "max-file-bytes = 500\n"})
    repo.run_in_process("accept")
    repo.write({"new.py": NO_TIMEOUT, "ok.py": WITH_TIMEOUT, "big.py": CLEAN * 50})
    expected = {
        f"old.py{P13}": "xfailed",
        f"new.py{P13}": "failed",
        f"ok.py{P13}": "passed",
        "big.py::upkeep[p04-security]": "skipped",
    }
    for _ in ("first", "cached"):
        result = repo.pytest("-v", f"--junitxml={tmp_path}/j.xml", *expected)
        assert result.exit_code == 1
        assert result.item_outcomes == {node: word.replace("xfailed", "xfail") for node, word in expected.items()}
        cases = [
            case for case in ElementTree.parse(tmp_path / "j.xml").iter("testcase") if "gate-" not in case.get("name")
        ]
        tags = {case.get("classname"): [part.tag for part in case if part.tag != "properties"] for case in cases}
        assert tags == {"old": ["skipped"], "new": ["failure"], "ok": [], "big": ["skipped"]}
        assert all(case.find("*/property[@name='upkeep.evidence']").get("value") == "checks" for case in cases)


def test_a_note_does_not_fail_its_item(mixed_repo):
    mixed_repo.write({"upkeep.toml": "[severity]\np13 = 'low'\n"})
    result = mixed_repo.pytest("-k", "p13", "--upkeep-notes")
    assert result.exit_code == 0 and "p13/no-timeout" in result.out


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("p2", {"p02-branches"}),
        ("p4 or P13", {"p04-security", "p13-external-calls"}),
        ("(security or p13) and not p04", {"p13-external-calls"}),
    ],
)
def test_a_pass_id_selects_exactly_that_pass(mixed_repo, expression, expected):
    assert get_labels(mixed_repo.pytest("-v", "-k", expression)) == expected


def test_other_words_match_paths(mixed_repo):
    assert mixed_repo.pytest("-v", "-k", "p13 and p2p and not (absent or gone)").item_outcomes == {
        f"p2p/ok.py{P13}": "passed"
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-k", "p99"], "no pass or rule 'p99'"),
        (["-k", "p13 and"], "Cannot read the -k expression"),
        (["-k", "secrity or p13"], "Did you mean 'security'?"),
        ([f".git{P13}"], "is a directory"),
        (["absent.py"], "no file or directory 'absent.py'"),
        (["--upkeep-shard=3/2"], "I/N"),
        (["--upkeep-order=size"], "Use one of: coverage"),
    ],
)
def test_an_invalid_argument_is_a_usage_error(repo, arguments, message):
    result = repo.pytest(*arguments)
    assert result.exit_code == 4 and message in result.err


def test_a_pass_with_nothing_to_do_passes_and_says_why(repo):
    result = repo.commit({"app.py": CLEAN}).pytest("-k", "p13")
    assert result.exit_code == 0 and "p13-external-calls applies to none" in result.text and " passed" in result.out


def test_stop_at_the_first_failure_then_run_only_what_failed(mixed_repo):
    stopped = mixed_repo.pytest("-v", "-x", "-k", "p13")
    assert (stopped.exit_code, stopped.item_outcomes) == (1, {f"a.py{P13}": "failed"})
    assert [finding.path for finding in mixed_repo.get_recorded_findings()] == ["a.py"]
    mixed_repo.record_audit()
    mixed_repo.write({"a.py": WITH_TIMEOUT})
    assert mixed_repo.pytest("-v", "--lf", "-k", "p13").item_outcomes == {
        f"a.py{P13}": "passed",
        f"b.py{P13}": "failed",
    }
    assert mixed_repo.pytest("-v", "--lf", "-k", "p13").item_outcomes == {f"b.py{P13}": "failed"}
    mixed_repo.git("mv", "b.py", "c.py")  # now no selected item failed last time, so all of them run
    assert mixed_repo.pytest("-v", "--lf", "-k", "p13", "c.py").item_outcomes == {f"c.py{P13}": "failed"}


def test_collect_only_lists_node_ids_and_records_nothing(mixed_repo):
    result = mixed_repo.pytest("--collect-only", "-q", "-k", "p13", f"--deselect=b.py{P13}")
    listed = [line for line in result.out.splitlines() if "::" in line and "gate-" not in line]
    assert (result.exit_code, listed) == (0, [f"a.py{P13}", f"p2p/ok.py{P13}"])
    assert not (mixed_repo.root / ".git/upkeep").exists()


def test_ignored_paths_are_excluded(mixed_repo):
    result = mixed_repo.pytest("-v", "-k", "p13", "--ignore=.", "--ignore-glob=../b.*", cwd="p2p")
    assert result.item_outcomes == {f"a.py{P13}": "failed"}


def test_paths_are_relative_to_the_working_directory_or_name_another_repository(mixed_repo):
    assert mixed_repo.pytest("-v", "../a.py::upkeep[p13]", cwd="p2p").item_outcomes == {f"a.py{P13}": "failed"}
    assert mixed_repo.pytest("-v", "-k", "p13", "repo/p2p", cwd="..").item_outcomes == {f"p2p/ok.py{P13}": "passed"}


def test_two_processes_give_the_serial_result(mixed_repo, tmp_path):
    parallel = mixed_repo.pytest("-v", "-n", "2", f"--upkeep-state={tmp_path}/state")
    serial = mixed_repo.pytest("-v")
    assert parallel.outcomes[f"a.py{P13}"] == "failed"
    assert (parallel.exit_code, parallel.outcomes) == (serial.exit_code, serial.outcomes)


@pytest.mark.parametrize(
    ("name", "escaped_name"),
    [("caf\udce9.py", "caf\\xe9.py"), ("app/[id]/x y.py", "app/[id]/x y.py"), ("-a\n.py", "-a\\x0a.py")],
)
def test_unusual_file_names_are_audited_and_the_printed_command_reruns_them(repo, tmp_path, name, escaped_name):
    repo.commit({name: NO_TIMEOUT, "ok.py": WITH_TIMEOUT})
    result = repo.pytest("-k", "p13", "-n", "2", f"--upkeep-report={tmp_path}", f"--junitxml={tmp_path}/own.xml")
    assert result.exit_code == 1
    assert all(ElementTree.parse(tmp_path / file).find(".//failure") is not None for file in ("junit.xml", "own.xml"))
    assert json.loads((tmp_path / "upkeep.sarif").read_bytes())["runs"][0]["results"]
    printed = re.search("upkeep audit .*", result.out)[0]
    assert repo.upkeep(*shlex.split(printed, comments=True)[1:], "-v").item_outcomes == {
        f"{escaped_name}{P13}": "failed"
    }
