"""Interrupted writes and stale locks in shell scripts."""

lazy from tree_sitter import Node

from pytest_upkeep.analysis.shell.file_operations import find_file_tests, is_failure_handled, iter_guards
from pytest_upkeep.api import Hit, Hits, Shell
from pytest_upkeep.sources.shell import get_enclosing_statement, get_line_number, get_normalized_word

from .definition import PASS

_FILTERS = ("cat", "sort", "sed", "awk", "grep", "jq", "tr", "cut", "uniq", "head", "tail", "envsubst", "iconv")


@PASS.rule(
    Shell,
    name="partial-fetch-kept",
    category="hardening",
    cwe=459,
    why="An interrupted `curl` or `wget` leaves a partial file, and the next run then skips the download.",
    remedy="Download to another path, and `mv` the file when it is complete.",
    bad='#!/bin/sh\n[ -f sdk.tgz ] || curl -fm 60 -o sdk.tgz "$URL"\n',
    good='#!/bin/sh\n[ -f sdk.tgz ] || { curl -fm 60 -o part "$URL" && mv part sdk.tgz; }\n',
)
def check_partial_fetch(source: Shell) -> Hits:
    """`curl` or `wget` writes directly to a path if that path is missing, and the script never removes it."""
    removed_paths = {path for run in source.runs("rm") for path in run.operands}
    redirections = {write.node: write.path for write in source.writes}
    for run in source.runs("curl", "wget"):
        option = run.value("o", "--output") if run.name == "curl" else run.value("O", "--output-document")
        path = redirections.get(run.node, option)
        is_guarded = any(test.path == path and not exists for test, exists in iter_guards(source, run.node))
        if is_guarded and path not in removed_paths and "--remove-on-error" not in run.words:
            yield Hit(run.line, f"`{path}` is downloaded in place, and is later trusted because it exists")


@PASS.rule(
    Shell,
    name="input-emptied-first",
    severity="high",
    aliases="SC2094",
    why="The shell truncates the output file before the command reads it.",
    remedy="Write to another file, then `mv` it over this one.",
    bad="#!/bin/sh\nsort names > names\n",
    good="#!/bin/sh\nsort names > sorted && mv sorted names\n",
)
def check_truncated_input(source: Shell) -> Hits:
    """A pipeline overwrites a file that it also reads, through `<` or as the last operand of a text filter."""
    readers = [(run.operands[-1], run.node) for run in source.runs(*_FILTERS) if run.operands]
    for redirect in source.nodes("file_redirect"):
        if redirect.children[0].type == "<" and redirect.parent:
            command = redirect.parent.child_by_field_name("body") or redirect.parent
            readers.append((get_normalized_word(redirect.child_by_field_name("destination")), command))
    inputs = {(path, _get_pipeline(command)) for path, command in readers if command.type == "command"}
    for write in source.writes:
        if not write.appends and (write.path, _get_pipeline(write.node)) in inputs:
            yield Hit(get_line_number(write.node), f"`{write.path}` is both the input and the output")


def _get_pipeline(command: Node) -> Node:
    while command.parent and command.parent.type in ("pipeline", "redirected_statement"):
        command = command.parent
    return command


@PASS.rule(
    Shell,
    name="lock-never-expires",
    category="hardening",
    cwe=667,
    why="A killed run leaves the lock behind, and every later run refuses to start.",
    remedy="Use `flock`, which is released when its holder dies, or remove the lock in a trap.",
    bad="#!/bin/sh\nmkdir /run/job.lock || exit 1\nmake\nrmdir /run/job.lock\n",
    good="#!/bin/sh\nmkdir /run/job.lock || exit 1\ntrap 'rmdir /run/job.lock' EXIT\nmake\n",
)
def check_stale_lock(source: Shell) -> Hits:
    """A script with no trap removes a lock that it took with a checked `mkdir`, or with `test`, `exit` and `touch`."""
    if source.runs("trap", "flock") or any(
        "-0" in run.words or "-mmin" in run.words for run in source.runs("kill", "find")
    ):
        return
    exits = {get_enclosing_statement(run.node) for run in source.runs("exit")}
    exiting_statements = exits | {statement.parent for statement in exits if statement.parent != source.tree}
    tested_paths = {
        test.path
        for node, tests in find_file_tests(source).items()
        for test in tests
        if not test.is_negated and node.parent in exiting_statements
    }
    removal_lines = {path: run.line for run in source.runs("rm", "rmdir") for path in run.operands}
    for run in source.runs("mkdir", "touch"):
        for lock in run.operands[-1:]:
            is_lock = (
                is_failure_handled(run.node) and not run.has("p", "--parents")
                if run.name == "mkdir"
                else lock in tested_paths
            )
            if is_lock and removal_lines.get(lock, 0) > run.line:
                yield Hit(run.line, f"Nothing removes `{lock}` if the script is killed")
