"""Syntax and logic errors in shell scripts."""

import re
from collections import defaultdict
from difflib import get_close_matches

from pytest_upkeep.api import Hit, Hits, Index, Shell, fact
from pytest_upkeep.sources.shell import PARSE_ERROR_CODE, get_line_number, get_node_text

from .definition import PASS

MAX_COMPARED_FUNCTIONS = 5000
MIN_NAME_SIMILARITY = 0.9

PASS.adopt(
    "shell-syntax",
    "SC1020 SC1035 SC1066 SC1068 SC1097 SC2168 SC2104 SC2105 SC2218 SC1018 SC1100 SC1101 SC1110 SC1143 "
    "SC2121 SC2171 SC2215 SC2270 SC2281 SC2283 SC2284",
    condition="shellcheck reports a malformed assignment or command, or a keyword outside its context.",
    remedy="Fix the line as the message says.",
    bad="#!/bin/bash\nlocal name=x\n",
    good="#!/bin/bash\nname=x\n",
    why="The shell reads this differently from how it looks, or refuses it.",
)

PASS.adopt(
    "shell-wrong-test",
    "SC2049 SC2050 SC2055 SC2057 SC2058 SC2070 SC2071 SC2072 SC2074 SC2077 SC2078 SC2081 SC2107 SC2109 "
    "SC2157 SC2158 SC2170 SC2193 SC2252 SC1014 SC1019 SC2065 SC2073 SC2108 SC2110 SC2122",
    cwe=571,
    condition="shellcheck reports a test that is constant or has an invalid operator.",
    remedy="Rewrite the test as the message says.",
    bad='#!/bin/bash\nif [[ $1=="go" ]]; then echo go; fi\n',
    good='#!/bin/bash\nif [[ $1 == "go" ]]; then echo go; fi\n',
    why="The test is always true, always false or an error, whatever the input.",
)

PASS.adopt(
    "shell-wrong-expansion",
    "SC1037 SC2060 SC2061 SC2062 SC2066 SC2068 SC2097 SC2216 SC2217 SC2242 SC2261 SC2067 SC2151 SC2152 "
    "SC2182 SC2183 SC2224 SC2225 SC2229 SC2232 SC2259 SC2144 SC2198 SC2245",
    category="hardening",
    condition="shellcheck reports an unquoted pattern or array, or operands that a command cannot use.",
    why="For some inputs, the command gets other arguments than intended.",
    roles="main example",
    remedy="Quote or rewrite it as the message says.",
    bad="#!/bin/bash\ncp $@ /srv\n",
    good='#!/bin/bash\ncp "$@" /srv\n',
)


@PASS.rule(
    Shell,
    name="constant-case",
    uses="SC2194",
    cwe=571,
    why="The same branch is taken for every input.",
    remedy="Put a `$` before the name.",
    bad="#!/bin/sh\nmode=$1\ncase mode in\n  fast) make -j ;;\nesac\n",
    good='#!/bin/sh\ncase HEAD in\n  "$1"*) echo HEAD ;;\nesac\n',
)
def check_constant_case(source: Shell) -> Hits:
    """Neither the word of a `case` nor any of its patterns has an expansion."""
    reported_lines = {hit.line for hit in source.reported("SC2194")}
    for statement in source.nodes("case_statement") if reported_lines else ():
        patterns = [*item.children_by_field_name("value") for item in statement.named_children]
        if get_line_number(statement) in reported_lines and not any("$" in get_node_text(node) for node in patterns):
            yield Hit(get_line_number(statement), "This `case` compares a fixed word with fixed patterns")


@PASS.rule(
    Shell,
    name="lost-in-pipeline",
    uses="SC2030 SC2031",
    why="Each command of a pipeline runs in a subshell, so its assignments are lost.",
    remedy="Feed the loop with a redirection, as in `done < <(command)`.",
    bad='#!/bin/bash\nn=0\nls | while read -r _; do n=1; done\necho "$n"\n',
    good='#!/bin/bash\nn=0\nwhile read -r _; do n=1; done < <(ls)\necho "$n"\n',
)
def check_lost_in_pipeline(source: Shell) -> Hits:
    """A variable is assigned in a pipeline and read later in the same function, without `shopt -s lastpipe`."""
    if any("lastpipe" in invocation.words for invocation in source.runs("shopt")):
        return
    read_lines = defaultdict(list)
    for read in source.reported("SC2031"):
        read_lines[read.message.partition(" ")[0]].append(read.line)
    for hit in source.reported("SC2030"):
        if variable := re.match(r"Modification of (\w+) .* by pipeline", hit.message):
            function_ends = (
                symbol.last_line for symbol in source.outline if symbol.first_line <= hit.line <= symbol.last_line
            )
            last_line = min(function_ends, default=len(source.lines))
            if any(hit.line < line <= last_line for line in read_lines[variable[1]]):
                yield Hit(hit.line, f"`{variable[1]}` is set inside a pipeline, and read after it")


