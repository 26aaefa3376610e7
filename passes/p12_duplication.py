"""Keys, conditions, definitions and code that one file has more than once."""

import ast
import re

from pytest_upkeep.analysis.python.ast_helpers import (
    find_duplicates,
    format_node,
    get_dotted_name,
    get_namespaces,
    is_name_or_attribute,
    is_same_code,
    iter_blocks,
)
from pytest_upkeep.analysis.python.clones import find_copied_blocks, list_function_bodies
from pytest_upkeep.api import Hit, Hits, Pass, Python, Shell, Source, code_with_logic
from pytest_upkeep.sources.python import DEFINITIONS, get_string_value
from pytest_upkeep.sources.shell import get_line_number, get_node_text

PASS = Pass(
    "p12",
    "duplication",
    scope="code with functions or classes",
    applies=code_with_logic,
    brief="Look for logic that this file holds more than once, above all copies that have drifted so that a fix "
    "reached only one. Report it when one shared function, loop or table would be shorter and clearer, and say what "
    "that piece is. Code that merely looks alike and changes for different reasons is fine.",
)

MIN_LIST_LENGTH = 5


def _is_read_between(source: Python, name: str, first: ast.stmt, second: ast.stmt) -> bool:
    """Return whether `name` is read after `first`, up to the point where its sibling `second` rebinds it."""
    body = getattr(source.parent(first), "body", [])
    nodes = [node for node in body[body.index(first) + 1 : body.index(second)] if not isinstance(node, DEFINITIONS)]
    nodes += [second.value] if isinstance(second, ast.Assign) else getattr(second, "bases", [])
    return any(reference.id == name for node in nodes for reference in source.find_descendants(node, ast.Name))


@PASS.rule(
    Python,
    name="repeated-key",
    uses="F601 F602",
    cwe=462,
    why="Only the last value is kept, and the other was often meant for a different key.",
    roles="main example test",
    aliases="duplicate-key PIE794",
    remedy="Delete one, or give it the key that was meant.",
    bad="PORTS = {'http': 80, 'http': 443}\n",
    good="PORTS = {'http': 80, 'https': 443}\n",
)
def check_repeated_key(source: Python) -> Hits:
    """A dict display repeats a key, or a class body assigns an attribute twice without reading it in between."""
    for hit in source.reported("F601", "F602"):
        if not re.search(r"hashes to|\w\(", hit.message):  # `1` and `True`, or calls, whose results may differ
            yield hit
    for owner in source.nodes(ast.ClassDef):
        assignments = [node for node in owner.body if isinstance(node, ast.Assign)]
        for duplicate, first in find_duplicates(assignments, lambda node: get_dotted_name(node.targets[0])):
            name = get_dotted_name(duplicate.targets[0])
            if name != "_" and not _is_read_between(source, name, first, duplicate):
                yield Hit(duplicate, f"`{name}` replaces the attribute on line {first.lineno}")


@PASS.rule(
    Python,
    name="repeated-entry",
    category="hardening",
    why="A repeat among otherwise distinct names is redundant, and may stand for a missing entry.",
    roles="main",
    aliases="B033 RUF068 duplicate-value",
    remedy="Delete the repeat, or replace it with the entry that was meant.",
    bad="FIELDS = ['name', 'email', 'phone', 'city', 'email']\n",
    good="FIELDS = ['name', 'email', 'phone', 'city']\n",
)
def check_repeated_entry(source: Python) -> Hits:
    """A set or an operand of `in` repeats a string, or an assigned list of five or more names has a single repeat."""
    for node in source.nodes(ast.List) + source.nodes(ast.Tuple) + source.nodes(ast.Set):
        if len(node.elts) < 2 or not all(map(get_string_value, node.elts)):
            continue
        parent = source.parent(node)
        duplicates = [entry for entry, _ in find_duplicates(node.elts, get_string_value)]
        is_set = isinstance(node, ast.Set) or (
            isinstance(parent, ast.Compare) and isinstance(parent.ops[0], ast.In | ast.NotIn)
        )
        is_name_list = (
            len(duplicates) == 1
            and isinstance(parent, ast.Assign)
            and len(node.elts) >= MIN_LIST_LENGTH
            and all(re.fullmatch(r"\w[\w.]+", get_string_value(entry) or "") for entry in node.elts)
        )
        for entry in duplicates if is_set or is_name_list else ():
            yield Hit(entry, f"{get_string_value(entry)!r} is listed twice")


