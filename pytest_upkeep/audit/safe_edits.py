"""The allowlist of linter fixes that `--fix` may apply without a model.

ruff's "safe" label is not sufficient: it covers fixes that change behaviour or remove the evidence of a defect, such as
deleting the argument for which a format string has no placeholder.
"""

import ast
from collections.abc import Callable
from functools import lru_cache

from ..sources.base import Source
from ..sources.hit import Hit
from ..sources.python import Python, get_string_value


@lru_cache(maxsize=1)
def _group_identity_comparisons(source: Python) -> dict[int, list[ast.Compare]]:
    """Return the comparisons that use `is` or `is not`, by line."""
    by_line: dict[int, list[ast.Compare]] = {}
    for comparison in source.nodes(ast.Compare):
        if any(isinstance(operator, ast.Is | ast.IsNot) for operator in comparison.ops):
            by_line.setdefault(comparison.lineno, []).append(comparison)
    return by_line


def _compares_with_string(source: Python, hit: Hit) -> bool:
    """Return whether each `is` on the line has a string operand. For `0` or `1`, `==` also matches a bool or float."""
    comparisons = _group_identity_comparisons(source).get(hit.line, [])
    return bool(comparisons) and all(map(_has_string_operand, comparisons))


def _has_string_operand(comparison: ast.Compare) -> bool:
    operands = [comparison.left, *comparison.comparators]
    return len(operands) == 2 and any(get_string_value(operand) is not None for operand in operands)


def _adds_raw_prefix(source: Python, hit: Hit) -> bool:
    r"""Return whether the fix only adds `r`. Doubling the backslash of `\d` in `"C:\dir\new"` would hide the `\n`."""
    return all("\\" not in edit.text for edit in hit.edits)


_CONDITION_BY_CODE: dict[str, Callable[[Python, Hit], bool]] = {
    "F401": lambda source, hit: True,  # depends on other files, so `removable_imports` decides
    "F632": _compares_with_string,
    "W605": _adds_raw_prefix,
}


def drop_unsafe_edits(source: Source, code: str, hit: Hit) -> Hit:
    """Return `hit` without its edits, unless `code` is in the allowlist and its condition holds."""
    if not hit.edits:
        return hit
    condition = _CONDITION_BY_CODE.get(code)
    if condition and isinstance(source, Python) and not source.parse_error and condition(source, hit):
        return hit
    return hit._replace(edits=())
