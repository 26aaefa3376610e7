"""A shell script, parsed by tree-sitter."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

lazy import tree_sitter_bash
lazy from tree_sitter import Language, Node, Parser

from ..errors import NotCheckedError
from .base import TOO_DEEPLY_NESTED, Source, Symbol

PARSE_ERROR_CODE = "SC1072"  # after this code, shellcheck reports nothing else for the file
MAX_LINES = 30_000
MAX_DEPTH = 1000  # each operand of an && chain adds a level

_WRAPPERS = frozenset({"sudo", "doas", "command", "builtin", "exec", "env", "nice", "nohup", "time", "timeout"})
_BLOCKS = ("if_statement", "elif_clause", "while_statement")


@cache
def _get_parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def get_node_text(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def get_line_number(node: Node) -> int:
    return node.start_point[0] + 1


def get_normalized_word(node: Node | None) -> str:
    """Return the text of `node`, normalised by `normalize_word`."""
    return normalize_word(get_node_text(node))


def normalize_word(text: str) -> str:
    """Remove the quotes from `text` and write `${name}` as `$name`, so that two spellings of a path are equal."""
    return re.sub(r"\$\{(\w+)\}", r"$\1", text).replace('"', "").replace("'", "")


def iter_ancestors(node: Node) -> Iterator[Node]:
    while node.parent:
        node = node.parent
        yield node


def get_enclosing_function(node: Node) -> Node | None:
    return next((ancestor for ancestor in iter_ancestors(node) if ancestor.type == "function_definition"), None)


def get_enclosing_statement(node: Node) -> Node:
    """Return the whole pipeline or `&&` list that contains the command `node`, with its redirections."""
    while node.parent and node.parent.type in ("pipeline", "list", "redirected_statement", "negated_command"):
        node = node.parent
    return node


def is_status_checked(node: Node) -> bool:
    """Return whether `if`, `while`, `&&` or `||` uses the exit status of the command `node`."""
    statement = get_enclosing_statement(node)
    if any(
        ancestor.type == "list" and ancestor.start_byte >= statement.start_byte for ancestor in iter_ancestors(node)
    ):
        return True
    block = statement.parent
    if not block or block.type not in _BLOCKS:
        return False
    body_start = next((child for child in block.children if child.type in ("then", "do_group")), None)
    return body_start is not None and statement.end_byte <= body_start.start_byte


def list_guard_conditions(node: Node) -> list[str]:
    """Return the normalised text of the conditions that guard `node`, innermost first."""
    conditions = []
    for ancestor in iter_ancestors(node):
        if ancestor.type in _BLOCKS:
            head_length = min(node.start_byte - ancestor.start_byte, 2000)
            head = (ancestor.text or b"")[:head_length].decode(errors="replace")
            conditions.append(normalize_word(re.split(r"[;\s](?:then|do)\b", head)[0]))
        elif ancestor.type == "list" and ancestor.children[0].end_byte <= node.start_byte:
            left_operand, operator = ancestor.children[:2]
            conditions.append(f"{normalize_word(get_node_text(left_operand)[-2000:])} {operator.type}")
    return conditions


class ShellInvocation(NamedTuple):
    """The invocation of a program, without its `wrappers` such as `sudo` and `env`. `words` are normalised."""

    node: "Node"  # noqa: UP037 - NamedTuple evaluates annotations, which would trigger the lazy import
    name: str
    words: tuple[str, ...]
    wrappers: tuple[str, ...]

    @property
    def line(self) -> int:
        return get_line_number(self.node)

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words if not word.startswith("-")]

    def has(self, letters: str, *long_prefixes: str) -> bool:
        """Return whether an option is one of `letters`, alone or in a cluster, or has one of `long_prefixes`."""
        if any(word.startswith(long_prefixes) for word in self.words):
            return True
        clusters = (re.match(r"-([A-Za-z#\d]+)", word) for word in self.words)
        return any(letter in cluster[1] for cluster in clusters if cluster for letter in letters)

    def value(self, letter: str, long_option: str) -> str:
        """Return the value of the short option `letter` or of `long_option`, or an empty string."""
        for word, next_word in zip(self.words, (*self.words[1:], ""), strict=False):
            if word == long_option or re.fullmatch(f"-[A-Za-z]*{letter}", word):
                return next_word
            if word.startswith(f"{long_option}="):
                return word.partition("=")[2]
        return ""


def _parse_invocation(command: Node) -> ShellInvocation:
    words = [
        get_normalized_word(command.child_by_field_name("name")),
        *map(get_normalized_word, command.children_by_field_name("argument")),
    ]
    start = 0
    while words[start].rpartition("/")[2] in _WRAPPERS or re.fullmatch(r"(?i)\$\w*sudo\w*", words[start]):
        operand_indexes = (index for index in range(start + 1, len(words)) if not re.match(r"-|\d|\w+=", words[index]))
        program_index = next(operand_indexes, None)
        if program_index is None or words[program_index - 1] in ("-v", "-V", "-u"):
            break
        start = program_index
    name = words[start].rpartition("/")[2].lstrip("\\")
    return ShellInvocation(command, name, tuple(words[start + 1 :]), tuple(words[:start]))


class ShellWrite(NamedTuple):
    """Output sent to a file by `>`, `>>` or `tee`."""

    node: "Node"  # noqa: UP037 - NamedTuple evaluates annotations, which would trigger the lazy import
    path: str
    appends: bool


def _find_redirected_command(redirect: Node) -> Node:
    """Return the command that `redirect` applies to. The grammar attaches it to the whole list or pipeline."""
    statement = next(
        (ancestor for ancestor in iter_ancestors(redirect) if ancestor.type != "heredoc_redirect"), redirect
    )
    body = statement.child_by_field_name("body") or statement
    while body.type in ("list", "pipeline"):
        body = body.named_children[-1]
    return body


class Shell(Source):
    example_path = "run.sh"

    @property
    def parse_error(self) -> str:
        return "shellcheck cannot parse it" if self.reported(PARSE_ERROR_CODE) else ""

    @cached_property
    def tree(self) -> Node:
        return _get_parser().parse(self.text.encode()).root_node

    @cached_property
    def _by_type(self) -> dict[str, list[Node]]:
        by_type = defaultdict(list)
        pending = [(self.tree, 0)]
        while pending:
            node, depth = pending.pop()
            if depth > MAX_DEPTH:
                raise NotCheckedError(TOO_DEEPLY_NESTED)
            by_type[node.type].append(node)
            pending += [(child, depth + 1) for child in reversed(node.named_children)]
        return by_type

    def require_within_limits(self) -> None:
        """Enforce `MAX_LINES` and `MAX_DEPTH`, beyond which shellcheck takes minutes and gigabytes."""
        if self.text.count("\n") > MAX_LINES:
            raise NotCheckedError(f"it is a shell script of more than {MAX_LINES:,} lines")
        self.nodes("program")

    def nodes(self, node_type: str) -> list[Node]:
        """Return every node that has the grammar's `node_type`, in source order."""
        return self._by_type[node_type]

    @cached_property
    def _commands(self) -> dict[str, list[Node]]:
        by_name = defaultdict(list)
        for command in self.nodes("command"):
            by_name[get_node_text(command.child_by_field_name("name")).rpartition("/")[2]].append(command)
        return by_name

    def commands(self, *names: str) -> list[Node]:
        return [command for name in names for command in self._commands.get(name, ())]

    @cached_property
    def _invocations(self) -> dict[str, list[ShellInvocation]]:
        by_name = defaultdict(list)
        for invocation in map(_parse_invocation, self.nodes("command")):
            by_name[invocation.name].append(invocation)
        return by_name

    def runs(self, *names: str) -> list[ShellInvocation]:
        """Return the invocations of the programs in `names`, with their arguments."""
        return [invocation for name in names for invocation in self._invocations.get(name, ())]

    @cached_property
    def writes(self) -> list[ShellWrite]:
        writes = [
            ShellWrite(tee.node, path, tee.has("a", "--append")) for tee in self.runs("tee") for path in tee.operands
        ]
        for redirect in self.nodes("file_redirect"):
            operator = next((child.type for child in redirect.children if not child.is_named), "")
            if operator in (">", ">>", "&>", "&>>", ">|"):
                path = get_normalized_word(redirect.child_by_field_name("destination"))
                writes.append(ShellWrite(_find_redirected_command(redirect), path, ">>" in operator))
        return [write for write in writes if write.path and not write.path.startswith("/dev/")]

    @cached_property
    def values(self) -> dict[str, list[str]]:
        """The normalised values that are assigned to each variable."""
        values = defaultdict(list)
        for node in self.nodes("variable_assignment"):
            name = get_node_text(node.child_by_field_name("name"))
            values[name].append(get_normalized_word(node.child_by_field_name("value")))
        return dict(values)

    def expand(self, word: str) -> str:
        """Substitute the variables in `word` that have one value in this script, to a depth of three."""

        def substitute_variable(match: re.Match[str]) -> str:
            values = self.values.get(match[1], ())
            return values[0][:200] if len(values) == 1 else match[0]

        for _ in range(3):
            word = re.sub(r"\$(\w+)", substitute_variable, word[:1000])
        return word

    @cached_property
    def exits_on_error(self) -> bool:
        """Whether the script enables `set -e` and never disables it."""
        options = " ".join(f" {' '.join(invocation.words)}" for invocation in self.runs("set"))
        shebang = self.lines[0] if self.text.startswith("#!") else ""
        is_enabled = re.search(r" -[a-zA-Z]*e| -o errexit", options + shebang)
        return bool(is_enabled) and not re.search(r" \+[a-zA-Z]*e| \+o errexit", options)

    @cached_property
    def outline(self) -> list[Symbol]:
        return [
            Symbol(get_node_text(node.child_by_field_name("name")), get_line_number(node), node.end_point[0] + 1)
            for node in self.nodes("function_definition")
        ]
