"""The top-level names and signatures of the repository's modules, for comparison with its documentation."""

import ast
from typing import NamedTuple

from ...sources.python import FUNCTIONS, Python
from ..index import Index, fact
from ..project import modules
from ..python.ast_helpers import get_parameter_names

MAX_REEXPORT_DEPTH = 5


class ModuleApi(NamedTuple):
    classes: list[str]
    parameters: dict[str, list[str]]  # by callable, if it accepts no other keyword
    imports: dict[str, str]  # qualified names, with leading dots if relative


@fact(Python, roles="main")
def module_api(source: Python) -> ModuleApi:
    parameters = {}
    for node in source.tree.body:
        if not isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            continue
        function = _find_constructor(node) if isinstance(node, ast.ClassDef) else node
        if function and not (node.decorator_list or function.decorator_list or function.args.kwarg):
            parameters[node.name] = get_parameter_names(function)
    return ModuleApi([node.name for node in source.nodes(ast.ClassDef)], parameters, source.imports)


def _find_constructor(node: ast.ClassDef) -> ast.FunctionDef | None:
    methods = {member.name: member for member in node.body if isinstance(member, ast.FunctionDef)}
    return None if node.keywords or "__new__" in methods else methods.get("__init__")


def find_parameters(index: Index, qualified_name: str) -> list[str] | None:
    """Return the parameter names of a first-party function or class, following re-exports; None if they are unknown."""
    for _ in range(MAX_REEXPORT_DEPTH):
        module, attributes = modules.locate(index, qualified_name)
        paths = index.compute_once(modules.modules).get(module, [])
        api = index.get_fact(paths[0], module_api) if len(paths) == len(attributes) == 1 else None
        if not api:
            return None
        if attributes[0] not in api.imports:
            return api.parameters.get(attributes[0])
        origin = api.imports[attributes[0]]
        qualified_name = origin.lstrip(".")
        if level := len(origin) - len(qualified_name):
            module_parts = module.split(".") + ["__init__"] * paths[0].endswith("__init__.py")
            qualified_name = ".".join([*module_parts[:-level], qualified_name])
    return None
