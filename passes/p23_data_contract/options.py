"""Options and environment variables, which are always strings and may be missing."""

import ast
import re
from collections.abc import Iterator

from pytest_upkeep.analysis.python.ast_helpers import format_node, get_unqualified_name
from pytest_upkeep.api import Hit, Hits, Python, Shell
from pytest_upkeep.sources.python import get_argument, get_string_value, has_unpacked_arguments
from pytest_upkeep.sources.shell import get_line_number, get_node_text, iter_ancestors

from .definition import PASS

ENUMERATION = re.compile(
    r"(?:[:(] ?|^)[\w-]+(?: ?\| ?[\w-]+)+[.)]?$|\b(?:[Oo]ne of|[Ee]ither):? ['\"]?\w+['\"]?(?:, | or )"
)
OPEN_ENUMERATION = re.compile(r"(?i)e\.g\.|etc\b|example|comma|path|file|\.\.\.")
MAX_HELP_LENGTH = 500


def _iter_value_options(source: Python) -> Iterator[tuple[ast.Call, str]]:
    """Yield the definition and the name of each argparse or optparse option that stores its value."""
    for call in source.find_calls_by_name("add_argument", "add_option"):
        name = get_string_value(call.args[-1]) if call.args else None
        action = get_argument(call, "action")
        if name and not has_unpacked_arguments(call) and (not action or get_string_value(action) == "store"):
            yield call, name


def _list_converted_names(source: Python) -> set[str]:
    return {get_unqualified_name(call.args[0]) for call in source.calls("int", "float", "str") if call.args}


def _is_number(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) in (int, float)


@PASS.rule(
    Python,
    name="choices-not-enforced",
    category="hardening",
    cwe=20,
    why="A misspelt value is accepted, and is then ignored or fails after the work has started.",
    remedy="Pass `choices=`, so that the parser rejects any other value.",
    bad="parser.add_argument('--format', help='output format: json|text')\n",
    good="parser.add_argument('--format', choices=['json', 'text'], help='output format: json|text')\n",
)
def check_choices_not_enforced(source: Python) -> Hits:
    """The help of a string option lists a closed set of values, and the option has no `choices`."""
    for call, name in _iter_value_options(source):
        help_text = (get_string_value(get_argument(call, "help")) or "")[:MAX_HELP_LENGTH]
        value_type = get_argument(call, "type")
        is_string = not value_type or format_node(value_type).strip("'") in ("str", "string")
        if not is_string or get_argument(call, "choices") or get_argument(call, "nargs"):
            continue
        if ENUMERATION.search(help_text) and not OPEN_ENUMERATION.search(help_text):
            yield Hit(call, f"The help lists the values of `{name}`, but the parser accepts any string")


@PASS.rule(
    Python,
    name="option-of-wrong-type",
    cwe=704,
    why='The default works, but a value from the command line is a string, and even "False" and "0" are true.',
    remedy="Pass `type=int` or `type=float`; for a flag, use `action='store_true'`.",
    bad="parser.add_argument('--cache', default=True, type=bool)\n",
    good="parser.add_argument('--retries', default=3, type=int)\n",
)
def check_option_of_wrong_type(source: Python) -> Hits:
    """An option has `type=bool` or `type=list`. Or, as hardening, it has a numeric default and no `type`, and the
    file never converts it. It is also hardening if the parser may not be argparse's."""
    converted_names = _list_converted_names(source)
    for call, name in _iter_value_options(source):
        value_type = get_argument(call, "type")
        destination = get_string_value(get_argument(call, "dest")) or name.lstrip("-").replace("-", "_")
        if isinstance(value_type, ast.Name) and value_type.id in ("bool", "list"):
            effect = "any value, even `False`, is true" if value_type.id == "bool" else "it is split into characters"
            may_be_other_parser = get_argument(call, "location") or not name.startswith("-")
            message = f"`{name}` has `type={value_type.id}`, so {effect}"
            yield Hit(call, message, category="hardening" if may_be_other_parser else None)
        elif not value_type and _is_number(get_argument(call, "default")) and destination not in converted_names:
            yield Hit(call, f"`{name}` defaults to a number, but is a string when given", category="hardening")


