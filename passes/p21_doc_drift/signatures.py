"""Docstring entries that contradict the signature or the body of their function."""

import ast
import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from pytest_upkeep.analysis.docs.docstrings import Docstring, find_contradicted_default, parse_docstrings
from pytest_upkeep.analysis.python.ast_helpers import (
    find_duplicates,
    get_parameter_names,
    get_unqualified_name,
    is_docstring,
)
from pytest_upkeep.api import Hit, Hits, Python, suggest_close_match
from pytest_upkeep.sources.python import FUNCTIONS, Function, get_string_value

from .definition import PASS

MAX_COMPARED_PARAMETERS = 50
MIN_NAME_SIMILARITY = 0.85

_TRANSPARENT_DECORATORS = frozenset(
    {"staticmethod", "classmethod", "abstractmethod", "contextmanager", "cache", "lru_cache", "override", "final"}
)
_BUILTIN_TYPES = frozenset({"str", "int", "bool", "list", "dict", "tuple", "set", "bytes"})
_NO_RESULT = r"(?i)\b(none|nothing|no|not|never|void|null|n/a|noreturn|coroutine|when)\b|^\W*$"


def _iter_documented_functions(source: Python) -> Iterator[tuple[Docstring, Function]]:
    """Yield each docstring with the function that it describes, which for a class is its constructor."""
    for docstring in parse_docstrings(source):
        if not isinstance(docstring.node, ast.ClassDef):
            yield docstring, docstring.node
            continue
        methods = {node.name: node for node in docstring.node.body if isinstance(node, FUNCTIONS)}
        if "__init__" in methods and "__call__" not in methods:
            yield docstring, methods["__init__"]


def _get_named_parameters(source: Python, function: Function) -> list[str]:
    """Return the parameters that a caller passes, except `*args` and `**kwargs`."""
    arguments = function.args
    names = [parameter.arg for parameter in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)]
    is_static = "staticmethod" in map(get_unqualified_name, function.decorator_list)
    return names[1:] if isinstance(source.parent(function), ast.ClassDef) and not is_static else names


def _is_wrapped(function: Function) -> bool:
    """Return whether a decorator may change the signature or the result of `function`."""
    return not _TRANSPARENT_DECORATORS.issuperset(map(get_unqualified_name, function.decorator_list))


def _are_similar(first: str, second: str) -> bool:
    """Return whether one name has all the words of the other, or nearly the same letters."""
    first_words, second_words = set(first.lower().split("_")), set(second.lower().split("_"))
    is_subset = first_words <= second_words or second_words <= first_words
    return is_subset or SequenceMatcher(None, first.lower(), second.lower()).ratio() >= MIN_NAME_SIMILARITY


@PASS.rule(
    Python,
    name="unknown-parameter",
    aliases="DOC102 differing-param-doc differing-type-doc",
    why="A caller who follows the docstring passes an argument that the function rejects.",
    remedy="Rename the entry to match the signature, or remove it.",
    bad='def load(path):\n    """Read it.\n\n    :param filename: what to read\n    """\n',
    good='def load(path):\n    """Read it.\n\n    :param path: what to read\n    """\n',
)
def check_unknown_parameter(source: Python) -> Hits:
    """A docstring has an entry for a parameter that the signature lacks.

    If variadic parameters or a decorator could accept it, an undocumented parameter must have a similar name.
    It is a hardening finding if the name only lacks a trailing underscore or is swapped with its type, or if a class
    docstring describes an instance attribute or another method's parameter.
    """
    for docstring, function in _iter_documented_functions(source):
        entries = {entry.name: entry for entry in reversed(docstring.get_entries("parameter", "keyword", "type"))}
        known_names = {*get_parameter_names(function), *(entry.name for entry in docstring.get_entries("attribute"))}
        if isinstance(docstring.node, ast.ClassDef):
            known_names |= _get_class_level_names(docstring.node)
        unknown_names = [name for name in entries if known_names.isdisjoint((name.partition(".")[0], f"_{name}"))]
        if not unknown_names:
            continue
        described_names = {entry.name for entry in docstring.get_entries("parameter", "keyword")}
        parameters = _get_named_parameters(source, function)[:MAX_COMPARED_PARAMETERS]
        undocumented_names = [name for name in parameters if name not in described_names]
        if function.args.vararg or function.args.kwarg or _is_wrapped(function):
            strings = set(map(get_string_value, source.find_descendants(function, ast.Constant)))  # keys of `**kwargs`
            unknown_names = [
                name
                for name in unknown_names
                if name not in strings
                and entries[name].kind != "keyword"
                and "deprecated" not in entries[name].description.lower()
                and any(_are_similar(name, other) for other in undocumented_names)
            ]
        for name in unknown_names:
            hint = suggest_close_match(name, undocumented_names)
            message = f"The docstring of `{docstring.node.name}` describes `{name}`, which is not a parameter.{hint}"
            is_near_miss = f"{name}_" in parameters or entries[name].type_name in parameters
            is_harmless = is_near_miss or name in _get_member_names(source, docstring.node)
            yield Hit(entries[name].line, message, key=name, category="hardening" if is_harmless else None)


