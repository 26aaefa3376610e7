"""Settings, in increasing precedence: the repository's TOML, the user's, a profile, `UPKEEP_*` variables, flags."""

import os
import re
from collections.abc import Collection, Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta

from .config_files import TomlTable, read_toml, validate_config
from .directories import get_user_config_directory
from .errors import UsageError, suggest_close_match
from .records import Severity

NonNegativeInt = Annotated[int, Meta(ge=0)]
PositiveInt = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0, le=1e6)]
Percent = Annotated[float, Meta(ge=0, le=100)]
NonNegativeFloat = Annotated[float, Meta(ge=0)]


class RoleSettings(TomlTable, frozen=True):
    model: str = ""
    effort: str = ""


class GuideSettings(TomlTable, frozen=True):
    """A guidance file for one role."""

    file: str
    sha256: str = ""
    reviewed: date | None = None
    max_age_days: PositiveInt | None = None


GuideRole = Literal["reuse", "organisation", "efficiency", "correctness", "security", "behaviour", "hygiene", "edit"]


class Settings(TomlTable, frozen=True):
    # File selection
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    depth: PositiveInt | None = None
    since: str = ""
    pre_commit: bool = False
    due: bool = False
    limit: PositiveInt | None = None
    order: Literal["coverage", "oldest", "newest", "random"] = "coverage"
    seed: int = 0
    shard: str = ""
    slice: str = ""
    slices: dict[str, tuple[str, ...]] = {}
    max_file_bytes: PositiveInt = 2_000_000
    # Rules
    strict: bool = False
    disable: tuple[str, ...] = ()
    severity: dict[str, Severity] = {}
    # Reports and state
    report: str = ""
    compact: bool = False
    show: NonNegativeInt = 10
    notes: bool = False
    security: bool = False
    state: str = ""
    require_ledger: bool = False
    min_free_mb: NonNegativeInt = 100
    lock_wait: NonNegativeFloat = 10
    # Backend and model
    backend: str = ""
    command: str = ""
    endpoint: str = ""
    model: str = ""
    effort: str = ""
    roles: dict[Literal["review", "verify", "edit", "judge", "plan"], RoleSettings] = {}
    auth: Literal["auto", "key", "subscription"] = "auto"
    fallback: str = ""
    fallback_model: str = ""
    fallback_endpoint: str = ""
    timeout: Seconds = 900
    idle_timeout: Seconds = 300
    sandbox: Literal["auto", "bubblewrap", "srt"] = "auto"
    mounts: tuple[str, ...] = ()
    # Prompts and context
    review: tuple[str, ...] = ()
    prompt: str = ""
    prompt_file: str = ""
    never_send: tuple[str, ...] = ()
    packet_bytes: Annotated[int, Meta(ge=1000)] = 80_000
    # Spending limits
    budget: NonNegativeInt | Literal["all"] = 5
    max_tokens: NonNegativeInt | None = None
    max_dollars: NonNegativeFloat | None = None
    max_minutes: NonNegativeFloat | None = None
    input_price: NonNegativeFloat | None = None
    output_price: NonNegativeFloat | None = None
    concurrency: PositiveInt = 8
    short_reserve: Percent = 5
    weekly_reserve: Percent = 15
    # Repairs
    fix: bool = False
    land: Literal["tree", "patch", "branch"] = "tree"
    check: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    cleanup: tuple[str, ...] = ()
    check_timeout: Seconds = 1800
    rounds: PositiveInt = 3
    max_patch_files: PositiveInt = 25
    max_patch_bytes: PositiveInt = 100_000
    protect: tuple[str, ...] = ()
    vault: str = ""
    recipient: str = ""
    identity: str = ""
    keep_backups: PositiveInt = 20
    # Issues
    max_issues: NonNegativeInt = 10
    issue_labels: tuple[str, ...] = ("upkeep",)
    # Maintenance and pull requests
    guides: dict[GuideRole, GuideSettings] = {}
    excluded_authors: tuple[str, ...] = ("dependabot[bot]", "renovate[bot]")
    ignored_checks: tuple[str, ...] = ()
    # Run options
    notify: tuple[Literal["blocker", "finding", "pull-request", "finished", "progress", "none"], ...] = ()
    profile: str = ""
    dry_run: bool = False


# A repository may not set these: they spend money, send data, write files or turn the audit into a dry run.
USER_ONLY_KEYS = {"report", "state", "profile", "dry-run", "endpoint", "fallback-endpoint", "auth", "mounts"}
USER_ONLY_KEYS |= {"prompt-file", "vault", "recipient", "identity", "keep-backups", "notify", "pre-commit", "security"}
# A repository may set these only in a profile, because the user must select a profile explicitly.
PROFILE_ONLY_KEYS = {"backend", "fallback", "command", "fix"}
# These are safeguards, so each source extends the list instead of replacing it.
CUMULATIVE_KEYS = ("never-send", "protect")

