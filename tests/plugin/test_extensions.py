"""Passes, gates, fixtures and hooks in `.upkeep/conftest.py`."""

import json
import sys
from xml.etree import ElementTree

import pytest
from support import CLEAN, NO_TIMEOUT, P13, Repo

from pytest_upkeep.audit.workspace import open_workspace
from pytest_upkeep.cli.audit_helpers import run_checks

CONFTEST = ".upkeep/conftest.py"
P31 = "::upkeep[p31-house]"


def build_conftest(*body):
    lines = "".join(f"    {line}\n" for line in body)
    return (
        "import os\nfrom pytest_upkeep.api import Hit, Pass, Python\n"
        "HOUSE = Pass('p31', 'house', applies=lambda source: '/' not in source.path)\n"
        f"@HOUSE.rule(Python)\ndef rule(source):\n    if '/' in source.path: return\n{lines}    yield from ()\n"
    )


def test_a_changed_rule_checks_a_cached_file_again(repo):
    repo.commit({"app.py": CLEAN, CONFTEST: build_conftest()})
    assert repo.pytest("-v", "-k", "house").item_outcomes == {f"app.py{P31}": "passed"}
    repo.commit({CONFTEST: build_conftest("yield Hit(4, 'Not in this house')")})
    result = repo.pytest("-v", "-k", "p31", "--upkeep-due")
    assert result.item_outcomes == {f"app.py{P31}": "failed"} and "app.py:4" in result.out
    assert repo.git("status", "--porcelain", "--ignored") == ""


def get_p31_outcome(repo):
    with open_workspace(repo.root) as workspace:
        [verdict] = [verdict for verdict in run_checks(workspace).get_verdicts("app.py") if verdict.pass_id == "p31"]
    return verdict.outcome


def test_what_a_clients_rule_reads_is_part_of_the_key(repo):
    rule = "if source.has(open(__file__.replace('conftest.py', 'banned.txt')).read()):", "    yield Hit(1, 'No')"
    repo.write({"app.py": CLEAN, CONFTEST: build_conftest(*rule)})
    assert get_p31_outcome(repo.write({".upkeep/banned.txt": "triple"})) == "passed"
    assert get_p31_outcome(repo.write({".upkeep/banned.txt": "double"})) == "failed"


def test_a_plugins_other_modules_are_part_of_the_key(repo, tmp_path, monkeypatch):
    rule = build_conftest("if source.has(WORD):", "    yield Hit(1, 'No')")
    site = Repo(tmp_path / "site").write(
        {
            "house/__init__.py": f"from .words import WORD\n{rule}def pytest_upkeep_passes(): return [HOUSE]\n",
            "house-1.dist-info/METADATA": "Name: house\nVersion: 1\n",
            "house-1.dist-info/entry_points.txt": "[pytest_upkeep]\nhouse = house\n",
        }
    )
    monkeypatch.syspath_prepend(site.root)
    for word, outcome in (("halve", "passed"), ("double", "failed")):
        site.write({"house/words.py": f"WORD = {word!r}\n"})
        assert get_p31_outcome(repo.write({"app.py": CLEAN})) == outcome
        del sys.modules["house"], sys.modules["house.words"]


def test_a_fact_that_raises_is_an_error_of_the_pass_that_reads_it(repo):
    reader = (
        "from pytest_upkeep.api import Index, fact\n"
        "@fact(Python)\ndef broken(source) -> int:\n    return 1 // 0\n"
        "HOUSE.rule(Index, name='reader')(lambda index: ())\n"
    )
    assert get_p31_outcome(repo.write({"app.py": CLEAN, CONFTEST: build_conftest() + reader})) == "error"


@pytest.mark.parametrize("call", ["", "(str)", "(Python, severity='error')", "(Python, roles='tests')"])
def test_a_rule_that_could_never_run_is_refused(repo, call):
    result = repo.write({CONFTEST: build_conftest().replace("(Python)", call)}).run_in_process("passes")
    assert result.exit_code == 4 and "A rule of p31" in result.err


def test_a_rule_that_raises_errors_only_its_own_item_and_is_not_cached(repo):
    repo.write({"app.py": NO_TIMEOUT, CONFTEST: build_conftest("os.environ['READY']")})
    broken = repo.pytest("-v", "-k", "p31 or p13", "app.py")
    assert broken.item_outcomes == {f"app.py{P31}": "error", f"app.py{P13}": "failed"} and "KeyError" in broken.out
    assert repo.pytest("-v", "-k", "p31", env={"READY": "1"}).item_outcomes == {f"app.py{P31}": "passed"}


