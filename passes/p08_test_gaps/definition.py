from pytest_upkeep.api import Pass, code_with_logic

PASS = Pass(
    "p08",
    "test-gaps",
    scope="code with functions or classes, and its tests",
    applies=code_with_logic,
    tests=True,
    brief="In code, name the behaviour or error path that matters most and that no test exercises; search the tests "
    "before you say so. In tests, report one that would still pass with the code broken: it checks nothing, checks "
    "only its own mock, or passes for another reason than its name gives.",
)
