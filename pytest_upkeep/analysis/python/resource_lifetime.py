"""The lifetime of a resource in Python code: where it is acquired, whether it escapes, and which paths release it."""

import ast
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from ...sources.python import DEFINITIONS, Python
from .ast_helpers import get_dotted_name, get_receiver, get_unqualified_name
from .control_flow import (
    BROAD_EXCEPTIONS,
    LOOPS,
    TRY_STATEMENTS,
    always_exits,
    block_contains,
    get_block_position,
    get_caught_names,
    is_in_failure_path,
)
from .dataflow import MAX_FOLLOWED, find_bindings, find_reads, get_scope

# The paths on which a resource is not released: all of them, an explicit `return` or `raise`, or a failing call.
type Leak = Literal["always", "early-exit", "exception"]
# How control leaves a statement while the resource is held. "loop" is `break` or `continue`, and "handler" is a
# `return` or `raise` in an `except` clause.
type _Exit = Literal["next", "loop", "return", "raise", "exception", "handler"]

_STORING_METHODS = frozenset({"append", "add", "put", "insert", "extend", "setdefault", "setattr"})
_DEFERRING_FUNCTIONS = frozenset({"register", "finalize", "callback", "addCleanup", "addfinalizer", "partial"})
_NON_RAISING_FUNCTIONS = frozenset(
    {"len", "str", "repr", "bool", "isinstance", "print", "list", "dict", "set", "tuple", "range", "format", "join"}
    | {"append", "add", "copy", "clear", "get", "items", "time", "monotonic", "close", "fileno", "Path", "exists"}
    | {"debug", "info", "warning", "error", "alarm"}
)


@dataclass(frozen=True)
class ResourceProtocol:
    """How one kind of resource is used. All names are unqualified names of library functions and attributes."""

    releases: Collection[str]  # methods of the resource, or functions that take it
    wrappers: Collection[str] = ()  # attributes and functions whose result depends on the resource
    borrowers: Collection[str] | None = ()  # functions that keep no reference; None for all
    is_released_by_with: bool = True
    is_path: bool = False  # operators and formatting derive other references to it


@dataclass
class ResourceUses:
    releases: list[ast.AST] = field(default_factory=list)
    escapes: list[ast.AST] = field(default_factory=list)  # it is returned, stored or captured
    transfers: list[ast.AST] = field(default_factory=list)  # it is passed to a function that may take ownership
    method_calls: list[ast.Call] = field(default_factory=list)


def find_leak(
    source: Python, acquisition: ast.expr, protocol: ResourceProtocol, index: int | None = None
) -> Leak | None:
    """Return on which paths the result of `acquisition`, or its element `index`, neither is released nor escapes."""
    uses = trace_uses(source, acquisition, protocol, index)
    if uses.escapes:
        return None
    if not uses.releases:
        return None if uses.transfers else "always"
    function = source.get_enclosing_function(acquisition)
    if any(source.get_enclosing_function(release) is not function for release in uses.releases):
        return None  # the methods of an object run in an unknown order
    return find_unreleased_path(source, acquisition, uses.releases)


def trace_uses(
    source: Python, acquisition: ast.expr, protocol: ResourceProtocol, index: int | None = None
) -> ResourceUses:
    """Follow the result of `acquisition`, or its element `index`, through variables and wrappers."""
    tracer = _UseTracer(source, protocol)
    parent = source.parent(acquisition)
    if index is None:
        tracer.trace_value(acquisition)
    elif isinstance(parent, ast.Subscript):
        if ast.unparse(parent.slice) in (str(index), str(index - 2)):
            tracer.trace_value(parent)
    elif isinstance(parent, ast.Assign) and len(elements := getattr(parent.targets[0], "elts", ())) > index:
        tracer.trace_target(elements[index])
    else:
        tracer.uses.escapes.append(acquisition)
    return tracer.uses


