"""The client's test set-up and the audit do not reach each other."""

import sys

from support import CLEAN, NO_TIMEOUT, P13, SCRIPTS_DIRECTORY

CLIENT_CODE = "open('ran', 'w').close()\nraise SystemExit('client code ran')\n"


def test_client_code_and_pytest_settings_have_no_effect(repo):
    settings = "addopts = --cov-fail-under=100 -m unit --doctest-modules\nfilterwarnings = error\npythonpath = .\n"
    client_files = dict.fromkeys(["git.py", "msgspec.py", "pkg/__init__.py", "tests/test_app.py"], CLIENT_CODE)
    repo.commit({"pytest.ini": f"[pytest]\n{settings}", "conftest.py": "import missing\n", "pkg/app.py": NO_TIMEOUT})
    repo.commit(client_files)
    arguments = ("-v", "-k", "p13", "pkg/app.py", "tests")
    for result in (
        repo.pytest(*arguments, env={"PYTEST_ADDOPTS": "-m nothing"}),
        repo.run(sys.executable, "-m", "pytest", "--upkeep", *arguments),
    ):
        assert (result.exit_code, result.item_outcomes) == (1, {f"pkg/app.py{P13}": "failed"}), result.text
    assert repo.git("status", "--porcelain", "--ignored") == ""


def test_upkeep_audit_runs_where_pytest_cannot_start(repo):
    repo.write({"pytest.ini": "[pytest]\naddopts = -p missing\nrequired_plugins = absent\n", "app.py": NO_TIMEOUT})
    result = repo.audit("-v", "-k", "p13", "-p", "no:cacheprovider", "--", "app.py")
    assert result.item_outcomes == {f"app.py{P13}": "failed"}


def test_plain_pytest_loads_nothing_heavy_and_needs_no_git(repo):
    probe = """
        import sys

        def test_modules():
            ours = {name.removeprefix("pytest_upkeep") for name in sys.modules if name.startswith("pytest_upkeep")}
            assert ours == {"", ".entry"}
            assert not {"click", "git", "keyring", "msgspec", "rich", "sqlite3"} & sys.modules.keys()
    """
    repo.write({"test_probe.py": probe})
    no_git = {"PATH": str(SCRIPTS_DIRECTORY)}
    plain = repo.run(SCRIPTS_DIRECTORY / "pytest", "-p", "no:hypothesispytest", env=no_git)
    assert plain.exit_code == 0, plain.out
    audit = repo.pytest(env=no_git)
    assert audit.exit_code == 4 and "git is not on PATH" in audit.err


def test_an_ascii_terminal_gets_a_readable_summary(repo):
    result = repo.write({"app.py": NO_TIMEOUT}).pytest("-k", "p13", env={"PYTHONIOENCODING": "ascii"})
    assert "return requests.get(url)\n" in result.out


def test_our_options_are_rejected_without_upkeep(repo):
    result = repo.run(SCRIPTS_DIRECTORY / "pytest", "--upkeep-due")
    assert result.exit_code == 4 and "Add --upkeep" in result.err
    assert "--upkeep-since=REF" in repo.run(SCRIPTS_DIRECTORY / "pytest", "--help").out


def test_a_report_directory_given_with_a_space_is_not_taken_for_the_root(repo, tmp_path):
    repo.commit({"app.py": NO_TIMEOUT, "sub/clean.py": CLEAN})
    (tmp_path / "out").mkdir()
    (tmp_path / "out/pytest.ini").write_text("[pytest]\n")
    spaced = repo.pytest("-v", "--upkeep-report", "../out")
    assert (tmp_path / "out/junit.xml").is_file()
    assert spaced.outcomes[f"app.py{P13}"] == "failed"
    assert spaced.outcomes == repo.pytest("-v", "--upkeep-report=../../out", cwd="sub").outcomes


def test_outside_a_repository_or_with_bad_settings_one_line_prints_a_message(repo):
    outside = repo.pytest(cwd="..")
    repo.write({"upkeep.toml": "exclud = ['a']\n"})
    misconfigured = repo.pytest()
    for result, message in ((outside, "not in a git repository"), (misconfigured, "Did you mean 'exclude'?")):
        assert result.exit_code == 4 and message in result.err
        assert len((result.out + result.err).strip().splitlines()) == 1
