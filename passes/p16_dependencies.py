"""The requirements that a project declares, compared with what it imports."""

import re

lazy from packaging import requirements

from pytest_upkeep.analysis.project import distributions
from pytest_upkeep.analysis.project.dependency_usage import OPTIONAL, UNCONDITIONAL
from pytest_upkeep.analysis.project.distributions import ADDED, FAMILIAR, STANDARD, provides
from pytest_upkeep.analysis.project.manifests import DEVELOPMENT, RUNTIME, Requirement, is_manifest, manifest
from pytest_upkeep.analysis.project.projects import (
    ImportSite,
    Project,
    find_projects,
    get_installed_distributions,
    get_referenced_names,
)
from pytest_upkeep.analysis.python.ast_helpers import find_duplicates
from pytest_upkeep.api import Hit, Hits, Index, Pass, Source
from pytest_upkeep.sources.python import parse_minimum_minor

PASS = Pass(
    "p16",
    "dependencies",
    scope="manifests, and code whose imports disagree with them",
    applies=is_manifest,
    brief="Weigh each dependency against its use. Report ones that are unused, undeclared or in the wrong group, ones "
    "that a few lines or the standard library would replace, two that do one job, and version bounds that admit "
    "releases which lack what the code calls. Do not guess at advisories or at newer versions.",
)

_BACKPORTS = ("argparse", "asyncio", "dataclasses", "enum34", "futures", "logging", "pathlib", "typing", "uuid")


def _create_example(dependencies: str, code: str, settings: str = "") -> dict[str, str]:
    text = f'[build-system]\n[project]\nname = "tool"\ndependencies = [{dependencies}]\n{settings}'
    return {"pyproject.toml": text, "tool/__init__.py": code}


def _list_required_sites(project: Project, module: str) -> list[ImportSite]:
    return [site for site in project.sites.get(module, ()) if site.is_shipped and site.condition != OPTIONAL]


def _is_installed_transitively(index: Index, project: Project, module: str) -> bool:
    names = get_installed_distributions(index, project)
    return project.siblings.get(module) in names or any(
        provides(name, module) or module.lower() in distributions.get_transitive_modules(name) for name in names
    )


def _is_certainly_missing(index: Index, project: Project, module: str) -> bool:
    """Return whether a clean installation of `project` lacks `module`, which its code never treats as optional."""
    if project.has_unknown_requirements or _is_installed_transitively(index, project, module):
        return False
    if any(site.is_shipped and site.condition == OPTIONAL for site in project.sites[module]):
        return False
    installed = [requirement for _, requirement in project.requirements if requirement.group != DEVELOPMENT]
    with_extras = [requirement.name for requirement in installed if requirement.suffix.startswith("[")]
    if module not in project.siblings and any(distributions.may_extra_provide(name, module) for name in with_extras):
        return False
    return bool(installed) or project.is_installable or project.root in project.manifests or bool(project.name)


def _report_sites(project: Project, module: str, message: str, *, is_certain: bool, key: str = "") -> Hits:
    for site in _list_required_sites(project, module):
        is_defect = is_certain and site.is_core and site.condition == UNCONDITIONAL
        cause = f"{project.root}:{module}"
        yield Hit(site.line, message, site.path, key=key, category="defect" if is_defect else "hardening", cause=cause)


@PASS.rule(
    Index,
    name="undeclared",
    roles="main test example",
    aliases="DEP001 DEP003",
    why="The import works only while something else installs the package, and fails on a clean installation.",
    remedy="Add its distribution to the project's requirements.",
    bad=_create_example('"requests"', "import requests\nimport yaml\n"),
    good=_create_example('"requests", "PyYAML"', "import requests\nimport yaml\n"),
)
def check_undeclared(index: Index) -> Hits:
    """Shipped code imports a module, without handling `ImportError`, that no requirement of its project or script
    provides. It is a defect if the import is unconditional, ordinary use loads the file, the module's distribution is
    known or plainly absent, and no requirement is known to install it. Otherwise it is a hardening finding."""
    for project in index.compute_once(find_projects):
        names = {requirement.name for _, requirement in project.requirements if requirement.group != DEVELOPMENT}
        if project.has_unknown_requirements and not names:
            continue
        are_all_known = all(map(distributions.is_known_distribution, names))
        for module in project.sites.keys() - STANDARD:
            if not _list_required_sites(project, module) or project.find_providers(module):
                continue
            # A build may generate a private module, and the host of an application may supply any module.
            is_absent = are_all_known and project.is_installable and not module.startswith("_")
            is_identified = module.lower() in FAMILIAR or module in project.siblings or is_absent
            is_certain = is_identified and _is_certainly_missing(index, project, module)
            message = f"`{module}` is imported, but {project.main_manifest} does not require it"
            yield from _report_sites(project, module, message, is_certain=is_certain, key=module)


@PASS.rule(
    Index,
    name="development-only",
    aliases="DEP004",
    why="Developers and CI have the package and users do not, so the import fails only for users.",
    remedy="Move it to the run-time requirements, or handle `ImportError`.",
    bad=_create_example("", "import yaml\n", 'optional-dependencies.test = ["PyYAML"]\n'),
    good=_create_example('"PyYAML"', "import yaml\n", 'optional-dependencies.test = ["PyYAML"]\n'),
)
def check_development_only(index: Index) -> Hits:
    """Shipped code of an installable project imports a module that only a development requirement provides. It is a
    defect if the import is unconditional and ordinary use loads the file, and otherwise a hardening finding."""
    for project in index.compute_once(find_projects):
        if not project.is_installable or project.has_unknown_requirements:
            continue
        for module in project.sites.keys() - STANDARD:
            groups = {requirement.group for requirement in project.find_providers(module)}
            if groups == {DEVELOPMENT} and not _is_installed_transitively(index, project, module):
                is_test_helper = module.lstrip("_") == "pytest"  # only pytest loads a plugin or a module of fixtures
                is_certain = not is_test_helper and _is_certainly_missing(index, project, module)
                message = f"`{module}` is imported here, but is required only for development"
                yield from _report_sites(project, module, message, is_certain=is_certain)


