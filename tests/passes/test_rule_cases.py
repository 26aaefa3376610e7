"""Each rule fires on exactly the marked lines of its source files in `tests/rules/`."""

from collections import Counter

import pytest
from rule_cases import load_cases, run_rule, write_files


@pytest.mark.parametrize("case", load_cases(), ids=lambda case: case.name)
def test_rule_fires_on_the_marked_lines(repo, case):
    write_files(repo, case.files)
    findings = run_rule(repo, case.rule_id)
    assert Counter((finding.path, finding.line, finding.category) for finding in findings) == case.expected
