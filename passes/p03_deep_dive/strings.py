"""Strings that are formatted, joined or stripped incorrectly."""

import ast
import builtins
import re

from pytest_upkeep.analysis.python import placeholders
from pytest_upkeep.analysis.python.ast_helpers import expects_failure, format_node, get_receiver, get_unqualified_name
from pytest_upkeep.analysis.python.dataflow import find_reaching_bindings
from pytest_upkeep.api import Hit, Hits, Python
from pytest_upkeep.sources.python import get_string_value

from .definition import PASS

PERCENT_PLACEHOLDER = r"%[sdr]\b"
REGEX_COUNT_POSITIONS = {"re.sub": 3, "re.subn": 3, "re.split": 2}

PASS.adopt(
    "bad-format",
    "F501 F502 F503 F505 F506 F507 F508 F509 F521 F522 F523 F524 F525 PLE1300",
    cwe=685,
    condition="A literal `%` or `format` template is invalid, or does not match its arguments.",
    remedy="Give each placeholder one value.",
    bad="print('%s of %s' % (1,))\n",
    good="print('%s of %s' % (1, 2))\n",
    why="The placeholders and the values do not match, so formatting raises or drops a value.",
)

PASS.adopt(
    "invalid-escape",
    "W605",
    condition="A string that is not raw has an unknown escape sequence.",
    why="Python emits a SyntaxWarning each time it compiles the file, and a future version will reject it.",
    aliases="anomalous-backslash-in-string",
    remedy="Make it a raw string, or double the backslash.",
    bad="DIGITS = '\\d+'\n",
    good="DIGITS = r'\\d+'\n",
)


def _is_message(source: Python, node: ast.AST) -> bool:
    """Return whether `node` is part of a `raise`, the message of an `assert`, or an argument of `print`."""
    for outer in source.iter_ancestors(node):
        if isinstance(outer, ast.stmt):
            return isinstance(outer, ast.Raise) or getattr(outer, "msg", None) is node
        if isinstance(outer, ast.Call) and source.dotted(outer.func) == "print":
            return True
        node = outer
    return False


@PASS.rule(
    Python,
    name="missing-f-prefix",
    why="The output has the braces and the variable's name instead of its value.",
    aliases="RUF027",
    remedy="Put `f` before the opening quote.",
    bad="def find(name):\n    raise KeyError('no user {name}')\n",
    good="def find(name):\n    raise KeyError('no user {name}'.format(name=name))\n",
)
def check_missing_f_prefix(source: Python) -> Hits:
    """Every placeholder of a plain string is a valid expression over variables in scope, and the string does not flow
    to `format`, gettext, a template or a call that is given the values. It is hardening for test data, and for bare
    names of globals outside a message.
    """
    for node in source.nodes(ast.Constant):
        text = node.value
        if type(text) is not str or "{" not in text or isinstance(source.parent(node), ast.Expr | ast.TemplateStr):
            continue
        expressions = placeholders.parse_placeholders(text)
        names_by_expression = [placeholders.get_free_names(expression) for expression in expressions]
        if not expressions or not all(names_by_expression):
            continue
        names = {*free_names for free_names in names_by_expression}
        bare_names = {expression.id for expression in expressions if isinstance(expression, ast.Name)}
        global_names = {name for name in names if not placeholders.is_local(source, node, name)}
        if not all(placeholders.is_global(source, name, is_bare=name in bare_names) for name in global_names):
            continue
        lines = source.lines[node.lineno - 1 : node.end_lineno]
        if any("{{" in line for line in lines) or placeholders.is_template(source, node, names):
            continue
        is_message = _is_message(source, node)
        if not is_message and names <= placeholders.get_template_fields(source):
            continue
        has_only_bare_globals = names <= bare_names & global_names and not any(map(str.isupper, names))
        is_certain = is_message or not (has_only_bare_globals or source.role == "test")
        field = "{" + format_node(expressions[0])
        line_number = next((number for number, line in enumerate(lines, node.lineno) if field in line), node.lineno)
        message = f"`{field}}}` is never filled in: the string has no `f` prefix"
        yield Hit(line_number, message, category="defect" if is_certain else "hardening")


