"""Finding the facts that a set of rules can read."""

import gc
import sys
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any

from ..analysis.index import Fact

# These define no fact, and a module's loader leads through pytest to every object of the test session.
_OPAQUE_PACKAGES = sys.stdlib_module_names | {"_pytest", "pluggy", "pytest"}


def discover_facts(roots: Iterable[object]) -> dict[str, Fact[Any]]:
    """Return each fact that is reachable from the objects in `roots`, sorted by name.

    A rule reaches a fact through references: its module's globals, a closure, an imported module, function or class, or
    a container. The search follows all of those, except into the standard library, pytest and unresolved lazy imports.
    """
    facts = {}
    pending = list(roots)
    visited: dict[int, object] = {}  # holds the objects, so that no id is reused
    while pending:
        value = pending.pop()
        if id(value) in visited or _is_opaque(value):
            continue
        visited[id(value)] = value
        if type(value) is Fact:
            facts[value.name] = value
        pending += filter(gc.is_tracked, gc.get_referents(value))  # an untracked object contains no fact
    return dict(sorted(facts.items()))


def _is_opaque(value: Any) -> bool:
    """Return whether `value` is a module, function or class in `_OPAQUE_PACKAGES`, or an instance from pytest."""
    value_type = type(value)  # `isinstance` would call into proxy objects
    if issubclass(value_type, ModuleType):
        module_name = vars(value).get("__name__")
    elif issubclass(value_type, type | FunctionType):
        module_name = getattr(value, "__module__", "")
    else:
        return str(value_type.__module__).startswith("_pytest.")
    return str(module_name).partition(".")[0] in _OPAQUE_PACKAGES
