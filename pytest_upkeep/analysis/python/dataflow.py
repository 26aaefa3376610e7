"""Python scopes and data flow: which variable a name refers to, which bindings reach it, and what values it holds."""

import ast
import weakref
from collections import defaultdict
from functools import cached_property
from typing import Literal, NamedTuple

from ...sources.python import FUNCTIONS, Python
from ..source_cache import cache_per_source
from .ast_helpers import get_dotted_name, get_unqualified_name
from .control_flow import LOOPS, block_contains, get_block_position, iter_enclosing_nodes

MAX_FOLLOWED = 100  # references, calls or bindings of one name; keeps the analysis of a huge function linear
MAX_RESOLUTION_DEPTH = 8

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Binding(NamedTuple):
    """One place where a variable gets a value.

    | `kind`       | `value`                                          |
    |--------------|--------------------------------------------------|
    | assignment   | the variable's new value                         |
    | augmentation | the right operand of `+=` or a similar operator  |
    | element      | the value that is unpacked or iterated over      |
    | context      | the context manager of `with ... as`             |
    | parameter    | None                                             |
    | other        | None: an import, a definition, `except ... as`   |
    """

    target: ast.AST
    kind: Literal["assignment", "augmentation", "element", "context", "parameter", "other"]
    value: ast.expr | None = None


class Scope:
    """A function, a class or the module. References and calls include those of nested scopes."""

    def __init__(self, source: Python, node: ast.AST) -> None:
        self.source: Python = weakref.proxy(source)  # `source` caches its scopes, so a strong reference is a cycle
        self.node = node
        self.name: str = getattr(node, "name", "")

    @cached_property
    def _index(self) -> tuple[dict[str, list[ast.expr]], dict[str, list[ast.Call]]]:
        references: dict[str, list[ast.expr]] = defaultdict(list)
        calls = defaultdict(list)
        for node in self.source.get_descendants(self.node):
            if type(node) is ast.Name:
                references[node.id].append(node)
            elif type(node) is ast.Attribute:
                references[get_dotted_name(node)].append(node)
            elif type(node) is ast.Call:
                calls[get_unqualified_name(node)].append(node)
        references.pop("", None)
        return references, calls

    def get_references(self, name: str) -> list[ast.expr]:
        """Return each read or store of a name such as `path` or `self.path`, in source order."""
        return self._index[0].get(name, [])[:MAX_FOLLOWED]

    def find_calls(self, *names: str) -> list[ast.Call]:
        """Return the calls of any function or method with one of these unqualified `names`."""
        return [*self._index[1].get(name, [])[:MAX_FOLLOWED] for name in names]

    def get_assigned_values(self, name: str) -> list[ast.expr]:
        """Return the right side of each assignment to `name`, and each context manager that is bound to it."""
        stores = (node for node in self.get_references(name) if type(getattr(node, "ctx", None)) is ast.Store)
        bindings = (_create_binding(self.source, store) for store in stores)
        return [binding.value for binding in bindings if binding.value and binding.kind != "element"]

    @cached_property
    def parameters(self) -> dict[str, ast.arg]:
        if not isinstance(self.node, FUNCTIONS):
            return {}
        return {parameter.arg: parameter for parameter in self.source.find_descendants(self.node.args, ast.arg)}


def get_scope(source: Python, node: ast.AST, name: str = "") -> Scope:
    """Return the function around `node`, or the module. For a `name` such as `self.path`, return the class."""
    owner_types = (ast.ClassDef,) if name.startswith(("self.", "cls.")) else FUNCTIONS
    owner = next((outer for outer in source.iter_ancestors(node) if isinstance(outer, owner_types)), source.tree)
    scopes = _get_scope_cache(source)
    if owner not in scopes:
        scopes[owner] = Scope(source, owner)
    return scopes[owner]


def get_module_scope(source: Python) -> Scope:
    return get_scope(source, source.tree)


def get_assigned_name(source: Python, value: ast.AST) -> str:
    """Return the name or attribute chain that `value` is directly assigned to, or an empty string."""
    parent = source.parent(value)
    if type(parent) is ast.Await:
        return get_assigned_name(source, parent)
    if type(parent) is ast.Assign and len(parent.targets) == 1:
        return get_dotted_name(parent.targets[0])
    if isinstance(parent, ast.AnnAssign | ast.NamedExpr):
        return get_dotted_name(parent.target)
    return get_dotted_name(parent.optional_vars) if type(parent) is ast.withitem else ""


def find_bindings(source: Python, reference: ast.expr) -> list[Binding]:
    """Return every binding of the variable that `reference` names, in source order.

    A name is resolved as Python resolves it, and a builtin has no binding. `self.x` is looked up in the enclosing
    class, and any other attribute chain in the enclosing function.
    """
    if isinstance(reference, ast.Name):
        return _get_variable_table(source).resolve_name(source, reference)
    name = get_dotted_name(reference)
    references = get_scope(source, reference, name).get_references(name)
    return [_create_binding(source, node) for node in references if type(getattr(node, "ctx", None)) is ast.Store]