class _UseTracer:
    """Classifies each use of a resource as a release, an escape or a transfer. Any other use borrows it."""

    def __init__(self, source: Python, protocol: ResourceProtocol) -> None:
        self._source = source
        self._protocol = protocol
        self._visited: set[ast.AST] = set()
        self.uses = ResourceUses()

    def trace_value(self, value: ast.AST) -> None:
        if value in self._visited:
            return
        self._visited.add(value)
        parent = self._source.parent(value)
        if len(self._visited) > MAX_FOLLOWED:
            self.uses.escapes.append(value)
            return
        match parent:
            case ast.withitem() if self._protocol.is_released_by_with:
                self.uses.releases.append(value)
            case ast.withitem(optional_vars=target):
                if target:
                    self.trace_target(target)
            case ast.Assign():
                for assigned in parent.targets:
                    self.trace_target(assigned)
            case ast.AnnAssign():
                self.trace_target(parent.target)
            case ast.NamedExpr():
                self.trace_target(parent.target)
                self.trace_value(parent)
            case ast.Attribute():
                self._trace_attribute(parent)
            case ast.Call():
                self._trace_argument(parent)
            case ast.IfExp() if parent.test is value:
                pass
            case ast.Await() | ast.IfExp() | ast.BoolOp() | ast.keyword() | ast.Starred() | ast.List() | ast.Tuple():
                self.trace_value(parent)
            case ast.BinOp() | ast.FormattedValue() | ast.JoinedStr():
                if self._protocol.is_path:
                    self.trace_value(parent)
            case ast.comprehension():
                if isinstance(generator := self._source.parent(parent), ast.GeneratorExp):
                    self.trace_value(generator)
            case ast.Expr() | ast.For() | ast.If() | ast.While() | ast.Compare() | ast.UnaryOp() | ast.Assert():
                pass
            case _:
                self.uses.escapes.append(value)

    def trace_target(self, target: ast.expr) -> None:
        source, name = self._source, get_dotted_name(target)
        scope = get_scope(source, target, name)
        references = scope.get_references(name)
        if len(references) < MAX_FOLLOWED and isinstance(target, ast.Name) and self._is_local(target):
            for read in find_reads(source, target):
                if source.get_enclosing_function(read) is source.get_enclosing_function(target):
                    self.trace_value(read)
                else:
                    self.uses.escapes.append(read)
        elif len(references) < MAX_FOLLOWED and self._is_private_to_class(target, scope.node):
            for reference in references:
                if isinstance(reference, ast.Attribute) and isinstance(reference.ctx, ast.Load):
                    self.trace_value(reference)
        else:
            self.uses.escapes.append(target)

    def _is_local(self, target: ast.Name) -> bool:
        namespace = next((node for node in self._source.iter_ancestors(target) if isinstance(node, DEFINITIONS)), None)
        if namespace is None or isinstance(namespace, ast.ClassDef):
            return namespace is None
        declarations: list[ast.Global | ast.Nonlocal] = [
            *self._source.nodes(ast.Global),
            *self._source.nodes(ast.Nonlocal),
        ]
        return not any(target.id in node.names and block_contains(namespace.body, node) for node in declarations)

    def _is_private_to_class(self, target: ast.expr, owner: ast.AST) -> bool:
        """Return whether `target` is a `self` attribute that no related class or other code in the file releases."""
        if not isinstance(target, ast.Attribute) or get_dotted_name(target.value) != "self":
            return False
        if not isinstance(owner, ast.ClassDef) or any(get_dotted_name(base) != "object" for base in owner.bases):
            return False
        if any(owner.name in map(get_dotted_name, other.bases) for other in self._source.nodes(ast.ClassDef)):
            return False
        releases = self._source.find_calls_by_name(*self._protocol.releases)[:MAX_FOLLOWED]
        return all(get_unqualified_name(get_receiver(call)) != target.attr for call in releases)

    def _trace_attribute(self, attribute: ast.Attribute) -> None:
        parent = self._source.parent(attribute)
        call = parent if isinstance(parent, ast.Call) and parent.func is attribute else None
        if call:
            self.uses.method_calls.append(call)
        if attribute.attr in self._protocol.releases:
            (self.uses.releases if call else self.uses.escapes).append(attribute)
        elif attribute.attr in self._protocol.wrappers:
            self.trace_value(call or attribute)

    def _trace_argument(self, call: ast.Call) -> None:
        name, protocol = get_unqualified_name(call), self._protocol
        if name in protocol.releases:
            self.uses.releases.append(call)
        elif name in _STORING_METHODS or name in _DEFERRING_FUNCTIONS or name.startswith("enter_"):
            self.uses.escapes.append(call)
        elif name in protocol.wrappers:
            self.trace_value(call)
        elif protocol.borrowers is not None and name in protocol.borrowers:
            return
        elif is_in_failure_path(self._source, call) or self._calls_release(call.func):
            self.uses.releases.append(call)
        elif protocol.borrowers is not None:
            self.uses.transfers.append(call)
        elif protocol.is_path and name[:1].isupper():  # the new object may own the path
            self.trace_value(call)
        else:  # the function may convert the value, so a release of its result counts
            escape_count = len(self.uses.escapes)
            self.trace_value(call)
            del self.uses.escapes[escape_count:]

    def _calls_release(self, callee: ast.expr) -> bool:
        """Return whether `callee` is a function of this file that contains a release."""
        bindings = find_bindings(self._source, callee) if isinstance(callee, ast.Name) else []
        calls = (call for binding in bindings for call in self._source.find_descendants(binding.target, ast.Call))
        return any(get_unqualified_name(call) in self._protocol.releases for call in calls)


