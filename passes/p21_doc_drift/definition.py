"""Where the pass applies, and what its reviewer is asked."""

from pytest_upkeep.api import Pass, code_with

PASS = Pass(
    "p21",
    "doc-drift",
    scope="commented code",
    applies=code_with('"""', "# ", "// ", "/*"),
    brief="Read each comment and docstring against the code beside it. Report statements that are no longer true: "
    "parameters, defaults, units, results, errors or steps that differ, and names of things that are gone. Quote the "
    "statement and say what the code does. A missing or terse comment is not a finding.",
)
