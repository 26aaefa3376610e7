"""Assignments, parameters and statements that have no effect within one file."""

import ast
from itertools import pairwise

from pytest_upkeep.analysis.python.ast_helpers import (
    JUMPS,
    expects_failure,
    get_unqualified_name,
    is_docstring,
    is_stub,
    iter_blocks,
)
from pytest_upkeep.analysis.python.control_flow import always_exits, get_following_statements, iter_block_nodes
from pytest_upkeep.analysis.python.dataflow import get_module_scope
from pytest_upkeep.analysis.python.dead_stores import (
    find_dead_stores,
    find_write_only_collections,
    has_dynamic_locals,
)
from pytest_upkeep.api import Hit, Hits, Python
from pytest_upkeep.sources.python import FUNCTIONS

from .definition import PASS

OLDEST_RUFF_TARGET = 7  # the minor version of Python 3


def _may_have_effect(source: Python, assignment: ast.AST | None) -> bool:
    """Return whether the value of `assignment` may be evaluated for a side effect, or to see whether it raises."""
    value = getattr(assignment, "value", None)
    if isinstance(value, ast.Subscript | ast.Name):
        return expects_failure(source, value)
    return isinstance(value, ast.Call | ast.Await | ast.Yield | ast.YieldFrom | ast.Attribute)


@PASS.rule(
    Python,
    name="unused-variable",
    uses="F841",
    aliases="unused-variable W0612",
    cwe=563,
    why="The assignment is obsolete, or the code that should use the value does not.",
    remedy="Use the value, or delete the assignment.",
    bad="def total(prices):\n    tax = 0.2\n    return sum(prices)\n",
    good="def total(prices):\n    tax = 0.2\n    return sum(prices) * (1 + tax)\n",
)
def check_unused_variable(source: Python) -> Hits:
    """A local variable is assigned and never read. In a test it is a note. It is hardening in an example, and if the
    value may be evaluated for its effect: a call, an attribute, or a lookup that a `try` statement tests."""
    hits = source.reported("F841")
    if not hits:
        return
    targets = [node.targets[0] for node in source.nodes(ast.Assign) if len(node.targets) == 1]
    targets += [node.target for node in source.nodes(ast.AnnAssign)]
    targets_by_position = {(target.lineno, target.col_offset): target for target in targets}
    for hit in hits:
        target = targets_by_position.get((hit.line, hit.column))
        if not target or has_dynamic_locals(source, target):
            continue
        if source.role == "test":
            yield hit._replace(category="note")
        elif source.role == "example" or _may_have_effect(source, source.parent(target)):
            yield hit._replace(category="hardening")
        else:
            yield hit


@PASS.rule(
    Python,
    name="overwritten-value",
    category="hardening",
    roles="main",
    cwe=563,
    why="The first value is lost, often because one of the two assignments has the wrong target.",
    remedy="Delete the first assignment, or correct one of the targets.",
    bad="def size(box):\n    width = box.width\n    width = box.height\n    return width\n",
    good="def size(box):\n    width = box.width\n    width = width * 2\n    return width\n",
)
def check_overwritten_value(source: Python) -> Hits:
    """A computed value is assigned to a local variable, which is reassigned before any read. It is a defect if the
    two assignments are adjacent and the first makes no call."""
    for statement, name, next_store in find_dead_stores(source):
        if next_store:
            is_adjacent = source.parent(next_store) in get_following_statements(source, statement)[:1]
            is_certain = is_adjacent and not source.find_descendants(statement, ast.Call)
            message = f"`{name}` is reassigned on line {next_store.lineno} before it is read"
            yield Hit(statement, message, category="defect" if is_certain else None)


@PASS.rule(
    Python,
    name="assigned-too-late",
    category="hardening",
    roles="main",
    cwe=563,
    why="The variable is not read again, so the new value has no effect.",
    remedy="Move the assignment before the code that needs the value, or delete it.",
    bad="def greet(name):\n    text = f'Hello {name}'\n    name = name.title()\n    return text\n",
    good="def greet(name):\n    name = name.title()\n    text = f'Hello {name}'\n    return text\n",
)
def check_assigned_too_late(source: Python) -> Hits:
    """A computed value is assigned to a local variable after the last read that it could reach."""
    for statement, name, next_store in find_dead_stores(source):
        if not next_store:
            yield Hit(statement, f"`{name}` is not read after this assignment")


@PASS.rule(
    Python,
    name="filled-and-never-read",
    roles="main",
    cwe=563,
    why="Building the collection is wasted work, or the code that should consume it is missing.",
    remedy="Use the collection, or delete it with the statements that add to it.",
    bad="def send(rows):\n    sent = []\n    for row in rows:\n        sent.append(post(row))\n",
    good="def send(rows):\n    sent = []\n    for row in rows:\n        sent.append(post(row))\n    return sent\n",
)
def check_filled_and_never_read(source: Python) -> Hits:
    """A local list, dict or set starts empty, and every other reference only adds to it. In a coroutine, where it
    may hold strong references to tasks, it is hardening."""
    for target in find_write_only_collections(source):
        is_in_coroutine = isinstance(source.get_enclosing_function(target), ast.AsyncFunctionDef)
        yield Hit(target, f"`{target.id}` is filled and never read", category="hardening" if is_in_coroutine else None)


