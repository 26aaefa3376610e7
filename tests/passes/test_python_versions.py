"""Each file is checked against the `requires-python` of its own project."""

import pytest

from pytest_upkeep.sources.python import parse_minimum_minor

NEW_FEATURES = {
    "lazy_import.py": "lazy import json\nlazy from os import sep\n\nprint(json.dumps(sep))\n",
    "unpacking.py": "def flatten(rows):\n    return [*row for row in rows], {**row for row in rows}\n",
    "new_builtins.py": "print(frozendict(a=1), sentinel('MISSING'))\n",
}
READS_TEXT = "with open('notes.txt') as file:\n    print(file.read())\n"


def format_manifest(specifier):
    return f"[project]\nname = 'shop'\nrequires-python = '{specifier}'\n"


def list_failing_paths(repo, rule):
    return {finding.path for finding in repo.compute_findings(rule) if finding.fails}


@pytest.mark.parametrize(
    ("specifier", "expected"),
    [(">=3.9,<3.14", 9), ("~= 3.11.2", 11), ("==3.12.*", 12), (">=2.7, !=3.1.*", 0), ("<=3.12", 0), ("", 0)],
)
def test_the_lower_bound_is_parsed(specifier, expected):
    assert parse_minimum_minor(specifier) == expected


def test_newer_syntax_in_several_files_is_one_finding(repo):
    repo.write({**NEW_FEATURES, "pyproject.toml": format_manifest(">=3.14")})
    (finding,) = repo.compute_findings("p03/syntax-error")
    assert finding.path == "lazy_import.py"
    assert "unpacking.py:2" in finding.message


def test_editing_requires_python_rechecks_unchanged_files(repo):
    repo.write(NEW_FEATURES)
    assert list_failing_paths(repo, "p03") == set()
    for specifier, expected in [
        (">=3.14", {"lazy_import.py", "new_builtins.py"}),
        (">=3.15", set()),
        (">=3.99", set()),
    ]:
        repo.write({"pyproject.toml": format_manifest(specifier)})
        assert list_failing_paths(repo, "p03") == expected


def test_the_nearest_manifest_decides_the_default_encoding(repo):
    repo.write(
        {
            "pyproject.toml": format_manifest(">=3.15"),
            "configured/pyproject.toml": "[tool.ruff]\nline-length = 100\n",
            "older/setup.cfg": "[options]\npython_requires = >=3.6\n",
            "undeclared/pyproject.toml": "[project]\nname = 'other'\n",
            "inline.py": f"# /// script\n# requires-python = '>=3.12'\n# ///\n{READS_TEXT}",
        }
    )
    repo.write({f"{directory}/app.py": READS_TEXT for directory in ("shop", "configured", "older", "undeclared")})
    assert list_failing_paths(repo, "p01/locale-encoding") == {"older/app.py", "undeclared/app.py", "inline.py"}


def test_a_newer_builtin_behind_a_version_check_is_accepted(repo):
    text = "import sys\n\nif sys.version_info >= (3, 15):\n    print(frozendict())\n"
    assert repo.write({"pyproject.toml": format_manifest(">=3.10"), "app.py": text}).compute_findings("p03") == []


def test_a_utf16_requirements_file_declares_dependencies(repo):
    requirements = "requests==2.32\r\narrow=1.0\r\n".encode("utf-16")
    repo.write({"requirements.txt": requirements, "app.py": "import requests\n"})
    assert [finding.line for finding in repo.compute_findings("p16/bad-requirement")] == [2]
    assert repo.compute_findings("p16/undeclared") == []
