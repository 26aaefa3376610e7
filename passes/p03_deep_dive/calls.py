"""Calls and operations that do not fit the signature or the type that they are applied to."""

import re

from pytest_upkeep.analysis.index import TypeDiagnostic
from pytest_upkeep.analysis.project.classes import ClassHierarchy
from pytest_upkeep.analysis.project.missing_members import CONCRETE_CLASSES
from pytest_upkeep.analysis.project.type_diagnostics import COROUTINE_TYPE, find_diagnostics, mask_message
from pytest_upkeep.analysis.python.indirect_calls import list_lookup_call_lines
from pytest_upkeep.api import Category, Hit, Hits, Index

from .definition import PASS

_ARGUMENT_CODES = (
    "ty:missing-argument ty:unknown-argument ty:too-many-positional-arguments ty:parameter-already-assigned "
    "ty:positional-only-parameter-as-kwarg"
)
_TYPE_CODES = (
    "ty:invalid-argument-type ty:unsupported-operator ty:not-callable ty:not-iterable ty:not-subscriptable "
    "ty:index-out-of-bounds ty:invalid-await ty:invalid-context-manager ty:invalid-raise ty:invalid-exception-caught "
    "ty:abstract-class-instantiation ty:missing-union-attribute ty:zero-stepsize-in-slice"
)
_CALLEE = re.compile(r"(?:of|to) (?:function |bound method |class )?`(?:(\w+)\.)?(\w+)`(?::|$)")
_CONSTRUCTORS = ("__init__", "__new__")
# ty infers these types from the assignments that it sees, which may not be all of them.
_INCOMPLETE_TYPE = re.compile(r"\b(?:Unknown|Divergent|Any)\b|[@&~]|`(?:object|type)`|`None`(?! in union)")
# Distinctions that have no effect at run time: literal types, variance, protocols, and the optional streams of `Popen`.
_STATIC_DISTINCTION = re.compile(
    r"LiteralString|Expected `(?:Literal|type)\[|Expected `\w+\[.*found `\w+\[|`IO\[|may not be|upper bound|`bytearray`"
    r"|^Method `__getitem__`|^Attribute `\w+` is not defined on (?!`None` in)"
)


@PASS.rule(
    Index,
    name="wrong-arguments",
    severity="high",
    cwe=628,
    uses=_ARGUMENT_CODES,
    aliases="unexpected-keyword-arg no-value-for-parameter too-many-function-args E1120 E1121 E1123",
    why="The call does not fit the function's parameters, and raises TypeError.",
    remedy="Make the call match the definition.",
    bad="def send(text, retries=1):\n    pass\n\nsend('hi', retry=2)\n",
    good="def send(text, retries=1):\n    pass\n\nsend('hi', retries=2)\n",
)
def check_wrong_arguments(index: Index) -> Hits:
    """A call omits a required argument, repeats one, or passes one that the callee does not accept.

    The callee is in the standard library, or is first-party and has no decorator or metaclass that may change its
    signature. It is a hardening finding if a subclass overrides the method, or if the callee is only a declared type.
    A class that comes from a lookup is exempt if a subclass of its declared type has another constructor.
    """
    hierarchy = index.compute_once(ClassHierarchy)
    for path, diagnostic in find_diagnostics(index, _ARGUMENT_CODES, "TypeError"):
        is_lookup = diagnostic.line in (index.get_fact(path, list_lookup_call_lines) or ())
        if category := _classify_call(hierarchy, diagnostic, is_lookup=is_lookup):
            yield Hit(diagnostic.line, mask_message(diagnostic.message), path, category=category)


def _classify_call(hierarchy: ClassHierarchy, diagnostic: TypeDiagnostic, *, is_lookup: bool) -> Category | None:
    """Return the class of the finding, or None if the callee's signature at run time may differ from ty's."""
    callee = _CALLEE.search(diagnostic.message)
    if not callee:
        return None
    class_name, function_name = callee[1] or "", callee[2]
    if hierarchy.is_decorated(diagnostic.definition_path, function_name):
        return None
    family = hierarchy.get_family(diagnostic.definition_path, class_name) if class_name else None
    is_standard = diagnostic.definition_path.startswith("stdlib/")
    if family and function_name in _CONSTRUCTORS:
        if is_lookup and hierarchy.is_overridden(class_name, function_name):
            return None  # the lookup may return a subclass of the declared class
        has_factory = function_name == "__init__" and "__new__" in family.members
        return (
            None if class_name == "object" or family.is_decorated or family.has_metaclass or has_factory else "defect"
        )
    if family and is_standard and class_name not in CONCRETE_CLASSES:
        return None if family.has_descendants or class_name == "object" else "hardening"
    is_located = diagnostic.code != "parameter-already-assigned"  # for that code, ty never gives the definition
    is_only_declared = is_located and not is_standard and not diagnostic.definition_path.endswith(".py")
    is_replaced = function_name in hierarchy.external_attributes and not is_standard
    is_overridden = family and hierarchy.is_overridden(class_name, function_name)
    if not (is_only_declared or is_replaced or is_overridden):
        return "defect"
    is_called_on_class = family and "bound method" not in diagnostic.message  # the receiver may be an instance
    return None if is_called_on_class else "hardening"


@PASS.rule(
    Index,
    name="type-error",
    category="hardening",
    roles="main example",
    cwe=704,
    uses=_TYPE_CODES,
    aliases="not-callable not-an-iterable unsubscriptable-object E1102 E1133 E1136",
    why="The operation fails for a value of the declared or inferred type, or the annotation is wrong.",
    remedy="Convert or check the value first, or correct the annotation.",
    bad="def describe(count: int):\n    return 'Rows: ' + count\n",
    good="def describe(count: int):\n    return 'Rows: ' + str(count)\n",
)
def check_type_error(index: Index) -> Hits:
    """ty rejects an argument, operator, call, subscript, iteration, `await`, `with` or `raise` of fully known types."""
    for path, diagnostic in find_diagnostics(index, _TYPE_CODES, "TypeError"):
        if diagnostic.code != "invalid-argument-type" and COROUTINE_TYPE.search(diagnostic.message):
            continue  # `p18/never-awaited` reports it
        if not _INCOMPLETE_TYPE.search(diagnostic.message) and not _STATIC_DISTINCTION.search(diagnostic.message):
            message = mask_message(diagnostic.message)
            yield Hit(diagnostic.line, message, path, key=diagnostic.code)
