"""A shell script's help text, and the options that its `case` statements accept."""

import re
from typing import NamedTuple

from ...sources.shell import Shell, get_enclosing_function, get_line_number, get_node_text, get_normalized_word

_OPTION = r"(?<![\w$:{-])--?[A-Za-z][\w-]*"
_HELP_HEADING = re.compile(r"(?i)\b(usage|options):")


class ShellOption(NamedTuple):
    line: int
    spellings: list[str]


class HelpText(NamedTuple):
    words: set[str]  # every option and word in it
    options: list[ShellOption]  # its lines that start with an option
    code_options: set[str]  # the options in the rest of the script


def list_case_options(script: Shell) -> list[list[ShellOption]]:
    """Return the options of each `case` statement that distinguishes at least two."""
    getopts_variables = [f"${name}" for invocation in script.runs("getopts") for name in invocation.words[1:2]]
    statements = []
    for case in script.nodes("case_statement"):
        is_getopts = get_normalized_word(case.child_by_field_name("value")) in getopts_variables
        options = []
        for item in case.named_children:
            patterns = [get_normalized_word(node).rstrip("=*?") for node in item.children_by_field_name("value")]
            spellings = [f"-{pattern}" if is_getopts and len(pattern) == 1 else pattern for pattern in patterns]
            if any(re.fullmatch(_OPTION, spelling) for spelling in spellings):
                options.append(ShellOption(get_line_number(item), spellings))
        if len(options) > 1:
            statements.append(options)
    return statements


def parse_help_text(script: Shell) -> HelpText:
    """Parse the strings, here-documents and comment blocks with a usage heading, and the output that follows them."""
    help_lines: set[int] = set()
    for node in (*script.nodes("string"), *script.nodes("raw_string"), *script.nodes("heredoc_body")):
        if _HELP_HEADING.search(get_node_text(node)[:500]):
            function = get_enclosing_function(node)
            is_help_function = function and not re.search(r"\besac\b", get_node_text(function))
            last_line = (function if function and is_help_function else node).end_point[0] + 1
            while re.match(r"\s*(echo|printf)\b", "".join(script.lines[last_line : last_line + 1])):
                last_line += 1
                if last_line in help_lines:
                    break
            help_lines.update(range(get_line_number(node), last_line + 1))
    for line, block in script.matches(r"^# *Usage:.*(?:\n#.*)*"):
        help_lines.update(range(line, line + block[0].count("\n") + 1))
    help_text = HelpText(set(), [], set())
    for line, text in enumerate(script.lines, 1):
        if line not in help_lines:
            help_text.code_options.update(re.findall(_OPTION, text) if not text.lstrip().startswith("#") else ())
            continue
        output = re.sub(r"""^\s*(#|\w+( -\w+)? ["'])""", "", text)
        help_text.words.update(re.findall(r"[\w-]+", output))
        for prefix, name in re.findall(r"--\[([\w-]+)\]([\w-]+)", output):  # as in `--[no-]color`
            help_text.words.update((f"--{name}", f"--{prefix}{name}"))
        help_text.words.update(f"-{letter}" for cluster in re.findall(r"\[-(\w+)", output) for letter in cluster)
        if entry := re.match(rf"\s+({_OPTION}(?>(?:[ ,|/]{{1,3}}{_OPTION})*))(?:[ =]\S+)?\s\s+\w", output):
            help_text.options.append(ShellOption(line, re.findall(_OPTION, entry[1])))
    return help_text