@PASS.rule(
    Python,
    name="unformatted-message",
    why="Only logging calls fill in placeholders; here the user sees a raw `%s` or `{}`.",
    aliases="raising-format-tuple W0715",
    remedy="Format the message first, with an f-string or `%`.",
    bad="raise ValueError('bad size %s', size)\n",
    good="raise ValueError('bad size %s' % size)\n",
)
def check_unformatted_message(source: Python) -> Hits:
    """`print` or a built-in exception is given a literal with a placeholder, followed by more arguments."""
    raised = [node.exc for node in source.nodes(ast.Raise) if isinstance(node.exc, ast.Call)]
    for call in (*raised, *source.calls("print")):
        name = source.dotted(call.func)
        if (
            len(call.args) > 1
            and hasattr(builtins, name)
            and re.search(PERCENT_PLACEHOLDER + r"|\{\}", get_string_value(call.args[0]) or "")
        ):
            yield Hit(call, f"`{name}` does not put its other arguments into the message")


@PASS.rule(
    Python,
    name="opaque-value-in-text",
    roles="main",
    why="A proxy or a lazy iterator is formatted as its type and address, not as its contents.",
    remedy="Format the value that was meant, such as `super().__str__()` or the result of a call.",
    bad="class Failed(Exception):\n    def __str__(self):\n        return f'failed: {super()}'\n",
    good="class Failed(Exception):\n    def __str__(self):\n        return f'failed: {super().__str__()}'\n",
)
def check_opaque_value_in_text(source: Python) -> Hits:
    """`super()`, a generator expression or a lazy built-in iterator is interpolated, printed or passed to `str`."""
    for node in (*source.calls("super", "map", "filter", "zip", "reversed"), *source.nodes(ast.GeneratorExp)):
        match source.parent(node):
            case (
                ast.FormattedValue()
                | ast.BinOp(left=ast.Constant(value=str()), op=ast.Mod())
                | ast.Call(func=ast.Name(id="str" | "repr" | "print") | ast.Attribute(ast.Constant(), "format"))
            ):
                yield Hit(node, f"`{format_node(node)}` is formatted as an object, not as its contents")


@PASS.rule(
    Python,
    name="strip-of-a-word",
    why='`strip` removes any run of those characters: `"session.json".rstrip(".json")` is `"sessi"`.',
    aliases="B005 PLE1310 bad-str-strip-call",
    remedy="Use `removeprefix` or `removesuffix`.",
    bad="name = path.rstrip('.json')\n",
    good="name = path.rstrip('/ ')\n",
)
def check_strip_of_word(source: Python) -> Hits:
    """`strip`, `lstrip` or `rstrip` is given a word, file suffix or URL scheme, and not a set of characters."""
    for call in source.find_calls_by_name("strip", "lstrip", "rstrip"):
        text = (get_string_value(call.args[0]) or "") if len(call.args) == 1 and get_receiver(call) else ""
        letters = [character for character in text if character.isalpha()]
        has_both_cases = len({letter.lower() for letter in letters}) < len(set(letters))
        is_character_set = has_both_cases or "abc" in text.lower() or "0123" in text
        is_word = re.fullmatch(r"[\w./:@#=* -]{3,40}", text) and re.search(r"(?i)[aeiouy./:_-]", text)
        if is_word and len(letters) > 1 and not is_character_set:
            yield Hit(
                call.end_lineno or call, f"`{get_unqualified_name(call)}({text!r})` strips characters, not that word"
            )


@PASS.rule(
    Python,
    name="missing-comma",
    why="Python concatenates adjacent literals, so two entries become one that matches nothing.",
    aliases="ISC001 ISC004 implicit-str-concat",
    remedy="Add the comma.",
    bad="COLOURS = [\n    'red',\n    'green'\n    'blue',\n    'black',\n]\n",
    good="LINES = [\n    'red',\n    'a long line that '\n    'goes on',\n    'black',\n]\n",
)
def check_missing_comma(source: Python) -> Hits:
    """In a collection of strings, one word is concatenated from literals on several lines without parentheses."""
    for collection in source.nodes(ast.List) + source.nodes(ast.Tuple) + source.nodes(ast.Set):
        if (
            len(collection.elts) < 2
            or collection.lineno == collection.end_lineno
            or not all(map(get_string_value, collection.elts))
        ):
            continue
        for item in collection.elts:
            text = get_string_value(item) or ""
            if item.lineno == item.end_lineno or not re.fullmatch(r"[\w.-]{2,50}", text):
                continue
            is_parenthesized = item.lineno - 1 > collection.lineno and source.lines[item.lineno - 2].rstrip().endswith(
                "("
            )
            if not is_parenthesized and "\\" not in source.lines[item.lineno - 1]:
                yield Hit(item, f"Two entries are joined into {text!r}")