@fact(Shell)
def find_unassigned_reads(source: Shell) -> list[tuple[int, str, str]]:
    """Return the line and name of each read of a variable that is never assigned, with any similar assigned name."""
    hits = list(source.reported("SC2153", "SC2154"))
    if not hits:
        return []
    lines_by_name = defaultdict(set)
    for node in source.nodes("variable_name"):  # shellcheck reports only the first read
        lines_by_name[get_node_text(node)].add(get_line_number(node))
    guards = " ".join(map(get_node_text, source.nodes("expansion") + source.nodes("test_command")))
    optional_names = {*groups for groups in re.findall(r'\$\{(\w+):?[-=?+]|-[nz] "?\$\{?(\w+)', guards)}
    reads = []
    for hit in hits:
        match = re.search(r"(\w+) (?:is referenced|may not be assigned)(?:.*id you mean '?(\w+))?", hit.message)
        if not match or match[1] in optional_names:
            continue
        name, suggestion = match[1], match[2] or ""
        if suggestion or not source.commands("source", ".", "eval"):
            reads += [(line, name, suggestion) for line in sorted({hit.line, *lines_by_name[name]})]
    return reads


@PASS.rule(
    Index,
    name="misspelt-variable",
    uses="SC2153 SC2154",
    category="hardening",
    cwe=457,
    why="A variable that is never set expands to nothing, and the script continues.",
    remedy="Correct the spelling, or set the variable.",
    bad={"run.sh": '#!/bin/sh\ntarget_dir=/srv\nls "$target_dir" "$targetdir"\n'},
    good={"run.sh": '#!/bin/sh\nls "$TARGET_DIR" "$TARGETDIR"\nTARGET_DIR=/\n', "README.md": "Set TARGETDIR.\n"},
)
def check_misspelt_variable(index: Index) -> Hits:
    """A script reads a variable that it never assigns, tests or gives a default, and that no other file mentions."""
    for path, reads in index.facts(find_unassigned_reads).items():
        for line, name, suggestion in reads:
            if index.mentions(name) <= 1:
                hint = f" Did you mean `{suggestion}`?" if suggestion else ""
                yield Hit(line, f"`{name}` is read but never set.{hint}", path, key=name)


@fact(Shell)
def list_functions_and_calls(source: Shell) -> tuple[list[str], list[tuple[int, str]]]:
    """Return the script's functions, and the line and name of each other command that is named like a function."""
    functions = {symbol.name for symbol in source.outline}
    calls = [(get_line_number(node), get_node_text(node)) for node in source.nodes("command_name")]
    return sorted(functions), [
        (line, name) for line, name in calls if name not in functions and re.fullmatch(r"\w*[a-z][_A-Z\d]\w*", name)
    ]


@PASS.rule(
    Index,
    name="misspelt-function",
    category="hardening",
    why='The shell prints "command not found" only when it reaches the line, and may then continue.',
    remedy="Call it by the name that it has.",
    bad={"run.sh": "#!/bin/sh\nprint_usage() { echo run; }\nprint_useage\n"},
    good={"run.sh": "#!/bin/sh\nprint_usage() { echo run; }\nprint_usage\npg_dump shop\n"},
)
def check_misspelt_function(index: Index) -> Hits:
    """A command that no other file mentions is named almost like a shell function, or is `exit1` or similar."""
    scripts = index.facts(list_functions_and_calls)
    functions = sorted({*names for names, _ in scripts.values()})[:MAX_COMPARED_FUNCTIONS]
    for path, (_, calls) in scripts.items():
        for line, name in calls:
            if re.fullmatch(r"(exit|return)\d+", name):
                yield Hit(line, f"`{name}` lacks a space before its status", path, category="defect")
            elif index.mentions(name) <= 1 and (similar := get_close_matches(name, functions, 1, MIN_NAME_SIMILARITY)):
                yield Hit(line, f"Nothing defines `{name}`. Did you mean `{similar[0]}`?", path)


@PASS.rule(
    Shell,
    name="shell-syntax-error",
    severity="high",
    uses=PARSE_ERROR_CODE,
    why="The shell runs the lines above the error and then exits.",
    remedy="Fix the syntax; `bash -n` shows where the shell stops.",
    bad='#!/bin/bash\nif [ -n "$1" ]; then\n  echo yes\n',
    good='#!/bin/bash\nif [ -n "$1" ]; then\n  echo yes\nfi\n',
)
def check_shell_syntax_error(source: Shell) -> Hits:
    """Both shellcheck and tree-sitter reject a script. It is a note if only shellcheck does, or if the file is a
    template or has no shebang, and so may be in another dialect.
    """
    for hit in source.reported(PARSE_ERROR_CODE):
        is_script = source.text.startswith("#!") and not source.has("{{", "{%")
        is_certain = is_script and source.tree.has_error and "comparison" not in hit.message
        message = f"shellcheck cannot parse the script: {hit.message.partition('Fix any')[0]}".strip(": ")
        yield Hit(hit.line, message, severity=None if is_certain else "low")
