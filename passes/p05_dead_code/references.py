"""Imports, definitions and shell variables that no file of the repository uses."""

from pytest_upkeep.analysis.project.unused_definitions import find_unused_definitions
from pytest_upkeep.analysis.python.unused_imports import find_unused_imports
from pytest_upkeep.analysis.shell.unused_names import find_unused_shell_names
from pytest_upkeep.api import Hit, Hits, Index

from .definition import PASS


@PASS.rule(
    Index,
    name="unused-import",
    uses="F401",
    aliases="unused-import W0611",
    cwe=1164,
    why="It costs start-up time, and suggests a dependency that the file does not have.",
    remedy="Delete the import. If other modules import the name from here, list it in `__all__`.",
    bad="import os\n\nprint('ready')\n",
    good="import os\n\nprint(os.name)\n",
)
def check_unused_import(index: Index) -> Hits:
    """An imported name is not used by code, a type comment, a doctest or another module. Availability probes, pytest
    fixtures and first-party modules that register something on import are in use. Where the import may have a side
    effect or be a re-export, and in an example or a migration, the finding is hardening."""
    return find_unused_imports(index)


@PASS.rule(
    Index,
    name="unused-definition",
    cwe=561,
    why="Nothing runs it, yet it still has to be read and maintained.",
    remedy="Delete it. If it is for external callers, document it or list it in `__all__`.",
    bad="def _old_total(prices):\n    return sum(prices)\n",
    good="def _total(prices):\n    return sum(prices)\n\nprint(_total([1]))\n",
)
def check_unused_definition(index: Index) -> Hits:
    """No code, string, test, notebook, document or configuration file names a function, class, method, constant or
    private attribute, and no decorator or third-party base class can reach it. An attribute, or a name that
    reflection may reach, is hardening. So is a public name, which is reported only in a module that the program
    imports or runs, and not if it is exported or in generated API documentation."""
    for unused in index.compute_once(find_unused_definitions):
        if not unused.is_tested:
            definition = unused.definition
            verb = "read" if definition.kind == "attribute" else "used"
            message = f"The {definition.label} is never {verb}"
            yield Hit(definition.line, message, unused.path, category="hardening" if unused.may_have_callers else None)


@PASS.rule(
    Index,
    name="used-only-by-tests",
    category="hardening",
    cwe=561,
    why="Its tests pass and count as coverage, but the program never runs it.",
    remedy="Delete it with its tests, or move it to the tests if it is a test helper.",
    bad={"app.py": "def _total(prices):\n    return sum(prices)\n", "test_app.py": "from app import _total\n"},
    good={
        "app.py": "def _total(prices):\n    return sum(prices)\n\nprint(_total([]))\n",
        "test_app.py": "from app import _total\n",
    },
)
def check_used_only_by_tests(index: Index) -> Hits:
    """A definition outside the tests meets the condition of `unused-definition`, except that tests name it."""
    for unused in index.compute_once(find_unused_definitions):
        if unused.is_tested:
            yield Hit(unused.definition.line, f"The {unused.definition.label} is used only by tests", unused.path)


@PASS.rule(
    Index,
    name="unused-in-shell",
    uses="SC2034",
    cwe=563,
    why="It is obsolete, or the name is misspelt where it is read.",
    remedy="Delete it. If another program reads the variable, export it.",
    bad={"run.sh": "#!/bin/sh\nretries=3\necho done\n"},
    good={"run.sh": "#!/bin/sh\nretries=3\n. ./lib.sh\n", "lib.sh": 'echo "$retries"\n'},
)
def check_unused_in_shell(index: Index) -> Hits:
    """No file uses a shell variable or function, directly, through a nameref or by indirect expansion. It is
    hardening if a sourced file or a sourcing script may use it, or if it only names an argument or a colour."""
    return find_unused_shell_names(index)
