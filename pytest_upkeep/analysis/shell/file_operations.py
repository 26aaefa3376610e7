"""File system operations in a shell script: tests of paths, guards, temporary files and traps."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

lazy from tree_sitter import Node

from ...sources.shell import (
    Shell,
    ShellInvocation,
    get_enclosing_function,
    get_enclosing_statement,
    get_node_text,
    get_normalized_word,
    iter_ancestors,
    normalize_word,
)
from ..source_cache import cache_per_source

MAX_FOLLOWED = 100  # uses of one path or variable; keeps the analysis of a huge script linear
REMOVAL_COMMANDS = ("rm", "rmdir", "unlink", "shred")

_FILE_TEST = re.compile(r"""(!\s+)?(?<!\S)-([defhLprsSwx])\s+((?:"[^"]*"|'[^']*'|[^\s"'])+)""")
_BRANCHES = ("elif_clause", "else_clause", "case_item")
_INSPECTING_COMMANDS = ("grep", "egrep", "fgrep", "sed", "awk", "cat", "ls", "stat", "readlink", "id", "getent")
_RESETTING_COMMANDS = (*REMOVAL_COMMANDS, "mv", "cp", "install", "truncate", "userdel", "groupdel")


class FileTest(NamedTuple):
    """One test such as `-e path` in `[ ]`, `[[ ]]` or `test`."""

    node: "Node"  # noqa: UP037 - NamedTuple evaluates annotations, which would trigger the lazy import
    operator: str
    path: str
    is_negated: bool
    is_compound: bool  # whether its command also tests something else


@cache_per_source
def find_file_tests(source: Shell) -> dict[Node, list[FileTest]]:
    """Return the file tests of each test command."""
    tests = {}
    for node in (*source.nodes("test_command"), *(run.node for run in source.runs("test", "["))):
        text = get_node_text(node)
        is_compound = bool(re.search(r"&&|\|\||\s-[ao]\s", text))
        tests[node] = [
            FileTest(node, match[2], normalize_word(match[3]), bool(match[1]), is_compound)
            for match in _FILE_TEST.finditer(text)
        ]
    return tests


def iter_guards(source: Shell, node: Node) -> Iterator[tuple[FileTest, bool]]:
    """Yield each simple file test that controls `node`, innermost first, and whether it held for its path."""
    branch = node
    for outer in iter_ancestors(node):
        if outer.type == "list" and outer.children[0] != branch:
            yield from _split_condition(source, outer.children[0], outer.children[1].type == "&&")
        elif outer.type in ("if_statement", "elif_clause") and outer.named_children[0] != branch:
            yield from _split_condition(source, outer.named_children[0], branch.type not in _BRANCHES)
        branch = outer


def _split_condition(source: Shell, condition: Node, succeeded: bool) -> Iterator[tuple[FileTest, bool]]:
    if condition.type == "negated_command":
        yield from _split_condition(source, condition.named_children[0], not succeeded)
    elif condition.type == "list" and (condition.children[1].type == "&&") == succeeded:
        for operand in reversed(condition.named_children):
            yield from _split_condition(source, operand, succeeded)
    for test in find_file_tests(source).get(condition, ()):
        if not test.is_compound:
            yield test, succeeded != test.is_negated


@cache_per_source
def _index_inspections(source: Shell) -> dict[str, list[Node]]:
    """Return the commands that test, read, replace or remove each path."""
    uses = [(test.path, test.node) for tests in find_file_tests(source).values() for test in tests]
    uses += [(write.path, write.node) for write in source.writes if not write.appends]
    for run in source.runs(*_INSPECTING_COMMANDS, *_RESETTING_COMMANDS):
        uses += [(operand, run.node) for operand in run.operands]
    for redirect in source.nodes("file_redirect"):
        if redirect.children[0].type == "<":
            uses.append((get_normalized_word(redirect.child_by_field_name("destination")), redirect))
    nodes_by_path = defaultdict(list)
    for path, node in uses:
        nodes_by_path[source.expand(path).rstrip("/*")].append(node)
    return dict(nodes_by_path)


def is_inspected_before(source: Shell, node: Node, path: str, *, reads: bool = False) -> bool:
    """Return whether a command that may run before `node` tests, reads, replaces or removes `path`.

    With `reads`, a test that `path` exists does not count, since it says nothing about the contents.
    """
    ancestors = set(iter_ancestors(node))
    for other in _index_inspections(source).get(source.expand(path).rstrip("/*"), [])[:MAX_FOLLOWED]:
        tests = find_file_tests(source).get(other)
        is_absence_test = any(test.is_negated for test in tests or ()) or (
            other.parent and other.parent.type == "negated_command"
        )
        if reads and tests and not is_absence_test:
            continue
        if get_enclosing_function(other) != get_enclosing_function(node):
            return True  # the order of calls is unknown
        if other.start_byte < node.start_byte and not _is_in_other_branch(other, ancestors):
            return True
    return False


def _is_in_other_branch(node: Node, ancestors: set[Node]) -> bool:
    """Return whether `node` is in a branch that excludes the later command which has `ancestors`."""
    is_condition = False
    for outer in iter_ancestors(node):
        if outer in ancestors:
            is_later_branch = any(child.type in _BRANCHES and child in ancestors for child in outer.named_children)
            return is_later_branch and not is_condition and outer.named_children[0] != node
        is_condition = outer.type == "elif_clause" and outer.named_children[0] == node
        node = outer
    return False


def is_unique_path(source: Shell, path: str) -> bool:
    """Return whether `path` is built from `mktemp`, the process id, a random number or the time."""
    values = [value for name in re.findall(r"\$(\w+)", path) for value in source.values.get(name, [])[:MAX_FOLLOWED]]
    return any(re.search(r"mktemp|\$\$|\$RANDOM|[(`]date\b", source.expand(word)) for word in (path, *values))


def get_trapped_signals(trap: ShellInvocation) -> set[str]:
    names = {"0": "EXIT", "2": "INT", "15": "TERM"}
    return {names.get(word, word.upper().removeprefix("SIG")) for word in trap.words[1:]}


@cache_per_source
def index_functions(source: Shell) -> dict[str, Node]:
    return {get_node_text(node.child_by_field_name("name")): node for node in source.nodes("function_definition")}


def get_trap_code(source: Shell, trap: ShellInvocation) -> str:
    """Return the action of `trap` and the commands of the functions that it calls, without comments."""
    words = " ".join(trap.words[:1]).replace(";", " ; ").split()
    functions = index_functions(source)
    visited = set()
    for word in words:
        pending = [functions[word]] if word in functions and word not in visited else []
        visited.add(word)
        for node in pending:
            if node.type == "command":
                words += get_normalized_word(node).split()
            else:
                pending += node.named_children
    return " ".join(words)


@cache_per_source
def index_variable_uses(source: Shell) -> dict[str, list[Node]]:
    """Return the command or assignment around each expansion of each variable."""
    uses: dict[str, list[Node]] = defaultdict(list)
    for expansion in (*source.nodes("simple_expansion"), *source.nodes("expansion")):
        name = re.match(r"\s*\$\{?(\w+)", get_node_text(expansion))
        user = get_enclosing_command(expansion)
        if name and user and len(uses[name[1]]) < MAX_FOLLOWED:
            uses[name[1]].append(user)
    return dict(uses)


def get_enclosing_command(node: Node) -> Node | None:
    """Return the command, assignment or redirection that `node` is a part of."""
    types = ("command", "variable_assignment", "file_redirect")
    return next((outer for outer in iter_ancestors(node) if outer.type in types), None)


def is_failure_handled(node: Node) -> bool:
    """Return whether the command `node` is a condition, or is followed by `||`."""
    statement = get_enclosing_statement(node)
    block = statement.parent
    if (
        block
        and block.type in ("if_statement", "elif_clause", "while_statement")
        and block.named_children[0] == statement
    ):
        return True
    lists = (outer for outer in iter_ancestors(node) if outer.type == "list")
    return any(outer.children[1].type == "||" and outer.children[1].start_byte > node.start_byte for outer in lists)
