"""The statements of a shell script: their order, their commands and their redirections."""

from collections.abc import Iterator

lazy from tree_sitter import Node

from ...sources.shell import Shell, get_node_text, get_normalized_word, iter_ancestors

_BRANCH_OPENERS = ("then", "else", ")", "||", "{", "do")
_BRANCHES = ("else_clause", "elif_clause", "case_item")


def get_command(statement: Node | None) -> Node | None:
    """Return `statement` without its redirections if it is a simple command."""
    if statement and statement.type == "redirected_statement":
        statement = statement.child_by_field_name("body")
    return statement if statement and statement.type == "command" else None


def get_command_name(statement: Node | None) -> str:
    """Return the name of a simple command, or an empty string for any other statement."""
    command = get_command(statement)
    return get_normalized_word(command.child_by_field_name("name")) if command else ""


def get_command_arguments(statement: Node | None) -> list[str]:
    command = get_command(statement)
    return [get_normalized_word(word) for word in command.children_by_field_name("argument")] if command else []


def get_previous_statement(statement: Node) -> Node | None:
    """Return the statement before `statement` in the same branch. After `&&`, that is the left operand."""
    node = statement.prev_sibling
    while node and node.type not in _BRANCH_OPENERS:
        if node.is_named and node.type != "comment":
            return node
        node = node.prev_sibling
    return None


def get_next_statement(statement: Node) -> Node | None:
    """Return the statement after `statement` in the same branch."""
    node = statement.next_named_sibling
    while node and node.type == "comment":
        node = node.next_named_sibling
    return None if node and node.type in _BRANCHES else node


def get_last_statement(block: Node | None) -> Node | None:
    return next((node for node in reversed(block.named_children) if node.type != "comment"), None) if block else None


def iter_final_commands(statement: Node | None) -> Iterator[Node]:
    """Yield each simple command that may be the last one that `statement` runs, other than a condition."""
    pending = [statement]
    while pending:
        node = pending.pop()
        if node is None:
            continue
        if node.type == "command":
            yield node
        elif node.type in ("redirected_statement", "function_definition"):
            pending.append(node.child_by_field_name("body"))
        elif node.type in ("if_statement", "elif_clause", "case_statement"):
            children = [child for child in node.named_children if child.type != "comment"]
            pending += [child for child in children if child.type in _BRANCHES or not get_next_statement(child)]
        elif node.type in ("program", "else_clause", "case_item", "compound_statement", "list"):
            pending.append(get_last_statement(node))


def get_functions(source: Shell) -> dict[str, Node]:
    return {get_node_text(node.child_by_field_name("name")): node for node in source.nodes("function_definition")}


def list_redirections(command: Node) -> list[str]:
    """Return the redirections of `command` and of the blocks around it, innermost first, without spaces or quotes."""
    redirects = []
    child, is_last_operand = command, True
    for node in (command, *iter_ancestors(command)):
        # The grammar attaches the redirections of the last operand to the whole list or pipeline.
        if node.type in ("list", "pipeline"):
            is_last_operand &= node.end_byte == child.end_byte
        else:
            redirects += node.children_by_field_name("redirect") if is_last_operand else []
            is_last_operand = True
        child = node
    return [get_normalized_word(redirect)[:200].replace(" ", "") for redirect in redirects]


def get_pipe_reader(command: Node) -> Node | None:
    """Return the pipeline stage that reads the output of `command`."""
    stage = command
    while stage.parent and stage.parent.type in ("redirected_statement", "list", "pipeline"):
        if reader := get_next_statement(stage):
            if stage.parent.type == "pipeline":
                return reader
            if stage.parent.type == "list":
                return None
        stage = stage.parent
    return None


def is_output_captured(command: Node) -> bool:
    """Return whether `command` is in a command or process substitution."""
    return any(node.type in ("command_substitution", "process_substitution") for node in iter_ancestors(command))


def has_pipefail(source: Shell) -> bool:
    """Return whether the script sets `pipefail` or reads `PIPESTATUS`."""
    if any("pipefail" in invocation.words for invocation in source.runs("set")):
        return True
    if source.text.startswith("#!") and "pipefail" in source.lines[0]:
        return True
    return source.has("PIPESTATUS") and "PIPESTATUS" in map(get_node_text, source.nodes("variable_name"))
