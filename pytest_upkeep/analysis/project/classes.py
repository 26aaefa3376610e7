"""The attributes that the repository's classes have at run time, which may be more than ty can infer."""

import ast
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from ...sources.python import DEFINITIONS, Python, get_string_value
from ..index import Index, fact
from ..python.ast_helpers import get_namespaces, get_unqualified_name

_EMPTY_BASES = {"object", "abc.ABC", "typing.Generic", "typing.Protocol"}
_PLAIN_DECORATORS = {
    *("abstractmethod", "asynccontextmanager", "cache", "classmethod", "contextmanager", "dataclass", "final"),
    *("lru_cache", "overload", "override", "runtime_checkable", "staticmethod", "total_ordering", "unique"),
}
_DYNAMIC_MEMBERS = {"__getattr__", "__getattribute__"}
_METACLASSES = {"type", "abc.ABCMeta", "enum.EnumMeta", "enum.EnumType"}
_COPYING_METHODS = {"__copy__", "__deepcopy__", "__eq__", "__getstate__", "__repr__", "__setattr__", "__setstate__"}
_INTROSPECTION = {"dir", "getattr", "getmembers"}
_INSTANCE_NAMES = ("self", "cls")


class ClassSummary(NamedTuple):
    path: str
    name: str
    first_line: int
    last_line: int
    bases: tuple[str, ...]
    metaclasses: tuple[str, ...]
    members: frozenset[str]  # bound in its body, or assigned on `self` or `cls`
    is_dynamic: bool  # whether it may have members that its code does not name
    is_decorated: bool  # whether a decorator may change it


class Definitions(NamedTuple):
    classes: list[ClassSummary]
    external_attributes: set[str]  # assigned on, or probed in, objects other than `self`
    decorated_functions: set[str]  # whose signature a decorator may change
    called_names: set[str]  # those that may be classes
    extended_names: set[str]  # classes that a function gives computed attributes, with `setattr` or `type`


@fact(Python)
def summarize_definitions(source: Python) -> Definitions:
    members: dict[ast.AST | None, set[str]] = defaultdict(set)  # by class; None for other objects
    dynamic_classes = set()
    extending_calls = [call for call in source.calls("type") if len(call.args) == 3]
    for node in source.nodes(ast.Attribute):
        if type(node.ctx) is ast.Store:
            members[_get_owner(source, node.value)].add(node.attr)
        if node.attr == "__dict__" and not _is_only_read(source, node) and _may_add_members(source, node):
            dynamic_classes.add(_get_owner(source, node.value))
    for call in source.find_calls_by_name("setattr", "__setattr__", "hasattr", "getattr", "vars"):
        names = [name for name in map(get_string_value, call.args[:2]) if name]
        function_name = get_unqualified_name(call)
        if names and (function_name != "getattr" or len(call.args) > 2):
            members[None].update(names)
        elif call.args and function_name in ("setattr", "__setattr__", "vars") and _may_add_members(source, call):
            owner = _get_owner(source, call.args[0])
            dynamic_classes.add(owner)
            if not owner and function_name == "setattr":
                extending_calls.append(call)
    members[None].update(_list_embedded_methods(source))
    classes = [
        _summarize_class(source, node, members[node], is_dynamic=node in dynamic_classes)
        for node in source.nodes(ast.ClassDef)
    ]
    global_names = {*statement.names for statement in source.nodes(ast.Global)}
    extending_functions = set(filter(None, map(source.get_enclosing_function, extending_calls)))
    extended_names = {name.id for node in extending_functions for name in source.find_descendants(node, ast.Name)}
    return Definitions(
        classes=classes,
        external_attributes=members[None] | global_names,
        decorated_functions=_list_decorated_functions(source),
        called_names=set(filter(_may_be_class, source.called_names)),
        extended_names=set(filter(_may_be_class, extended_names)),
    )


def _list_embedded_methods(source: Python) -> set[str]:
    """Return the methods that a test defines in string literals, as the code of a plugin that it loads."""
    if source.role != "test":
        return set()
    names = {match[1] for _, match in source.matches(r"def (\w+)\(self\b")}
    return names - {function.name for function in source.functions}


def _may_be_class(name: str) -> bool:
    return name.lstrip("_")[:1].isupper()


def _list_decorated_functions(source: Python) -> set[str]:
    """Return the functions that have an unknown decorator, also in the form `name = decorator(name)`."""
    decorated = {function.name for function in source.functions if _has_unknown_decorator(function.decorator_list)}
    for node in get_namespaces(source):
        for statement in node.body:
            match statement:
                case ast.Assign(targets=[ast.Name(name)], value=ast.Call(args=[ast.Name(argument), *_])):
                    decorated |= {name} & {argument}
    return decorated