def _get_elif(branch: ast.AST | None) -> ast.If | None:
    match branch:
        case ast.If(orelse=[ast.If() as following]):
            return following
    return None


@PASS.rule(
    Python,
    name="repeated-condition",
    cwe=561,
    why="The second test has no effect, so the case that it was meant for is not handled.",
    roles="main example test",
    remedy="Change the copy into the condition that was meant, or delete it.",
    bad="if size > 9:\n    big()\nelif size > 9:\n    small()\n",
    good="if size > 9:\n    big()\nelif size > 0:\n    small()\n",
)
def check_repeated_condition(source: Python) -> Hits:
    """An `and` or `or` repeats an operand that has no call, or an `elif` repeats an earlier condition."""
    for operation in source.nodes(ast.BoolOp):
        operands = [node for node in operation.values if isinstance(node, ast.Compare) or is_name_or_attribute(node)]
        for duplicate, _ in find_duplicates(operands, ast.unparse) if len(operands) > 1 else ():
            # In `name and name or default`, the second `name` is the result.
            is_result = (
                duplicate is operation.values[-1]
                and isinstance(source.parent(operation), ast.BoolOp)
                and is_name_or_attribute(duplicate)
            )
            if not is_result and not source.find_descendants(duplicate, ast.Call):
                yield Hit(duplicate, f"`{format_node(duplicate)}` is tested twice in one condition")
    for branch in source.nodes(ast.If):
        if not _get_elif(branch) or _get_elif(source.parent(branch)) is branch:
            continue
        tests = [branch.test]
        following = _get_elif(branch)
        while following:
            tests.append(following.test)
            following = _get_elif(following)
        for duplicate, first in find_duplicates(tests, ast.unparse):
            yield Hit(
                duplicate,
                f"Line {first.lineno} has already tested this condition",
                category="hardening" if source.find_descendants(duplicate, ast.Call) else "defect",
            )


@PASS.rule(
    Python,
    name="identical-branches",
    category="hardening",
    cwe=1164,
    why="The condition has no effect on the result.",
    aliases="RUF034",
    remedy="Make the branches differ as was meant, or drop the condition.",
    bad="if fast:\n    run(1)\nelse:\n    run(1)\n",
    good="if fast:\n    run(1)\nelse:\n    run(2)\n",
)
def check_identical_branches(source: Python) -> Hits:
    """Both branches of a conditional expression, or of an `if` that is not an `elif`, are the same code."""
    for branch in source.nodes(ast.If):
        if (
            len(branch.body) == len(branch.orelse)
            and _get_elif(source.parent(branch)) is not branch
            and all(map(is_same_code, branch.body, branch.orelse, strict=True))
        ):
            yield Hit(branch, f"Both branches of `if {format_node(branch.test)}` are the same")
    for expression in source.nodes(ast.IfExp):
        if is_same_code(expression.body, expression.orelse):
            yield Hit(expression, f"Both branches give `{format_node(expression.body)}`")


@PASS.rule(
    Python,
    name="repeated-assignment",
    category="hardening",
    cwe=563,
    why="The second assignment has no effect, and may have been meant for another target.",
    roles="main",
    remedy="Delete the copy, or change it into what was meant.",
    bad="def setup(self, host, port):\n    self.host = host\n    self.port = port\n    self.host = host\n",
    good="def setup(self, host, port):\n    self.host = host\n    self.port = port\n",
)
def check_repeated_assignment(source: Python) -> Hits:
    """A run of plain assignments in a function gives one target the same name or constant twice."""
    for block in iter_blocks(source):
        previous: dict[str, ast.Assign] = {}
        for node in block if block is not source.tree.body else ():
            if not isinstance(node, ast.Assign) or not (
                isinstance(node.value, ast.Constant) or is_name_or_attribute(node.value)
            ):
                previous.clear()
                continue
            target = get_dotted_name(node.targets[0])
            if target in previous and is_same_code(previous[target], node):
                yield Hit(node, f"`{format_node(node)}` repeats line {previous[target].lineno}")
            elif target:
                previous[target] = node