def test_a_file_that_kills_its_process_errors_and_the_rest_completes(repo):
    rule = build_conftest("if source.path == 'fatal.py':", "    os.kill(os.getpid(), 9)")
    files = {f"m{number}.py": CLEAN for number in range(6)}
    result = repo.write({**files, "fatal.py": CLEAN, CONFTEST: rule}).pytest("-v", "-n", "2", "-k", "p31")
    assert result.item_outcomes == {f"{name}{P31}": "passed" for name in files} | {f"fatal.py{P31}": "error"}
    assert result.exit_code == 1 and result.out.count(f"fatal.py{P31} ERROR") == 1


def test_control_characters_in_a_message_stay_text(repo, tmp_path):
    repo.write({"app.py": CLEAN, CONFTEST: build_conftest(r"yield Hit(1, 'a\x12b\0c\x1b[31md\ud800e\ufffe')")})
    result = repo.pytest("-k", "p31", f"--upkeep-report={tmp_path}", f"--junitxml={tmp_path}/own.xml")
    assert result.exit_code == 1 and not {"\x12", "\0", "\x1b"} & set(result.out)
    for name in ("junit.xml", "own.xml"):
        assert "p31/rule" in ElementTree.parse(tmp_path / name).find(".//failure").text
    assert json.loads((tmp_path / "upkeep.sarif").read_bytes())["runs"][0]["results"][0]["ruleId"] == "p31/rule"


def test_the_compact_junit_folds_passing_items(repo, tmp_path):
    repo.write({f"note{number}.txt": "text\n" for number in range(40)})
    repo.pytest("-k", "p04", f"--upkeep-report={tmp_path}", "--upkeep-compact")
    assert 0 < len(list(ElementTree.parse(tmp_path / "junit.xml").iter("testcase"))) < 10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1\nimport missing\n", "conftest.py, line 2, raised ModuleNotFoundError"),
        ("def broken(:\n", "conftest.py, line 1, raised SyntaxError"),
        ("from pytest_upkeep.api import Pass\nMINE = Pass('p13', 'mine')\n", "Two passes have the id p13"),
        ("def pytest_upkeep_gate(workspace):\n    pass\n", "pytest_upkeep_gate"),
        ("def pytest_upkeep_gates(workspace):\n    return ['open']\n", "Gate"),
    ],
)
def test_a_broken_conftest_is_a_usage_error(repo, text, message):
    result = repo.write({CONFTEST: text}).pytest()
    assert result.exit_code == 4 and message in result.err


def test_a_report_hook_that_raises_fails_the_run(repo):
    result = repo.write({CONFTEST: "def pytest_upkeep_report(run):\n    1 / 0\n"}).pytest("-k", "p02")
    assert result.exit_code and "line 2, raised ZeroDivisionError" in result.text


def test_fixtures_apply_to_every_item_cached_or_not(repo):
    repo.write({"app.py": NO_TIMEOUT, "db/migrations/one.py": NO_TIMEOUT}).run_in_process("init", "--template=fixtures")
    expected = {f"app.py{P13}": "failed", f"db/migrations/one.py{P13}": "skipped"}
    assert repo.pytest("-v", "-k", "p13").item_outcomes == expected
    assert repo.pytest("-v", "-k", "p13", "-n", "2").item_outcomes == expected


def test_a_client_can_override_a_fixture(repo):
    override = """
        import pytest
        from pytest_upkeep.api import Gate

        @pytest.fixture(scope="session")
        def upkeep_gates(upkeep_gates):
            return [*upkeep_gates, Gate("freeze", False, "The release is frozen.")]
    """
    result = repo.write({"app.py": NO_TIMEOUT, CONFTEST: override}).pytest("-v", "-k", "p13")
    assert (result.exit_code, result.item_outcomes, result.outcomes[".::upkeep[gate-freeze]"]) == (1, {}, "error")
    assert "The release is frozen." in result.text


def test_gate_and_report_hooks_run(repo):
    repo.write({"app.py": NO_TIMEOUT}).run_in_process("init", "--template=hooks")
    repo.commit()
    result = repo.pytest("-v", "-k", "p13", "--upkeep-report=../out")
    assert result.outcomes[".::upkeep[gate-merge]"] == "passed"
    assert repo.read("../out/upkeep.prom") == "upkeep_open_findings 1\n"
    for branch in ("one", "two"):
        repo.git("switch", "-qc", branch, "main")
        repo.commit({"notes.txt": branch})
    repo.run("git", "merge", "one")
    closed = repo.pytest("-v")
    assert (closed.exit_code, closed.item_outcomes, closed.outcomes[".::upkeep[gate-merge]"]) == (1, {}, "error")
    assert "git merge --abort" in closed.text


def test_ctrl_c_during_the_checks_prints_a_message(repo):
    result = repo.commit({"app.py": CLEAN, CONFTEST: build_conftest("raise KeyboardInterrupt")}).audit()
    assert (result.exit_code, result.text) == (2, "Exit: Interrupted.")
