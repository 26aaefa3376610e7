"""`upkeep passes`."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from ..audit.pass_registry import PassRegistry, load_built_in_passes
from ..audit.rules import Pass, Rule, RuleExample
from ..audit.workspace import open_workspace
from ..errors import UsageError
from ..host.git import Git
from ..settings import Settings
from .audit_helpers import load_pass_registry
from .options import json_option, with_flags
from .output import print_json, print_line, print_table

TEXT_WIDTH = 100
RULE_JSON_FIELDS = ("id", "condition", "cwe", "why", "remedy", "aliases", "bad", "good")

type SelectedPasses = list[tuple[Pass, list[Rule]]]


@click.command("passes")
@click.argument("name", metavar="[ID]", required=False)
@click.option("--markdown", is_flag=True, help="print the rule reference as Markdown")
@json_option
@with_flags()
def show_passes(flags: dict[str, Any], name: str | None, markdown: bool, as_json: bool) -> None:
    """List the passes, or explain one pass (p13, external-calls) or one rule (p13/no-timeout)."""
    registry = _load_registry(flags)
    selected_id = registry.resolve_id(name) if name else ""
    selected = _select_passes(registry, selected_id)
    if as_json:
        print_json([_serialize_pass(pass_, rules, registry) for pass_, rules in selected])
    elif markdown:
        print_line("\n\n".join(_iter_reference_blocks(selected)))
    elif selected_id:
        pass_, rules = selected[0]
        is_rule_id = "/" in selected_id
        blocks = [] if is_rule_id else _describe_pass(pass_)
        blocks += [_describe_rule(rule, registry) for rule in rules]
        print_line("\n\n".join(blocks))
    else:
        _print_pass_table(selected, registry)


def _load_registry(flags: dict[str, Any]) -> PassRegistry:
    """Return the repository's passes, or the built-in ones outside a repository."""
    try:
        root = Git(Path.cwd()).root
    except UsageError:
        return PassRegistry(load_built_in_passes(), Settings())
    with open_workspace(root, flags, "passes") as workspace:
        return load_pass_registry(workspace)


def _select_passes(registry: PassRegistry, selected_id: str) -> SelectedPasses:
    """Return the passes and rules that match `selected_id`: a pass id, a rule id, or "" for all."""
    pass_id = selected_id.partition("/")[0]
    return [
        (pass_, [rule for rule in pass_.rules if selected_id in ("", pass_.id, rule.id)])
        for pass_ in registry.all_passes.values()
        if pass_id in ("", pass_.id)
    ]


def _print_pass_table(selected: SelectedPasses, registry: PassRegistry) -> None:
    rows = []
    for pass_, rules in selected:
        name = pass_.name if pass_.id in registry.passes else f"{pass_.name} (disabled)"
        rows.append((pass_.id, name, len(rules), pass_.scope))
    print_table(("Pass", "Name", "Rules", "Applies to"), rows)
    print_line("`upkeep passes ID` explains one, with its rules and their examples.")


def _get_severity(rule: Rule, registry: PassRegistry) -> str:
    """Return the configured severity of `rule`, or "disabled"."""
    return registry.severities.get(rule.id, rule.severity) if rule.id in registry.rules else "disabled"


def _serialize_pass(pass_: Pass, rules: list[Rule], registry: PassRegistry) -> dict[str, object]:
    serialized_rules = [
        {field: getattr(rule, field) for field in RULE_JSON_FIELDS}
        | {"class": rule.category, "severity": _get_severity(rule, registry)}
        for rule in rules
    ]
    return {"id": pass_.id, "name": pass_.name, "scope": pass_.scope, "brief": pass_.brief, "rules": serialized_rules}


def _describe_pass(pass_: Pass) -> list[str]:
    """Return the paragraphs that precede the rules of `pass_`."""
    paragraphs = [f"{pass_.label} applies to {pass_.scope}."]
    if pass_.brief:
        paragraphs.append(textwrap.fill(f"A model reviewer is asked: {pass_.brief}", TEXT_WIDTH))
    return paragraphs


def _describe_rule(rule: Rule, registry: PassRegistry) -> str:
    """Return the severity, rationale, remedy, aliases and examples of `rule`."""
    paragraphs = [f"Fires when: {rule.condition}"] if rule.condition else []
    if rule.why:
        paragraphs.append(rule.why)
    if rule.remedy:
        paragraphs.append(f"Remedy: {rule.remedy}")
    if rule.aliases:
        paragraphs.append(f"Respects suppressions of: {', '.join(rule.aliases)}.")
    lines = [f"{rule.id} ({rule.category}, {_get_severity(rule, registry)})"]
    lines += [textwrap.indent(textwrap.fill(paragraph, TEXT_WIDTH - 2), "  ") for paragraph in paragraphs]
    lines += _format_example("Reported", rule.bad)
    lines += _format_example("Not reported", rule.good)
    return "\n".join(lines)


def _format_example(title: str, example: RuleExample) -> Iterator[str]:
    """Yield a heading and the source for each file of `example`. A string is a single file with no path."""
    if not example:
        return
    files = {"": example} if isinstance(example, str) else example
    for path, source in files.items():
        yield f"  {title}, {path}:" if path else f"  {title}:"
        yield textwrap.indent(textwrap.dedent(source).strip("\n") or "(empty)", "      ")


def _iter_reference_blocks(selected: SelectedPasses) -> Iterator[str]:
    """Yield the Markdown blocks of the rule reference."""
    yield "# Passes and rules"
    yield (
        "Each rule has a [class](getting-started.md#classes-of-finding). `upkeep passes ID` adds why it matters, its\n"
        "remedy, an example and a near miss. `upkeep passes --markdown` writes this page."
    )
    for pass_, rules in selected:
        yield f"## {pass_.label}"
        review_prompt = f" A model reviewer is asked: {pass_.brief}" if pass_.brief else ""
        yield f"Applies to {pass_.scope}.{review_prompt}"
        header = ["| Rule | Class | Detection condition | CWE and equivalents |", "|---|---|---|---|"]
        yield "\n".join([*header, *map(_format_reference_row, rules)])


def _format_reference_row(rule: Rule) -> str:
    category = rule.category if rule.severity != "high" else f"{rule.category}, high"
    condition = (rule.condition or rule.why).replace("|", r"\|")
    equivalents = [f"CWE-{rule.cwe}"] if rule.cwe else []
    equivalents += [f"`{alias}`" for alias in rule.aliases]
    return f"| `{rule.id}` | {category} | {condition} | {', '.join(equivalents)} |"