def _get_owner(source: Python, node: ast.expr) -> ast.ClassDef | None:
    """Return the class of `node` if it is `self` or `cls`."""
    if type(node) is not ast.Name or node.id not in _INSTANCE_NAMES:
        return None
    return next((outer for outer in source.iter_ancestors(node) if type(outer) is ast.ClassDef), None)


def _is_only_read(source: Python, node: ast.Attribute) -> bool:
    parent = source.parent(node)
    return type(parent) is ast.Compare or get_unqualified_name(parent) in ("copy", "get", "items", "keys", "values")


def _may_add_members(source: Python, node: ast.AST) -> bool:
    """Return False if the dynamic assignment `node` only copies, restores or wraps members that already exist."""
    function = source.get_enclosing_function(node)
    if function and function.name == "__init_subclass__":
        return _INTROSPECTION.isdisjoint(map(get_unqualified_name, source.find_descendants(function, ast.Call)))
    return not function or function.name not in _COPYING_METHODS


def _has_unknown_decorator(decorators: list[ast.expr]) -> bool:
    return any(get_unqualified_name(decorator) not in _PLAIN_DECORATORS for decorator in decorators)


def _summarize_class(source: Python, node: ast.ClassDef, assigned: set[str], *, is_dynamic: bool) -> ClassSummary:
    members = set(assigned)
    for statement in node.body:
        if isinstance(statement, DEFINITIONS):
            members.add(statement.name)
            continue
        for child in source.get_descendants(statement):
            if isinstance(child, DEFINITIONS):
                members.add(child.name)
            elif type(child) is ast.Name and type(child.ctx) is ast.Store:
                members.add(child.id)
        if type(statement) is ast.Assign and get_unqualified_name(statement.targets[0]) == "__slots__":
            members.update(filter(None, map(get_string_value, source.get_descendants(statement))))
    base_nodes = [base.value if type(base) is ast.Subscript else base for base in node.bases]
    metaclasses = [keyword.value for keyword in node.keywords if keyword.arg == "metaclass"]
    bases = [_get_class_name(source, base) for base in base_nodes]
    is_metaclass = not _METACLASSES.isdisjoint(bases)
    if is_metaclass:  # it may also write to the namespace of the new class
        subscripts = source.find_descendants(node, ast.Subscript)
        is_dynamic = is_dynamic or any(type(subscript.ctx) is ast.Store for subscript in subscripts)
    return ClassSummary(
        path=source.path,
        name=node.name,
        first_line=node.lineno,
        last_line=node.end_lineno or node.lineno,
        bases=tuple(bases),
        metaclasses=tuple(_get_class_name(source, metaclass) for metaclass in metaclasses),
        members=frozenset(members),
        is_dynamic=(is_dynamic and ("__slots__" not in members or "__dict__" in members))
        or not _DYNAMIC_MEMBERS.isdisjoint(members),
        is_decorated=_has_unknown_decorator(node.decorator_list),
    )


def _get_class_name(source: Python, node: ast.expr) -> str:
    """Return the qualified name of a standard class, and the unqualified name of any other."""
    name = source.dotted(node)
    return name if name.partition(".")[0] in sys.stdlib_module_names else name.rpartition(".")[2]


class Family(NamedTuple):
    """What a class's ancestors, its descendants and their other bases imply about its instances."""

    names: set[str]  # of all those classes
    members: set[str]  # of all those classes
    dynamic_names: frozenset[str]  # of the class and its ancestors, those that may have members that no code names
    is_decorated: bool
    has_metaclass: bool
    is_metaclass: bool
    is_mixin: bool  # whether it has no constructor and no base from outside the repository, and only tests call it
    has_external_mixin: bool  # whether a descendant adds a base from outside the repository
    has_descendants: bool
    external_bases: set[str]