@PASS.rule(
    Python,
    name="regex-flag-as-count",
    cwe=683,
    why="The flag is ignored, and its numeric value limits the number of matches.",
    aliases="B034",
    remedy="Pass it as `flags=`.",
    bad="import re\nre.sub('a', 'b', text, re.IGNORECASE)\n",
    good="import re\nre.sub('a', 'b', text, flags=re.IGNORECASE)\n",
)
def check_regex_flag_as_count(source: Python) -> Hits:
    """`re.sub`, `re.subn` or `re.split` has a flag in the position of `count` or `maxsplit`."""
    for name, position in REGEX_COUNT_POSITIONS.items():
        for call in source.calls(name):
            for argument in call.args[position : position + 1]:
                parts = (argument, *source.get_descendants(argument))
                if any(re.fullmatch(r"re\.[A-Z]+", source.dotted(part)) for part in parts):
                    yield Hit(argument, f"`{name}` takes `{format_node(argument)}` as a count")


@PASS.rule(
    Python,
    name="format-binds-early",
    cwe=783,
    why="`%` and `.format` bind more tightly than `,` and `+`, so some placeholders get no value.",
    remedy="Put all the values in one tuple, and brackets around all of the text; or use an f-string.",
    bad="print('%s of %s' % done, total)\n",
    good="print('%s of %s' % (done, total))\n",
)
def check_format_binds_early(source: Python) -> Hits:
    """The values for `%` are passed as further arguments, or `.format` applies only to the last part of a message."""
    for node in source.nodes(ast.BinOp):
        match node, source.parent(node):
            case ast.BinOp(ast.Constant(str(text)), ast.Mod(), right), ast.Call(args=[first, _, *others]) if (
                first is node
            ):
                placeholder_count = len(re.findall(PERCENT_PLACEHOLDER, text.replace("%%", "")))
                if not isinstance(right, ast.Tuple) and placeholder_count == len(others) + 2:
                    yield Hit(node, f"`%` is given only `{format_node(right)}`, and not the values after it")
            case ast.BinOp(ast.Constant(str(text)), ast.Add(), ast.Call(ast.Attribute(ast.Constant(), "format"))), _:
                if re.search(r"\{\d?\}", text) and _is_message(source, node):
                    yield Hit(node, "`.format` fills in only the string after the `+`")


def _is_non_string(source: Python, node: ast.expr) -> bool:
    if isinstance(node, ast.Call):
        return source.dotted(node.func) in ("len", "int", "float", "type")
    if not isinstance(node, ast.Name):
        return False
    bindings = find_reaching_bindings(source, node)
    return bool(bindings) and all(isinstance(binding.target, ast.ExceptHandler) for binding in bindings)


@PASS.rule(
    Python,
    name="text-plus-object",
    severity="high",
    cwe=704,
    why="Adding a number or an exception to a string raises TypeError.",
    remedy="Use an f-string, or `str()`.",
    bad="try:\n    run()\nexcept OSError as error:\n    print('Failed: ' + error)\n",
    good="try:\n    run()\nexcept OSError as error:\n    print('Failed: ' + str(error))\n",
)
def check_text_plus_object(source: Python) -> Hits:
    """A string literal is added to a caught exception, or to the result of `len`, `int`, `float` or `type`."""
    for node in source.nodes(ast.BinOp):
        for text, operand in ((node.left, node.right), (node.right, node.left)) if isinstance(node.op, ast.Add) else ():
            if (
                get_string_value(text)
                and _is_non_string(source, operand)
                and not (source.role == "test" and expects_failure(source, node))
            ):
                yield Hit(operand, f"`{format_node(operand)}` is not a string, and is added to one")
