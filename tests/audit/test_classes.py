"""Defect, hardening and note: when each fails, and how findings are grouped."""

import pytest

CONFTEST = """
from pytest_upkeep.api import Hit, Pass, Source

HOUSE = Pass("p31", "house", applies=lambda source: source.path.endswith(".txt"))


def find_word(source, word, **details):
    if source.path.endswith(".txt"):
        yield from (Hit(line, f"Found {word}", **details) for line, _ in source.matches(word))


HOUSE.rule(Source, name="risky", category="hardening")(lambda source: find_word(source, "risky"))
HOUSE.rule(Source, name="shared")(lambda source: find_word(source, "shared", cause="shared"))
HOUSE.rule(Source, name="habit", count_sites=lambda source: len(source.matches("^site")))(
    lambda source: find_word(source, "habit")
)
"""


@pytest.fixture
def project(repo, monkeypatch):
    monkeypatch.delenv("UPKEEP_STRICT")
    repo.commit({".upkeep/conftest.py": CONFTEST, "old.txt": "first\nrisky old\n"})
    repo.run_in_process("trust")
    return repo


def run_house_pass(repo, *options):
    return repo.audit("-k", "p31", *options)


def test_hardening_is_a_note_unless_strict_or_configured(project):
    default = run_house_pass(project)
    assert default.exit_code == 0
    assert "fail only in new code or with --strict: 1." in default.text
    strict = run_house_pass(project, "--strict")
    assert strict.exit_code == 1
    assert "upkeep accept --strict" in strict.text
    assert run_house_pass(project).exit_code == 0
    project.write({"upkeep.toml": "[severity]\n'p31/risky' = 'medium'\n"})
    assert run_house_pass(project).exit_code == 1


def test_strict_accept_makes_a_strict_audit_pass(project):
    assert project.upkeep("accept", "--strict").exit_code == 0
    assert project.upkeep("accept").exit_code == 0
    assert run_house_pass(project, "--strict").exit_code == 0


@pytest.mark.parametrize("options", [["--since=HEAD"], ["--pre-commit", "old.txt"]])
def test_only_introduced_hardening_fails(project, options):
    project.write({"old.txt": "edited\nfirst\nrisky old\n"})
    assert run_house_pass(project, *options).exit_code == 0
    project.write({"old.txt": "risky new\nfirst\nrisky old\n"})
    result = run_house_pass(project, *options)
    assert (result.exit_code, "old.txt:1" in result.text, "old.txt:3" in result.text) == (1, True, False)


def test_rename_introduces_nothing_but_a_copy_does(project):
    project.git("mv", "old.txt", "new.txt")
    assert run_house_pass(project, "--since=HEAD").exit_code == 0
    project.write({"copy.txt": project.read("new.txt")})
    assert run_house_pass(project, "--since=HEAD").exit_code == 1


def test_one_cause_is_one_finding_and_only_its_new_sites_fail_after_accept(project):
    result = run_house_pass(project.write({"b.txt": "shared\n", "c.txt": "x\nshared\n"}))
    assert "1 finding in 1 file" in result.text
    assert "Found shared (also at c.txt:2)" in result.text
    project.upkeep("accept")
    assert run_house_pass(project).exit_code == 0
    assert run_house_pass(project.write({"b.txt": "fixed\n"})).exit_code == 0
    result = run_house_pass(project.write({"d.txt": "shared\n"}))
    assert (result.exit_code, "d.txt:1" in result.text, "c.txt:2" in result.text) == (1, True, False)


def test_dismissal_covers_every_site_of_its_cause(project):
    run_house_pass(project.write({"b.txt": "shared\n", "c.txt": "x\nshared\n"}))
    (finding,) = project.run_in_process("ledger", "findings", "--json").json()
    project.upkeep("dismiss", finding["id"], "--reason=intended")
    assert run_house_pass(project.write({"a.txt": "shared\n"})).exit_code == 0


@pytest.mark.parametrize("option", ["c.txt", "--exclude=b.txt"])
def test_site_outside_the_scope_does_not_hide_its_cause(project, option):
    result = run_house_pass(project.write({"b.txt": "shared\n", "c.txt": "x\nshared\n"}), option)
    assert (result.exit_code, "c.txt:2 p31/shared" in result.text) == (1, True)


@pytest.mark.parametrize(("habit_count", "other_count", "exit_code"), [(9, 0, 1), (10, 10, 1), (10, 9, 0)])
def test_rule_that_fires_on_most_sites_becomes_one_note(project, habit_count, other_count, exit_code):
    result = run_house_pass(project.write({"a.txt": "site habit\n" * habit_count + "site\n" * other_count}), "--notes")
    assert result.exit_code == exit_code
    assert result.text.count("probably a convention") == 1 - exit_code


def test_unknown_id_in_the_settings_is_a_warning(project):
    project.write({"upkeep.toml": "disable = ['p31/riskey']\n[severity]\n'p05/removed' = 'low'\n"})
    result = run_house_pass(project)
    assert result.exit_code == 0
    assert "Did you mean 'p31/risky'?" in result.text
    assert "`severity` has no effect" in result.text
