"""The `upkeep` command runs `.upkeep/conftest.py` only with consent."""

import shutil

import pytest
from fakes.agents import build_agent_env, write_agent_script
from support import CLEAN, Repo

COMMANDS = [
    "audit --dry-run",
    "passes",
    "doctor",
    "accept",
    "run Objective --check=true --dry-run",
    "janitor --check=true --dry-run",
    "maintain --check=true --dry-run",
    "issues file --dry-run",
    "issues fix --check=true --dry-run",
    "pr review 1 --dry-run",
]


@pytest.fixture
def marker(repo, tmp_path):
    """The file that the conftest of the untrusted `repo` creates."""
    path = tmp_path / "marker"
    repo.commit({"a.py": CLEAN, ".upkeep/conftest.py": f"open({str(path)!r}, 'w').close()\n"})
    assert repo.run_in_process("trust", "--revoke").exit_code == 0
    return path


@pytest.mark.parametrize("command", COMMANDS)
def test_command_requires_trust_or_noconftest(repo, github_server, marker, tmp_path, monkeypatch, command):
    github_server.push()
    repo.git("switch", "-qc", "topic")
    repo.commit({"b.py": CLEAN})
    github_server.add_check(github_server.push("topic"))
    github_server.add_pull("topic")
    for name, value in build_agent_env(write_agent_script(tmp_path)).items():
        monkeypatch.setenv(name, value)
    run_command = repo.upkeep if command.startswith(("audit", "issues")) else repo.run_in_process

    untrusted_result = run_command(*command.split())
    assert (
        untrusted_result.exit_code == 1
        and "upkeep trust" in untrusted_result.text
        and "--noconftest" in untrusted_result.text
    ), untrusted_result.text
    noconftest_result = run_command(*command.split(), "--noconftest")
    assert noconftest_result.exit_code == 0 and not marker.exists(), noconftest_result.text
    repo.run_in_process("trust")
    assert run_command(*command.split()).exit_code == 0 and marker.exists()


@pytest.mark.parametrize(
    ("variable", "value", "expected"), [("CI", "true", True), ("PRE_COMMIT", "1", True), ("CI", "false", False)]
)
def test_environment_gives_consent(repo, marker, monkeypatch, variable, value, expected):
    monkeypatch.setenv(variable, value)
    repo.run_in_process("passes")
    assert marker.exists() == expected


def test_pytest_command_loads_conftest_without_trust(repo, marker):
    assert repo.pytest("--noconftest").exit_code == 0 and not marker.exists()
    assert repo.audit("--upkeep").exit_code == 1 and not marker.exists()
    assert repo.pytest().exit_code == 0 and marker.exists()


def test_runs_without_gate_items_suggest_upkeep_trust(repo, marker):
    assert "upkeep trust" in repo.audit("--collect-only").text and not marker.exists()
    assert "upkeep trust" in repo.audit("-k", "p31").text


def test_workers_run_no_repository_code(repo, marker, tmp_path):
    modules = ("execnet.py", "pytest.py", "struct.py", "traceback.py", "sitecustomize.py", "conftest.py")
    repo.commit(dict.fromkeys(modules, repo.read(".upkeep/conftest.py")))
    result = repo.audit(
        "-v", "-n1", "--noconftest", "-k", "p03", "a.py", env=build_agent_env(write_agent_script(tmp_path))
    )
    assert result.exit_code == 0 and "[gw0]" in result.out and not marker.exists(), result.text


def test_trust_does_not_apply_to_a_copy_or_a_new_clone_at_the_same_path(repo, marker, tmp_path):
    repo.run_in_process("trust")
    copy = Repo(shutil.copytree(repo.root, tmp_path / "copy"))
    assert copy.run_in_process("passes").exit_code == 1
    shutil.rmtree(copy.root / ".git")
    (copy.root / ".git").write_text(f"gitdir: {repo.root}/.git\n")
    assert copy.run_in_process("passes").exit_code == 1
    repo.root.rename(tmp_path / "moved")
    copy.run("git", "clone", "-q", tmp_path / "moved", repo.root)
    assert repo.run_in_process("passes").exit_code == 1 and not marker.exists()


def test_init_trusts_only_a_conftest_that_it_wrote(repo, marker):
    repo.run_in_process("init")
    assert repo.run_in_process("passes").exit_code == 1
    repo.run_in_process("init", "--template=rules", "--force")
    assert repo.run_in_process("passes").exit_code == 0 and not marker.exists()
