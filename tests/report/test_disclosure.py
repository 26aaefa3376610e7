"""Disclosure by an audit: security findings in CI output, and passwords in prompts and quotes."""

import json

import pytest
from fakes.agents import build_agent_env, write_agent_script
from support import INJECTION, NO_TIMEOUT

ACTIONS_ENVIRONMENT = {"CI": "true", "GITHUB_ACTIONS": "true"}


def run_audit(repo, tmp_path, environment, *arguments):
    """Return the result, and all of its output: the log, the job summary and the report files."""
    directory = tmp_path / "report"
    environment = environment | {"GITHUB_STEP_SUMMARY": str(directory / "job.md")}
    result = repo.upkeep("audit", f"--upkeep-report={directory}", *arguments, env=environment)
    return result, result.text + "".join(file.read_text() for file in directory.iterdir())


@pytest.mark.parametrize("arguments", [(), ("-m", "not slow")], ids=["replayed", "real items"])
def test_public_ci_fails_without_details(repo, tmp_path, arguments):
    repo.commit({"listing.py": INJECTION, "web.py": NO_TIMEOUT})
    junit = f"--junitxml={tmp_path / 'report/pytest.xml'}"
    result, output = run_audit(repo, tmp_path, ACTIONS_ENVIRONMENT, "--tb=short", junit, *arguments)
    assert result.exit_code == 1
    assert "p13/no-timeout" in output
    assert "kept out of this public log" in output
    assert "shell-injection" not in output


def test_withheld_finding_alone_fails_every_report(repo, tmp_path):
    repo.commit({"listing.py": INJECTION})
    result, output = run_audit(repo, tmp_path, {"JENKINS_URL": "x"})
    assert result.exit_code == 1
    assert "listing.py" not in result.text
    assert "shell-injection" not in output
    assert "<failure" in (tmp_path / "report/junit.xml").read_text()
    assert "1 failed item" in (tmp_path / "report/summary.md").read_text()


def test_private_repository_or_opt_in_shows_details(repo, tmp_path):
    repo.commit({"listing.py": INJECTION})
    event = tmp_path / "event.json"
    event.write_text(json.dumps({"repository": {"private": True}}))
    for environment, arguments in [
        (ACTIONS_ENVIRONMENT | {"GITHUB_EVENT_PATH": str(event)}, ()),
        ({"CI": "true", "CI_PROJECT_VISIBILITY": "private"}, ()),
        (ACTIONS_ENVIRONMENT | {"UPKEEP_SECURITY": "1"}, ()),
        (ACTIONS_ENVIRONMENT, ("--security",)),
    ]:
        result, _ = run_audit(repo, tmp_path, environment, *arguments)
        assert "shell-injection" in result.text
        assert "shell-injection" in (tmp_path / "report/upkeep.sarif").read_text()


def test_password_reaches_neither_model_nor_report(repo, tmp_path):
    source = NO_TIMEOUT.replace("get(url)", 'get(url, params={"password": "open sesame"})')
    repo.commit({"web.py": source, "app.yml": "password: open sesame\n"})
    agent = """
    def review():
        assert "sesame" not in prompt + Path("web.py").read_text() + Path("app.yml").read_text()
        return results(finding('"password": "XXXXXXXXXXX"')) if target == "web.py" else results()
    """
    result, output = run_audit(repo, tmp_path, build_agent_env(write_agent_script(tmp_path, agent)))
    assert "p03/review" in result.text
    assert "p13/no-timeout" in result.text
    assert "AssertionError" not in output
    assert "sesame" not in output
