"""Manifests and workflows, compared with the repository."""

import posixpath
import re

from pytest_upkeep.analysis.project import modules
from pytest_upkeep.analysis.project.manifests import is_manifest, manifests
from pytest_upkeep.analysis.project.workflow_references import find_undefined_references
from pytest_upkeep.api import Doc, Hit, Hits, Index, Source, fact
from pytest_upkeep.sources.python import parse_minimum_minor

from .definition import PASS

_PROJECT = '[project]\nname = "tool"\n'
_JOB = "jobs:\n  test:\n    strategy:\n      matrix:\n        python: [a]\n    name: ${{ matrix.%s }}\n"
_PYTHON_CLASSIFIER = r"^[^#\n]*Programming Language :: Python :: 3\.(\d\d?)"
_PYTHON_STATEMENT = r"(?i)(?:requires?|supports|needs?) \W{0,2}Python (?:>= ?)?3\.(\d\d?)(?:\+| (?:or|and) [hlnagu])"


@PASS.rule(
    Index,
    name="broken-entry-point",
    severity="high",
    why="The package installs, and its command or plugin then fails to start.",
    remedy="Use the current name of the module and function.",
    bad={"pyproject.toml": _PROJECT + 'scripts.tool = "tool.cli:main"\n', "tool/__init__.py": "def main(): ...\n"},
    good={"pyproject.toml": _PROJECT + 'scripts.tool = "tool:main"\n', "tool/__init__.py": "def main(): ...\n"},
)
def check_broken_entry_point(index: Index) -> Hits:
    """An entry point names a submodule or an attribute that a module of the repository does not have."""
    for path, manifest in index.compute_once(manifests).items():
        for line, name, target, _ in manifest.entry_points:
            if missing_name := modules.lacks(index, target.replace(":", ".")):
                yield Hit(line, f"{name} refers to {target}, but there is no `{missing_name}`", path)


@fact(Source, roles="main")
def claimed_python_versions(source: Source) -> list[tuple[int, int]]:
    """The line and minor version of each classifier, or of a README's statement of the oldest supported Python."""
    if isinstance(source, Doc) and source.name.lower().startswith(("readme", "install")):
        return [(line, int(match[1])) for line, match in source.matches(_PYTHON_STATEMENT)]
    return [(line, int(match[1])) for line, match in source.matches(_PYTHON_CLASSIFIER)] if is_manifest(source) else []


@PASS.rule(
    Index,
    name="unsupported-python",
    why="Users of that Python are told that it is supported, and the installer then rejects it.",
    remedy="State the versions that the package accepts.",
    bad={"pyproject.toml": _PROJECT + 'requires-python = ">=3.11"\n', "README.md": "It requires Python 3.9+.\n"},
    good={"pyproject.toml": _PROJECT + 'requires-python = ">=3.9"\n', "README.md": "It requires Python 3.9+.\n"},
)
def check_unsupported_python(index: Index) -> Hits:
    """A classifier, or the minimum version in a README or an installation page, is below `requires-python`. A page
    that also states an accepted minimum may describe older releases, and is exempt."""
    specifiers = {
        posixpath.dirname(path): manifest.python
        for path, manifest in index.compute_once(manifests).items()
        if manifest.python and not manifest.is_script
    }
    for path, claims in index.facts(claimed_python_versions).items():
        directory = posixpath.dirname(path)
        specifier = specifiers.get("" if directory in ("doc", "docs") else directory, "")
        minimum_minor = parse_minimum_minor(specifier)
        if index.get_language(path) in ("markdown", "rst") and any(minor >= minimum_minor for _, minor in claims):
            continue
        for line, minor in claims:
            if minor < minimum_minor:
                yield Hit(line, f"Python 3.{minor} is listed, but the package requires {specifier}", path, cause=path)


@fact(Source, roles="main")
def included_paths(source: Source) -> list[tuple[int, str]]:
    """The paths without wildcards that a MANIFEST.in includes."""
    if source.name != "MANIFEST.in":
        return []
    return [
        (line, posixpath.normpath(posixpath.join(posixpath.dirname(source.path), name.lstrip("/"))))
        for line, match in source.matches(r"^(?:include[ \t]+([^#\n]+)|(?:graft|recursive-include)[ \t]+(\S+))")
        for name in (match[1] or match[2]).split()
        if re.fullmatch(r"[\w./-]+", name)
    ]


@PASS.rule(
    Index,
    name="missing-package-file",
    why="The build fails, or silently omits the file that replaced this one.",
    remedy="Use the file's current name, or remove the entry.",
    bad={"MANIFEST.in": "include README.rst\n", "README.md": "# Tool\n"},
    good={"MANIFEST.in": "include README.md\n", "README.md": "# Tool\n"},
)
def check_missing_package_file(index: Index) -> Hits:
    """A manifest's readme or licence file, or a path in MANIFEST.in, does not exist and is not ignored by git. An
    entry of MANIFEST.in is a hardening finding, unless a document exists under that name with another suffix."""
    listed = {path: manifest.files for path, manifest in index.compute_once(manifests).items()}
    missing = [
        (manifest_path, line, path)
        for manifest_path, entries in (listed | index.facts(included_paths)).items()
        for line, path in entries
        if path not in index.paths and path not in index.directories and not path.startswith(".")
        if posixpath.dirname(path) not in index.paths and path.partition("/")[0] not in index.paths  # a submodule
    ]
    ignored = index.find_ignored({path + suffix for _, _, path in missing for suffix in ("", "/")}) if missing else ()
    for manifest_path, line, path in missing:
        if path not in ignored and f"{path}/" not in ignored:
            stem = posixpath.splitext(path)[0]
            is_renamed = any(stem + suffix in index.paths for suffix in ("", ".md", ".rst", ".txt"))
            is_certain = is_renamed or manifest_path in listed
            yield Hit(
                line, f"{path} does not exist", manifest_path, key=path, category=None if is_certain else "hardening"
            )


@PASS.rule(
    Source,
    name="undefined-in-workflow",
    why="The expression is silently empty, so the step runs with a default, or its condition is never true.",
    remedy="Use a name that the job defines, or define this one.",
    bad={".github/workflows/ci.yml": _JOB % "python-version"},
    good={".github/workflows/ci.yml": _JOB % "python"},
)
def check_undefined_in_workflow(source: Source) -> Hits:
    """An expression in a GitHub workflow refers to a step id, a matrix key, an input or an entry of `needs` that its
    job does not have. In an expression with a `||` fallback it is a hardening finding."""
    is_workflow = source.language == "yaml" and source.path.startswith(".github/workflows/")
    if is_workflow and source.has("steps.", "needs.", "inputs.", "matrix."):
        for line, text, has_fallback in find_undefined_references(source):
            message = f"`{text}` is not defined for this job"
            yield Hit(line, message, key=text, category="hardening" if has_fallback else None, cause=source.path + text)