def _get_class_level_names(definition: ast.ClassDef) -> set[str]:
    """Return what a class docstring may list as parameters: bases, attributes and the parameters of creation hooks."""
    names = {get_unqualified_name(base.value if type(base) is ast.Subscript else base) for base in definition.bases}
    for node in definition.body:
        if isinstance(node, ast.Assign):
            names.add(get_unqualified_name(node.targets[0]))
        elif isinstance(node, ast.AnnAssign):
            names.add(get_unqualified_name(node.target))
        elif isinstance(node, FUNCTIONS) and node.name in ("__new__", "__init_subclass__"):
            names.update(get_parameter_names(node))
    return names


def _get_member_names(source: Python, definition: ast.AST) -> set[str]:
    """Return the attributes that a class assigns and the parameters of its methods; nothing for a function."""
    if not isinstance(definition, ast.ClassDef):
        return set()
    attributes = source.find_descendants(definition, ast.Attribute)
    assigned_names = {node.attr for node in attributes if type(node.ctx) is ast.Store}
    return assigned_names | {node.arg for node in source.find_descendants(definition, ast.arg)}


@PASS.rule(
    Python,
    name="missing-parameter",
    category="hardening",
    aliases="D417 missing-param-doc",
    why="A list of parameters appears complete, so callers do not learn of one that it omits.",
    remedy="Describe the parameter along with the others.",
    bad='def copy(old, new, force):\n    """Copy.\n\n    Args:\n        old: From.\n        new: To.\n    """\n',
    good='def copy(old, new, force):\n    """Copy `old` to `new`."""\n',
)
def check_missing_parameter(source: Python) -> Hits:
    """A docstring has entries for at least half of the public parameters, and does not mention another one."""
    for docstring, function in _iter_documented_functions(source):
        entries = docstring.get_entries("parameter", "keyword")
        described_names = {entry.name for entry in entries}
        if not entries or not described_names <= {*get_parameter_names(function), "args", "kwargs"}:
            continue  # a renamed parameter is reported as unknown
        text = f"{docstring.text} {ast.get_docstring(function, clean=False)}"
        mentioned_names = {*described_names, *re.findall(r"[`*'\"](\w+)", text), *re.findall(r"\b[^\W_]++_\w+", text)}
        parameters = [name for name in _get_named_parameters(source, function) if not name.startswith("_")]
        missing_names = [name for name in parameters if name not in mentioned_names]
        if not missing_names or 2 * len(missing_names) > len(parameters):
            continue
        preceding_names = parameters[: parameters.index(missing_names[0])]
        line = max((entry.line for entry in entries if entry.name in preceding_names), default=entries[0].line)
        for position, name in enumerate(missing_names):
            message = f"The docstring of `{docstring.node.name}` lists its parameters but not `{name}`"
            yield Hit(line, message, key=name if position else "")


@PASS.rule(
    Python,
    name="repeated-parameter",
    why="One of the entries is redundant, or describes another parameter.",
    remedy="Give each entry the name of the parameter that it describes.",
    bad='def move(old, new):\n    """Move.\n\n    :param old: from\n    :param old: to\n    """\n',
    good='def move(old, new):\n    """Move.\n\n    :param old: from\n    :type old: str\n    """\n',
)
def check_repeated_parameter(source: Python) -> Hits:
    """A docstring has two descriptions, or two types, for one parameter."""
    for docstring, function in _iter_documented_functions(source):
        entries = docstring.get_entries("parameter", "type")
        for entry, _ in find_duplicates(entries, lambda entry: (entry.kind, entry.name)):
            if entry.name in get_parameter_names(function):
                yield Hit(entry.line, f"The docstring of `{docstring.node.name}` describes `{entry.name}` twice")


