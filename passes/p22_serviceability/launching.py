"""Starting a program: its shebang, its file mode and its usage text."""

import ast
import posixpath
import re
from typing import Literal

from pytest_upkeep.analysis.error_output import get_message_text, is_program
from pytest_upkeep.analysis.python.ast_helpers import format_node, get_receiver, get_unqualified_name, is_constant
from pytest_upkeep.analysis.python.control_flow import is_exception_caught
from pytest_upkeep.analysis.python.dataflow import resolve_values
from pytest_upkeep.api import Hit, Hits, Index, Python, Source, fact
from pytest_upkeep.sources.python import get_argument, has_unpacked_arguments

from .definition import PASS

HEADER_LENGTH = 2000
INTERPRETER = r"/?(?:usr|bin)/[\w/]*(?:env|sh|python[\d.]*)\b"
DIRECT_INVOCATION = r"(?:^[ \t]*(?:- |\$ |@)?|^[^#\n]{0,200}?(?:run:|&&|sudo) +)\./([\w./-]+)(?=[ \n]|$)"


@PASS.rule(
    Source,
    name="broken-shebang",
    aliases="EXE004 EXE005 SC1113 SC1114 SC1115 SC1128 SC2096 SC2239",
    why="The kernel recognises only an exact `#!` at the start of the file, so the wrong interpreter runs it, or none.",
    remedy="Make the first line `#!` and an absolute path, with at most one argument or with `env -S`.",
    bad={"run.sh": "# Builds the site.\n#!/bin/bash\nmake\n"},
    good={"run.sh": "#!/bin/bash\n# Builds the site.\nmake\n"},
)
def check_broken_shebang(source: Source) -> Hits:
    """A shebang has a relative path, passes several words to `env`, is misspelt, or follows a comment or a blank line.
    It is a hardening finding if the file is not executable."""
    if source.language not in ("python", "shell"):
        return
    lines = source.text[:HEADER_LENGTH].split("\n")
    category: Literal["defect", "hardening"] = "defect" if source.executable else "hardening"
    if re.match(r"#! *(usr|bin)/", lines[0]):
        yield Hit(1, "The interpreter's path is relative", category=category)
    elif re.match(r"#! *\S*/env +[\w.]+ +\S", lines[0]):
        yield Hit(1, "Linux passes the rest of the line to `env` as one program name", category=category)
    elif re.match(rf"(#|!#?|# +!|[ \t]+#!) ?{INTERPRETER}", lines[0]):
        yield Hit(1, f"`{lines[0].strip()[:60]}` is not a shebang", category=category)
    elif not lines[0].startswith("#!"):
        for number, line in enumerate(lines, 1):
            if re.match(rf"#! ?{INTERPRETER}", line):
                yield Hit(number, "The shebang is not on the first line", category=category)
            if line.strip() and not line.startswith("#"):
                break


@PASS.rule(
    Source,
    name="shebang-and-mode",
    category="hardening",
    aliases="EXE001 EXE002 SC2148",
    why='Without the executable bit, it fails with "Permission denied". Without a shebang, any shell may run it.',
    remedy="Give a program both a shebang and `chmod +x`, and any other file neither.",
    bad={"bin/deploy": "#!/bin/sh\nmake deploy\n"},
    good={"lib/colours.sh": "#!/bin/sh\nRED=31\n"},
)
def check_shebang_and_mode(source: Source) -> Hits:
    """An executable shell script has no shebang, or a command in `bin`, `sbin` or `libexec` has a shebang and is not
    executable. An executable Python file with no shebang is a note."""
    if source.language not in ("python", "shell") or not source.text.strip():
        return
    is_command = re.search(r"(^|/)(s?bin|libexec)/[^./]+$", source.path)
    if source.executable and not re.search(r"(?m)^\s*#!", source.text[:HEADER_LENGTH]):
        yield Hit(
            1, "The file is executable but has no shebang", category=None if source.language == "shell" else "note"
        )
    elif is_command and source.text.startswith("#!") and not source.executable:
        yield Hit(1, "The command has a shebang but is not executable")


@fact(Source)
def lacks_executable_bit(source: Source) -> bool:
    return source.text.startswith("#!") and not source.executable


@fact(Source)
def list_direct_invocations(source: Source) -> list[str]:
    """Return the paths that a script, workflow, makefile or document runs as `./path`, unless it runs `chmod`."""
    if source.language in ("python", "json", "other-code") or not source.has("./"):
        return []
    if source.has("chmod") and source.matches(r"^[^#\n]*\bchmod "):
        return []
    lines = (line for line in source.lines if "./" in line)
    return [match[1] for line in lines if (match := re.match(DIRECT_INVOCATION, line))]


@PASS.rule(
    Index,
    name="run-but-not-executable",
    why='In a fresh clone the command fails with "Permission denied".',
    remedy="Run `chmod +x` on it and commit the mode.",
    bad={"Makefile": "all:\n\t./build.sh\n", "build.sh": "#!/bin/sh\ncc app.c\n"},
    good={"Makefile": "all:\n\tsh ./build.sh\n", "build.sh": "#!/bin/sh\ncc app.c\n"},
)
def check_run_but_not_executable(index: Index) -> Hits:
    """A script has a shebang and is not executable, and a file that has no `chmod` runs it as `./path`."""
    unreported = set(index.facts(lacks_executable_bit))
    for caller, paths in index.facts(list_direct_invocations).items() if unreported else ():
        for path in paths:
            candidates = (posixpath.normpath(posixpath.join(base, path)) for base in (posixpath.dirname(caller), ""))
            script = next((candidate for candidate in candidates if candidate in index.paths), "")
            if script in unreported:
                unreported.remove(script)
                yield Hit(1, f"{caller} runs `./{path}`, which is not executable", script, key="mode")


