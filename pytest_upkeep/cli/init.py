"""`upkeep init`."""

import json
import re
from pathlib import Path

import click

from ..host.git import Git
from ..host.paths import reject_symlink, write_atomically
from ..host.trust import grant_trust
from ..plugin.consent import CONFTEST
from ..repair.check_discovery import discover_check_commands
from ..settings import read_repository_settings
from .ci_jobs import BACKEND_REQUIREMENTS, CI_JOBS, TEMPLATES, read_template, render_job
from .output import print_line

CONFTEST_TEMPLATES = sorted(
    file.name.removesuffix(".py") for file in TEMPLATES.iterdir() if re.fullmatch(r"[a-z]\w*\.py", file.name)
)
SETTINGS_FILE = "upkeep.toml"
GITLAB_FILE = ".gitlab-ci.yml"
CHECK_PLACEHOLDER = '# check = ["make test"]'


@click.command("init")
@click.option("--template", type=click.Choice(CONFTEST_TEMPLATES), help="the example to create the conftest from")
@click.option("--ci", "jobs", type=click.Choice(CI_JOBS), multiple=True, help="also write a CI job; repeatable")
@click.option("--install-from", metavar="SOURCE", default="", help="where the CI job installs pytest-upkeep from")
@click.option("--backend", type=click.Choice(BACKEND_REQUIREMENTS), help="the model backend of the GitHub jobs")
@click.option("--force", is_flag=True, help="overwrite the files that --template and --ci select")
def initialize_repository(
    template: str | None, jobs: tuple[str, ...], install_from: str, backend: str | None, force: bool
) -> None:
    """Write upkeep.toml, .upkeep/conftest.py and, optionally, a CI job. An audit requires none of them."""
    git = Git(Path.cwd())
    root = git.root
    check_commands = discover_check_commands(git)
    # Rendered first, so that an invalid option leaves the repository unchanged.
    job_files = {CI_JOBS[job].path: render_job(job, backend, install_from) for job in jobs}
    had_settings_file = (root / SETTINGS_FILE).exists()

    _write_settings(root, check_commands)
    _write_conftest(git, template, force=force)
    for path, text in job_files.items():
        _write_file(root, path, text, force=force)
    if "gitlab" in jobs:
        _include_gitlab_job(root)
    _print_github_instructions(jobs, backend)
    if not had_settings_file:
        _print_next_steps(check_commands)


def _write_settings(root: Path, check_commands: list[str]) -> None:
    """Write upkeep.toml, unless the repository already has settings."""
    if (root / SETTINGS_FILE).exists():
        print_line(f"Kept {SETTINGS_FILE}.")
        return
    if read_repository_settings(root):
        print_line(f"Kept [tool.upkeep] in pyproject.toml, which an {SETTINGS_FILE} would override.")
        return
    text = read_template("settings.toml")
    if check_commands:
        text = text.replace(CHECK_PLACEHOLDER, f"check = {json.dumps(check_commands)}")
    _write_file(root, SETTINGS_FILE, text, force=False)


def _write_conftest(git: Git, template: str | None, *, force: bool) -> None:
    """Write the conftest from `template`, and trust the clone only if the file was written."""
    if not template and (git.root / CONFTEST).exists():
        print_line(f"Kept {CONFTEST}.")
    elif _write_file(git.root, CONFTEST, read_template(f"{template or 'empty'}.py"), force=force):
        grant_trust(git)
        print_line("Trusted this clone to run it. Undo with `upkeep trust --revoke`.")


def _include_gitlab_job(root: Path) -> None:
    """Create .gitlab-ci.yml with an `include` of the job. If the file exists, print the lines to add."""
    job_path = CI_JOBS["gitlab"].path
    include = f"include:\n  - local: {job_path}\n"
    if not (root / GITLAB_FILE).exists():
        _write_file(root, GITLAB_FILE, include, force=False)
    elif job_path.encode() not in (root / GITLAB_FILE).read_bytes():
        print_line(f"Add this to {GITLAB_FILE}:\n{include}")


def _print_github_instructions(jobs: tuple[str, ...], backend: str | None) -> None:
    if backend and any(job.startswith("github-") for job in jobs):
        npm_package, secret_name = BACKEND_REQUIREMENTS[backend]
        variables = secret_name if npm_package else f"{secret_name}, and the variable UPKEEP_MODEL"
        print_line(f"On GitHub, add the Actions secret {variables}. Adapt the step that installs your project.")
    if "github-issues-fix" in jobs or "github-maintain" in jobs:
        print_line(
            "Also let GitHub Actions create pull requests (Settings, Actions), or add the secret UPKEEP_GITHUB_TOKEN."
        )


def _print_next_steps(check_commands: list[str]) -> None:
    if check_commands:
        print_line(f"Proposed for validating repairs: check = {json.dumps(check_commands)}")
    else:
        print_line(
            "Found no tests to validate repairs with. Until you set `check`, a model's patch is saved and not applied."
        )
    print_line("Next: `upkeep audit`, then `upkeep accept` so that only new findings fail.")


def _write_file(root: Path, path: str, text: str, *, force: bool) -> bool:
    """Write `text` to `path`, overwriting a different file only with `force`. Return whether it was written."""
    for component in (Path(path), *Path(path).parents[:-1]):
        reject_symlink(root / component)
    file = root / path
    existed = file.exists()
    if existed and file.read_bytes() == text.encode():
        print_line(f"Kept {path}, which is up to date.")
        return False
    if existed and not force:
        print_line(f"Kept {path}, which differs from the template. --force replaces it.")
        return False
    write_atomically(file, text.encode())
    print_line(f"{'Replaced' if existed else 'Wrote'} {path}.")
    return True
