"""Names that are misspelt, shadow another name, or mislead."""

import ast
import builtins

from pytest_upkeep.analysis.docs.spelling import misspelt_names
from pytest_upkeep.analysis.docs.spelling_exceptions import SpellingExceptions
from pytest_upkeep.analysis.python.ast_helpers import expects_failure, get_parameter_names, get_unqualified_name
from pytest_upkeep.analysis.python.dataflow import Binding, find_bindings, find_reaching_bindings, find_reads
from pytest_upkeep.api import Hit, Hits, Index, Pass, Python
from pytest_upkeep.sources.python import FUNCTIONS, Function

PASS = Pass(
    "p14",
    "naming",
    tests=True,
    brief="Report names that would lead a reader to a wrong belief: a check that also changes things, a plural that "
    "holds one item, a wrong unit, a flag that means its opposite, a name kept from the code it was copied from, two "
    "words for one idea. Propose the better name. Taste and length alone are not findings.",
)

_PYTHON2_METHODS = {"__nonzero__": "__bool__", "__unicode__": "__str__", "__div__": "__truediv__", "__cmp__": "__lt__"}
_SPECIAL_NAMES = "init repr str enter exit aenter aexit iter len call hash getitem setitem getattr contains post_init"
_SPECIAL_METHODS = {"".join(sorted(name.replace("_", ""))): f"__{name}__" for name in _SPECIAL_NAMES.split()}
_LITERALS = (ast.Constant, ast.List, ast.Dict, ast.Set, ast.Tuple, ast.JoinedStr, ast.ListComp, ast.DictComp)


@PASS.rule(
    Index,
    name="misspelt-name",
    uses="typos",
    why="A search for the correct spelling misses the name, and callers have to repeat the mistake.",
    remedy="Rename it, keeping the old name as an alias if external code uses it.",
    bad={"app.py": "def rec" + "ieve_order():\n    pass\n"},
    good={"app.py": "def receive_order():\n    pass\n"},
)
def check_misspelt_name(index: Index) -> Hits:
    """A name defined in Python or shell has a word that typos rejects and the project's spelling exceptions omit.

    It is a hardening finding for a field, a public function or class and its parameters (renaming breaks callers),
    outside the main code, or if the word is short or has several corrections.
    """
    for path, misspellings in index.facts(misspelt_names).items():
        for line, word, corrections, is_certain, name in misspellings:
            if not index.compute_once(SpellingExceptions).allows(path, word):
                is_defect = is_certain and index.get_role(path) == "main"
                message = f"`{name}` misspells `{corrections}`"
                yield Hit(line, message, path, key=name, category=None if is_defect else "hardening", cause=name)


@PASS.rule(
    Python,
    name="misnamed-hook",
    aliases="PLW3201 bad-dunder-name",
    why="Python looks up special methods by their exact names, so it never calls this one.",
    remedy="Use the name that Python looks up.",
    bad="class Job:\n    def __int__(self, name):\n        self.name = name\n",
    good="class Job:\n    def __init__(self, name):\n        self.name = name\n",
)
def check_misnamed_hook(source: Python) -> Hits:
    """An unreferenced method has the misspelt or Python 2 name of a special method that its class does not define."""
    for method in source.functions:
        owner = source.parent(method)
        expected = _find_intended_name(method) if isinstance(owner, ast.ClassDef) else ""
        if not owner or expected in ("", method.name):
            continue
        nodes = source.get_descendants(owner)
        referenced_names = set(map(get_unqualified_name, nodes))
        defined_names = {node.name for node in nodes if isinstance(node, FUNCTIONS)}
        if expected not in defined_names and referenced_names.isdisjoint((expected, method.name)):
            # A base class or a decorator may call it, and a name with single underscores may be a library's protocol.
            is_certain = not getattr(owner, "decorator_list", ()) and method.name not in _PYTHON2_METHODS
            is_certain = is_certain and (method.name.startswith("__") or not getattr(owner, "bases", ()))
            message = f"Python calls `{expected}`, never `{method.name}`"
            yield Hit(method, message, category=None if is_certain else "hardening")


def _find_intended_name(method: Function) -> str:
    if not method.name.startswith("_") or not method.name.endswith("_"):
        return ""
    if method.name == "__int__" and len(get_parameter_names(method)) > 1:
        return "__init__"
    letters = "".join(sorted(method.name.replace("_", "")))
    return _PYTHON2_METHODS.get(method.name) or _SPECIAL_METHODS.get(letters, "")


