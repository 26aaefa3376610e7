"""Settings, variables, names and commands that pages document, but that the code lacks."""

import builtins
import re
from collections import Counter, defaultdict
from difflib import get_close_matches

from pytest_upkeep.analysis.docs import symbol_references
from pytest_upkeep.analysis.docs.commands import documented_commands, make_targets
from pytest_upkeep.analysis.docs.examples import example_calls
from pytest_upkeep.analysis.docs.public_api import find_parameters, module_api
from pytest_upkeep.analysis.docs.symbol_references import is_in_code, may_be_assembled
from pytest_upkeep.analysis.project import modules
from pytest_upkeep.analysis.project.environment import variables_read
from pytest_upkeep.analysis.project.manifests import canonical, manifests
from pytest_upkeep.api import Hit, Hits, Index, suggest_close_match

from .definition import PASS

MAX_UNKNOWN_SETTING_RATIO = 0.2  # a page with more describes another program
MIN_CLASS_NAME_SIMILARITY = 0.88

_SETTINGS_PAGE = "".join(f"## `{name}_limit`\n\nA limit.\n\n" for name in ("row", "page", "time", "size", "retry"))
_VARIABLE_READS = "import os\nos.getenv('TOOL_HOME'), os.getenv('TOOL_CACHE')\n"
_RUN_FUNCTION = "def run(retries=1): ...\n"


def _is_implemented(index: Index, name: str) -> bool:
    return is_in_code(index, name) or bool(index.mentions(name, "tests")) or may_be_assembled(index, name)


@PASS.rule(
    Index,
    name="unknown-setting",
    category="hardening",
    why="A setting that no code reads is silently ignored.",
    remedy="Use the name that the code reads, or remove the entry.",
    bad={"config.md": _SETTINGS_PAGE, "app.py": "row_limit = page_limit = time_limit = size_limit = retries = 1\n"},
    good={
        "config.md": _SETTINGS_PAGE,
        "app.py": "row_limit = page_limit = time_limit = size_limit = retry_limit = 1\n",
    },
)
def check_unknown_setting(index: Index) -> Hits:
    """A reference page lists an identifier that no code contains, although at least 80% of its entries exist."""
    for page, settings in index.facts(symbol_references.documented_settings).items():
        unknown_settings = [setting for setting in settings if not _is_implemented(index, setting.name)]
        if len(unknown_settings) <= MAX_UNKNOWN_SETTING_RATIO * len(settings):
            for line, name in unknown_settings:
                yield Hit(line, f"`{name}` is documented, but no code contains that name", page, cause=name)


@PASS.rule(
    Index,
    name="unknown-variable",
    category="hardening",
    why="Setting a variable that nothing reads has no effect, and causes no error.",
    remedy="Use the name that the code reads, or remove the mention.",
    bad={"README.md": "Set `TOOL_CACHE_DIR`.\n", "tool.py": _VARIABLE_READS},
    good={"README.md": "Set `TOOL_CACHE` and `OTHER_HOME`.\n", "tool.py": _VARIABLE_READS},
)
def check_unknown_variable(index: Index) -> Hits:
    """A page names an environment variable that has the project's prefix and that no code contains."""
    variables_by_path = index.facts(variables_read)
    variables = {name for names in variables_by_path.values() for name in names}
    prefix_counts = Counter(name.partition("_")[0] for name in variables)
    programs = {*index.compute_once(modules.modules), *(path.rpartition("/")[2] for path in variables_by_path)}
    prefixes = {re.split(r"[-_.]", name)[0].upper() for name in programs} - {"BASH", "GIT", "DOCKER", "PYTHON", "AWS"}
    # click and pydantic-settings derive the names of variables from a prefix.
    if any(index.mentions(option, "code") for option in ("auto_envvar_prefix", "env_prefix")):
        return
    settings = {
        name for mentions in index.facts(symbol_references.documented_settings).values() for _, name in mentions
    }
    for page, mentions in index.facts(symbol_references.documented_variables).items():
        for line, name in mentions:
            prefix = name.partition("_")[0]
            is_own = prefix in prefixes and prefix_counts[prefix] > 1
            if is_own and name not in settings and not _is_implemented(index, name):
                yield Hit(line, f"No code contains the variable {name}", page, key=name, cause=name)


@PASS.rule(
    Index,
    name="unknown-symbol",
    why="A reader who imports or calls the name gets an error.",
    remedy="Use its current name and module.",
    bad={"README.md": "```python\nfrom tool import start\n```\n", "tool/__init__.py": "def run(): ...\n"},
    good={"README.md": "```python\nfrom tool import run\n```\n", "tool/__init__.py": "def run(): ...\n"},
)
def check_unknown_symbol(index: Index) -> Hits:
    """An example or an autodoc directive imports a name that the project's module lacks.

    A qualified name in inline code whose last part no code contains is a hardening finding.
    """
    for page, mentions in index.facts(symbol_references.documented_imports).items():
        for line, name in mentions:
            if modules.is_public(index, name) and (missing_name := modules.lacks(index, name)):
                module, _ = modules.locate(index, name)
                yield Hit(line, f"`{module}` has no `{missing_name}`", page, key=name, cause=name)
    for page, mentions in index.facts(symbol_references.documented_names).items():
        for line, name in mentions:
            is_attribute = modules.is_public(index, name) and modules.locate(index, name)[1]
            if is_attribute and not index.mentions(name.rpartition(".")[2], "code tests"):
                yield Hit(line, f"`{name}` is not in the code", page, key=name, category="hardening", cause=name)


