"""GitHub Actions workflows: their steps, and the untrusted text that their expressions may evaluate to."""

import re
from collections import deque
from collections.abc import Container, Iterator

lazy import yaml

from ...sources.base import Source

EXPRESSION = r"\$\{\{((?:'[^']*'|[^'}]){0,2000}+)\}\}"

_TOKEN = r"'(?:[^']|'')*'|[\w*-]+(?:\.[\w*-]+)*|&&|\|\||[=!<>]=|\S"
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_TEXT_FUNCTIONS = ("format", "join", "tojson", "fromjson", "case")
_COMMIT = r"(workflow_run\.)?(head_commit|commits\.[\d*]+)"
# The text that anyone who can open an issue or a pull request controls, and the objects that contain it.
_UNTRUSTED_CONTEXT = (
    r"github(\.head_ref|\.event(\.("
    r"(issue|pull_request|discussion|comment|review|review_comment)(\.(title|body))?"
    r"|pull_request\.head(\.(ref|label|repo\.(default_branch|description|homepage)))?"
    r"|workflow_run\.(head_branch|display_title|pull_requests\.[\d*]+\.head\.ref)|pages\.[\d*]+\.page_name"
    rf"|{_COMMIT}(\.(message|(author|committer)\.(name|email)))?))?)?"
)


def parse_workflow(source: Source) -> yaml.Node | None:
    """Return the root node of `source` if it is a valid workflow or action definition."""
    is_workflow = ".github/workflows/" in source.path or source.name.startswith("action.")
    if source.language != "yaml" or not is_workflow:
        return None
    try:
        root: yaml.Node | None = yaml.compose(source.text, yaml.SafeLoader)
    except yaml.YAMLError, RecursionError:
        return None  # another rule reports invalid syntax
    return root


def get_entries(node: yaml.Node | None) -> dict[str, yaml.Node]:
    """Return the entries of a mapping node; none for any other node."""
    return {str(key.value): value for key, value in node.value} if isinstance(node, yaml.MappingNode) else {}


def get_items(node: yaml.Node | None) -> list[yaml.Node]:
    return list(node.value) if isinstance(node, yaml.SequenceNode) else []


def get_text(node: yaml.Node | None) -> str:
    return str(node.value) if isinstance(node, yaml.ScalarNode) else ""


def iter_jobs(root: yaml.Node | None) -> Iterator[dict[str, yaml.Node]]:
    """Yield the entries of each job. A composite action counts as one job."""
    entries = get_entries(root)
    yield from map(get_entries, [*get_entries(entries.get("jobs")).values(), entries.get("runs")])


def find_untrusted_contexts(expression: str, untrusted_variables: Container[str] = ()) -> list[str]:
    """Return the untrusted contexts whose text may be in the value of `expression`, the part inside `${{ }}`."""
    expression = re.sub(r"\[\s*'?([\w*-]+)'?\s*\]", r".\1", expression)
    contexts = _parse_disjunction(deque(re.findall(_TOKEN, expression)[:300]))
    return [name for name in contexts if re.fullmatch(_UNTRUSTED_CONTEXT, name.lower()) or name in untrusted_variables]


def _parse_disjunction(tokens: deque[str]) -> list[str]:
    """Consume one expression and return the contexts in its value. `a && b` gives `a` only if that is empty."""
    contexts: list[str] = []
    last_operand = _parse_operand(tokens)
    while tokens and tokens[0] not in (")", ","):
        operator = tokens.popleft()
        operand = _parse_operand(tokens)
        if operator == "||":
            contexts += last_operand
        last_operand = [] if operator in _COMPARISONS else operand
    return contexts + last_operand


def _parse_operand(tokens: deque[str]) -> list[str]:
    if not tokens or tokens[0] in (")", ","):
        return []
    token = tokens.popleft()
    if token == "!":
        _parse_operand(tokens)
        return []
    is_call = bool(tokens) and tokens[0] == "(" and token != "("
    if is_call:
        tokens.popleft()
    elif token != "(":
        return [token]
    contexts = _parse_disjunction(tokens)
    while tokens and tokens.popleft() == ",":
        contexts += _parse_disjunction(tokens)
    return contexts if not is_call or token.lower() in _TEXT_FUNCTIONS else []
