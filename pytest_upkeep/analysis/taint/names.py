"""Qualified names for the functions and classes that a file defines or calls."""

import ast
import sys

from ...sources.python import DEFINITIONS, Python
from ..python.ast_helpers import get_dotted_name, get_unqualified_name
from ..python.dataflow import find_bindings
from .inputs import list_annotation_types
from .records import LOCAL_PREFIX

MAX_RESOLUTION_DEPTH = 12


def get_qualified_name(source: Python, definition: ast.AST) -> str:
    owners = [node.name for node in (definition, *source.iter_ancestors(definition)) if isinstance(node, DEFINITIONS)]
    return ".".join(reversed(owners))


def get_enclosing_class(source: Python, node: ast.AST) -> ast.ClassDef | None:
    return next((outer for outer in source.iter_ancestors(node) if isinstance(outer, ast.ClassDef)), None)


def resolve_definition(source: Python, node: ast.expr, depth: int = MAX_RESOLUTION_DEPTH) -> str:
    """Return the qualified name of what `node` refers to, where an instance stands for its class.

    The name is empty if it is not known or is in the standard library. A local name starts with `LOCAL_PREFIX`.
    """
    if not depth:
        return ""
    depth -= 1
    if isinstance(node, ast.Call):
        if get_unqualified_name(node) != "super":
            return resolve_definition(source, node.func, depth)
        owner = get_enclosing_class(source, node)
        return resolve_definition(source, owner.bases[0], depth) if owner and owner.bases else ""
    if isinstance(node, ast.Attribute):
        is_own_attribute = get_dotted_name(node.value) == "self"
        instance_class = _resolve_variable(source, node, depth) if is_own_attribute else ""
        owner_name = resolve_definition(source, node.value, depth)
        return instance_class or (f"{owner_name}.{node.attr}" if owner_name else "")
    if not isinstance(node, ast.Name):
        return ""
    if node.id in ("self", "cls"):
        owner = get_enclosing_class(source, node)
        return LOCAL_PREFIX + get_qualified_name(source, owner) if owner else ""
    if imported_name := source.imports.get(node.id):
        return "" if imported_name.partition(".")[0] in sys.stdlib_module_names else imported_name
    return _resolve_variable(source, node, depth)


def _resolve_variable(source: Python, node: ast.expr, depth: int) -> str:
    bindings = find_bindings(source, node)
    if not bindings:
        return ""
    target, kind, value = bindings[-1]
    if isinstance(target, DEFINITIONS):
        return LOCAL_PREFIX + get_qualified_name(source, target)
    if isinstance(target, ast.arg):
        value = next(iter(list_annotation_types(target.annotation)), None)
    return resolve_definition(source, value, depth) if value and kind != "element" else ""
