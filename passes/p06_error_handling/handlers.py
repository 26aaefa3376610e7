"""Python exception handlers."""

import ast
import builtins
import re

from pytest_upkeep.analysis.python.ast_helpers import format_node, get_unqualified_name, is_docstring
from pytest_upkeep.analysis.python.control_flow import (
    TRY_STATEMENTS,
    block_contains,
    get_caught_names,
    iter_block_nodes,
    iter_enclosing_nodes,
)
from pytest_upkeep.api import Hit, Hits, Python

from .definition import PASS


def _reads_exception(source: Python, handler: ast.ExceptHandler) -> bool:
    return any(name.id == handler.name for name in source.find_descendants(handler, ast.Name))


def _list_exception_types(handler: ast.ExceptHandler) -> list[ast.expr]:
    if isinstance(handler.type, ast.Tuple):
        return handler.type.elts
    return [handler.type] if handler.type else []


def _guards_cleanup(source: Python, handler: ast.ExceptHandler) -> bool:
    """Return whether `handler` keeps a failure during cleanup from replacing the exception that is propagating."""
    for outer, child in iter_enclosing_nodes(source, handler):
        if isinstance(outer, ast.ExceptHandler) and isinstance(outer.body[-1], ast.Raise):
            return True
        if isinstance(outer, TRY_STATEMENTS) and block_contains(outer.finalbody, child):
            return True
    return False


@PASS.rule(
    Python,
    name="catches-interrupts",
    cwe=396,
    aliases="E722 bare-except W0702 BLE001 broad-except broad-exception-caught",
    why="It also catches Ctrl-C and `sys.exit`, so the program cannot be stopped there, and it hides bugs.",
    remedy="Name the exceptions that you expect, or at most `Exception`.",
    bad="try:\n    port = int(text)\nexcept:\n    port = 80\n",
    good="try:\n    save()\nexcept:\n    undo()\n    raise\n",
)
def check_catches_interrupts(source: Python) -> Hits:
    """A bare `except:` does not re-raise. It is a hardening finding if the handler raises another exception, if an
    earlier clause takes `KeyboardInterrupt`, or if it names `BaseException` and does not read the exception. So
    is one that only guards cleanup, in a `finally` clause or in a handler that raises."""
    for handler in source.nodes(ast.ExceptHandler):
        if "BaseException" not in get_caught_names(handler) or _reads_exception(source, handler):
            continue
        raises = source.find_descendants(handler, ast.Raise)
        if any(statement.exc is None for statement in raises):
            continue
        siblings = getattr(source.parent(handler), "handlers", [])
        handles_interrupt = any("KeyboardInterrupt" in get_caught_names(sibling) for sibling in siblings)
        if handles_interrupt and handler.type:
            continue
        clause = "except BaseException:" if handler.type else "except:"
        caught = "`GeneratorExit` and other signals" if handles_interrupt else "`KeyboardInterrupt` and `SystemExit`"
        is_defect = not (handler.type or raises or handles_interrupt or _guards_cleanup(source, handler))
        yield Hit(handler, f"`{clause}` also catches {caught}", category=None if is_defect else "hardening")


@PASS.rule(
    Python,
    name="swallowed",
    category="hardening",
    cwe=390,
    aliases="S110 S112 B110 B112 BLE001 broad-except broad-exception-caught W0703 W0718",
    why="Every exception is discarded, a misspelt name as well as the failure that was expected.",
    remedy="Catch only the exceptions that you expect, or log the exception.",
    bad="try:\n    save()\nexcept Exception:\n    pass\n",
    good="try:\n    save()\nexcept FileExistsError:\n    pass\n",
)
def check_swallowed(source: Python) -> Hits:
    """An `except Exception` clause has only `pass`, `continue`, `break`, `...` or a bare `return`. It is a note if it
    returns or assigns a fallback value, with no call and no use of the exception."""
    for handler in source.nodes(ast.ExceptHandler):
        if "Exception" not in get_caught_names(handler) or _reads_exception(source, handler):
            continue
        if any(isinstance(node, ast.Call | ast.Raise | ast.Assert) for node in iter_block_nodes(source, handler.body)):
            continue
        is_empty = all(
            is_docstring(statement)
            or isinstance(statement, ast.Pass | ast.Continue | ast.Break)
            or (isinstance(statement, ast.Return) and statement.value is None)
            for statement in handler.body
        )
        yield Hit(handler, "`except Exception` discards the exception", category=None if is_empty else "note")


PASS.adopt(
    "cause-lost",
    "B904",
    category="hardening",
    aliases="raise-missing-from W0707",
    condition="An `except` clause raises a new exception without `from`.",
    why="The new exception has no `__cause__`, and its traceback reads as though the handler itself had crashed.",
    remedy="Add `from error`, or `from None` if the first exception is irrelevant.",
    bad="try:\n    load()\nexcept OSError as error:\n    raise SetupError(f'cannot load: {error}')\n",
    good="try:\n    load()\nexcept OSError as error:\n    raise SetupError(f'cannot load: {error}') from error\n",
)


