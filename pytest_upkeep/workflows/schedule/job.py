"""The record of a scheduled job, and its command line, which must contain no secret."""

import os
import re
import shutil
import sys
from pathlib import Path

from msgspec import Struct, field

from ...config_files import read_toml
from ...directories import get_user_state_directory
from ...errors import UsageError
from ...host.credential_store import CREDENTIAL_VARIABLES
from ...host.paths import compute_digest
from ...host.secret_detection import find_secrets
from ...settings import Settings
from .recurrence import Recurrence, parse_recurrence

# Together with the UPKEEP_* settings, these determine the files and the services that a run uses.
_INHERITED_VARIABLES = """
PATH LANG XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME PYTHON_KEYRING_BACKEND CODEX_HOME CLAUDE_CONFIG_DIR
OPENAI_BASE_URL ANTHROPIC_BASE_URL GITHUB_API_URL REQUESTS_CA_BUNDLE SSL_CERT_FILE
HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy
"""
_SECRET_VARIABLES = (*CREDENTIAL_VARIABLES.values(), "GH_TOKEN", "CODEX_API_KEY")
_URL_WITH_PASSWORD = r"://[^/\s]*:[^/\s]*@"
_UNSUPPORTED_CHARACTER = r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]"


class ScheduledJob(Struct, frozen=True):
    """`arguments` is the user's upkeep command. `argv` is what the scheduler executes; it needs no login shell."""

    id: str
    name: str
    root: str
    scheduler: str
    every: str
    at: str
    arguments: tuple[str, ...]
    argv: tuple[str, ...] = field(name="line")

    @property
    def recurrence(self) -> Recurrence:
        return parse_recurrence(self.every, self.at)


def build_job_id(root: Path, name: str) -> str:
    """Return an id for the schedule `name` that is unique across repositories."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,39}", name):
        raise UsageError(f"{name!r} is not a valid schedule name. Use up to 40 lowercase letters, digits and hyphens.")
    repository_words = re.findall(r"[a-z0-9]+", root.name.lower()[:30])
    return "-".join(["upkeep", *repository_words, compute_digest(str(root))[:8], name])


def get_schedules_directory() -> Path:
    """Return the directory that has a subdirectory for each job id."""
    return get_user_state_directory() / "schedules"


def read_env_file(path: Path) -> dict[str, str]:
    """Return the variables in the TOML file `path`, which must be accessible only to its owner."""
    variables = read_toml(path)
    if path.stat().st_mode & 0o077:
        raise UsageError(f"Other users have access to {path}. Run `chmod 600` on it.")
    for name, value in variables.items():
        if not (re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and isinstance(value, str) and "\0" not in value):
            raise UsageError(f'{path.name} has an entry that is not a variable. Write each as NAME = "value".')
    return variables


def build_scheduled_argv(
    job_id: str, arguments: tuple[str, ...], root: Path, env_file: Path | None
) -> tuple[list[str], list[str]]:
    """Return the argv that runs `upkeep ARGUMENTS` in the current directory and environment.

    The second value lists the variables that are omitted because they contain secrets.
    """
    if env_file and env_file.resolve().is_relative_to(root):
        raise UsageError(f"{env_file} is in the repository, where a model or a commit could expose it. Move it out.")
    variables = _collect_variables(env_file)
    secret_names = [name for name, value in variables.items() if name in _SECRET_VARIABLES or _contains_secret(value)]
    for position, argument in enumerate(arguments, 1):
        if _contains_secret(argument):
            raise UsageError(
                f"Argument {position} of the command contains a secret, which a schedule would expose. "
                "Store it in the keyring with `upkeep secret set`, or in a file given with --env-file."
            )
    if "=" in sys.executable:
        raise UsageError(f"`env` cannot start {sys.executable}, which contains '='. Install upkeep elsewhere.")

    argv = ["/usr/bin/env", *(f"{name}={value}" for name, value in variables.items() if name not in secret_names)]
    argv += [sys.executable, "-P", "-m", "pytest_upkeep", "schedule", "run", job_id, f"--in={Path.cwd()}"]
    if env_file:
        argv.append(f"--env-file={env_file.absolute()}")
    argv += ["--", *arguments]
    for argument in argv:
        if re.search(_UNSUPPORTED_CHARACTER, argument):
            raise UsageError(
                f"A schedule cannot contain the line break or control character in {argument[:80]!r}. "
                "Rename it, or put long text in a file such as --prompt-file."
            )
    return argv, secret_names


def _collect_variables(env_file: Path | None) -> dict[str, str]:
    """Return the current environment variables that affect a run and that `env_file` does not set."""
    file_variables = read_env_file(env_file) if env_file else {}
    setting_variables = [f"UPKEEP_{name.upper()}" for name in Settings.__struct_fields__]
    names = [*_INHERITED_VARIABLES.split(), *setting_variables, *_SECRET_VARIABLES]
    environment = {**os.environ, "PATH": _build_search_path()}
    return {name: environment[name] for name in names if environment.get(name) and name not in file_variables}


def _contains_secret(text: str) -> bool:
    if find_secrets(text) or re.search(_URL_WITH_PASSWORD, text):
        return True
    known_secrets = [secret for name in _SECRET_VARIABLES for secret in os.environ.get(name, "").split()]
    return any(len(secret) >= 8 and secret in text for secret in known_secrets)


def _build_search_path() -> str:
    """Return PATH with only its unique, existing, absolute entries. Relative ones would resolve in the repository."""
    directories = [entry for entry in os.get_exec_path() if os.path.isabs(entry) and os.path.isdir(entry)]
    search_path = os.pathsep.join(dict.fromkeys(directories))
    if not shutil.which("git", path=search_path):
        raise UsageError("A scheduled run would not find git. Add its directory to PATH, as an absolute path.")
    return search_path
