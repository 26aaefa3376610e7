"""`upkeep init`."""

import re

import pytest

from pytest_upkeep.cli.ci_jobs import CI_JOBS
from pytest_upkeep.cli.init import CONFTEST_TEMPLATES

INSTALL_SOURCE = "git+https://example.invalid/tools/pytest-upkeep@v1#egg=a: b"


@pytest.mark.parametrize("template", CONFTEST_TEMPLATES)
def test_generated_files_pass_the_audit(repo, template):
    jobs = [*(f"--ci={job}" for job in CI_JOBS), "--backend=codex", f"--install-from={INSTALL_SOURCE}"]
    assert (
        repo.write({"src/.keep": ""}).run_in_process("init", f"--template={template}", *jobs, cwd="src").exit_code == 0
    )
    result = repo.pytest("upkeep.toml", ".upkeep", ".github", ".gitlab", ".gitlab-ci.yml")
    assert result.exit_code == 0, result.out


def test_commented_example_settings_are_valid(repo):
    repo.run_in_process("init")
    repo.write({"upkeep.toml": re.sub(r"(?m)^# (?=\[|\S+ = )", "", repo.read("upkeep.toml"))})
    assert repo.run_in_process("doctor", "--profile=quick").exit_code == 0


def test_existing_files_are_overwritten_only_with_force(repo):
    repo.write(
        {".upkeep/conftest.py": "custom = 1\n", ".gitlab-ci.yml": "custom: 1\n", "pyproject.toml": "[tool.upkeep]"}
    )
    result = repo.run_in_process("init", "--ci=gitlab", f"--install-from={INSTALL_SOURCE}")
    assert "Kept .upkeep/conftest.py" in result.out and "local: .gitlab/upkeep.yml" in result.out
    assert repo.read(".upkeep/conftest.py") == "custom = 1\n" and not (repo.root / "upkeep.toml").exists()
    repo.write({"upkeep.toml": "show = 1\n"})
    assert (
        "Replaced .gitlab/upkeep.yml"
        in repo.run_in_process("init", "--force", "--ci=gitlab", "--install-from=x.whl").out
    )
    assert repo.read(".gitlab-ci.yml") == "custom: 1\n" and repo.read(".upkeep/conftest.py") == "custom = 1\n"
    assert "--force replaces it" in repo.run_in_process("init", "--template=rules").out
    assert "Replaced .upkeep/conftest.py" in repo.run_in_process("init", "--force", "--template=rules").out
    assert repo.read("upkeep.toml") == "show = 1\n"


def test_init_does_not_write_through_symlinks(repo, tmp_path):
    (repo.root / ".upkeep").symlink_to(tmp_path)
    assert repo.run_in_process("init").exit_code == 1 and not (tmp_path / "conftest.py").exists()


@pytest.mark.parametrize("source", ["", "git+https://me:hunter22@example.invalid/x", "${{ secrets.X }}", "a\nb"])
def test_ci_job_rejects_missing_or_unsafe_install_source(repo, source):
    assert repo.run_in_process("init", "--ci=github", f"--install-from={source}").exit_code == 4
    assert repo.git("status", "--porcelain") == ""
