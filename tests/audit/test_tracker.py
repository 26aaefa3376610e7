"""The identity and lifecycle of findings."""

import pytest
from support import NO_TIMEOUT, P13, WITH_TIMEOUT, Repo


def audit_and_list_states(repo, **flags):
    repo.record_audit(**flags)
    return [(finding.path, finding.state) for finding in repo.get_recorded_findings()]


def test_finding_goes_from_new_to_open_fixed_and_returned(repo):
    assert audit_and_list_states(repo.commit({"app.py": NO_TIMEOUT})) == [("app.py", "new")]
    (first,) = repo.get_recorded_findings()
    moved = "# A comment.\n\n" + NO_TIMEOUT.replace("get(url)", "get( url )  # slow")
    assert audit_and_list_states(repo.commit({"app.py": moved})) == [("app.py", "open")]
    assert audit_and_list_states(repo.commit({"app.py": WITH_TIMEOUT})) == [("app.py", "fixed")]
    assert audit_and_list_states(repo.commit({"app.py": NO_TIMEOUT})) == [("app.py", "returned")]
    assert repo.get_recorded_findings()[0].id == first.id
    assert repo.record_audit()["app.py::upkeep[p30-recurrence]"].outcome == "failed"
    (repo.root / "app.py").unlink()
    assert audit_and_list_states(repo) == [("app.py", "fixed")]
    assert [finding.state for finding in repo.get_recorded_findings("p30/came-back")] == ["fixed"]


def test_switching_to_a_branch_without_the_fix_is_not_a_regression(repo):
    repo.commit({"app.py": NO_TIMEOUT}).record_audit()
    repo.git("switch", "-qc", "fix")
    repo.commit({"app.py": WITH_TIMEOUT}).record_audit()
    repo.git("switch", "-q", "main")
    assert audit_and_list_states(repo) == [("app.py", "open")]


def test_auditing_a_branch_without_the_defect_is_not_a_fix(repo):
    repo.git("switch", "-qc", "feature")
    repo.commit({"app.py": NO_TIMEOUT}).record_audit()
    for _ in ("behind", "diverged"):
        repo.git("switch", "-q", "main")
        repo.record_audit()
        repo.commit().git("switch", "-q", "feature")
        assert audit_and_list_states(repo) == [("app.py", "open")]


def test_cross_file_finding_stays_open_while_the_other_file_has_a_syntax_error(repo):
    helper, rule = "def total(first, second):\n    return first + second\n", "p03/wrong-arguments"
    repo.write({"shop/__init__.py": "", "shop/app.py": "from .helper import total\n\nprint(total(1))\n"})
    repo.commit({"shop/helper.py": helper}).run_in_process("accept")
    repo.write({"shop/helper.py": f"{helper}def (\n"}).record_audit()
    repo.run_in_process("accept", "--only", rule)
    assert [finding.state for finding in repo.get_recorded_findings(rule)] == ["accepted"] and rule in repo.read(
        ".upkeep/baseline.json"
    )
    repo.write({"shop/helper.py": helper.replace("second)", "second=0)")}).record_audit()
    assert [finding.state for finding in repo.get_recorded_findings(rule)] == ["fixed"]


def test_finding_stays_open_unless_its_rule_ran_on_its_file(repo):
    repo.commit({"app.py": NO_TIMEOUT, "other.py": WITH_TIMEOUT}).record_audit()
    repo.write({"app.py": WITH_TIMEOUT})
    repo.pytest("-k", "p04")
    for flags in (
        {"exclude": ["app.py"]},
        {"disable": ["p13"]},
        {"disable": ["p13/no-timeout"]},
        {"max_file_bytes": 9},
    ):
        assert audit_and_list_states(repo, **flags) == [("app.py", "new")], flags
    assert audit_and_list_states(repo.write({"app.py": WITH_TIMEOUT + "def (\n"})) == [("app.py", "new")]
    repo.git("checkout", "app.py")
    repo.git("sparse-checkout", "set", "--no-cone", "other.py")
    assert not (repo.root / "app.py").exists() and audit_and_list_states(repo) == [("app.py", "new")]


