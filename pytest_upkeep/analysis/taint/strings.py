"""The parts of a string that is built with an f-string, `+`, `%`, `format`, `join` or `string.Template`."""

import ast
import re

from ...sources.python import Python, get_string_value
from ..python.ast_helpers import get_receiver, get_unqualified_name
from ..python.dataflow import resolve_values

_PERCENT_FIELD = re.compile(r"%(?:\((\w+)\))?[-+ #\d.]*([a-zA-Z])")
_BRACE_FIELD = re.compile(r"\{(\w*)[^{}:]*(?::([^{}]*))?\}")
_NUMERIC_FORMATS = tuple("difeguxXo")


def split_string(source: Python, node: ast.expr) -> list[str | ast.expr]:
    """Return the literal text and the non-numeric values in `node`, in order; none if it does not build a string."""
    match node:
        case ast.JoinedStr():
            return [*_split_formatted_value(value) for value in node.values]
        case ast.BinOp(op=ast.Add()):
            operands = []
            while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
                operands.append(node.right)
                node = node.left
            return [_get_part(operand) for operand in (node, *reversed(operands))]
        case ast.BinOp(op=ast.Mod()):
            values = node.right.elts if isinstance(node.right, ast.Tuple) else [node.right]
            return _fill_template(source, node.left, _PERCENT_FIELD, values, [])
        case ast.Call() if receiver := get_receiver(node):
            return _split_method_call(source, node, receiver)
    return []


def _get_part(node: ast.expr) -> str | ast.expr:
    text = get_string_value(node)
    return node if text is None else text


def _split_formatted_value(node: ast.expr) -> list[str | ast.expr]:
    if not isinstance(node, ast.FormattedValue):
        return [_get_part(node)]
    specification = node.format_spec.values[-1:] if isinstance(node.format_spec, ast.JoinedStr) else []
    is_numeric = any((get_string_value(part) or "").endswith(_NUMERIC_FORMATS) for part in specification)
    return ["0" if is_numeric else node.value]


def _split_method_call(source: Python, call: ast.Call, receiver: ast.expr) -> list[str | ast.expr]:
    name = get_unqualified_name(call)
    if name in ("format", "format_map"):
        return _fill_template(source, receiver, _BRACE_FIELD, call.args, call.keywords)
    if name in ("substitute", "safe_substitute"):
        templates = [*value.args[:1] for value in resolve_values(source, receiver) if isinstance(value, ast.Call)]
        return [*templates, *call.args, *(keyword.value for keyword in call.keywords)]
    if name == "join" and len(call.args) == 1 and source.dotted(receiver) not in ("shlex", "os.path"):
        items = call.args[0]
        if isinstance(items, ast.List | ast.Tuple):
            return [*(_get_part(item), _get_part(receiver)) for item in items.elts]
        return ["0", items]  # the position of an item is not known, so none counts as the start
    return []


def _fill_template(
    source: Python, template: ast.expr, field: re.Pattern[str], values: list[ast.expr], keywords: list[ast.keyword]
) -> list[str | ast.expr]:
    texts = [get_string_value(value) for value in resolve_values(source, template)]
    all_values = [*values, *(keyword.value for keyword in keywords)]
    if len(texts) != 1 or texts[0] is None:
        return [template, *all_values]
    values_by_name = {str(index): value for index, value in enumerate(values)}
    values_by_name |= {keyword.arg: keyword.value for keyword in keywords if keyword.arg}
    unpacked = [value for value in values if isinstance(value, ast.Starred)]
    unpacked_mappings = [keyword.value for keyword in keywords if not keyword.arg]
    pieces = field.split(texts[0].replace("%%", "").replace("{{", "").replace("}}", ""))
    parts: list[str | ast.expr] = [pieces[0]]
    for index, (name, specification, text) in enumerate(zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True)):
        value = values_by_name.get(name or str(index))
        if (specification or "").endswith(_NUMERIC_FORMATS):
            parts.append("0")
        elif value:
            parts.append(value)
        else:  # it comes from a mapping or a sequence
            parts += [*resolve_values(source, other) for other in unpacked_mappings or unpacked or values[:1]]
        parts.append(text)
    return parts
