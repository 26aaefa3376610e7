"""The options that a Python program declares with argparse, optparse or click, and the reads of their values."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from ...sources.python import Python, get_argument, get_string_value, has_unpacked_arguments
from ..python import dataflow
from ..python.ast_helpers import get_parameter_names, get_unqualified_name

DECLARING_FUNCTIONS = ("add_argument", "add_option", "addoption", "option")

_STORING_ACTIONS = ("store", "store_true", "store_false", "store_const", "append", "count", "extend")
_BEHAVIOR_KEYWORDS = ("callback", "expose_value", "is_eager", "cls", "hidden", "deprecated")
_DOCUMENTED_NO_OP = r"(?i)deprecat|ignored|compat|no-?op|no effect|unused|legacy|obsolete|nothing|default\)"


class Option(NamedTuple):
    call: ast.Call
    flag: str
    dest: str  # the name under which the value is stored

    @property
    def help_text(self) -> str:
        return get_string_value(get_argument(self.call, "help")) or ""


def list_options(source: Python) -> list[Option]:
    """Return the options whose names are literals, in source order."""
    calls = sorted(source.find_calls_by_name(*DECLARING_FUNCTIONS), key=lambda call: call.lineno)
    return [option for option in map(_parse_option, calls) if option]


def _parse_option(call: ast.Call) -> Option | None:
    names = [name for name in map(get_string_value, call.args) if name]
    flags = [name.partition("/")[0] for name in names if name.startswith("-")]
    if not flags or len(names) < len(call.args) or has_unpacked_arguments(call):
        return None
    flag = next((flag for flag in flags if flag.startswith("--")), flags[0])
    default_dest = next((name for name in names if name.isidentifier()), flag.lstrip("-"))
    explicit_dest = get_argument(call, "dest")
    dest = get_string_value(explicit_dest) if explicit_dest else default_dest
    return Option(call, flag, dest.replace("-", "_")) if dest else None


def is_value_only(option: Option) -> bool:
    """Return whether `option` only stores a value, and its help neither is hidden nor says that it has no effect."""
    action = get_argument(option.call, "action")
    if action and get_string_value(action) not in _STORING_ACTIONS:
        return False
    if any(get_argument(option.call, keyword) for keyword in _BEHAVIOR_KEYWORDS):
        return False
    is_hidden = get_unqualified_name(get_argument(option.call, "help")).startswith("SUPPRESS")
    return not is_hidden and not re.search(_DOCUMENTED_NO_OP, option.help_text)


def find_namespace_reads(source: Python) -> set[str] | None:
    """Return the attributes that are read from the result of `parse_args`, or None if it or the parser escapes."""
    calls = source.find_calls_by_name("parse_args", "parse_known_args")
    assignment = source.parent(calls[0]) if len(calls) == 1 else None
    target = assignment.targets[0] if isinstance(assignment, ast.Assign) else None
    if not isinstance(target, ast.Name) or source.find_calls_by_name("globals", "locals"):
        return None
    references = dataflow.get_module_scope(source).get_references(target.id)
    users = [source.parent(reference) for reference in references if reference is not target]
    attributes = [user.attr for user in users if isinstance(user, ast.Attribute)]
    is_complete = len(attributes) == len(users) and len(references) < dataflow.MAX_FOLLOWED
    if not attributes or not is_complete or "__dict__" in attributes:
        return None
    reads_argv = any(source.dotted(node) == "sys.argv" for node in source.nodes(ast.Attribute))
    return None if reads_argv else set(attributes)


def iter_unread_click_options(source: Python) -> Iterator[Option]:
    for function in source.functions if source.has("click") else ():
        decorators = [decorator for decorator in function.decorator_list if isinstance(decorator, ast.Call)]
        calls = [call for call in decorators if source.dotted(call.func).endswith("click.option")]
        if not calls or any(get_unqualified_name(decorator) == "group" for decorator in decorators):
            continue
        references = {get_unqualified_name(node) for node in source.get_descendants(function)}
        if references.isdisjoint(("locals", "params")):  # either gives access to every value
            used_names = {name.id for name in source.find_descendants(function, ast.Name)}
            unread_names = set(get_parameter_names(function)) - used_names
            for option in map(_parse_option, calls):
                if option and option.dest in unread_names and is_value_only(option):
                    yield option
