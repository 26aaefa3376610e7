"""Names that are not bound when they are read, and classes that break a protocol."""

import ast
import re
from typing import NamedTuple

from pytest_upkeep.analysis.index import fact
from pytest_upkeep.analysis.project.missing_members import has_dynamic_globals
from pytest_upkeep.analysis.project.type_diagnostics import find_diagnostics, get_expected_lines
from pytest_upkeep.analysis.python.ast_helpers import get_unqualified_name, is_conditional
from pytest_upkeep.analysis.python.control_flow import block_contains
from pytest_upkeep.analysis.python.unbound_reads import POSSIBLY_UNBOUND, UNBOUND_AFTER_HANDLER
from pytest_upkeep.api import Hit, Hits, Index, Python
from pytest_upkeep.sources.python import get_string_value

from .definition import PASS, is_product_code

_UNDEFINED_CODES = "F821 F822 F823"
_PYTHON_2_BUILTINS = {
    *("basestring", "buffer", "execfile", "file", "long", "raw_input", "reload", "unichr", "unicode", "xrange")
}
_HOST_GLOBALS = {"__IPYTHON__", "display", "get_ipython", "reveal_type", "WindowsError"}
# The globals that a host program gives to the files that it runs, by a pattern for their path or first line.
_GLOBALS_BY_HOST = {
    r"^# Databricks notebook source": "dbutils displayHTML getArgument sc spark sql sqlContext table udf",
    r"(?:jupyter|ipython|nbconvert|traitlets|voila)[^\n]*config[^\n/]*\.py$": "c get_config load_subconfig",
    r"(?:^|/)conf\.py$": "tags",
}
_HOST_OBJECTS = {"dbutils", "snakemake", "spark"}  # supplied to scripts that nothing else identifies
_BUILTINS_MODULES = ("builtins", "__builtin__", "__builtins__", "six.moves.builtins")
_PROTOCOL_CODES = "PLE0237 PLE0241 PLE0302 PLE0303 PLE0304 PLE0305 PLE0307 PLE0309 PLE0604 PLW0245"


class UndefinedName(NamedTuple):
    line: int
    name: str
    message: str
    is_certain: bool


@fact(Python)
def list_injected_builtins(source: Python) -> list[str]:
    """Return the names that the file adds to `builtins`."""
    if source.name == "__builtins__.pyi":  # where type checkers look for them
        return [get_unqualified_name(declaration.target) for declaration in source.nodes(ast.AnnAssign)]
    names = []
    for call in source.find_calls_by_name("install") if source.has("gettext", "ranslation") else ():
        names += ["_", *filter(None, map(get_string_value, source.get_descendants(call)))]
    if not source.has("builtin"):
        return names
    for node in (*source.nodes(ast.Name), *source.nodes(ast.Attribute)):
        if source.dotted(node).removesuffix(".__dict__") not in _BUILTINS_MODULES:
            continue
        match source.parent(node):
            case (
                ast.Attribute(ctx=ast.Store(), attr=name)
                | ast.Subscript(ctx=ast.Store(), slice=ast.Constant(str(name)))
            ):
                names.append(name)
            case ast.Call(args=[_, ast.Constant(str(name)), _]) as call if get_unqualified_name(call) == "setattr":
                names.append(name)
    return names


@fact(Python)
def list_undefined_names(source: Python) -> list[UndefinedName]:
    """Return ruff's undefined names, without those that a host program or Python 2 supplies."""
    hits = source.reported(*_UNDEFINED_CODES.split())
    if not hits or source.name.endswith(".pyi"):
        return []
    header = f"{source.path}\n{source.lines[0]}"
    supplied = {
        *names.split() for pattern, names in _GLOBALS_BY_HOST.items() if re.search(pattern, header, re.MULTILINE)
    }
    supplied |= _HOST_GLOBALS | {*statement.names for statement in source.nodes(ast.Nonlocal)}
    nodes = {(node.lineno, node.id): node for node in source.nodes(ast.Name)}
    deletion_lines = {node.id: node.lineno for node in source.nodes(ast.Name) if type(node.ctx) is ast.Del}
    undefined_names = []
    for hit in hits:
        name = hit.message.split("`")[1]
        node = nodes.get((hit.line, name))  # None in a quoted annotation or in `__all__`
        newer_version = re.search(r'requires-python = ">= (3\.\d+)"', hit.message)
        is_version_specific = newer_version or name in _PYTHON_2_BUILTINS
        if name in supplied or (source.secrets and "XXXX" in name):
            continue
        if node and deletion_lines.get(name, 0) > hit.line and not _is_in_function_body(source, node):
            continue  # an annotation, which ruff evaluates after a later `del`
        if node and is_version_specific and is_conditional(source, node):
            continue
        if node and name in _HOST_OBJECTS and isinstance(source.parent(node), ast.Attribute):
            continue
        message = hit.message
        if newer_version:
            message = f"`{name}` needs Python {newer_version[1]}; requires-python accepts 3.{source.minimum_minor}"
        is_certain = node is not None and _is_certainly_undefined(source, node)
        undefined_names.append(
            UndefinedName(hit.line, name, message, is_certain and (not newer_version or is_product_code(source)))
        )
    return undefined_names