@PASS.rule(
    Python,
    name="variable-of-wrong-type",
    category="hardening",
    aliases="PLW1508 invalid-envvar-default",
    cwe=704,
    why='The default works, but a variable that is set is a string, and even "False" and "0" are true.',
    remedy="Convert the string; for a flag, compare it with the accepted values.",
    bad="import os\nTIMEOUT = os.environ.get('TIMEOUT', 30)\n",
    good="import os\nTIMEOUT = int(os.environ.get('TIMEOUT', 30))\n",
)
def check_variable_of_wrong_type(source: Python) -> Hits:
    """An environment variable with a numeric default is assigned and never converted, or one that defaults to True
    is used as a flag. It is a defect if `bool` converts a string default such as "0" or "false"."""
    converted_names = _list_converted_names(source)
    for call in source.calls("os.getenv", "os.environ.get"):
        default, parent = get_argument(call, "default", 1), source.parent(call)
        if not call.args or not isinstance(default, ast.Constant):
            continue
        name = format_node(call.args[0]).strip("'")
        is_bool_call = isinstance(parent, ast.Call) and source.dotted(parent.func) == "bool"
        is_unconverted = (
            isinstance(parent, ast.Assign) and get_unqualified_name(parent.targets[0]) not in converted_names
        )
        flag_message = f"`{name}` is true for any text, even `0` or `false`"
        if is_bool_call and (get_string_value(default) or "").lower() in ("0", "1", "false", "true"):
            yield Hit(call, flag_message, category="defect")
        elif default.value is True and (is_bool_call or isinstance(parent, ast.If | ast.Assign)):
            yield Hit(call, flag_message)
        elif _is_number(default) and default.value and is_unconverted:
            yield Hit(call, f"`{name}` defaults to a number, but is a string when set")


@PASS.rule(
    Shell,
    name="option-value-missing",
    category="hardening",
    cwe=835,
    why="With only one argument left, `shift 2` shifts nothing, and the loop never ends.",
    remedy="Check that the value is present first, as `${2:?requires a value}` does.",
    bad='while [ $# -gt 0 ]; do\n  case "$1" in\n    -o) out="$2"; shift 2 ;;\n    *) break ;;\n  esac\ndone\n',
    good='while [ $# -gt 0 ]; do\n  case "$1" in\n    -o) out="${2:?}"; shift 2 ;;\n    *) break ;;\n  esac\ndone\n',
)
def check_option_value_missing(source: Shell) -> Hits:
    """A `case` branch in a `while` loop has only assignments and `shift 2`, in a script with no `set -e`, `set -u`
    or `getopt`. The branches of one loop are one finding."""
    shifts = [shift for shift in source.runs("shift") if shift.words == ("2",)]
    if not shifts or source.exits_on_error or source.runs("getopt"):
        return
    if any(call.has("u") or "nounset" in call.words for call in source.runs("set")):
        return
    for shift in shifts:
        branch = shift.node.parent
        loop = next((outer for outer in iter_ancestors(shift.node) if outer.type == "while_statement"), None)
        if not loop or not branch or branch.type != "case_item":
            continue
        patterns = branch.children_by_field_name("value")
        others = [node for node in branch.named_children if node not in (*patterns, shift.node)]
        assignments = [node for node in others if node.type != "comment"]
        if all(node.type == "variable_assignment" and "?" not in get_node_text(node) for node in assignments):
            message = "The loop never ends if this option is last and has no value"
            yield Hit(shift.line, message, cause=f"{source.path}:{get_line_number(loop)}")


@PASS.rule(
    Shell,
    name="jq-null-passes-check",
    category="hardening",
    cwe=20,
    why="For a missing key `jq -r` prints `null`, which is not an empty string.",
    remedy="Add `// empty` to the filter, or run `jq -e` and test its exit status.",
    bad='tag=$(jq -r .tag release.json)\nif [ -z "$tag" ]; then exit 1; fi\n',
    good='tag=$(jq -r ".tag // empty" release.json)\nif [ -z "$tag" ]; then exit 1; fi\n',
)
def check_jq_null_passes_check(source: Shell) -> Hits:
    """A variable gets the raw output of a `jq` path filter, and is tested with `-z` or `-n` but never against
    `null`."""
    invocations = source.runs("jq")
    if not invocations:
        return
    tests = " ".join(map(get_node_text, (*source.nodes("test_command"), *source.commands("test"))))
    tested_names = set(re.findall(r"-[zn] +\"?\$\{?(\w+)", tests))
    tested_names -= set(re.findall(r"\$\{?(\w+)\}?\"? +[!=]=? +[\"']?null", tests))
    for jq in invocations:
        is_path_filter = bool(jq.operands) and re.fullmatch(r"\.[\w.\[\]]+", jq.operands[0].strip("'"))
        is_piped = jq.node.parent and jq.node.parent.type == "pipeline" and jq.node.next_named_sibling
        if not is_path_filter or is_piped or not jq.has("r", "--raw-output") or jq.has("e", "--exit-status"):
            continue
        assignment = next((outer for outer in iter_ancestors(jq.node) if outer.type == "variable_assignment"), None)
        name = get_node_text(assignment.child_by_field_name("name")) if assignment else ""
        if assignment and name in tested_names:
            yield Hit(
                get_line_number(assignment), f"`{name}` is tested for being empty, but a missing key gives `null`"
            )
