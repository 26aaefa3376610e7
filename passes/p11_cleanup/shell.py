"""Temporary files, traps and terminal settings in shell scripts."""

import itertools
import re

lazy from tree_sitter import Node

from pytest_upkeep.analysis.shell import file_operations
from pytest_upkeep.analysis.shell.file_operations import get_trap_code, get_trapped_signals
from pytest_upkeep.api import Hit, Hits, Shell
from pytest_upkeep.sources.shell import get_enclosing_statement, get_node_text, get_normalized_word

from .definition import PASS

_REMOVALS = (*file_operations.REMOVAL_COMMANDS, "mv")


def _passes_ownership(source: Shell, user: Node, variable: str) -> bool:
    """Return whether `user` stores or returns the path in `variable`, or gives it to code that may remove it later."""
    words = get_normalized_word(user).split()
    if user.type == "variable_assignment":
        return bool(re.search(rf"\+=|=\(?\${variable}\b(?!/)", words[0]))
    if words[0] in ("echo", "printf"):
        return words[-1] == f"${variable}" and len(words) <= 3 and get_enclosing_statement(user) == user
    if words[0] in file_operations.index_functions(source):
        return any(operand.startswith(("$1", "$@")) for run in source.runs(*_REMOVALS) for operand in run.operands)
    return words[0] in ("trap", "exec", "set", "open", "xdg-open")


@PASS.rule(
    Shell,
    name="mktemp-left-behind",
    category="hardening",
    cwe=459,
    why="Each run, or each failed run, leaves more files in the temporary directory.",
    remedy="Immediately after creating it, add `trap 'rm -rf \"$name\"' EXIT`.",
    bad='#!/bin/sh\nwork=$(mktemp -d)\nmake -C "$work"\n',
    good='#!/bin/sh\nwork=$(mktemp -d)\ntrap \'rm -rf "$work"\' EXIT\nmake -C "$work"\n',
)
def check_mktemp_leak(source: Shell) -> Hits:
    """A path from `mktemp` does not escape, and is never removed, or the script has no `EXIT` trap."""
    traps = source.runs("trap")[: file_operations.MAX_FOLLOWED]
    trapped_variables = {*re.findall(r"\$\{?(\w+)", get_trap_code(source, trap)) for trap in traps}
    has_exit_trap = any(get_trapped_signals(trap) & {"EXIT", "ERR", "RETURN"} for trap in traps)
    removals = {run.node for run in source.runs(*_REMOVALS)}
    for run in source.runs("mktemp"):
        owner = file_operations.get_enclosing_command(run.node)
        if owner is None or run.has("u", "--dry-run"):
            continue
        name = get_node_text(owner.child_by_field_name("name"))
        if owner.type != "variable_assignment":
            if name in ("cd", "pushd") and not traps and not any(rm.has("rR") for rm in source.runs("rm")):
                yield Hit(run.line, "The directory from `mktemp` is never removed")
            continue
        users = file_operations.index_variable_uses(source).get(name, [])
        is_exported = owner.parent is not None and get_node_text(owner.parent.child(0)) == "export"
        if is_exported or not name.isidentifier() or name in trapped_variables:
            continue
        if any(_passes_ownership(source, user, name) for user in users):
            continue
        has_parent_path = any("$" in word for word in run.words)
        if removals.isdisjoint(users) and not (has_parent_path and has_exit_trap):
            yield Hit(run.line, f"`${name}` is never removed")
        elif not has_exit_trap:
            yield Hit(run.line, f"`${name}` is not removed if the script exits or is interrupted first")


@PASS.rule(
    Shell,
    name="trap-carries-on",
    category="hardening",
    cwe=705,
    why="After the handler, the script resumes without the files that the handler removed.",
    remedy="End the handler with `exit`, or trap only `EXIT`.",
    bad="#!/bin/bash\ntrap 'rm -f \"$lock\"' INT TERM\nmake\n",
    good="#!/bin/bash\ntrap 'rm -f \"$lock\"; exit 1' INT TERM\nmake\n",
)
def check_trap_without_exit(source: Shell) -> Hits:
    """A handler for `INT` or `TERM` runs `rm`, and does not end the script."""
    for trap in source.runs("trap"):
        signals = get_trapped_signals(trap) & {"INT", "TERM"}
        words = get_trap_code(source, trap).split() if signals else []
        if "rm" in words and {"exit", "kill", "exec"}.isdisjoint(words):
            yield Hit(trap.line, f"The script resumes after cleaning up on {min(signals)}")


@PASS.rule(
    Shell,
    name="trap-replaced",
    cwe=459,
    why="A signal has one handler, so the later `trap` cancels the earlier one's cleanup.",
    remedy="Do all the cleanup in one handler.",
    bad="#!/bin/sh\ntrap 'rm -f \"$a\"' EXIT\ntrap 'rm -f \"$b\"' EXIT\n",
    good='#!/bin/sh\ntrap \'rm -f "$a"\' EXIT\ntrap \'rm -f "$a" "$b"\' EXIT\n',
)
def check_replaced_trap(source: Shell) -> Hits:
    """A top-level `EXIT` trap replaces one that removes a variable's path, which no command removes instead."""
    traps = [trap for trap in source.runs("trap") if "EXIT" in get_trapped_signals(trap)]
    released = {operand for run in source.runs(*_REMOVALS) for operand in run.operands}
    for earlier, later in itertools.pairwise(trap for trap in traps if trap.node.parent == source.tree):
        removed = re.findall(r"\brm(?: -\S+)* (\$\w+)(?![\w/])", earlier.words[0])
        kept = re.findall(r"\$\w+", get_trap_code(source, later))
        lost = set(removed) - set(kept) - released
        if lost and kept and "$(" not in later.words[0]:
            yield Hit(later.line, f"This trap replaces the one that removes `{min(lost)}`")


@PASS.rule(
    Shell,
    name="terminal-left-changed",
    category="hardening",
    cwe=460,
    why="An interrupt leaves the user's terminal without its echo or its cursor.",
    remedy="Restore the terminal in a trap on `EXIT`.",
    bad="#!/bin/sh\nstty -echo\nread -r answer\nstty echo\n",
    good="#!/bin/sh\ntrap 'stty echo' EXIT\nstty -echo\nread -r answer\n",
)
def check_terminal_restore(source: Shell) -> Hits:
    """A script with no trap disables echo, hides the cursor or switches to the alternate screen."""
    for run in () if source.runs("trap") else source.runs("stty", "tput"):
        for setting in sorted({"-echo", "civis", "smcup"}.intersection(run.words)):
            yield Hit(run.line, f"No trap reverts `{run.name} {setting}`")


PASS.adopt(
    "untrappable-signal",
    "SC2173",
    category="hardening",
    condition="A `trap` names `KILL` or `STOP`.",
    why="SIGKILL and SIGSTOP never reach a handler, so this cleanup does not run for them.",
    remedy="Trap `TERM`, `INT` or `EXIT`.",
    bad="#!/bin/sh\ntrap 'rm -f lock' KILL\n",
    good="#!/bin/sh\ntrap 'rm -f lock' EXIT\n",
)
