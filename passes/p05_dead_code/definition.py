from pytest_upkeep.api import Pass

PASS = Pass(
    "p05",
    "dead-code",
    tests=True,
    brief="Find what can be deleted with no change in behaviour: branches that no input reaches, parameters and "
    "attributes that nothing reads, fallbacks for versions no longer supported. Search the repository for callers "
    "first, and leave alone what outside users, frameworks or plugins may call.",
)
