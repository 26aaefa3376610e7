"""`upkeep doctor`."""

import re

import pytest


def test_doctor_command_suggested_by_closed_gate_reports_it_closed(repo):
    suggested_argv = (
        repo.audit("--backend=openai", "--limit=1").out.partition("Check the gates")[2].splitlines()[0].split()
    )
    assert (
        suggested_argv == ["upkeep", "doctor", "--backend=openai"]
        and repo.run_in_process(*suggested_argv[1:]).exit_code == 1
    )


def test_doctor_shows_each_gate_and_the_remedy(repo, monkeypatch):
    gates = repo.upkeep("doctor", "--json").json()
    assert [gate["name"] for gate in gates if gate["open"]] == ["repository", "settings", "disk", "ledger", "writer"]
    monkeypatch.setenv("UPKEEP_MIN_FREE_MB", str(10**12))
    result = repo.run_in_process("doctor")
    assert result.exit_code == 1 and re.search("disk +CLOSED .* Free some space", result.out)
    assert re.search("repository +CLOSED .*git init", repo.run_in_process("doctor", cwd="..").out)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("upkeep.toml", "limit = 'many'"),
        ("upkeep.toml", "disable = 5"),
        (".upkeepignore", b"\xff\xfe"),
        (".upkeep/baseline.json", "{"),
        (".upkeep/conftest.py", "import missing"),
    ],
)
def test_doctor_shows_invalid_settings_as_closed_gate(repo, name, text):
    result = repo.write({name: text}).run_in_process("doctor")
    assert result.exit_code == 1 and re.search("settings +CLOSED", result.out)
