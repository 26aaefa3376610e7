"""The registry's fingerprint, and the discovery of facts."""

import ast
import json
import sys
from pathlib import Path

import pytest
from support import CLEAN, PROJECT_ROOT

from pytest_upkeep.audit.pass_registry import PassRegistry, load_built_in_passes
from pytest_upkeep.settings import Settings

LIST_CHECK_MODULES = """
import json, sys
import pytest_upkeep.audit.runner
from pytest_upkeep.audit.pass_registry import load_built_in_passes

load_built_in_passes()
print(json.dumps([module.__file__ for name, module in list(sys.modules.items()) if name.startswith("pytest_upkeep.")]))
"""

HELPER_MODULE = """
from pytest_upkeep.api import Python, fact

@fact(Python)
def function_names(source) -> list[str]:
    return [function.name for function in source.functions]

def read_names(index):
    return index.facts(function_names)

class Reader:
    def read_names(self, index):
        return index.facts(function_names)
"""

CONFTEST = """
import sys
from pytest_upkeep.api import Hit, Index, Pass
sys.path.insert(0, {directory!r})
{setup}

HOUSE = Pass("p31", "house")

@HOUSE.rule(Index)
def report_functions(index):
    for path, names in {expression}.items():
        yield Hit(1, "Defines " + names[0], path)
"""

LOCAL_FACT = """
from pytest_upkeep.api import Python, fact

def create_reader():
    @fact(Python)
    def function_names(source) -> list[str]:
        return [function.name for function in source.functions]
    return lambda index: index.facts(function_names)

readers = [create_reader()]
"""


def create_registry():
    return PassRegistry(load_built_in_passes(), Settings())


def audit_with_fact_reader(repo, tmp_path, setup, expression):
    (tmp_path / "house_facts.py").write_text(HELPER_MODULE)
    conftest = CONFTEST.format(directory=str(tmp_path), setup=setup, expression=expression)
    return repo.write({"app.py": CLEAN, ".upkeep/conftest.py": conftest}).pytest("-v", "-k", "p31", "app.py")


def test_editing_any_module_that_the_checks_import_changes_the_fingerprint(repo, monkeypatch):
    files = [Path(name) for name in json.loads(repo.run(sys.executable, "-c", LIST_CHECK_MODULES).out)]
    assert {"analysis", "sources", "audit", "host", "passes", "pytest_upkeep"} <= {file.parent.name for file in files}
    original_fingerprint = create_registry().fingerprint
    read_bytes = Path.read_bytes
    uncovered_files = []
    for file in files:
        monkeypatch.setattr(Path, "read_bytes", lambda path, edited=file: b"#" if path == edited else read_bytes(path))
        if create_registry().fingerprint == original_fingerprint:
            uncovered_files.append(file)
    assert uncovered_files == []


def test_every_built_in_fact_is_discovered():
    files = [*(PROJECT_ROOT / "passes").rglob("*.py"), *(PROJECT_ROOT / "pytest_upkeep").rglob("*.py")]
    declared_facts = {
        (file, node.name)
        for file in files
        for node in ast.parse(file.read_bytes()).body
        if isinstance(node, ast.FunctionDef)
        if any(ast.unparse(decorator).startswith("fact(") for decorator in node.decorator_list)
    }
    extractors = [fact.extract for fact in create_registry().facts.values()]
    assert {(Path(extract.__code__.co_filename), extract.__name__) for extract in extractors} == declared_facts


@pytest.mark.parametrize(
    ("setup", "expression"),
    [
        ("from house_facts import function_names", "index.facts(function_names)"),
        ("import house_facts", "index.facts(house_facts.function_names)"),
        ("from house_facts import read_names", "read_names(index)"),
        ("from house_facts import Reader", "Reader().read_names(index)"),
        (LOCAL_FACT, "readers[0](index)"),
    ],
    ids=["name", "module", "function", "class", "closure"],
)
def test_fact_is_discovered_through_any_reference(repo, tmp_path, setup, expression):
    result = audit_with_fact_reader(repo, tmp_path, setup, expression)
    assert result.item_outcomes == {"app.py::upkeep[p31-house]": "failed"}
    assert "Defines double" in result.text


def test_reading_an_undiscovered_fact_is_an_error(repo, tmp_path):
    result = audit_with_fact_reader(repo, tmp_path, "lazy import house_facts", "house_facts.read_names(index)")
    assert result.item_outcomes == {"app.py::upkeep[p31-house]": "error"}
    assert "house_facts.function_names was not extracted" in result.text
