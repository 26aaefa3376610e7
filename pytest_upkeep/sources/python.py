"""A Python file: one parse and one walk, shared by every rule."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

from ..errors import NotCheckedError
from ..records import Target
from .base import TOO_DEEPLY_NESTED, Source, Symbol

Function = ast.FunctionDef | ast.AsyncFunctionDef
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
SYNTAX_ERROR = "invalid-syntax"  # ruff's code for it
_INLINE_REQUIREMENT = re.compile(r"^# requires-python *=(.*)", re.MULTILINE)  # PEP 723

_NON_NODE_FIELDS = {
    "ctx",
    "op",
    "ops",
    "id",
    "attr",
    "arg",
    "kind",
    "type_comment",
    "level",
    "module",
    "asname",
    "conversion",
}


class _ChildFields(dict[type, tuple[str, ...]]):
    """The names of the fields that can contain child nodes, by node type."""

    def __missing__(self, node_type: type[ast.AST]) -> tuple[str, ...]:
        fields = () if node_type is ast.Constant else node_type._fields
        self[node_type] = tuple(name for name in fields if name not in _NON_NODE_FIELDS)
        return self[node_type]


_CHILD_FIELDS = _ChildFields()


class _NodeIndex:
    """Every node in source order, by type, and with its parent and extent. Operators and contexts are left out."""

    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.order: list[Any] = []
        self.by_type: dict[type, list[Any]] = defaultdict(list)
        self.positions: dict[ast.AST, tuple[Any, int, int]] = {}  # the parent, and the descendants' slice of `order`
        self._index_node(tree, None)

    def _index_node(self, node: ast.AST, parent: ast.AST | None) -> None:
        order = self.order
        order.append(node)
        start = len(order)
        node_type = type(node)
        self.by_type[node_type].append(node)
        for name in _CHILD_FIELDS[node_type]:
            value = getattr(node, name)
            if type(value) is list:
                for child in value:
                    if isinstance(child, ast.AST):
                        self._index_node(child, node)
            elif isinstance(value, ast.AST):
                self._index_node(value, node)
        self.positions[node] = (parent, start, len(order))


class Python(Source):
    """A Python file. A member that needs the syntax tree raises `NotCheckedError` if the file does not parse."""

    example_path = "app.py"

    def __init__(self, target: Target, text: str, language: str) -> None:
        super().__init__(target, text, language)
        requirement = _INLINE_REQUIREMENT.search(text) if "# /// script" in text else None
        # The oldest minor version of Python 3 that the file must run on; 0 if nothing declares one.
        self.minimum_minor = parse_minimum_minor(requirement[1]) if requirement else target.python_minor

    @cached_property
    def _parsed(self) -> _NodeIndex | str:
        try:
            with warnings.catch_warnings(action="ignore"):
                return _NodeIndex(ast.parse(self.text))
        except RecursionError, MemoryError:
            return TOO_DEEPLY_NESTED
        except (SyntaxError, ValueError) as error:
            if "too many" in str(error):
                return TOO_DEEPLY_NESTED
            return "it has a syntax error"

    @cached_property
    def _nodes(self) -> _NodeIndex:
        if isinstance(self._parsed, str):
            raise NotCheckedError(self._parsed)
        return self._parsed

    @property
    def parse_error(self) -> str:
        return self._parsed if isinstance(self._parsed, str) else ""

    @property
    def tree(self) -> ast.Module:
        return self._nodes.tree

    def nodes[N: ast.AST](self, node_type: type[N]) -> list[N]:
        """Return every node whose type is exactly `node_type`, in source order."""
        return self._nodes.by_type[node_type]

    @cached_property
    def functions(self) -> list[Function]:
        return [*self.nodes(ast.FunctionDef), *self.nodes(ast.AsyncFunctionDef)]

    def get_descendants(self, node: ast.AST) -> list[ast.AST]:
        """Return the descendants of `node` in source order. This is much faster than `ast.walk`."""
        _, start, end = self._nodes.positions[node]
        return self._nodes.order[start:end]

    def find_descendants[N: ast.AST](self, node: ast.AST, node_type: type[N]) -> list[N]:
        """Return the descendants of `node` that have `node_type`, including `node` itself if it has that type."""
        return [candidate for candidate in (node, *self.get_descendants(node)) if type(candidate) is node_type]

    def parent(self, node: ast.AST) -> ast.AST | None:
        parent: ast.AST | None = self._nodes.positions[node][0]
        return parent

    def iter_ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        positions = self._nodes.positions
        while node := positions[node][0]:
            yield node

    def get_enclosing_function(self, node: ast.AST) -> Function | None:
        return next((ancestor for ancestor in self.iter_ancestors(node) if isinstance(ancestor, FUNCTIONS)), None)

    @cached_property
    def imports(self) -> dict[str, str]:
        """The qualified name of each imported name: `{"np": "numpy", "sleep": "time.sleep", "x": ".util.x"}`."""
        names = {}
        for statement in self.nodes(ast.Import):
            for alias in statement.names:
                package = alias.name.partition(".")[0]
                names[alias.asname or package] = alias.name if alias.asname else package
        for from_statement in self.nodes(ast.ImportFrom):
            module_prefix = f"{from_statement.module}." if from_statement.module else ""
            prefix = "." * from_statement.level + module_prefix
            names.update({alias.asname or alias.name: prefix + alias.name for alias in from_statement.names})
        return names

    def dotted(self, node: ast.AST | None) -> str:
        """Return the dotted name of `node` with imports resolved: `os.path.join`; `?.strip` for `f().strip`."""
        if type(node) is ast.Name:
            return self.imports.get(node.id, node.id)
        if type(node) is ast.Attribute:
            return f"{self.dotted(node.value) or '?'}.{node.attr}"
        return ""

    @cached_property
    def _calls(self) -> dict[str, list[ast.Call]]:
        calls_by_name = defaultdict(list)
        for call in self.nodes(ast.Call):
            callee = call.func
            if type(callee) is ast.Attribute:
                calls_by_name[callee.attr].append(call)
            elif type(callee) is ast.Name:
                calls_by_name[self.imports.get(callee.id, callee.id).rpartition(".")[2]].append(call)
        return dict(calls_by_name)

    @property
    def called_names(self) -> Collection[str]:
        """The unqualified name of every function and method that the file calls."""
        return self._calls.keys()

    def find_calls_by_name(self, *names: str) -> list[ast.Call]:
        """Return the calls of any function or method whose unqualified name is in `names`."""
        return [call for name in names for call in self._calls.get(name, ())]

    def calls(self, *dotted_names: str) -> list[ast.Call]:
        """Return the calls of the functions in `dotted_names`, however they were imported."""
        return [
            call
            for name in dotted_names
            for call in self._calls.get(name.rpartition(".")[2], ())
            if self.dotted(call.func) == name
        ]

    @cached_property
    def outline(self) -> list[Symbol]:
        if self.parse_error:
            return []
        definitions: list[Function | ast.ClassDef] = [*self.functions, *self.nodes(ast.ClassDef)]
        symbols = []
        for node in sorted(definitions, key=lambda node: node.lineno):
            scopes = [ancestor.name for ancestor in self.iter_ancestors(node) if isinstance(ancestor, DEFINITIONS)]
            first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
            symbols.append(Symbol(".".join([*reversed(scopes), node.name]), first_line, node.end_lineno or first_line))
        return symbols


def parse_minimum_minor(specifier: str) -> int:
    """Return the oldest minor version of Python 3 that `specifier` accepts, or 0 if it sets no lower bound."""
    return max(map(int, re.findall(r"(?:>=?|~=|==) *3\.(\d\d?)", specifier)), default=0)


def get_argument(call: ast.Call, name: str, position: int | None = None) -> ast.expr | None:
    """Return the argument that `call` passes at `position` or by the keyword `name`."""
    if position is not None and position < len(call.args):
        return call.args[position]
    return next((keyword.value for keyword in call.keywords if keyword.arg == name), None)


def has_unpacked_arguments(call: ast.Call) -> bool:
    """Return whether `call` has `*args` or `**kwargs`, which may supply unknown arguments."""
    return any(keyword.arg is None for keyword in call.keywords) or any(type(arg) is ast.Starred for arg in call.args)


def get_string_value(node: ast.AST | None) -> str | None:
    """Return the value of `node` if it is a string literal."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