@PASS.rule(
    Python,
    name="error-not-raised",
    severity="high",
    cwe=390,
    roles="main example test",
    aliases="PLW0133 pointless-exception-statement W0133",
    why="The exception is constructed and discarded, and execution continues.",
    remedy="Add `raise`.",
    bad="class SizeError(Exception): ...\n\nif size < 0:\n    SizeError('negative size')\n",
    good="class SizeError(Exception): ...\n\nif size < 0:\n    raise SizeError('negative size')\n",
)
def check_error_not_raised(source: Python) -> Hits:
    """A branch ends by constructing an exception that is not built in, and that the file defines, raises or catches.
    It is a hardening finding if the only evidence is an imported name that ends in `Error` or `Exception`."""
    branches = [*(node.body, node.orelse) for node in source.nodes(ast.If)]
    branches += [handler.body for handler in source.nodes(ast.ExceptHandler)]
    exception_names = None
    for branch in branches:
        call = branch[-1].value if branch and isinstance(branch[-1], ast.Expr) else None
        name = get_unqualified_name(call)
        if not isinstance(call, ast.Call) or not name[:1].isupper() or hasattr(builtins, name):
            continue
        if exception_names is None:
            exception_names = _collect_exception_names(source)
        is_known = source.dotted(call.func) in exception_names
        is_imported = isinstance(call.func, ast.Name) and name in source.imports
        if is_known or (is_imported and name.endswith(("Error", "Exception"))):
            yield Hit(call, f"`{name}` is created but not raised", category=None if is_known else "hardening")


def _collect_exception_names(source: Python) -> set[str]:
    """Return the dotted names of the classes that the file raises, catches or derives from an exception."""
    types = [*_list_exception_types(handler) for handler in source.nodes(ast.ExceptHandler)]
    types += [statement.exc.func for statement in source.nodes(ast.Raise) if isinstance(statement.exc, ast.Call)]
    names = set(map(source.dotted, types))
    for definition in source.nodes(ast.ClassDef):
        if any(base in names or re.search("(Error|Exception)$", base) for base in map(source.dotted, definition.bases)):
            names.add(definition.name)
    return names


PASS.adopt(
    "finally-drops-error",
    "B012",
    cwe=584,
    aliases="lost-exception W0150 return-in-finally",
    condition="`return`, `break` or `continue` leaves a `finally` block.",
    why="The jump discards the exception that is propagating. Python 3.14 and later emit a `SyntaxWarning` for it.",
    remedy="Move the jump after the `finally` block.",
    bad="def save():\n    try:\n        write()\n    finally:\n        return True\n",
    good="def save():\n    try:\n        write()\n    finally:\n        close()\n    return True\n",
)

PASS.adopt(
    "malformed-handler",
    "B025 B029 PLW0711",
    aliases="duplicate-except W0705 binary-op-exception W0711",
    condition="An `except` clause repeats an earlier clause's class, has an empty tuple, or joins classes with `or`.",
    why="The clause does not catch what it seems to name.",
    remedy="List each exception class once, in a tuple.",
    bad="try:\n    load()\nexcept KeyError or OSError:\n    undo()\n",
    good="try:\n    load()\nexcept (KeyError, OSError):\n    undo()\n",
)


@PASS.rule(
    Python,
    name="handler-shadowed",
    cwe=561,
    aliases="bad-except-order E0701",
    why="The first clause that matches handles the exception, so a narrower clause after it never runs.",
    remedy="Put the narrower clause first.",
    bad="try:\n    load()\nexcept OSError:\n    stop()\nexcept FileNotFoundError:\n    create()\n",
    good="try:\n    load()\nexcept FileNotFoundError:\n    create()\nexcept OSError:\n    stop()\n",
)
def check_handler_shadowed(source: Python) -> Hits:
    """Earlier clauses catch a base class of every class that an `except` clause names. The hierarchy is that of the
    built-in exceptions and of the classes that the file defines."""
    statements: list[ast.Try | ast.TryStar] = [*source.nodes(ast.Try), *source.nodes(ast.TryStar)]
    for statement in statements:
        caught: set[str] = set()
        for handler in statement.handlers if len(statement.handlers) > 1 else ():
            names = [source.dotted(exception) for exception in _list_exception_types(handler)]
            if caught and names and all(caught & _get_base_names(source, name) for name in names):
                yield Hit(handler, f"An earlier clause already catches `{format_node(handler.type)}`")
            caught.update(names)


def _get_base_names(source: Python, class_name: str) -> set[str]:
    """Return the names of the known direct and indirect base classes of `class_name`."""
    base_names: set[str] = set()
    pending = [class_name]
    while pending:
        name = pending.pop()
        definitions = [node for node in source.nodes(ast.ClassDef) if node.name == name]
        bases = {source.dotted(base) for definition in definitions for base in definition.bases}
        if not definitions:
            bases = {base.__name__ for base in getattr(getattr(builtins, name, None), "__bases__", ())}
        pending += bases - base_names
        base_names |= bases
    return base_names - {""}
