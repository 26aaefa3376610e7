"""The examples that `upkeep passes` shows are correct."""

import subprocess

import pytest
from rule_cases import run_rule

from pytest_upkeep.api import History
from pytest_upkeep.audit.pass_registry import load_built_in_passes

PASSES = load_built_in_passes()
RULES = [rule for audit_pass in PASSES for rule in audit_pass.rules]
# Rules that read the ledger need a series of runs, and are tested with the audit and the repairs.
WITH_EXAMPLES = [rule for rule in RULES if rule.bad or rule.on is not History]


def compute_rule_findings(repo, rule, example):
    if rule.on is History:
        subprocess.run(["sh", "-c", example], cwd=repo.root, check=True, capture_output=True)
    else:
        repo.write({getattr(rule.on, "example_path", "app.py"): example} if isinstance(example, str) else example)
    return run_rule(repo, rule.id)


@pytest.mark.parametrize("rule", WITH_EXAMPLES, ids=lambda rule: rule.id)
def test_the_example_triggers_the_rule(repo, rule):
    assert compute_rule_findings(repo, rule, rule.bad)


@pytest.mark.parametrize("rule", WITH_EXAMPLES, ids=lambda rule: rule.id)
def test_the_near_miss_does_not(repo, rule):
    assert rule.good
    assert not compute_rule_findings(repo, rule, rule.good)


def test_every_rule_explains_itself_under_a_name_of_its_own():
    assert [rule.id for rule in RULES if not (rule.why and rule.remedy)] == []
    assert len({rule.id for rule in RULES}) == len(RULES)


def test_all_thirty_passes_have_a_brief_and_a_check():
    assert [entry.id for entry in PASSES if entry.brief and entry.rules] == [f"p{number:02}" for number in range(1, 31)]
