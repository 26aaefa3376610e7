"""The CI jobs that `upkeep init` writes."""

import os
import re
import shutil

import pytest
import yaml
from fakes.agents import build_agent_env, write_agent_script
from fakes.github import ACTIONS_BOT
from support import INJECTION, NO_TIMEOUT, SCRIPTS_DIRECTORY

from pytest_upkeep.cli.ci_jobs import BACKEND_REQUIREMENTS, CI_JOBS

INSTALL_SOURCE = "git+https://example.invalid/tools/pytest-upkeep@v1#egg=a: b"


def write_github_jobs(repo, *options):
    """Run `upkeep init` with `options`, and return each GitHub job by name."""
    assert repo.run_in_process("init", "--force", f"--install-from={INSTALL_SOURCE}", *options).exit_code == 0
    files = (repo.root / ".github/workflows").iterdir()
    return {name: job for file in files for name, job in yaml.safe_load(file.read_bytes())["jobs"].items()}


def write_all_jobs(repo, backend="claude"):
    return write_github_jobs(repo, *(f"--ci={job}" for job in CI_JOBS), f"--backend={backend}")


def get_upkeep_step(job):
    (step,) = [step for step in job["steps"] if re.search("(?m)^upkeep ", step.get("run", ""))]
    return step


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
@pytest.mark.parametrize("backend", [*BACKEND_REQUIREMENTS, None])
def test_jobs_pass_actionlint(repo, backend):
    assert write_all_jobs(repo, backend) if backend else write_github_jobs(repo, "--ci=github-issues-file")
    result = repo.run("actionlint", f"-shellcheck={SCRIPTS_DIRECTORY / 'shellcheck'}")
    assert result.exit_code == 0, result.text


def test_jobs_use_least_privilege_and_cache_the_ledger(repo):
    assert "--backend" in repo.run_in_process("init", "--ci=github-pr", f"--install-from={INSTALL_SOURCE}").err
    assert repo.git("status", "--porcelain") == ""
    jobs = write_all_jobs(repo)
    assert {
        name: [scope for scope, access in job["permissions"].items() if access == "write"] for name, job in jobs.items()
    } == {
        "audit": ["security-events"],
        "issues-file": ["issues"],
        "issues-fix": ["contents", "issues", "pull-requests"],
        "maintain": ["contents", "pull-requests"],
        "pr": ["pull-requests"],
    }
    for job in jobs.values():
        other_steps = [step for step in job["steps"] if step is not get_upkeep_step(job)]
        assert (
            "secrets." not in str([other_steps, job["env"]]) and other_steps[0]["with"]["persist-credentials"] is False
        )
        assert not [step for step in job["steps"] if "${{" in step.get("run", "")]
        restore, save = (step["with"] for step in other_steps if step.get("uses", "").startswith("actions/cache/"))
        assert restore == save | {"restore-keys": save["key"].partition("${{ github")[0]}
        assert job["env"]["INSTALL_SOURCE"] == INSTALL_SOURCE


def test_cached_ledger_is_encrypted(repo, github_server, tmp_path):
    assert "actions/cache" not in str(write_github_jobs(repo, "--ci=github-issues-file"))
    jobs = write_all_jobs(repo.write({"shell.py": INJECTION}))
    scripts = {
        name: get_upkeep_step(job)["run"].partition("\nupkeep ") for name, job in jobs.items() if name != "audit"
    }
    (encryption_script,), command = {preamble for preamble, _, _ in scripts.values()}, scripts["issues-file"][2]
    repo.commit()
    github_server.push()

    def run_script(command, secret="made-up-for-a-test"):
        shutil.rmtree(tmp_path / "upkeep-state", ignore_errors=True)  # each run has a new machine
        variables = {"RUNNER_TEMP": str(tmp_path), "ANTHROPIC_API_KEY": secret}
        return repo.run("bash", "-ec", f"{encryption_script}\n{command}", env=variables)

    assert "Withheld 1 security finding" in run_script(f"{SCRIPTS_DIRECTORY}/upkeep {command}").out
    (cache_file,) = tmp_path.glob("upkeep-cache/*")
    assert b"shell.py" in (tmp_path / "upkeep-state/ledger.sqlite").read_bytes()
    assert cache_file.read_bytes().startswith(b"Salted__") and b"shell.py" not in cache_file.read_bytes()
    assert run_script('touch "$state/outbox/marker"; exit 3').exit_code == 3
    assert_restored_script = 'grep -q shell.py "$state/ledger.sqlite" && test -e "$state/outbox/marker"'
    assert run_script(assert_restored_script).exit_code == 0
    assert "Add it to the Actions secrets" in run_script(assert_restored_script, secret="").err
    wrong_secret_result = run_script(assert_restored_script, secret="another")
    assert wrong_secret_result.exit_code and "starts a new one" in wrong_secret_result.out


def test_job_commands_create_the_paths_that_are_cached_and_uploaded(repo, github_server, tmp_path):
    jobs = write_all_jobs(repo.write({"app.py": NO_TIMEOUT}))
    repo.commit()
    github_server.push()
    github_server.login = ACTIONS_BOT
    repo.commit({"notes.txt": "Notes\n"})
    github_server.add_check(github_server.push("topic"))
    github_server.add_pull("topic")
    agent = write_agent_script(
        tmp_path, 'def edit(): return replace("get(url)", "get(url, timeout=5)") or {"summary": "Done."}'
    )
    agent_env = build_agent_env(agent) | {"UPKEEP_CHECK": "true"}
    env_by_job = {"audit": {}, "issues-file": {}, "issues-fix": agent_env, "maintain": agent_env}
    env_by_job["pr"] = agent_env | {"NUMBER": "1", "RECIPE": "review"}
    base_env = {
        "PATH": f"{SCRIPTS_DIRECTORY}{os.pathsep}{os.environ['PATH']}",
        "ANTHROPIC_API_KEY": "made-up-for-a-test",
    }
    for name, variables in env_by_job.items():
        runner_temp = tmp_path / name
        result = repo.run(
            "bash",
            "-ec",
            get_upkeep_step(jobs[name])["run"],
            env=base_env | variables | {"RUNNER_TEMP": str(runner_temp)},
        )
        assert result.exit_code == (name == "audit"), result.text
        saved_paths = [
            str(value).split("\n")[0] for step in jobs[name]["steps"] for value in step.get("with", {}).values()
        ]
        saved_paths = [path.removeprefix("${{ runner.temp }}/") for path in saved_paths if "runner.temp" in path]
        assert saved_paths and all(any(runner_temp.glob(path)) for path in saved_paths)
    assert github_server.pulls[3]["head"]["ref"] == "upkeep/issue-2" and github_server.comments[1]

    gitlab = yaml.safe_load(repo.read(".gitlab/upkeep.yml"))["upkeep"]
    assert repo.run("bash", "-c", gitlab["script"][-1], env=base_env).exit_code == 1
    saved_paths = [*gitlab["cache"]["paths"], *gitlab["artifacts"]["paths"], gitlab["artifacts"]["reports"]["junit"]]
    assert (
        all((repo.root / path).exists() for path in saved_paths)
        and gitlab["variables"]["INSTALL_SOURCE"] == INSTALL_SOURCE
    )
