"""Failures that a shell script ignores."""

import re

from pytest_upkeep.analysis.shell.statements import (
    get_command_name,
    get_next_statement,
    get_pipe_reader,
    get_previous_statement,
    has_pipefail,
)
from pytest_upkeep.api import Hit, Hits, Shell
from pytest_upkeep.sources.shell import (
    get_line_number,
    get_node_text,
    get_normalized_word,
    is_status_checked,
    iter_ancestors,
)

from .definition import PASS

INFALLIBLE_COMMANDS = frozenset({"echo", "printf", "dirname", "basename", "pwd", "date", "uname", "id", "whoami"})
PRODUCERS = ("curl", "wget", "mysqldump", "pg_dump", "pg_dumpall", "tar", "make", "pytest", "gpg", "openssl")
CONSUMERS = ("tee", "gzip", "bzip2", "xz", "zstd", "sh", "bash")  # each succeeds on empty input
_FAILURE_TEST = r"(\[+|test|\(\() *\$\{?\?\}? *(-ne|!=|-gt|>) *0|(\[+|test) 0 (-ne|!=) \$\?"

PASS.adopt(
    "unchecked-cd",
    "SC2164",
    category="hardening",
    cwe=252,
    condition="The status of `cd`, `pushd` or `popd` is not checked, in a script without `set -e`.",
    why="If the directory is missing, the commands that follow run in the wrong directory.",
    remedy="Write `cd ... || exit`.",
    bad='#!/bin/sh\ncd "$1"\nrm -f ./*.o\n',
    good='#!/bin/sh\ncd "$1" || exit\nrm -f ./*.o\n',
)

PASS.adopt(
    "empty-variable-removes-root",
    "SC2115",
    category="hardening",
    severity="high",
    condition="`rm -r` is given a path that is a system directory when a variable is empty.",
    why="If the step that sets the variable fails, this deletes from the root directory.",
    remedy='Write `"${name:?}"`, which stops the script when the variable is empty.',
    bad='#!/bin/sh\nrm -rf "$build/"*\n',
    good='#!/bin/sh\nrm -rf "${build:?}/"*\n',
)


@PASS.rule(
    Shell,
    name="status-test-unreachable",
    cwe=561,
    why="Under `set -e` the script exits as soon as the command fails, so the error handling never runs.",
    remedy="Test the command itself: `if ! command; then`, or `command || status=$?`.",
    bad="#!/bin/sh\nset -e\nmake\nif [ $? -ne 0 ]; then\n  undo\nfi\n",
    good="#!/bin/sh\nset -e\nif ! make; then\n  undo\nfi\n",
)
def check_status_test_unreachable(source: Shell) -> Hits:
    """After `set -e`, an `if` tests `$?` for a failure of the preceding command. It is a hardening finding in a
    function, because a caller that tests the function's status disables `set -e` in it."""
    if not source.has("?") or not source.exits_on_error:
        return
    option_lines = [invocation.line for invocation in source.runs("set") if invocation.has("e", "errexit")]
    for statement in source.nodes("if_statement"):
        previous = get_previous_statement(statement)
        line = get_line_number(statement)
        if not previous or line < min(option_lines, default=0):
            continue
        is_simple = get_command_name(previous) or previous.type in ("variable_assignment", "pipeline")
        if not is_simple or not re.match(_FAILURE_TEST, get_normalized_word(statement.named_children[0])):
            continue
        may_be_disabled = any(
            node.type in ("function_definition", "subshell", "command_substitution", "list")
            for node in iter_ancestors(statement)
        )
        message = "`set -e` ends the script before this test of `$?` can detect a failure"
        yield Hit(line, message, category="hardening" if may_be_disabled else None)


@PASS.rule(
    Shell,
    name="declaration-hides-failure",
    cwe=252,
    aliases="SC2155",
    why="The status is that of `local` or `export`, which succeed, so a failed command leaves an empty value.",
    remedy="Declare the variable on one line and assign it on the next.",
    bad='#!/bin/bash\nexport KEY="$(cat key)" || exit\n',
    good='#!/bin/bash\nKEY="$(cat key)" || exit\nexport KEY\n',
)
def check_declaration_hides_failure(source: Shell) -> Hits:
    """A declaration contains a command substitution, and `||` or `$?` tests its status. It is a hardening finding if
    only `set -e` depends on the status, and the command can fail."""
    for declaration in source.nodes("declaration_command"):
        substitution = re.search(r"=\"?(?:\$\((?!\()|`) *([^\s)`]+)", get_node_text(declaration))
        if not substitution:
            continue
        operator = declaration.next_sibling
        next_text = get_normalized_word(get_next_statement(declaration))
        if (operator and operator.type == "||") or re.match(r"(if )?(\[+ |test |(local )?\w+=)\$\?", next_text):
            yield Hit(get_line_number(declaration), "The status that is tested is the declaration's, not the command's")
        elif source.exits_on_error and substitution[1] not in INFALLIBLE_COMMANDS:
            message = "The declaration hides this command's failure from `set -e`"
            yield Hit(get_line_number(declaration), message, category="hardening")


@PASS.rule(
    Shell,
    name="pipe-hides-failure",
    category="hardening",
    cwe=252,
    why="A pipeline's status is that of its last command, and this one succeeds on empty or partial input.",
    remedy="Add `set -o pipefail`, or write to a file first.",
    bad="#!/bin/bash\nset -e\npg_dump shop | gzip > shop.gz\n",
    good="#!/bin/bash\nset -eo pipefail\npg_dump shop | gzip > shop.gz\n",
)
def check_pipe_hides_failure(source: Shell) -> Hits:
    """A download, dump or build is piped into `tee`, a compressor or a shell without `pipefail`, and `set -e` or a
    condition depends on the pipeline's status."""
    if has_pipefail(source):
        return
    consumers = {invocation.node.start_byte: invocation.name for invocation in source.runs(*CONSUMERS)}
    for producer in source.runs(*PRODUCERS):
        reader = get_pipe_reader(producer.node)
        if reader and reader.start_byte in consumers and (source.exits_on_error or is_status_checked(reader)):
            consumer = consumers[reader.start_byte]
            yield Hit(producer.line, f"A failure of `{producer.name}` is hidden by the success of `{consumer}`")
