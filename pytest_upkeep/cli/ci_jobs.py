"""Renders the CI job files that `upkeep init --ci` writes."""

import json
import re
import textwrap
from importlib.metadata import distribution
from importlib.resources import files
from typing import Any, NamedTuple

from ..errors import UsageError
from ..host.credential_store import CREDENTIAL_VARIABLES
from ..host.secret_detection import find_secrets


class CiJobFile(NamedTuple):
    template: str
    path: str  # relative to the repository root


class BackendRequirements(NamedTuple):
    npm_package: str  # empty if the backend needs no agent program
    secret_name: str


TEMPLATES = files("pytest_upkeep.conftest_templates")
WORKFLOWS = ("issues-file", "issues-fix", "maintain", "pr")
CI_JOBS = {
    "github": CiJobFile("github.yml", ".github/workflows/upkeep.yml"),
    "gitlab": CiJobFile("gitlab.yml", ".gitlab/upkeep.yml"),
    **{f"github-{name}": CiJobFile(f"github-{name}.yml", f".github/workflows/upkeep-{name}.yml") for name in WORKFLOWS},
}
JOBS_REQUIRING_BACKEND = ("github-issues-fix", "github-maintain", "github-pr")
BACKEND_REQUIREMENTS = {
    "codex": BackendRequirements("@openai/codex", CREDENTIAL_VARIABLES["openai"]),
    "claude": BackendRequirements("@anthropic-ai/claude-code", CREDENTIAL_VARIABLES["anthropic"]),
    "openai": BackendRequirements("", CREDENTIAL_VARIABLES["openai"]),
}
SOURCE_PLACEHOLDER = '"<install source>"'

_PART_PLACEHOLDER = re.compile(r"(?m)^(?P<indent> +)# <(?P<name>\w+)>\n")
_URL_PASSWORD = re.compile(r"://[^/@:]*:[^/@$][^/@]*@")


def read_template(name: str) -> str:
    return TEMPLATES.joinpath(name).read_text(encoding="utf-8")


def render_job(job_name: str, backend: str | None, install_source: str) -> str:
    """Return the YAML of `job_name`. An empty `install_source` means the source of this installation."""
    if job_name in JOBS_REQUIRING_BACKEND and not backend:
        backends = ", ".join(BACKEND_REQUIREMENTS)
        raise UsageError(f"The job {job_name} requires a model. Add --backend, with one of: {backends}.")
    install_source = install_source or _detect_install_source()
    _validate_install_source(install_source)
    text = _expand_parts(read_template(CI_JOBS[job_name].template), backend)
    return text.replace(SOURCE_PLACEHOLDER, json.dumps(install_source))


def _expand_parts(template: str, backend: str | None) -> str:
    """Replace each line such as `# <keep>` with that part, or remove the line if the part does not apply."""
    parts = {name: read_template(f"github-part-{name}.yml") for name in ("prepare", "restore", "keep", "reports")}
    if backend:
        parts |= _render_backend_parts(backend)
    elif "# <seal>" in template:  # without a secret to encrypt it with, the ledger is not cached
        del parts["restore"], parts["keep"]
    return _PART_PLACEHOLDER.sub(lambda match: textwrap.indent(parts.get(match["name"], ""), match["indent"]), template)


def _render_backend_parts(backend: str) -> dict[str, str]:
    npm_package, secret_name = BACKEND_REQUIREMENTS[backend]
    agent_steps = read_template("github-part-sandbox.yml")
    if npm_package:
        agent_steps += f"- name: Install the agent\n  run: npm install --global {npm_package}\n"
    model_variables = (
        f"UPKEEP_BACKEND: {backend}\n"
        "UPKEEP_MODEL: ${{ vars.UPKEEP_MODEL }}\n"
        f"{secret_name}: ${{{{ secrets.{secret_name} }}}}\n"
    )
    return {
        "seal": read_template("github-part-seal.yml").replace("<secret>", secret_name),
        "agent": agent_steps,
        "model": model_variables,
    }


def _detect_install_source() -> str:
    """Return the git URL and commit that this package was installed from, as pip recorded them."""
    origin: dict[str, Any] = json.loads(distribution("pytest-upkeep").read_text("direct_url.json") or "{}")
    vcs_info = origin.get("vcs_info", {})
    if vcs_info.get("vcs") != "git" or origin["url"].startswith("file:"):
        raise UsageError(
            "The CI job needs an install source: pytest-upkeep is not on PyPI, and was not installed here from a "
            "git server. Add --install-from=git+https://HOST/OWNER/pytest-upkeep@COMMIT, or a wheel's URL or path."
        )
    fragment = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
    return f"git+{origin['url']}@{vcs_info['commit_id']}{fragment}"


def _validate_install_source(source: str) -> None:
    """Raise `UsageError` if `source` contains a credential, or could inject an expression or a pip option."""
    if find_secrets(source) or _URL_PASSWORD.search(source):
        raise UsageError(
            "The install source contains a password or a token, and would be committed. Use a CI variable."
        )
    if "${{" in source or source.startswith("-") or not source.isprintable():
        raise UsageError(f"{source!r} is not a valid install source. Pass a git URL, or a wheel's URL or path.")