@PASS.rule(
    Index,
    name="unknown-keyword",
    why="A reader who copies the example gets a TypeError.",
    remedy="Use the parameter's current name.",
    bad={"README.md": "```python\nfrom tool import run\nrun(tries=2)\n```\n", "tool/__init__.py": _RUN_FUNCTION},
    good={"README.md": "```python\nfrom tool import run\nrun(retries=2)\n```\n", "tool/__init__.py": _RUN_FUNCTION},
)
def check_unknown_keyword(index: Index) -> Hits:
    """An example passes a keyword that the project's undecorated function or constructor does not accept."""
    for page, calls in index.facts(example_calls).items():
        for line, callee, keywords in calls:
            parameters = find_parameters(index, callee) if modules.is_public(index, callee) else None
            if parameters is None:
                continue
            unknown_keywords = [keyword for keyword in keywords if keyword not in parameters]
            for position, keyword in enumerate(unknown_keywords):
                hint = suggest_close_match(keyword, parameters)
                message = f"`{callee.rpartition('.')[2]}` has no parameter `{keyword}`.{hint}"
                yield Hit(line, message, page, key=keyword if position else "", cause=f"{callee}:{keyword}")


@PASS.rule(
    Index,
    name="misnamed-class",
    why="Sphinx shows the name without a link, and a reader who uses it gets an error.",
    remedy="Spell the class as the code does.",
    bad={"docs/a.rst": "Use a :class:`RowReeder`.\n", "tool.py": "class RowReader: ...\n"},
    good={"docs/a.rst": "Use a :class:`RowReader` or an :class:`OrderedDict`.\n", "tool.py": "class RowReader: ...\n"},
)
def check_misnamed_class(index: Index) -> Hits:
    """A `:class:` or `:exc:` role has a name that no code contains, and that nearly matches a class of the project."""
    mentions_by_path = index.facts(symbol_references.class_references)
    if not mentions_by_path:
        return
    classes = sorted({name for api in index.facts(module_api).values() for name in api.classes})
    docstring_file_counts: Counter[str] = Counter()
    for path, mentions in mentions_by_path.items():
        if index.get_language(path) == "python":
            docstring_file_counts.update({mention.name for mention in mentions})
    for path, mentions in mentions_by_path.items():
        for line, name in mentions:
            is_unknown = index.mentions(name, "code tests") <= docstring_file_counts[name] and name not in vars(
                builtins
            )
            if is_unknown and (matches := get_close_matches(name, classes, 1, MIN_CLASS_NAME_SIMILARITY)):
                yield Hit(line, f"There is no class `{name}`. Did you mean `{matches[0]}`?", path, key=name, cause=name)


@PASS.rule(
    Index,
    name="unknown-target",
    why="The documented command fails, or installs less than it should.",
    remedy="Name an existing target or extra.",
    bad={"README.md": "Run `make check`.\n", "Makefile": "test:\n\tpytest\n"},
    good={"README.md": "Run `make test`.\n", "Makefile": "test:\n\tpytest\n"},
)
def check_unknown_target(index: Index) -> Hits:
    """A page installs an extra that the package lacks, or a top-level page runs a target that no Makefile defines."""
    targets_by_path = index.facts(make_targets)
    has_static_makefile = "%" not in targets_by_path.get("Makefile", ["%"])
    targets = {"install", "html", *(target for targets in targets_by_path.values() for target in targets)}
    extras_by_package: dict[str, set[str]] = defaultdict(set)
    for path, manifest in index.compute_once(manifests).items():
        if manifest.packaged and index.get_role(path) == "main":
            for package in (manifest.name, canonical(".")):
                extras_by_package[package].update(manifest.extras, ["*"] if manifest.opaque else [])
    for page, commands in index.facts(documented_commands).items():
        is_for_contributors = "/" not in page or "contribut" in page.lower()  # a manual's reader has another directory
        for line, subject, name in commands:
            if subject in (".", "make") and not is_for_contributors:
                continue
            if subject == "make":
                if has_static_makefile and name not in targets:
                    yield Hit(line, f"No Makefile has a target `{name}`", page, cause=f"make {name}")
            elif extras_by_package.get(canonical(subject), {"*"}).isdisjoint(("*", canonical(name))):
                yield Hit(line, f"The package has no extra `{name}`", page, key=name, cause=name)
