"""Command-line options, compared with their help, their documentation and their use."""

import ast
lazy from difflib import get_close_matches

from pytest_upkeep.analysis.docs.docstrings import describes_only, find_contradicted_default
from pytest_upkeep.analysis.project import flags, modules, options
from pytest_upkeep.analysis.python.ast_helpers import find_duplicates, get_unqualified_name
from pytest_upkeep.analysis.shell import shell_help
from pytest_upkeep.api import Hit, Hits, Index, Python, Shell, fact
from pytest_upkeep.sources.python import get_argument, get_string_value
from pytest_upkeep.sources.shell import get_normalized_word

from .definition import PASS

_PARSER = "import argparse\nparser = argparse.ArgumentParser()\nparser.add_argument('--dry-run')\n"
_SCRIPT = 'usage() {\n  echo "Usage: x\n  -a  All\n  -b  Brief"\n}\ncase "$1" in\n  -a) all ;;\n%sesac\n'
_HELP_FLAGS = {"-h", "--help"}


def _may_be_generated(index: Index, flag: str) -> bool:
    """Return whether the code has the name of `flag`, with or without its first word, or each of its words."""
    words = flag.removeprefix("--no-").lstrip("-").split("-")
    has_name = any(index.mentions("_".join(words[start:]), "code") for start in (0, 1))
    return has_name or all(index.mentions(word, "code") for word in words)


def _find_similar_flag(flag: str, declared: set[str]) -> str:
    candidates = sorted(other for other in declared if abs(len(other) - len(flag)) < 3 and other[:4] == flag[:4])
    return "".join(get_close_matches(flag[:100], candidates, n=1, cutoff=0.88))


@PASS.rule(
    Index,
    name="unknown-flag",
    why="A user who follows the instruction gets a usage error.",
    remedy="Use the flag that the program has, or add this one.",
    bad={"cli.py": _PARSER, "README.md": "Try `--dry_run` first.\n"},
    good={"cli.py": _PARSER, "README.md": "Try `--dry-run` first, then `git push --force`.\n"},
)
def check_unknown_flag(index: Index) -> Hits:
    """A page or a message names a flag that the code does not have, in a command line of the project, in a file that
    declares flags, or resembling a declared flag. It is a defect if only `-` and `_` differ, or if the project
    generates no flags and the command is its own. Otherwise it is a hardening finding."""
    project = index.compute_once(flags.collect_project_flags)
    normalized_flags = {flag.replace("_", "-"): flag for flag in sorted(project.declared)}
    abbreviations = {flag[:end] for flag in project.declared for end in range(4, min(len(flag), 60))}
    accepted = project.literal | abbreviations | {"--help", "--version"}
    for path, mentions in index.facts(flags.flag_mentions).items() if project.declared else ():
        for line, flag, command in mentions:
            program, *subcommands = command.split() or [""]
            if {flag, flag.replace("--no-", "--")} & accepted or (program and program not in project.programs):
                continue
            respelling = normalized_flags.get(flag.replace("_", "-"))
            if project.has_generated and not respelling and _may_be_generated(index, flag):
                continue
            is_own = program and all(index.mentions(word.replace("-", "_"), "code") for word in subcommands[:1])
            suggestion = respelling or _find_similar_flag(flag, project.declared)
            if is_own or suggestion or path in project.programs:
                is_certain = respelling or (is_own and not project.has_generated)
                message = f"No parser accepts {flag}." + (f" Did you mean {suggestion}?" if suggestion else "")
                yield Hit(line, message, path, key=flag, category=None if is_certain else "hardening", cause=flag)