@PASS.rule(
    Python,
    name="no-usage",
    category="hardening",
    cwe=129,
    why="Run with no arguments, the program raises `IndexError` instead of stating what it requires.",
    remedy="Parse the arguments with `argparse`, or check their number and print the usage.",
    bad="import sys\nif __name__ == '__main__':\n    run(sys.argv[1])\n",
    good="import sys\nif __name__ == '__main__':\n    if len(sys.argv) != 2:\n        sys.exit('usage: run FILE')\n"
    "    run(sys.argv[1])\n",
)
def check_no_usage(source: Python) -> Hits:
    """A program uses `sys.argv` only with constant indexes, and reads an argument without handling `IndexError`."""
    if not source.has("argv") or not is_program(source):
        return
    reads = []
    for node in (*source.nodes(ast.Attribute), *source.nodes(ast.Name)):
        if get_unqualified_name(node) == "argv" and source.dotted(node) == "sys.argv":
            parent = source.parent(node)
            if not isinstance(parent, ast.Subscript) or not isinstance(parent.slice, ast.Constant):
                return
            if parent.slice.value and not is_exception_caught(source, parent, "IndexError"):
                reads.append(parent)
    for read in reads:
        yield Hit(read, f"`{format_node(read)}` is read without a check that it was given", cause=source.path)


@PASS.rule(
    Python,
    name="help-crashes",
    severity="high",
    why="argparse formats help with `%`, so an unescaped percent sign raises an exception or prints internal data.",
    remedy="Write `%%` for a percent sign.",
    bad="import argparse\nparser.add_argument('--quick', help='sample 10% of the rows')\n",
    good="import argparse\nparser.add_argument('--quick', help='sample 10%% of the rows (%(default)s)')\n",
)
def check_help_crashes(source: Python) -> Hits:
    """In a file that imports argparse, a literal `help` text has a `%` that is followed by neither `%` nor `(`."""
    calls = source.find_calls_by_name("add_argument", "add_parser")
    if not calls or not any(name.partition(".")[0] == "argparse" for name in source.imports.values()):
        return
    for call in calls:
        text = get_argument(call, "help")
        if isinstance(text, ast.Call) and get_unqualified_name(text) in ("dedent", "_", "gettext") and text.args:
            text = text.args[0]
        if isinstance(text, ast.Constant | ast.JoinedStr) and "%" in re.sub(r"%%|%\(", "", get_message_text(text)):
            yield Hit(text, "This help text has a `%` that is not doubled")


@PASS.rule(
    Python,
    name="subcommand-not-required",
    cwe=248,
    why="Subcommands are optional by default, so running the program without one raises `AttributeError`.",
    remedy="Pass `required=True` to `add_subparsers`, or give the parser a default.",
    bad="commands = parser.add_subparsers()\ncommands.add_parser('go').set_defaults(func=go)\n"
    "args = parser.parse_args()\nargs.func(args)\n",
    good="commands = parser.add_subparsers(required=True)\ncommands.add_parser('go').set_defaults(func=go)\n"
    "args = parser.parse_args()\nargs.func(args)\n",
)
def check_subcommand_not_required(source: Python) -> Hits:
    """Subcommands are optional, and an attribute that only subparsers set is called on the result of `parse_args`
    with no handler, and with no condition on the arguments before it."""
    for call in source.find_calls_by_name("add_subparsers"):
        required = get_argument(call, "required")
        if (required and not is_constant(required, False)) or has_unpacked_arguments(call):
            continue
        if any(node.attr == "required" for node in source.nodes(ast.Attribute)):
            continue
        parser_name = source.dotted(get_receiver(call))
        parser_defaults: set[str] = set()
        subparser_defaults: set[str] = set()
        for setter in source.find_calls_by_name("set_defaults"):
            defaults = parser_defaults if source.dotted(get_receiver(setter)) == parser_name else subparser_defaults
            defaults.update(keyword.arg for keyword in setter.keywords if keyword.arg)
        for dispatch in source.find_calls_by_name(*sorted(subparser_defaults - parser_defaults)):
            if _is_unguarded_dispatch(source, dispatch):
                yield Hit(call, f"With no subcommand, `{get_unqualified_name(dispatch)}` is called but is not set")
                break


def _is_unguarded_dispatch(source: Python, dispatch: ast.Call) -> bool:
    namespace = get_receiver(dispatch)
    if "parse_args" not in map(get_unqualified_name, resolve_values(source, namespace)):
        return False
    conditions = [node.test for node in source.nodes(ast.If) if node.lineno <= dispatch.lineno]
    tested = {source.dotted(node) for test in conditions for node in (test, *source.get_descendants(test))}
    is_tested = not tested.isdisjoint((source.dotted(namespace), "sys.argv", "len"))
    return not is_tested and not is_exception_caught(source, dispatch, "AttributeError")