def find_reaching_bindings(source: Python, reference: ast.expr) -> list[Binding]:
    """Return the bindings whose value `reference` may read. It may include too many, but never too few."""
    bindings = find_bindings(source, reference)
    function = source.get_enclosing_function(reference)
    if len(bindings) < 2 or not isinstance(reference, ast.Name):
        return bindings
    if any(source.get_enclosing_function(binding.target) is not function for binding in bindings):
        return bindings  # a closure or a global, which may be read at any time
    loops = [outer for outer, _ in iter_enclosing_nodes(source, reference) if isinstance(outer, LOOPS)]
    earlier = [binding for binding in bindings if _precedes(source, binding, reference)]
    dominators = (index for index in reversed(range(len(earlier))) if _dominates(source, earlier[index], reference))
    first_index = next(dominators, None)
    if first_index is not None:  # a loop that also contains the dominating binding repeats it before `reference`
        loops = [loop for loop in loops if not block_contains([loop], earlier[first_index].target)]
    earlier_targets = {binding.target for binding in earlier}
    loop_carried = [
        binding
        for binding in bindings
        if binding.target not in earlier_targets and any(block_contains([loop], binding.target) for loop in loops)
    ]
    return [*earlier[first_index:], *loop_carried]


def resolve_values(source: Python, node: ast.expr | None, depth: int = MAX_RESOLUTION_DEPTH) -> list[ast.expr]:
    """Return the expressions that `node` may evaluate to, through variables, `or` and conditional expressions.

    `with ... as x` gives the context manager. A variable whose value is not known, such as a parameter, gives itself.
    """
    if node is None:
        return []
    alternatives: list[ast.expr] = []
    unresolved = []
    if isinstance(node, ast.IfExp):
        alternatives = [node.body, node.orelse]
    elif isinstance(node, ast.BoolOp):
        alternatives = node.values
    elif isinstance(node, ast.NamedExpr):
        alternatives = [node.value]
    elif get_dotted_name(node):
        bindings = find_reaching_bindings(source, node)
        alternatives = [
            binding.value for binding in bindings if binding.value and binding.kind in ("assignment", "context")
        ]
        if len(alternatives) < len(bindings):
            unresolved = [node]
    if not alternatives or depth <= 0:
        return [node]
    remaining_depth = depth - len(alternatives).bit_length()  # bounds the work, and not only the depth
    values = [*resolve_values(source, alternative, remaining_depth) for alternative in alternatives]
    return list(dict.fromkeys([*values, *unresolved]))[:MAX_FOLLOWED]


def find_reads(source: Python, target: ast.Name) -> list[ast.Name]:
    """Return the reads that may see the value which is stored in `target`, those in nested functions included."""
    references = get_scope(source, target).get_references(target.id)
    reads = [node for node in references if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
    return [read for read in reads if any(binding.target is target for binding in find_reaching_bindings(source, read))]


def _precedes(source: Python, binding: Binding, reference: ast.expr) -> bool:
    """Return whether `binding` takes effect before `reference` in straight-line code. In `x = f(x)` it does not."""
    is_comprehension = isinstance(source.parent(binding.value), ast.comprehension) if binding.value else False
    if binding.kind == "parameter" or is_comprehension:
        return True
    end: ast.AST = binding.value or binding.target
    end_position = (getattr(end, "end_lineno", 0), getattr(end, "end_col_offset", 0))
    if isinstance(end, ast.ExceptHandler):
        end_position = (end.lineno, end.col_offset)
    return end_position <= (reference.lineno, reference.col_offset)


def _dominates(source: Python, binding: Binding, reference: ast.expr) -> bool:
    """Return whether `binding` replaces the variable's value on every path to `reference`, which it precedes."""
    if binding.kind in ("augmentation", "parameter", "other") or not binding.value:
        return False
    statement = source.parent(binding.value)
    if isinstance(statement, ast.For | ast.AsyncFor):
        return block_contains(statement.body, reference)
    if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.withitem):
        return False
    return block_contains(get_block_position(source, statement)[0], reference)


def _create_binding(source: Python, target: ast.AST) -> Binding:
    """Return the binding that the stored name or attribute `target` is part of."""
    parent = source.parent(target)
    is_unpacked = isinstance(parent, ast.Tuple | ast.List | ast.Starred)
    while isinstance(parent, ast.Tuple | ast.List | ast.Starred):
        parent = source.parent(parent)
    match parent:
        case ast.Assign() | ast.AnnAssign() | ast.NamedExpr() if parent.value:
            return Binding(target, "element" if is_unpacked else "assignment", parent.value)
        case ast.AugAssign():
            return Binding(target, "augmentation", parent.value)
        case ast.For() | ast.AsyncFor() | ast.comprehension():
            return Binding(target, "element", parent.iter)
        case ast.withitem():
            return Binding(target, "element" if is_unpacked else "context", parent.context_expr)
    return Binding(target, "other")