@fact(Python, roles="main example")
def unread_options(source: Python) -> list[tuple[int, str, str, bool]]:
    """The line, flag and `dest` of each option that its file never reads, and whether no other file can read it."""
    declared = [
        option for option in options.list_options(source) if get_unqualified_name(option.call).startswith("add_")
    ]
    declared = [option for option in declared if option.dest.isidentifier() and options.is_value_only(option)]
    if not declared:
        return []
    reads = options.find_namespace_reads(source)
    is_certain = reads is not None
    if reads is None:
        declarations = {node for option in declared for node in source.get_descendants(option.call)}
        nodes = (*source.nodes(ast.Attribute), *source.nodes(ast.Name), *source.nodes(ast.Constant))
        reads = {get_string_value(node) or get_unqualified_name(node) for node in nodes if node not in declarations}
    unread = [option for option in declared if reads.isdisjoint((option.dest, option.flag))]
    return [(option.call.lineno, option.flag, option.dest, is_certain) for option in unread]


@PASS.rule(
    Index,
    name="unread-option",
    why="The program accepts the option, and nothing changes.",
    remedy="Use the option or remove it. If it is kept for compatibility, say so in its help.",
    bad={"cli.py": _PARSER + "run(parser.parse_args())\n"},
    good={"cli.py": _PARSER + "run(parser.parse_args())\n", "run.py": "def run(args):\n    return args.dry_run\n"},
)
def check_unread_option(index: Index) -> Hits:
    """An argparse or optparse option only stores a value, and nothing reads its `dest`. It is a defect if every use
    of the parsed arguments is visible in the file, and a hardening finding if they are passed elsewhere."""
    for path, unread in index.facts(unread_options).items():
        for line, flag, dest, is_certain in unread:
            if is_certain or index.mentions(dest, "code") <= modules.holds(index, path, dest):
                message = f"{flag} is accepted, but nothing reads `{dest}`"
                yield Hit(line, message, path, key=flag, category=None if is_certain else "hardening")


@PASS.rule(
    Python,
    name="ignored-option",
    aliases="ARG001 unused-argument",
    why="The command accepts the option, and nothing changes.",
    remedy="Use the option or remove it.",
    bad="import click\n@click.option('--force')\ndef push(force):\n    send()\n",
    good="import click\n@click.option('--force')\ndef push(force):\n    send(force)\n",
)
def check_ignored_option(source: Python) -> Hits:
    """A click command never reads the parameter of an option that has no callback and is not hidden or deprecated."""
    for option in options.iter_unread_click_options(source):
        yield Hit(option.call, f"{option.flag} is accepted, but the command never uses `{option.dest}`")


@PASS.rule(
    Python,
    name="wrong-default-in-help",
    why="Users omit the option because of the documented default, and get another value.",
    remedy="Let the parser insert it, with `%(default)s` or `show_default=True`.",
    bad="parser.add_argument('--jobs', default=4, help='Workers (default: 2)')\n",
    good="parser.add_argument('--jobs', default=4, help='Workers (default: 4)')\n",
)
def check_wrong_default_in_help(source: Python) -> Hits:
    """The help of an option states one default, and its `default` argument is a different number or string."""
    for call in source.find_calls_by_name(*options.DECLARING_FUNCTIONS):
        help_node, default = get_argument(call, "help"), get_argument(call, "default")
        if help_node and isinstance(default, ast.Constant) and not isinstance(default.value, bool):
            stated = find_contradicted_default(get_string_value(help_node) or "", default.value)
            if stated:
                yield Hit(help_node, f"The help gives the default as {stated}, but it is {default.value!r}")


@PASS.rule(
    Shell,
    name="option-not-in-help",
    category="hardening",
    why="Help that lists the other options appears complete, so users do not find this one.",
    remedy="List the option in the help text.",
    bad=_SCRIPT % "  -b) brief ;;\n  -c) count ;;\n",
    good=_SCRIPT % "  -b) brief ;;\n  -h) usage ;;\n",
)
def check_option_not_in_help(script: Shell) -> Hits:
    """A `case` statement accepts an option that the help text omits, while the help lists at least two of its other
    options. A branch that assigns the option's own name to a variable selects a subcommand, and is exempt."""
    statements = shell_help.list_case_options(script)
    words = shell_help.parse_help_text(script).words if statements else set()
    documented = {word for word in words if word.startswith("-")}
    for accepted in statements:
        assigned_values = {value for values in script.values.values() for value in values}
        omitted = [option for option in accepted if documented.isdisjoint(option.spellings)]
        for line, spellings in omitted if len(accepted) - len(omitted) >= 2 else ():
            if _HELP_FLAGS.isdisjoint(spellings) and assigned_values.isdisjoint(spellings):
                yield Hit(line, f"{' or '.join(spellings)} is accepted, but the help text omits it")


