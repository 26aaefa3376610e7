"""How each file uses dependencies: by an import, or by name in a string, a setting or a command."""

import ast
import json
import re
from typing import NamedTuple

from ...sources.base import Source
from ...sources.python import FUNCTIONS, Python
from ..index import fact
from ..python.ast_helpers import get_unqualified_name
from ..python.control_flow import BROAD_EXCEPTIONS, TRY_STATEMENTS, get_caught_names
from .distributions import ADDED, STANDARD
from .manifests import canonical, is_manifest

# When an import must succeed: as its module is loaded; in a function or a branch; or never.
UNCONDITIONAL, CONDITIONAL, OPTIONAL = range(3)

_IMPORT_ERRORS = BROAD_EXCEPTIONS | {"ImportError", "ModuleNotFoundError"}
_STATIC_CONDITIONS = {"TYPE_CHECKING", "version_info", "hexversion", "find_spec", "PY2", "PY3"}


class Import(NamedTuple):
    line: int
    module: str  # dotted, with leading dots if it is relative
    names: list[str]  # those after `from module import`
    condition: int


@fact(Python, roles="main test example excluded")
def imports(source: Python) -> list[Import]:
    """The imports of modules that are not in the standard library of every Python version."""
    found = [(node, alias.name, list[str]()) for node in source.nodes(ast.Import) for alias in node.names]
    found_from = [
        (node, "." * node.level + (node.module or ""), [alias.name for alias in node.names])
        for node in source.nodes(ast.ImportFrom)
    ]
    return [
        Import(node.lineno, module, names, _get_import_condition(source, node))
        for node, module, names in (*found, *found_from)
        if module.partition(".")[0] not in STANDARD or module.partition(".")[0] in ADDED
    ]


def _get_import_condition(source: Python, node: ast.AST) -> int:
    condition = CONDITIONAL if getattr(node, "is_lazy", False) else UNCONDITIONAL
    for outer in source.iter_ancestors(node):
        if isinstance(outer, TRY_STATEMENTS):
            caught = [get_caught_names(handler) for handler in outer.handlers]
            if any(names & _IMPORT_ERRORS for names in caught):
                return OPTIONAL
        elif isinstance(outer, ast.With):
            if any(get_unqualified_name(item.context_expr) == "suppress" for item in outer.items):
                return OPTIONAL
            condition = CONDITIONAL
        elif isinstance(outer, ast.If):
            operands = (outer.test, *source.get_descendants(outer.test))
            names = {source.dotted(operand).rpartition(".")[2] for operand in operands}
            if names & _STATIC_CONDITIONS or isinstance(outer.test, ast.Constant):
                return OPTIONAL
            condition = CONDITIONAL
        elif isinstance(outer, (*FUNCTIONS, ast.Match)):
            condition = CONDITIONAL
    return condition


@fact(Source, roles="main test example")
def referenced_names(source: Source) -> str:
    """The lower-case words, separated by spaces, by which a file may load or run a distribution."""
    if is_manifest(source):
        text = " ".join(match[1] for _, match in source.matches(r"^\[+tool\.([\w-]+)"))
    elif isinstance(source, Python):
        strings = [node for node in source.nodes(ast.Constant) if type(node.value) is str]
        values = {str(node.value)[:200] for node in strings if type(source.parent(node)) is not ast.Expr}
        text = " ".join(value.partition(" ")[0] for value in values)
    elif source.name.endswith(".ipynb"):
        text = " ".join(re.findall(r"(?m)^[ \t]*(?:import|from|!|%load_ext)(.*)", _get_notebook_code(source)))
    elif source.language in ("shell", "yaml", "toml", "ini") or re.search(r"(?i)file\b|\.(service|conf)$", source.name):
        text = re.sub(r"(?m)(^|\s)#.*", "", source.text)
    else:
        return ""
    words = set(re.findall(r"[a-z][\w-]+", text.lower()))
    return " ".join({name for word in words for name in (word.replace("-", "_"), word.partition("-")[0])})


def _get_notebook_code(source: Source) -> str:
    try:
        cells = json.loads(source.text)["cells"]
        return "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    except ValueError, LookupError, TypeError, RecursionError:
        return ""


@fact(Source, roles="main excluded")
def locked_dependencies(source: Source) -> dict[str, list[str]]:
    """The requirements of each package in a lock file of uv or Poetry."""
    if source.name not in ("uv.lock", "poetry.lock"):
        return {}
    graph = {}
    for package in source.text.split('[[package]]\nname = "')[1:]:
        uv_section = re.split(r"\[package\.(?:dev-dependencies|metadata)", package)[0]
        poetry_section = package.partition("[package.dependencies]\n")[2].partition("\n\n")[0]
        names = re.findall(r'\{ name = "([\w.-]+)"', uv_section) + re.findall(r'(?m)^"?([\w.-]+)"? =', poetry_section)
        graph[canonical(package.partition('"')[0])] = [canonical(name) for name in names]
    return graph