class ClassHierarchy:
    """Relates classes by name. A base is the class of that name in the same file, or else all of its namesakes.

    Use it through `index.compute_once`.
    """

    def __init__(self, index: Index) -> None:
        self._definitions = index.facts(summarize_definitions)
        self._classes: dict[str, list[ClassSummary]] = defaultdict(list)
        self._children: dict[str, list[ClassSummary]] = defaultdict(list)
        self._families: dict[tuple[str, str], Family] = {}
        self._test_paths = {path for path in self._definitions if index.get_role(path) == "test"}
        # A test may instantiate a mixin alone, so its calls do not show that a class is complete.
        self._called_names = {
            *self._definitions[path].called_names for path in self._definitions.keys() - self._test_paths
        }
        self._extended_names = {*definitions.extended_names for definitions in self._definitions.values()}
        self._resolve_class = cache(self._find_classes)
        self.external_attributes: dict[str, list[str]] = defaultdict(list)  # the paths that assign or probe each
        self.all_members: set[str] = set()
        for path, definitions in self._definitions.items():
            for name in definitions.external_attributes:
                self.external_attributes[name].append(path)
            for summary in definitions.classes:
                self._classes[summary.name].append(summary)
                self.all_members |= summary.members
                for base in summary.bases:
                    self._children[base.rpartition(".")[2]].append(summary)

    def is_first_party(self, class_name: str) -> bool:
        return class_name in self._classes

    def is_decorated(self, path: str, function_name: str) -> bool:
        return path in self._definitions and function_name in self._definitions[path].decorated_functions

    def is_overridden(self, class_name: str, member: str) -> bool:
        descendants = _compute_closure(self._children.get(class_name, ()), self._list_children)
        return any(member in summary.members for summary in descendants)

    def find_enclosing_classes(self, path: str, line: int) -> list[str]:
        """Return the names of the classes around `line`, outermost first."""
        classes = self._definitions[path].classes if path in self._definitions else []
        return [summary.name for summary in classes if summary.first_line <= line <= summary.last_line]

    def get_family(self, path: str, class_name: str) -> Family:
        """Return the family of the class that is called `class_name` in the file `path`."""
        is_local = any(summary.path == path for summary in self._resolve_class(path, class_name))
        key = (path if is_local else "", class_name)
        if key not in self._families:
            self._families[key] = self._compute_family(*key)
        return self._families[key]

    def _compute_family(self, path: str, class_name: str) -> Family:
        ancestors = _compute_closure(self._resolve_class(path, class_name), self._list_bases)
        lineage = _compute_closure(ancestors, self._list_parents)  # with the metaclasses
        descendants = _compute_closure(self._children.get(class_name, ()), self._list_children)
        relatives = _compute_closure(descendants, self._list_parents) | lineage
        external_bases = self._list_external_bases(ancestors)
        has_constructor = any("__init__" in summary.members for summary in ancestors)
        return Family(
            names={summary.name for summary in relatives},
            members={*summary.members for summary in relatives},
            dynamic_names=frozenset(
                summary.name for summary in lineage if summary.is_dynamic or summary.name in self._extended_names
            ),
            is_decorated=any(summary.is_decorated for summary in lineage),
            has_metaclass=any(set(summary.metaclasses) - _METACLASSES for summary in lineage),
            is_metaclass=not _METACLASSES.isdisjoint(external_bases),
            is_mixin=not (has_constructor or external_bases or class_name in self._called_names),
            has_external_mixin=bool(self._list_external_bases(relatives) - external_bases - _METACLASSES),
            has_descendants=bool(descendants),
            external_bases=external_bases,
        )

    def _find_classes(self, path: str, name: str, subclass_name: str = "") -> list[ClassSummary]:
        """Return the classes that `name` may stand for in `path`."""
        namesakes = self._classes.get(name, [])
        local_classes = [summary for summary in namesakes if summary.path == path and name != subclass_name]
        others = [summary for summary in namesakes if summary.path != path]
        return local_classes or others

    def _list_bases(self, summary: ClassSummary) -> list[ClassSummary]:
        return [*self._resolve_class(summary.path, name, summary.name) for name in summary.bases]

    def _list_parents(self, summary: ClassSummary) -> list[ClassSummary]:
        """Return the bases and the metaclass of `summary`."""
        return [
            *self._resolve_class(summary.path, name, summary.name) for name in (*summary.bases, *summary.metaclasses)
        ]

    def _list_children(self, summary: ClassSummary) -> list[ClassSummary]:
        return self._children.get(summary.name, [])

    def _list_external_bases(self, summaries: Iterable[ClassSummary]) -> set[str]:
        """Return the bases from outside the repository, except those that add no member."""
        bases = {base for summary in summaries for base in summary.bases if self._is_external_base(summary, base)}
        return bases - _EMPTY_BASES

    def _is_external_base(self, summary: ClassSummary, base: str) -> bool:
        """Return whether `base` is from outside the repository. Main code does not inherit from a test's fake."""
        if base not in self._classes or base == summary.name:
            return True
        is_test = summary.path in self._test_paths
        return not is_test and all(namesake.path in self._test_paths for namesake in self._classes[base])


def _compute_closure[T](items: Iterable[T], get_neighbors: Callable[[T], Iterable[T]]) -> set[T]:
    visited = set(items)
    pending = list(visited)
    while pending:
        new_items = set(get_neighbors(pending.pop())) - visited
        visited |= new_items
        pending += new_items
    return visited