@PASS.rule(
    Shell,
    name="option-only-in-help",
    why="The script rejects or ignores an option that its own help lists.",
    remedy="Handle the option, or remove it from the help text.",
    bad=_SCRIPT % "  -h) usage ;;\n",
    good=_SCRIPT % "  -b) brief ;;\n",
)
def check_option_only_in_help(script: Shell) -> Hits:
    """The help text of a script that parses options with `case` lists one that its code does not have. It is a
    hardening finding if the script also passes its arguments to another program."""
    accepted = {*option.spellings for statement in shell_help.list_case_options(script) for option in statement}
    if not accepted:
        return
    help_text = shell_help.parse_help_text(script)
    items = script.nodes("case_item")
    patterns = {get_normalized_word(node) for item in items for node in item.children_by_field_name("value")}
    accepted |= _HELP_FLAGS | {prefix + pattern for pattern in patterns for prefix in ("", "-", "--")}
    accepted |= {option for option in help_text.code_options if option.startswith("--")}
    functions = {symbol.name for symbol in script.outline} | {"getopt", "set"}
    is_forwarded = any(
        get_normalized_word(command.child_by_field_name("name")) not in functions
        and any(get_normalized_word(word).endswith(("$@", "[@]}")) for word in command.named_children)
        for command in script.nodes("command")
    )
    for line, spellings in help_text.options:
        if accepted.isdisjoint(spellings):
            message = f"The help lists {spellings[-1]}, which the script does not handle"
            is_certain = not is_forwarded and help_text.code_options.isdisjoint(spellings)
            yield Hit(line, message, category=None if is_certain else "hardening")


PASS.adopt(
    "getopts-mismatch",
    "SC2213 SC2214",
    condition="A letter is in the option string of `getopts` and not in its `case` statement, or the reverse.",
    why="The option is either rejected or silently ignored.",
    remedy="Give `getopts` and the `case` statement the same letters.",
    bad='#!/bin/sh\nwhile getopts "ab" o; do\n  case "$o" in\n    a) all ;;\n  esac\ndone\n',
    good='#!/bin/sh\nwhile getopts "a" o; do\n  case "$o" in\n    a) all ;;\n    *) exit 2 ;;\n  esac\ndone\n',
)


@PASS.rule(
    Python,
    name="copied-help",
    why="The help was copied from another option, so it misleads users about this one.",
    remedy="Describe this option.",
    bad="p.add_argument('--host', help='The host to use')\np.add_argument('--port', help='The host to use')\n",
    good="p.add_argument('--host', help='The host to use')\np.add_argument('--port', help='The port to use')\n",
)
def check_copied_help(source: Python) -> Hits:
    """Two options of one parser have the same help, which has the distinguishing word of only one of their names."""

    def get_help_key(option: options.Option) -> tuple[object, ...]:
        parent = source.parent(option.call)
        owner = source.get_enclosing_function(option.call) if isinstance(parent, ast.Expr) else parent
        return (option.help_text, source.dotted(option.call.func), owner) if option.help_text.count(" ") > 2 else ()

    for pair in find_duplicates(options.list_options(source), get_help_key):
        for copy, original in (pair, pair[::-1]):
            if describes_only(copy.help_text, original.dest, copy.dest):
                yield Hit(get_argument(copy.call, "help") or copy.call, f"{copy.flag} has the help of {original.flag}")