def find_unreleased_path(source: Python, acquisition: ast.AST, releases: Collection[ast.AST]) -> Leak | None:
    """Return how control can leave the function after `acquisition` without reaching any of `releases`."""
    exits = _PathWalker(source, releases).walk_from(acquisition)
    if not exits.isdisjoint(("return", "raise")):
        return "early-exit"
    return None if exits.isdisjoint(("exception", "handler")) else "exception"


class _PathWalker:
    """Computes the exits that are reachable while a resource is held.

    A conditional release that control falls through counts as a release, since its condition usually tests whether the
    resource was acquired.
    """

    def __init__(self, source: Python, releases: Collection[ast.AST]) -> None:
        self._source = source
        self._releasing = {*releases, *(outer for release in releases for outer in source.iter_ancestors(release))}
        self._result_name = ""

    def walk_from(self, acquisition: ast.AST) -> set[_Exit]:
        block, index = get_block_position(self._source, acquisition)
        statement = block[index]
        exits: set[_Exit] = {"next"}
        if isinstance(statement, ast.Assign):
            self._result_name = get_dotted_name(statement.targets[0])
        if isinstance(statement, ast.If):
            exits = self._walk_block(statement.orelse if isinstance(statement.test, ast.UnaryOp) else statement.body)
        elif isinstance(statement, ast.With | ast.AsyncWith):
            is_managed = any(item in self._releasing for item in statement.items)
            exits = set() if is_managed else self._walk_block(statement.body)
        elif statement in self._releasing:
            return set()
        while True:
            exits = self._continue_with(exits, block[index + 1 : index + 2 + MAX_FOLLOWED])
            parent = self._source.parent(statement)
            is_handler = isinstance(parent, ast.ExceptHandler)
            if parent is None or isinstance(parent, (ast.Module, *DEFINITIONS)):
                return exits
            if isinstance(parent, ast.ExceptHandler | ast.match_case):
                parent = self._source.parent(parent) or parent
            if isinstance(parent, TRY_STATEMENTS) and block is parent.body:
                exits = self._leave_try(parent, exits)
            elif isinstance(parent, TRY_STATEMENTS) and (is_handler or block is parent.orelse):
                exits = set() if self._has_release(parent.finalbody) else exits
            elif isinstance(parent, LOOPS) and "loop" in exits:
                exits = exits - {"loop"} | {"next"}
            block, index = get_block_position(self._source, parent)
            statement = block[index]

    def _has_release(self, block: list[ast.stmt]) -> bool:
        return not self._releasing.isdisjoint(block)

    def _continue_with(self, exits: set[_Exit], block: list[ast.stmt]) -> set[_Exit]:
        return exits - {"next"} | self._walk_block(block) if "next" in exits else exits

    def _walk_block(self, block: list[ast.stmt]) -> set[_Exit]:
        exits: set[_Exit] = {"next"}
        for statement in block[:MAX_FOLLOWED]:
            exits = exits - {"next"} | self._walk_statement(statement)
            if "next" not in exits:
                break
        return exits - {"next"} if len(block) > MAX_FOLLOWED else exits

    def _walk_statement(self, statement: ast.stmt) -> set[_Exit]:
        if isinstance(statement, TRY_STATEMENTS):
            return self._leave_try(statement, self._walk_block(statement.body))
        if isinstance(statement, ast.With | ast.AsyncWith):
            if any(item in self._releasing for item in statement.items):
                return set()
            exits = self._walk_block(statement.body)
            if any(get_unqualified_name(item.context_expr) == "suppress" for item in statement.items):
                return exits - {"exception"}
            return exits
        if isinstance(statement, (ast.If, *LOOPS)):
            return self._walk_branches(statement)
        if statement in self._releasing:
            return set()
        match statement:
            case ast.Return():
                return {"return"}
            case ast.Raise():
                return {"raise"}
            case ast.Break() | ast.Continue():
                return {"loop"}
        return {"next", "exception"} if self._may_raise(statement) else {"next"}

    def _walk_branches(self, statement: ast.If | ast.For | ast.AsyncFor | ast.While) -> set[_Exit]:
        header = statement.test if isinstance(statement, ast.If | ast.While) else statement.iter
        if header in self._releasing:
            return set()
        if self._result_name and ast.unparse(header) in (f"not {self._result_name}", f"{self._result_name} is None"):
            return self._walk_block(statement.orelse)  # the body runs only if the acquisition failed
        exits = self._walk_block(statement.body) | self._walk_block(statement.orelse)
        if not isinstance(statement, ast.If):
            exits.discard("loop")
        branches = (statement.body, statement.orelse)
        if any(self._has_release(branch) and not always_exits(self._source, branch) for branch in branches):
            exits.discard("next")
        return exits

    def _leave_try(self, statement: ast.Try | ast.TryStar, body_exits: set[_Exit]) -> set[_Exit]:
        if self._has_release(statement.finalbody):
            return set()
        exits = set(body_exits)
        handler_exits: set[_Exit] = set()
        for handler in statement.handlers if body_exits & {"exception", "raise"} else ():
            if handler in self._releasing or get_caught_names(handler) & BROAD_EXCEPTIONS:
                exits -= {"exception", "raise"}
            if handler not in self._releasing:
                handler_exits |= self._walk_block(handler.body)
        if handler_exits & {"return", "raise"}:
            handler_exits = handler_exits - {"return", "raise"} | {"handler"}
        return self._continue_with(exits, statement.orelse) | handler_exits

    def _may_raise(self, statement: ast.stmt) -> bool:
        if isinstance(statement, DEFINITIONS):
            return False
        return any(
            isinstance(node, ast.Await | ast.Yield | ast.YieldFrom)
            or (isinstance(node, ast.Call) and get_unqualified_name(node) not in _NON_RAISING_FUNCTIONS)
            for node in self._source.get_descendants(statement)
        )


def describe_leak(leak: Leak, participle: str) -> str:
    """Return the predicate of a message, such as "is never closed" for the `participle` "closed"."""
    if leak == "always":
        return f"is never {participle}"
    cause = "on an early `return` or `raise`" if leak == "early-exit" else "if an exception occurs first"
    return f"is not {participle} {cause}"