@pytest.mark.parametrize("move_command", [("git", "mv"), ("mv",)])
def test_finding_and_its_acceptance_follow_a_rename(repo, move_command):
    repo.commit({"app.py": NO_TIMEOUT}).run_in_process("accept")
    (before,) = repo.get_recorded_findings()
    repo.run(*move_command, "app.py", "client.py")
    repo.write({"client.py": f"{NO_TIMEOUT}\n\nRETRIES = 3\n"})
    assert repo.record_audit()[f"client.py{P13}"].outcome == "xfailed"
    assert [(finding.id, finding.path, finding.state) for finding in repo.get_recorded_findings()] == [
        (before.id, "client.py", "accepted")
    ]


def test_new_file_at_the_old_path_gets_new_findings(repo):
    repo.commit({"app.py": NO_TIMEOUT}).record_audit()
    repo.git("mv", "app.py", "client.py")
    repo.record_audit()
    assert audit_and_list_states(repo.write({"app.py": NO_TIMEOUT})) == [("app.py", "new"), ("client.py", "open")]


def test_shallow_clone_follows_a_rename_with_only_the_baseline(repo, tmp_path):
    repo.commit({"app.py": NO_TIMEOUT}).run_in_process("accept")
    repo.commit().git("mv", "app.py", "client.py")
    repo.commit().git("clone", "-q", "--depth=1", repo.root.as_uri(), tmp_path / "clone")
    clone = Repo(tmp_path / "clone")
    result = clone.pytest("-v", "-k", "p13")
    assert (result.exit_code, result.item_outcomes) == (0, {f"client.py{P13}": "xfail"})
    assert clone.get_recorded_findings()[0].id == repo.get_recorded_findings()[0].id


def test_copy_of_an_accepted_line_or_file_is_new(repo):
    duplicated_call = NO_TIMEOUT + "    return requests.get(url)\n"
    repo.write({"app.py": NO_TIMEOUT}).run_in_process("accept")
    states = audit_and_list_states(repo.write({"app.py": duplicated_call, "copy.py": NO_TIMEOUT}))
    assert sorted(states) == [("app.py", "accepted"), ("app.py", "new"), ("copy.py", "new")]


def test_only_matching_comments_suppress_a_finding(repo):
    call = "    return requests.get(url)"
    suppressed = [
        f"{call}  # upkeep: ignore[p13]",
        f"{call}  # upkeep: ignore[p6, p13/no-timeout] the caller has a deadline",
        f"    # upkeep: ignore[P13]\n{call}",
        f"{call}\n\n\n# upkeep: ignore-file[p13]",
        f"{call}  # noqa: E501, S113",
        f"{call}  # noqa",
        f"{call}\n# ruff: noqa: S113",
        f"{call}  # nosec",
        f"{call}  # nosec the caller has a deadline",
        f"{call}  # noqa - the caller has a deadline",
        f"{call}  # pylint: disable=missing-timeout",
        "    return requests.get(\n        url,\n    )  # upkeep: ignore[p13]",
    ]
    reported = [
        f"{call}  # upkeep: ignore[p1]",
        f"{call}  # upkeep: ignore[p13/other]",
        f"{call}  # noqa: E501",
        f"{call}  # nosec B602",
        f"    # noqa\n{call}",
        f"    url += '/'  # upkeep: ignore[p13]\n{call}",
        "    return requests.get(url + '/noqa')",
    ]
    repo.write(
        {f"m{index}.py": NO_TIMEOUT.replace(call, variant) for index, variant in enumerate(suppressed + reported)}
    )
    fails_by_path = {finding.path: finding.fails for finding in repo.compute_findings("p13/no-timeout")}
    assert [variant for index, variant in enumerate(suppressed + reported) if fails_by_path[f"m{index}.py"]] == reported