@PASS.rule(
    Source,
    name="defined-twice",
    why="The later definition silently replaces the earlier one, so changes to that have no effect.",
    remedy="Delete or rename one of the definitions.",
    aliases="F811 function-redefined E0102",
    bad={"app.py": "def load():\n    return 1\n\ndef load():\n    return 2\n"},
    good={"app.py": "def load():\n    return 1\n\ndef save():\n    return 2\n"},
)
def check_defined_twice(source: Source) -> Hits:
    """A module or class has two undecorated definitions of a name, with no use in between. It is hardening for two
    top-level shell functions, since the first may be called indirectly.
    """
    if isinstance(source, Shell):
        functions = [
            (get_node_text(node.child_by_field_name("name")), get_line_number(node))
            for node in source.tree.named_children
            if node.type == "function_definition"
        ]
        for (name, line), (_, first_line) in find_duplicates(functions, lambda function: function[0]):
            yield Hit(line, f"`{name}` replaces the function on line {first_line}", category="hardening")
    elif isinstance(source, Python) and source.role == "main" and not source.name.endswith(".pyi"):
        for namespace in get_namespaces(source):
            definitions = [node for node in namespace.body if isinstance(node, DEFINITIONS) and not node.decorator_list]
            for duplicate, first in find_duplicates(definitions, lambda node: node.name):
                if duplicate.name != "_" and not _is_read_between(source, duplicate.name, first, duplicate):
                    yield Hit(duplicate, f"`{duplicate.name}` replaces the definition on line {first.lineno}")


@PASS.rule(
    Shell,
    name="repeated-pattern",
    uses="SC2221",
    cwe=561,
    why="The later branch never runs for that pattern.",
    remedy="Put the narrower pattern first, or delete it.",
    bad='#!/bin/sh\ncase "$1" in\n  -v) echo loud;;\n  -v) echo version;;\nesac\n',
    good='#!/bin/sh\ncase "$1" in\n  -v) echo loud;;\n  default|*) echo version;;\nesac\n',
)
def check_repeated_pattern(source: Shell) -> Hits:
    """A `case` pattern matches everything that a pattern on a later line does."""
    return (hit for hit in source.reported("SC2221") if not hit.message.endswith(f" line {hit.line}."))


_BODY = """\
    rows = text.split(',')
    rows.sort(key=len)
    if not rows:
        return []
    return rows[:limit]
"""


@PASS.rule(
    Source,
    name="cloned-code",
    category="hardening",
    cwe=1041,
    why="A fix to one copy misses the other.",
    roles="main",
    aliases="duplicate-code R0801",
    remedy="Keep one copy in a function, and call it from both places.",
    bad={"app.py": f"def names(text, limit):\n{_BODY}\ndef tags(text, limit):\n{_BODY}"},
    good={"app.py": f"def names(text, limit):\n{_BODY}\ndef tags(text, limit):\n    return names(text, limit)\n"},
)
def check_cloned_code(source: Source) -> Hits:
    """Two functions of five or more statements differ only in layout and the names of locals, or a run of ten or more
    statements is repeated. Methods of the same name, which sibling classes keep parallel, are a note.
    """
    cloned_lines: set[int] = set()
    for body, first in find_duplicates(list_function_bodies.extract(source), lambda body: body.fingerprint):
        cloned_lines.update(range(body.line, body.last_line + 1))
        message = f"`{body.name}` is a copy of `{first.name}` on line {first.line}"
        yield Hit(body.line, message, category="note" if body.name == first.name else None)
    for block in find_copied_blocks(source) if isinstance(source, Python) else ():
        if block.line not in cloned_lines:
            yield Hit(
                block.line, f"These {block.statement_count} statements repeat those from line {block.original_line}"
            )