@PASS.rule(
    Python,
    name="wrong-default",
    why="A caller omits the argument because of the documented default, and gets another value.",
    remedy="State the default that the signature has, or leave it to the signature.",
    bad='def wait(tries=5):\n    """Wait.\n\n    :param tries: how often. Defaults to 3.\n    """\n',
    good='def wait(tries=None):\n    """Wait.\n\n    :param tries: how often. Defaults to 3.\n    """\n',
)
def check_wrong_default(source: Python) -> Hits:
    """A parameter's entry states a literal default that differs from the literal in the signature."""
    for docstring, function in _iter_documented_functions(source):
        arguments = function.args
        positional = zip(reversed(arguments.posonlyargs + arguments.args), reversed(arguments.defaults), strict=False)
        keyword_only = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
        defaults = {parameter.arg: default for parameter, default in (*positional, *keyword_only)}
        for entry in docstring.get_entries("parameter", "keyword"):
            default = defaults.get(entry.name)
            if type(default) is ast.Constant and (
                stated := find_contradicted_default(entry.description, default.value)
            ):
                message = f"`{entry.name}` is documented to default to {stated}, but defaults to {default.value!r}"
                yield Hit(entry.line, message)


@PASS.rule(
    Python,
    name="returns-nothing",
    category="hardening",
    aliases="DOC202 redundant-returns-doc",
    why="A caller who uses the documented result gets `None`.",
    remedy="Return the value, or remove the entry.",
    bad='def save(row):\n    """Save.\n\n    :returns: the new id\n    """\n    rows.append(row)\n',
    good='def save(row):\n    """Save.\n\n    :returns: the new id\n    """\n    raise NotImplementedError\n',
)
def check_returns_nothing(source: Python) -> Hits:
    """A docstring describes a result, but the function is not a stub and never returns or yields a value."""
    for docstring, function in _iter_documented_functions(source):
        entries = [entry for entry in docstring.get_entries("return", "return-type") if entry.description]
        if not entries or function.name == "__init__" or _is_wrapped(function):
            continue
        last_statement = function.body[-1]
        is_stub = is_docstring(last_statement) or type(last_statement) in (ast.Raise, ast.Pass, ast.Assert, ast.Return)
        has_result = any(
            type(node) in (ast.Yield, ast.YieldFrom) or (type(node) is ast.Return and node.value)
            for node in source.get_descendants(function)
        )
        if not is_stub and not has_result and not any(re.search(_NO_RESULT, entry.description) for entry in entries):
            yield Hit(entries[0].line, f"The docstring of `{function.name}` describes a result, but it returns nothing")


@PASS.rule(
    Python,
    name="wrong-type",
    why="The published documentation contradicts the annotation.",
    remedy="Correct the type in the docstring, or leave it to the annotation.",
    bad='def names() -> list[str]:\n    """Names.\n\n    :rtype: dict\n    """\n    return []\n',
    good='def names() -> list[str]:\n    """Names.\n\n    :rtype: list\n    """\n    return []\n',
)
def check_wrong_type(source: Python) -> Hits:
    """A docstring and an annotation name different builtin types for a parameter or the result.

    It is a hardening finding for `list` and `tuple`, or `int` and `bool`, which are mostly interchangeable.
    """
    for docstring, function in _iter_documented_functions(source):
        parameters = (*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs)
        annotations = {"": function.returns} | {parameter.arg: parameter.annotation for parameter in parameters}
        for entry in docstring.get_entries("parameter", "type", "return-type"):
            annotation = annotations.get(entry.name)
            actual = get_unqualified_name(annotation.value if type(annotation) is ast.Subscript else annotation).lower()
            stated = entry.type_name.strip("`")
            if stated != actual and {stated, actual} <= _BUILTIN_TYPES:
                subject = f"`{entry.name}`" if entry.name else f"The result of `{function.name}`"
                is_compatible = {stated, actual} in ({"list", "tuple"}, {"int", "bool"})
                message = f"{subject} is documented as {stated} but annotated as {actual}"
                yield Hit(entry.line, message, category="hardening" if is_compatible else None)
