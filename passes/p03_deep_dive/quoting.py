"""Shell expansions that are split, or not expanded, because of their quoting."""

import re
from collections.abc import Iterator

from pytest_upkeep.api import Hit, Hits, Shell
from pytest_upkeep.sources.shell import iter_ancestors

from .definition import PASS

FILE_COMMANDS = frozenset(
    {
        "rm",
        "mv",
        "cp",
        "cd",
        "ln",
        "mkdir",
        "rmdir",
        "chmod",
        "chown",
        "source",
        ".",
        "touch",
        "pushd",
        "cat",
        "dirname",
        "basename",
        "readlink",
        "find",
        "tar",
        "ls",
    }
)
SINGLE_WORD = r"[\w/.:-]+|\$[?#$!]|\$\(\(.*|\$\{#.*"


def _iter_operands(source: Shell, *codes: str) -> Iterator[tuple[int, str, str]]:
    """Yield the line, the text from the column on, and the consumer (a test, a file command or none) of each hit."""
    hits = list(source.reported(*codes))
    if not hits:
        return
    consumers = {invocation.node.id: f"`{invocation.name}`" for invocation in source.runs("test", *FILE_COMMANDS)}
    for hit in hits:
        line = source.lines[hit.line - 1]
        point = (hit.line - 1, len(line[: hit.column].encode()))
        node = source.tree.descendant_for_point_range(point, (point[0], point[1] + 1))
        ancestors = iter_ancestors(node) if node else ()
        owner = next((outer for outer in ancestors if outer.type in ("command", "test_command", "file_redirect")), None)
        consumer = ""
        if owner:
            consumer = {"test_command": "a test", "file_redirect": "a redirection"}.get(owner.type) or consumers.get(
                owner.id, ""
            )
        yield hit.line, line[hit.column : hit.column + 200], consumer


@PASS.rule(
    Shell,
    name="unquoted-variable",
    uses="SC2086",
    category="hardening",
    why="An empty value disappears and one with a space is split, so the command gets other operands.",
    roles="main example",
    remedy="Put the expansion in double quotes.",
    bad="#!/bin/sh\nif [ -z $1 ]; then exit 2; fi\n",
    good='#!/bin/sh\nif [ -z "$1" ]; then exit 2; fi\n',
)
def check_unquoted_variable(source: Shell) -> Hits:
    """A variable is unquoted in a test, a redirection or a file command, and is not always assigned a single word."""
    single_words = {
        name
        for name, values in source.values.items()
        if all(re.fullmatch(SINGLE_WORD, source.expand(value)) for value in values)
    }
    for line_number, text, consumer in _iter_operands(source, "SC2086"):
        variable = re.match(r"\$\{?(\w+)", text)
        if consumer and variable and variable[1] not in single_words:
            yield Hit(line_number, f"`${variable[1]}` is unquoted in {consumer}")


@PASS.rule(
    Shell,
    name="split-again",
    uses="SC2046 SC2048 SC2206",
    category="hardening",
    why="Arguments and paths are split at each space, and an empty result leaves a test with no operand.",
    roles="main example",
    remedy='Put it in double quotes, and pass arguments on as `"$@"`.',
    bad="#!/bin/sh\nexec ./server $*\n",
    good='#!/bin/sh\nexec ./server "$@"\n',
)
def check_split_again(source: Shell) -> Hits:
    """`$*` or a copied array is unquoted, or a command substitution is unquoted in a test or a file command."""
    for line_number, text, consumer in _iter_operands(source, "SC2046", "SC2048", "SC2206"):
        if expansion := re.match(r"\$([*@]|\{(\w+\[[*@]\]|[*@])\})", text):
            yield Hit(line_number, f"`{expansion[0]}` is unquoted, so each item is split at its spaces")
        elif consumer and text.startswith(("$(", "`")):
            yield Hit(line_number, f"A command substitution is unquoted in {consumer}")


@PASS.rule(
    Shell,
    name="quoted-tilde",
    uses="SC2088",
    why="In quotes, `~` is a directory of that name and not the home directory.",
    remedy="Write `$HOME`.",
    bad='#!/bin/sh\nmkdir -p "~/.tool"\n',
    good='#!/bin/sh\nshown="~/.tool"\necho "$shown"\n',
)
def check_quoted_tilde(source: Shell) -> Hits:
    """A quoted `~/` is an operand of a file command, a file test or a redirection."""
    for line_number, _, consumer in _iter_operands(source, "SC2088"):
        is_file_test = re.search(r"""\s-[defrswxL] +["']~""", source.lines[line_number - 1])
        if is_file_test or consumer not in ("", "a test", "`test`"):
            yield Hit(line_number, "`~` is not expanded inside quotes")