@PASS.rule(
    Python,
    name="hidden-then-called",
    severity="high",
    aliases="A001 A002 F402 F811 F823 redefined-builtin redefined-outer-name",
    why="The call reaches the variable instead of the builtin, and raises TypeError or UnboundLocalError.",
    remedy="Rename the variable.",
    bad="def count(rows):\n    len = 0\n    return len(rows)\n",
    good="def count(rows):\n    size = 0\n    return size + len(rows)\n",
)
def check_hidden_then_called(source: Python) -> Hits:
    """A builtin's name is called where it is a local variable whose value is a literal, or the call's own result."""
    assigned_names = {get_unqualified_name(node.targets[0]) for node in source.nodes(ast.Assign)}
    reported_targets = set()
    for call in source.calls(*sorted(assigned_names & vars(builtins).keys())):
        bindings = find_reaching_bindings(source, call.func) or find_bindings(source, call.func)
        if not bindings or not all(_is_not_callable(binding, call) for binding in bindings):
            continue
        target = bindings[0].target
        if (
            source.get_enclosing_function(target)
            and target not in reported_targets
            and not expects_failure(source, call)
        ):
            reported_targets.add(target)
            yield Hit(target, f"`{get_unqualified_name(call)}` shadows the builtin that line {call.lineno} calls")


def _is_not_callable(binding: Binding, call: ast.Call) -> bool:
    is_literal = type(binding.value) in _LITERALS and getattr(binding.value, "value", 0) is not None
    return binding.kind == "assignment" and (is_literal or binding.value is call)


@PASS.rule(
    Python,
    name="loop-variable-reused",
    category="hardening",
    roles="main",
    aliases="B020 PLW2901 redefined-loop-name",
    why="After the inner loop, the variable holds that loop's last item instead of its earlier value.",
    remedy="Rename the inner loop's variable.",
    bad="for item in orders:\n    for item in item.lines:\n        pack(item)\n    ship(item)\n",
    good="for order in orders:\n    for item in order.lines:\n        pack(item)\n    ship(order)\n",
)
def check_loop_variable_reused(source: Python) -> Hits:
    """A loop rebinds a parameter or an enclosing loop's variable, which is then read after the loop."""
    loops: list[ast.For | ast.AsyncFor] = [*source.nodes(ast.For), *source.nodes(ast.AsyncFor)]
    for loop in loops:
        for target in source.find_descendants(loop.target, ast.Name):
            if not _rebinds_outer_variable(source, loop, target):
                continue
            block_end = getattr(source.parent(loop), "end_lineno", 0)
            other_branch = [node for node in getattr(source.parent(loop), "orelse", ()) if node.lineno > loop.lineno]
            last_line = other_branch[0].lineno - 1 if other_branch else block_end
            lines = [read.lineno for read in find_reads(source, target)]
            if later_lines := [line for line in lines if (loop.end_lineno or 0) < line <= last_line]:
                yield Hit(loop, f"This loop overwrites `{target.id}`, which line {later_lines[0]} still reads")


def _rebinds_outer_variable(source: Python, loop: ast.AST, target: ast.Name) -> bool:
    for ancestor in source.iter_ancestors(loop):
        if isinstance(ancestor, FUNCTIONS):
            return target.id in get_parameter_names(ancestor)
        if isinstance(ancestor, ast.For | ast.AsyncFor):
            outer_names = source.find_descendants(ancestor.target, ast.Name)
            if any(name.id == target.id for name in outer_names):
                return True
    return False


PASS.adopt(
    "hidden-import",
    "F402",
    category="hardening",
    roles="main",
    condition="A loop variable has the name of an import.",
    why="In the whole scope, even above the loop, the name no longer refers to the import.",
    remedy="Rename the loop variable.",
    bad="from os import path\ndef show(paths):\n    for path in paths:\n        print(path)\n",
    good="from os import path\ndef show(paths):\n    for item in paths:\n        print(path.basename(item))\n",
)


@PASS.rule(
    Python,
    name="misleading-receiver",
    category="hardening",
    roles="main",
    aliases="N804 PLW0211 bad-classmethod-argument bad-staticmethod-argument",
    why="The parameter's name says that it is an instance, but Python passes the class or the first argument.",
    remedy="Rename the parameter, or remove the decorator.",
    bad="class Job:\n    @classmethod\n    def load(self):\n        return self()\n",
    good="class Job:\n    @classmethod\n    def load(cls):\n        return cls()\n",
)
def check_misleading_receiver(source: Python) -> Hits:
    """The first parameter of a class method or a static method is called `self`."""
    for function in source.functions:
        decorator = source.dotted(function.decorator_list[0]) if len(function.decorator_list) == 1 else ""
        if decorator in ("classmethod", "staticmethod") and get_parameter_names(function)[:1] == ["self"]:
            yield Hit(function, f"`self` is not an instance in the {decorator} `{function.name}`")