def _is_in_function_body(source: Python, node: ast.Name) -> bool:
    function = source.get_enclosing_function(node)
    return function is not None and block_contains(function.body, node)


def _is_certainly_undefined(source: Python, node: ast.Name) -> bool:
    """Return False if the file may be a fragment, a template or a configuration file that is run with given globals."""
    has_other_globals = has_dynamic_globals.extract(source) or source.calls("globals")
    if has_other_globals or source.role == "example" or "templates/" in source.path:
        return False
    if source.get_enclosing_function(node):
        return source.role != "test" or is_conditional(source, node)  # otherwise the test would always fail
    return "conf" not in source.name


@PASS.rule(
    Index,
    name="undefined-name",
    severity="high",
    uses=_UNDEFINED_CODES,
    aliases="undefined-variable E0602",
    why="The line raises NameError when it runs.",
    remedy="Import or define the name, or correct its spelling.",
    bad="def area(radius):\n    return math.pi * radius**2\n",
    good="import math\n\ndef area(radius):\n    return math.pi * radius**2\n",
)
def check_undefined_name(index: Index) -> Hits:
    """A name is bound in no enclosing scope, and neither the repository nor a known host program injects it.

    It is a hardening finding in a quoted annotation, and in a file that may be run with other globals.
    """
    injected_names = {*names for names in index.facts(list_injected_builtins).values()}
    for path, undefined_names in index.facts(list_undefined_names).items():
        expected_lines = get_expected_lines(index, path, "NameError")
        for line, name, message, is_certain in undefined_names:
            if name not in injected_names and line not in expected_lines:
                yield Hit(line, message, path, category=None if is_certain and name != "_" else "hardening")


@PASS.rule(
    Index,
    name="possibly-unbound",
    roles="main example",
    cwe=457,
    uses=f"ty:{POSSIBLY_UNBOUND}",
    aliases="possibly-used-before-assignment used-before-assignment E0601 E0606",
    why="One path reaches the read without passing an assignment, and raises UnboundLocalError.",
    remedy="Assign the variable on every path, or leave the function on the path that does not.",
    bad="def load():\n    try:\n        text = read()\n    except OSError:\n        pass\n    return text\n",
    good="def load():\n    try:\n        text = read()\n    except OSError:\n        text = ''\n    return text\n",
)
def check_possibly_unbound(index: Index) -> Hits:
    """A local variable is assigned in only some branches, and is then read unconditionally.

    It is a defect if an exception handler continues to the read, and otherwise a hardening finding.
    """
    for path, diagnostic in find_diagnostics(index, f"{POSSIBLY_UNBOUND} {UNBOUND_AFTER_HANDLER}", "NameError"):
        name = diagnostic.message.split("`")[1]
        if diagnostic.code == UNBOUND_AFTER_HANDLER:
            yield Hit(diagnostic.line, f"`{name}` is unbound after a handled exception", path)
        else:
            yield Hit(
                diagnostic.line, f"`{name}` is not assigned on every path to this line", path, category="hardening"
            )


@PASS.rule(
    Python,
    name="broken-class",
    uses=_PROTOCOL_CODES,
    roles="main example",
    why="The definition breaks a protocol that Python relies on, and fails when it is used.",
    remedy="Give it the parameters and the result that the protocol requires.",
    bad="class Lock:\n    def __exit__(self):\n        pass\n",
    good="class Lock:\n    def __exit__(self, *details):\n        pass\n",
)
def check_broken_class(source: Python) -> Hits:
    """A special method has the wrong parameters or result, a base is repeated, or `__slots__` or `super` is misused.

    zope interfaces, whose methods have no `self`, are exempt.
    """
    for hit in source.reported(*_PROTOCOL_CODES.split()):
        classes = [node for node in source.nodes(ast.ClassDef) if node.lineno <= hit.line <= (node.end_lineno or 0)]
        if not any(get_unqualified_name(base) == "Interface" for node in classes for base in node.bases):
            yield hit