BUILT_IN_PROFILES: dict[str, dict[str, Any]] = {
    "max-cover": {"review": ["all"], "budget": "all", "order": "coverage"},
}


class _ConfigFile(NamedTuple):
    origin: str  # names the file in error messages
    table: dict[str, Any]
    is_trusted: bool


def get_user_config_path() -> Path:
    return get_user_config_directory() / "config.toml"


def load_settings(root: Path | None, flags: Mapping[str, Any], defaults: Mapping[str, Any] | None = None) -> Settings:
    """Return the effective settings for the repository at `root`, or only the user's settings if `root` is None.

    `flags` and `defaults` use the TOML keys. A flag whose value is None or an empty sequence counts as not passed.
    """
    passed_flags = {key: value for key, value in flags.items() if value not in (None, (), [])}
    overrides = _read_environment() | _validate_table(passed_flags, "the options")
    layers = [dict(defaults or {})]
    profiles = {name: dict(table) for name, table in BUILT_IN_PROFILES.items()}
    for origin, table, is_trusted in _read_config_files(root):
        forbidden_in_profile = set() if is_trusted else USER_ONLY_KEYS
        forbidden_at_top_level = set() if is_trusted else USER_ONLY_KEYS | PROFILE_ONLY_KEYS
        file_profiles = validate_config(table.pop("profiles", {}), dict[str, dict[str, Any]], f"{origin}, profiles")
        layers.append(_validate_table(table, origin, forbidden_at_top_level))
        for name, profile_table in file_profiles.items():
            profile = _validate_table(profile_table, f"{origin}, profile {name}", forbidden_in_profile)
            profiles.setdefault(name, {}).update(profile)

    profile_name = next((layer["profile"] for layer in (overrides, *layers) if "profile" in layer), "")
    if root and profile_name and profile_name not in profiles:
        default_hint = f" Define it under [profiles.{profile_name}] in upkeep.toml."
        hint = suggest_close_match(profile_name, profiles) or default_hint
        raise UsageError(f"There is no profile {profile_name!r}.{hint}")
    layers += [profiles.get(profile_name, {}), overrides]

    merged = {key: value for layer in layers for key, value in layer.items()}
    for key in CUMULATIVE_KEYS:
        merged[key] = [value for layer in layers for value in layer.get(key, ())]
    return validate_config(merged, Settings, "the settings")


def read_repository_settings(root: Path) -> tuple[str, dict[str, Any]] | None:
    """Return the origin and the table of the settings in the repository at `root`, or None if it has none."""
    upkeep_toml = root / "upkeep.toml"
    if upkeep_toml.exists():
        return upkeep_toml.name, read_toml(upkeep_toml)
    pyproject = root / "pyproject.toml"
    # An invalid pyproject.toml without upkeep settings must not stop the run: it is reported as a finding.
    if pyproject.is_file() and re.search(rb"tool\W+upkeep|^[ \t]*upkeep\b", pyproject.read_bytes(), re.MULTILINE):
        tools = validate_config(read_toml(pyproject).get("tool", {}), dict[str, Any], pyproject.name)
        if "upkeep" in tools:
            return "pyproject.toml [tool.upkeep]", validate_config(tools["upkeep"], dict[str, Any], pyproject.name)
    return None


def _read_config_files(root: Path | None) -> list[_ConfigFile]:
    config_files = []
    if root and (repository_settings := read_repository_settings(root)):
        config_files.append(_ConfigFile(*repository_settings, is_trusted=False))
    user_config_path = get_user_config_path()
    if user_config_path.exists():
        config_files.append(_ConfigFile(str(user_config_path), read_toml(user_config_path), is_trusted=True))
    return config_files


def _validate_table(table: dict[str, Any], origin: str, forbidden_keys: Collection[str] = ()) -> dict[str, Any]:
    """Return `table` with normalized keys and values. Raise `UsageError` if it is invalid or sets `forbidden_keys`."""
    table = {key.replace("_", "-"): value for key, value in table.items()}
    defaults = Settings()
    for key, value in table.items():
        if key in forbidden_keys:
            raise UsageError(
                f"{origin} sets {key!r}, which only the user may set. "
                f"Use the {_get_variable_name(key)} variable, a flag or {get_user_config_path()}."
            )
        if not isinstance(value, str):
            continue
        default = getattr(defaults, key.replace("-", "_"), None)
        if key == "notify":
            table[key] = value.replace(",", " ").split()
        elif isinstance(default, tuple):
            table[key] = [value]
        elif key == "budget" and value.isdecimal():
            table[key] = int(value)
    validate_config(table, Settings, origin)
    return table


def _get_variable_name(key: str) -> str:
    return "UPKEEP_" + key.upper().replace("-", "_")


def _read_environment() -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key in Settings.__struct_encode_fields__:
        variable = _get_variable_name(key)
        if value := os.environ.get(variable):
            table |= _validate_table({key: value}, variable)
    return table
