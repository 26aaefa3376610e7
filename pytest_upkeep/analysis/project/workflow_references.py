"""References to steps, jobs, inputs and matrix values in the expressions of a GitHub workflow."""

import re
from collections.abc import Iterator
from typing import NamedTuple

lazy import yaml

from ...sources.base import Source
from .yaml_nodes import get_mapping, get_scalar, get_sequence, iter_scalars, parse_yaml

_REFERENCE = re.compile(r"(?i)(?<![\w.-])(steps|needs|inputs|matrix)\.([\w-]+)")


class Reference(NamedTuple):
    line: int
    text: str
    has_fallback: bool  # whether its expression has `||`


def find_undefined_references(source: Source) -> list[Reference]:
    """Return the references that their job does not define. An aliased one must be undefined in every job."""
    workflow = get_mapping(parse_yaml(source.text))
    inputs = [name for event in get_mapping(workflow.get("on")).values() for name in get_mapping(event, "inputs")]
    references, defined_references = set(), set()
    for job in get_mapping(workflow.get("jobs")).values():
        definitions = _collect_job_definitions(job) | {"inputs": inputs}
        for reference in _iter_references(source, job):
            context, _, name = reference.text.lower().partition(".")
            references.add(reference)
            if context not in definitions or name in map(str.lower, definitions[context]):
                defined_references.add(reference)
    return sorted(references - defined_references)


def _collect_job_definitions(job: yaml.Node) -> dict[str, list[str]]:
    """Return the names in each context of `job`. A context that an expression computes is omitted."""
    fields = get_mapping(job)
    definitions = {
        "steps": [get_scalar(get_mapping(step).get("id")) for step in get_sequence(fields.get("steps"))],
        "needs": [get_scalar(node) for node in (fields.get("needs"), *get_sequence(fields.get("needs")))],
    }
    matrix = get_mapping(job, "strategy", "matrix")
    includes = get_sequence(matrix.get("include"))
    containers = (fields.get("strategy"), get_mapping(job, "strategy").get("matrix"), matrix.get("include"), *includes)
    if not any(map(get_scalar, containers)):
        definitions["matrix"] = [*matrix, *(name for entry in includes for name in get_mapping(entry))]
    return definitions


def _iter_references(source: Source, job: yaml.Node) -> Iterator[Reference]:
    for key, node in iter_scalars(job):
        start = node.start_mark.index
        text = source.text[start : node.end_mark.index]  # the raw text, whose offsets give line numbers
        pattern = r"(?s).+" if key == "if" else r"\$\{\{[^}]*+"
        for expression in re.finditer(pattern, text):
            for match in _REFERENCE.finditer(expression[0]):
                is_in_string = expression[0].count("'", 1, match.start()) % 2 and not expression[0].startswith("'")
                if not is_in_string:
                    line = source.get_line_number(start + expression.start() + match.start())
                    yield Reference(line, match[0], "||" in expression[0])
