"""Shell variables and functions that no file of the repository uses."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ...records import Category
from ...sources.base import Source
from ...sources.hit import Hit, Hits
from ...sources.shell import Shell, get_enclosing_function, get_line_number, get_node_text
from ..index import Index, fact

_DEFINITION_TYPES = ("comment", "variable_assignment", "function_definition", "declaration_command")
_INDIRECT_EXPANSION = re.compile(r"\$\{!\w+(?![\w\[])")  # but not `${!array[@]}`, which lists keys
_ARGUMENT_OR_COLOUR = re.compile(r"^\"?\$\{?\d|tput |\\(033|e|x1[bB])\[")
_SHELL_HOOKS = ("command_not_found_handle",)


class UnusedName(NamedTuple):
    line: int
    name: str
    kind: str  # variable, local variable or function
    is_certain: bool


@fact(Source)
def shell_reads(source: Source) -> set[str]:
    """The names that a script expands, uses in arithmetic or tests with `-v`."""
    if source.language != "shell" and not source.name.endswith((".bats", ".zsh")):
        return set()
    arithmetic = " ".join(re.findall(r"\(\(.{1,200}", source.text))
    return {*re.findall(r"(?:\$\{?[#!]?|-v +[\"']?)(\w+)", source.text), *re.findall(r"\w+", arithmetic)}


@fact(Shell, roles="main")
def locally_unused_names(source: Shell) -> list[UnusedName]:
    """The variables and functions that the script itself never uses."""
    if any("\\$" in get_node_text(command) for command in source.commands("eval")):
        return []  # a name is built at run time
    only_defines = all(node.type in _DEFINITION_TYPES for node in source.tree.named_children)
    is_program = source.text.startswith("#!") and not only_defines
    is_self_contained = is_program and not source.commands("source", ".")
    unused = list(_find_unused_variables(source, is_self_contained, only_defines))
    return [*unused, *_find_unused_functions(source, is_self_contained)] if is_program else unused


def _find_unused_variables(source: Shell, is_self_contained: bool, only_defines: bool) -> Iterator[UnusedName]:
    hits = source.reported("SC2034")
    if not hits or any(_INDIRECT_EXPANSION.match(get_node_text(node)) for node in source.nodes("expansion")):
        return
    if any(call.has("a") or "allexport" in call.words for call in source.runs("set")):
        return
    # A name that is passed as an argument may be the target of a nameref.
    arguments = (node for command in source.nodes("command") for node in command.children_by_field_name("argument"))
    passed_names = {get_node_text(node).strip("\"'").partition("[")[0] for node in arguments}
    declarations = map(get_node_text, source.nodes("declaration_command"))
    namerefs = {*re.findall(r"\w+", text) for text in declarations if re.match(r"\w+ +-[a-zA-Z]*n", text)}
    assignments = {
        (get_line_number(node), get_node_text(node.child_by_field_name("name"))): node
        for node in source.nodes("variable_assignment")
    }
    for hit in hits:
        name = hit.message.partition(" ")[0]
        assignment = assignments.get((hit.line, name))
        if not assignment or not assignment.parent or name in passed_names or name in namerefs:
            continue
        declaration = get_node_text(assignment.parent) if assignment.parent.type == "declaration_command" else ""
        is_local = declaration.startswith("local") and get_enclosing_function(assignment) is not None
        if only_defines and not is_local:
            continue  # a configuration file, whose reader may be outside the repository
        is_descriptive = _ARGUMENT_OR_COLOUR.search(get_node_text(assignment.child_by_field_name("value")))
        is_certain = (is_local or is_self_contained) and not is_descriptive
        yield UnusedName(hit.line, name, "local variable" if is_local else "variable", is_certain)


def _find_unused_functions(source: Shell, is_self_contained: bool) -> Iterator[UnusedName]:
    functions = source.nodes("function_definition")
    command_names = (get_node_text(node) for node in source.nodes("command_name"))
    if not functions or any(re.match(r'"?[\w-]+"?\$|"?\$\{?[@1]', name) for name in command_names):
        return  # a command name is built from a prefix, or taken from the arguments
    word_counts = Counter(re.findall(r"\w+", source.text))
    word_counts.subtract(re.findall(r"\w+", " ".join(map(get_node_text, source.nodes("comment")))))
    has_variable_command = any("$" in get_node_text(node) for node in source.nodes("command_name"))
    for function in functions:
        name = get_node_text(function.child_by_field_name("name"))
        if word_counts[name] == 1 and name not in _SHELL_HOOKS:
            yield UnusedName(
                get_line_number(function), name, "function", is_self_contained and not has_variable_command
            )


def find_unused_shell_names(index: Index) -> Hits:
    """Yield a hit for each name in `locally_unused_names` that no other file uses either."""
    read_names = {*names for names in index.facts(shell_reads).values()}
    for path, unused_names in index.facts(locally_unused_names).items():
        for line, name, kind, is_certain in unused_names:
            if kind != "function" and name in read_names:
                continue
            # A lower-case variable is often an ordinary word, so its occurrence in another file proves nothing.
            is_shared = index.mentions(name) > 1 and (kind == "function" or not name.islower())
            if not is_shared:
                category: Category | None = None if is_certain else "hardening"
                yield Hit(line, f"The {kind} `{name}` is never used", path, key=name, category=category)