def _is_placeholder(statement: ast.stmt) -> bool:
    """Return whether `statement` does no work: a jump with a constant value, or a marker for a type checker."""
    if isinstance(statement, ast.Return):
        return statement.value is None or isinstance(statement.value, ast.Constant)
    if isinstance(statement, ast.Expr):
        return is_docstring(statement) or get_unqualified_name(statement.value) == "assert_never"
    return isinstance(statement, (*JUMPS, ast.Pass, ast.Assert))


@PASS.rule(
    Python,
    name="unreachable",
    aliases="unreachable W0101",
    cwe=561,
    why="The statement never runs, although it appears to.",
    remedy="Delete it, or move it before the statement that exits the block.",
    bad="def save(file):\n    return file.name\n    file.close()\n",
    good="def save(file):\n    file.close()\n    return file.name\n",
)
def check_unreachable(source: Python) -> Hits:
    """A statement that does work follows one that exits the block on every path. It is hardening in a test, and
    after a `raise`, an exit call or a bare `return`, which may disable the code deliberately."""
    for block in iter_blocks(source):
        for statement, following in pairwise(block):
            if not always_exits(source, [statement]):
                continue
            # An unreachable `yield` makes the function a generator.
            is_yield = isinstance(getattr(following, "value", None), ast.Yield | ast.YieldFrom)
            if not is_yield and not _is_placeholder(following):
                is_bare_return = isinstance(statement, ast.Return) and statement.value is None
                may_be_disabled = is_bare_return or isinstance(statement, ast.Raise | ast.Expr) or source.role == "test"
                message = f"This statement never runs: line {statement.lineno} always exits the block"
                yield Hit(following, message, category="hardening" if may_be_disabled else None)
            break


@PASS.rule(
    Python,
    name="unused-parameter",
    category="hardening",
    roles="main",
    aliases="ARG001 ARG002 unused-argument W0613",
    why="Callers pass a value and expect an effect, but the function ignores it.",
    remedy="Use the parameter, or remove it from the function and its callers.",
    bad="def _fetch(url, retries):\n    return get(url)\n\n_fetch(HOME, 3)\n",
    good="def _fetch(url, retries):\n    return get(url, retries)\n\n_fetch(HOME, 3)\n",
)
def check_unused_parameter(source: Python) -> Hits:
    """A private, undecorated module-level function never reads a parameter, and is only ever called directly, so
    that no callback interface fixes its signature."""
    for function in source.tree.body:
        if not isinstance(function, FUNCTIONS) or not function.name.startswith("_") or function.decorator_list:
            continue
        names = {name.id for name in source.find_descendants(function, ast.Name)}
        parameters = (*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs)
        unused = [parameter for parameter in parameters if parameter.arg not in names and parameter.arg[0] != "_"]
        if not unused or is_stub(function) or has_dynamic_locals(source, function.body[0]):
            continue
        if 0 < len(source.calls(function.name)) == len(get_module_scope(source).get_references(function.name)):
            for parameter in unused:
                yield Hit(parameter, f"`{function.name}` ignores its parameter `{parameter.arg}`", key=parameter.arg)


@PASS.rule(
    Python,
    name="outdated-version-check",
    category="hardening",
    roles="main",
    uses="UP036",
    cwe=561,
    why="One branch is for Python versions on which the project no longer installs.",
    remedy="Keep only the branch that the supported versions take.",
    bad={
        "pyproject.toml": '[project]\nrequires-python = ">=3.9"\n',
        "shop/io.py": "import sys\nif sys.version_info < (3, 8):\n    pass\n",
    },
    good={
        "pyproject.toml": '[project]\nrequires-python = ">=3.7"\n',
        "shop/io.py": "import sys\nif sys.version_info < (3, 8):\n    pass\n",
    },
)
def check_outdated_version_check(source: Python) -> Hits:
    """A test of `sys.version_info` has one outcome on every version that the project declares, and its branch does
    not reject the interpreter."""
    hits = source.reported("UP036") if source.minimum_minor >= OLDEST_RUFF_TARGET else []
    branches_by_line = {branch.test.lineno: branch for branch in source.nodes(ast.If)} if hits else {}
    for hit in hits:
        branch = branches_by_line.get(hit.line)
        if not branch:
            continue
        nodes = iter_block_nodes(source, branch.body)
        if not any(isinstance(node, ast.Raise) or get_unqualified_name(node) == "exit" for node in nodes):
            yield Hit(branch, f"This condition is constant: the project requires Python 3.{source.minimum_minor}+")


@PASS.rule(
    Python,
    name="commented-out-code",
    category="note",
    roles="main",
    uses="ERA001",
    why="Nothing checks code in a comment, so it becomes stale and misleading.",
    remedy="Delete it; version control keeps a copy.",
    bad="def run(job):\n    # job.prepare()\n    # job.check(strict=True)\n    job.start()\n",
    good="def run(job):\n    # The caller has prepared it.\n    job.start()\n",
)
def check_commented_out_code(source: Python) -> Hits:
    """A comment block starts with two lines that parse as code. Code that follows a line of prose is an example."""
    code_lines = {hit.line for hit in source.reported("ERA001")}
    for line in sorted(code_lines):
        continues_comment = line > 1 and source.lines[line - 2].lstrip().startswith("#")
        if line + 1 in code_lines and not continues_comment:
            yield Hit(line, "This block of code is commented out")
