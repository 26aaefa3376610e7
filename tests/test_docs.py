"""The manual matches the commands, settings, secrets and rules."""

import re

from support import PROJECT_ROOT

from pytest_upkeep.cli.main import COMMANDS
from pytest_upkeep.host.credential_store import CREDENTIAL_VARIABLES
from pytest_upkeep.settings import PROFILE_ONLY_KEYS, USER_ONLY_KEYS, Settings

MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in (PROJECT_ROOT / "docs").glob("*.md"))
SETTINGS_PAGE = (PROJECT_ROOT / "docs/settings.md").read_text(encoding="utf-8")


def test_rule_reference_is_up_to_date(repo):
    committed_reference = (PROJECT_ROOT / "docs/rules.md").read_text(encoding="utf-8")
    assert repo.run_in_process("passes", "--markdown").out == committed_reference, "Run `make docs`."


def test_every_command_is_documented():
    assert [name for name in COMMANDS if f"upkeep {name}" not in MANUAL] == []


def test_every_setting_is_documented_with_its_restriction():
    settings_tables = SETTINGS_PAGE.partition("\n## The audit")[2].partition("\n## Secrets")[0]
    key_cells = re.findall(r"(?m)^\|([^|]*)", settings_tables)
    documented_marks = dict(re.findall(r"`([\w-]+)`([†‡]?)", " ".join(key_cells)))
    expected_marks = dict.fromkeys(USER_ONLY_KEYS, "†") | dict.fromkeys(PROFILE_ONLY_KEYS, "‡")
    assert documented_marks == {key: expected_marks.get(key, "") for key in Settings.__struct_encode_fields__}


def test_every_secret_is_documented_with_its_variable():
    secrets_section = SETTINGS_PAGE.partition("\n## Secrets")[2]
    names = [*CREDENTIAL_VARIABLES, *CREDENTIAL_VARIABLES.values()]
    assert [name for name in names if f"`{name}`" not in secrets_section] == []


def test_every_test_cited_by_the_security_page_exists():
    cited_names = re.findall(r"`(test_\w+)`", (PROJECT_ROOT / "docs/security.md").read_text(encoding="utf-8"))
    test_source = "".join(path.read_text(encoding="utf-8") for path in (PROJECT_ROOT / "tests/airlock").glob("*.py"))
    assert cited_names
    assert [name for name in cited_names if f"def {name}(" not in test_source] == []