class _VariableTable:
    """The nodes that bind each name in one file. Scopes are worked out for a name only when it is first resolved."""

    def __init__(self, source: Python) -> None:
        self._targets: dict[str, list[ast.AST]] = defaultdict(list)
        self._declarations: dict[tuple[ast.AST, str], type[ast.AST]] = {}  # `global` and `nonlocal`
        self._bindings: dict[str, dict[ast.AST, list[Binding]]] = {}  # by name and scope node
        for name in source.nodes(ast.Name):
            if type(name.ctx) is ast.Store:
                self._targets[name.id].append(name)
        for parameter in source.nodes(ast.arg):
            self._targets[parameter.arg].append(parameter)
        for alias in source.nodes(ast.alias):
            self._targets[alias.asname or alias.name.partition(".")[0]].append(alias)
        for node_type in (*FUNCTIONS, ast.ClassDef, ast.ExceptHandler, ast.MatchAs, ast.MatchStar):
            for node in source.nodes(node_type):
                self._targets[getattr(node, "name", None) or ""].append(node)
        declarations: list[ast.Global | ast.Nonlocal] = [*source.nodes(ast.Global), *source.nodes(ast.Nonlocal)]
        for declaration in declarations:
            scope_node = _list_visible_scopes(source, declaration)[0]
            for declared_name in declaration.names:
                self._declarations[scope_node, declared_name] = type(declaration)

    def resolve_name(self, source: Python, name: ast.Name) -> list[Binding]:
        if name.id not in self._bindings:
            self._bindings[name.id] = self._group_bindings(source, name.id)
        bindings_by_scope = self._bindings[name.id]
        for scope_node in _list_visible_scopes(source, name):
            if self._declarations.get((scope_node, name.id)) is ast.Global:
                return bindings_by_scope.get(source.tree, [])
            if scope_node in bindings_by_scope:
                return bindings_by_scope[scope_node]
        return []

    def _group_bindings(self, source: Python, name: str) -> dict[ast.AST, list[Binding]]:
        bindings_by_scope: dict[ast.AST, list[Binding]] = defaultdict(list)
        targets = self._targets.get(name, [])
        for target in sorted(targets, key=lambda node: (getattr(node, "lineno", 0), getattr(node, "col_offset", 0))):
            parent = source.parent(target)
            if isinstance(parent, ast.AnnAssign) and not parent.value:
                continue
            if isinstance(target, ast.arg):
                binding = Binding(target, "parameter")
            else:
                binding = _create_binding(source, target) if isinstance(target, ast.Name) else Binding(target, "other")
            bindings = bindings_by_scope[self._find_owner(source, target, name)]
            if len(bindings) < MAX_FOLLOWED:
                bindings.append(binding)
        return dict(bindings_by_scope)

    def _find_owner(self, source: Python, target: ast.AST, name: str) -> ast.AST:
        """Return the scope node in which `target` binds `name`."""
        if isinstance(target, ast.arg):
            return next(outer for outer in source.iter_ancestors(target) if isinstance(outer, (*FUNCTIONS, ast.Lambda)))
        is_walrus = isinstance(source.parent(target), ast.NamedExpr)
        for scope_node in _list_visible_scopes(source, target):
            declaration = self._declarations.get((scope_node, name))
            if declaration is ast.Global:
                break
            if not declaration and not (is_walrus and isinstance(scope_node, _COMPREHENSIONS)):
                return scope_node
        return source.tree


def _list_visible_scopes(source: Python, node: ast.AST) -> list[ast.AST]:
    """Return the scope nodes in which a name at `node` is looked up, innermost first."""
    scope_nodes: list[ast.AST] = []
    path = {node}
    for outer in source.iter_ancestors(node):
        if isinstance(outer, _COMPREHENSIONS):
            is_visible = outer.generators[0].iter not in path
        elif isinstance(outer, ast.Lambda):
            is_visible = outer.body in path
        elif isinstance(outer, FUNCTIONS):
            is_visible = block_contains(outer.body, node)
        else:
            is_visible = isinstance(outer, ast.ClassDef) and not scope_nodes and block_contains(outer.body, node)
        if is_visible:
            scope_nodes.append(outer)
        path.add(outer)
    return [*scope_nodes, source.tree]


@cache_per_source
def _get_variable_table(source: Python) -> _VariableTable:
    return _VariableTable(source)


@cache_per_source
def _get_scope_cache(source: Python) -> dict[ast.AST, Scope]:
    return {}