def _is_frozen(declared: list[Requirement]) -> bool:
    """Return whether `declared` is the output of `pip freeze`: exact versions, with indirect requirements."""
    transitive = {module for entry in declared for module in distributions.get_transitive_modules(entry.name)}
    indirect_count = sum(entry.name.replace("-", "_") in transitive for entry in declared)
    return indirect_count > 2 and all(entry.suffix.startswith(("==", "@")) or not entry.suffix for entry in declared)


@PASS.rule(
    Index,
    name="unused",
    category="hardening",
    aliases="DEP002",
    why="Every user installs it, and is constrained by its versions, with no benefit.",
    remedy="Remove it, or move it to a development group.",
    bad=_create_example('"requests", "arrow"', "import requests\n"),
    good=_create_example('"requests", "gunicorn"', "import requests\n"),
)
def check_unused(index: Index) -> Hits:
    """No module or notebook of a project imports a run-time requirement, and no string, setting or command names it.
    Drivers, servers, plugins and the optional backends of other requirements are exempt, as are frozen lists."""
    for project in index.compute_once(find_projects):
        runtime = [(path, entry) for path, entry in project.requirements if entry.group == RUNTIME]
        if not runtime or not project.shipped_files or _is_frozen([entry for _, entry in runtime]):
            continue
        providers = {module: project.find_providers(module) for module in project.sites.keys() - STANDARD}
        used_names = {entry.name for entries in providers.values() for entry in entries}
        has_unmatched_import = any(not providers[module] and module.lower() not in FAMILIAR for module in providers)
        declared_names = {entry.name for _, entry in project.requirements}
        words = get_referenced_names(index, project) | {module.lower() for module in project.sites}
        for path, (name, line, _, _) in runtime:
            is_named = not words.isdisjoint(distributions.get_module_names(name))
            is_namespace_portion = any(provides(name, module) for module in project.local_modules if module)
            if name in used_names or is_named or is_namespace_portion:
                continue
            if not distributions.is_used_implicitly(name, declared_names):
                may_be_imported = has_unmatched_import and not distributions.is_known_distribution(name)
                message = f"{name} is required, but nothing imports it or refers to it by name"
                yield Hit(line, message, path, key=name, category="note" if may_be_imported else None)


@PASS.rule(
    Index,
    name="newer-than-python",
    why="The project installs on a Python whose standard library lacks the module, and then fails to import.",
    remedy="Fall back on a backport, or raise `requires-python`.",
    bad=_create_example("", "import tomllib\n", 'requires-python = ">=3.9"\n'),
    good=_create_example("", "import tomllib\n", 'requires-python = ">=3.11"\n'),
)
def check_newer_than_python(index: Index) -> Hits:
    """Shipped code imports a standard module that is newer than the project's oldest Python, with no version test or
    `ImportError` handler. A conditional import, or one in an optional module, is a hardening finding."""
    for project in index.compute_once(find_projects):
        minimum_minor = parse_minimum_minor(project.python)
        for module, minor in ADDED.items():
            if 0 < minimum_minor < minor:
                message = f"`{module}` was added in Python 3.{minor}, but the project accepts 3.{minimum_minor}"
                yield from _report_sites(project, module, message, is_certain=True, key=module)


def _is_malformed(requirement: Requirement) -> bool:
    suffix = requirement.suffix
    if re.fullmatch(r"(\[[\w,-]+\])?( ?([<>]=?|[=~!]=) ?\d+(\.\d+)+(,(?!$)|$))*", suffix):
        return False  # the common forms, which avoid importing `packaging`
    if len(suffix) > 500 or re.search(r"[{%$@]|[=<>]$", suffix):
        return False  # a template, or the static prefix of an f-string
    try:
        requirements.Requirement(requirement.name + suffix)
    except requirements.InvalidRequirement:
        return True
    return False


@PASS.rule(
    Source,
    name="bad-requirement",
    why="Installers reject a malformed requirement, upgrades miss a duplicate, and a backport can shadow the "
    "standard library.",
    remedy="Correct or remove the requirement.",
    bad={"requirements.txt": "requests=2.32\n"},
    good={"requirements.txt": "requests==2.32\n"},
)
def check_bad_requirement(source: Source) -> Hits:
    """A requirement is not valid under PEP 508. A run-time requirement with no marker that is listed twice, or that
    is a backport of a standard module, is a hardening finding."""
    declared = manifest.extract(source)
    if not declared or source.has("conda create --name"):  # the header of a list in conda's own syntax
        return
    for entry in filter(_is_malformed, declared.needs):
        yield Hit(entry.line, f"`{entry.name}{entry.suffix}` is not a valid requirement")
    if source.name == "setup.py":  # its entries may be conditional
        return
    unconditional = [entry for entry in declared.needs if entry.group == RUNTIME and not {";", "["} & set(entry.suffix)]
    for entry, _ in find_duplicates(unconditional, lambda entry: entry.name):
        yield Hit(entry.line, f"{entry.name} is required twice", category="hardening")
    for entry in unconditional:
        if entry.name in _BACKPORTS:
            yield Hit(entry.line, f"{entry.name} is part of the standard library", category="hardening")
