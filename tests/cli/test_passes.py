"""`upkeep passes`."""

import re


def test_passes_works_outside_a_repository(repo):
    assert len(re.findall(r"(?m)^p\d\d ", repo.upkeep("passes", cwd="..").out)) == 30
    rule = repo.run_in_process("passes", "P13/no-timeout", cwd="..").out
    assert "Remedy:" in rule and "timeout=" in rule.partition("Not reported")[2]
    assert rule.strip() in repo.run_in_process("passes", "external-calls", cwd="..").out
    assert "Did you mean 'p13/no-timeout'?" in repo.run_in_process("passes", "p13/no-timout").err


def test_passes_shows_custom_pass_with_configured_severity(repo):
    repo.run_in_process("init", "--template=rules")
    repo.write({"upkeep.toml": "severity = {p31 = 'high'}\n"})
    (rule,) = repo.run_in_process("passes", "p31", "--json").json()[0]["rules"]
    assert (rule["id"], rule["severity"]) == ("p31/local-time", "high")
    repo.write({"bad.py": rule["bad"], "good.py": rule["good"]})
    outcomes = {
        node_id.partition("::")[0]: outcome for node_id, outcome in repo.pytest("-v", "-k", "p31").item_outcomes.items()
    }
    assert (outcomes["bad.py"], outcomes["good.py"]) == ("failed", "passed")
