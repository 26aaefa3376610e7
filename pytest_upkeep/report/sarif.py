"""The SARIF 2.1.0 report, for code scanning services and editors."""

import os
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

import msgspec

from ..host.paths import unescape_path
from ..records import REPOSITORY, Finding
from .overview import Overview, describe_items
from .text import escape_control_characters, format_advice, format_location, format_single_line

SCHEMA_URL = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

type Json = dict[str, Any]


def render_sarif(overview: Overview) -> bytes:
    # A fixed finding is not a result: services close the alert for a result that is absent.
    findings = [finding for finding in overview.findings if finding.state != "fixed"]
    most_severe_by_rule = {finding.rule: finding for finding in reversed(findings)}
    examples = [most_severe_by_rule[rule] for rule in sorted(most_severe_by_rule)]
    rules = [_build_rule(example, overview.get_pass_label(example)) for example in examples]
    rule_indexes = {example.rule: index for index, example in enumerate(examples)}
    run = {
        "tool": {"driver": {"name": "pytest-upkeep", "version": version("pytest-upkeep"), "rules": rules}},
        "invocations": [_build_invocation(overview)],
        "results": [_build_result(finding, rule_indexes[finding.rule]) for finding in findings],
    }
    document = {"$schema": SCHEMA_URL, "version": "2.1.0", "runs": [run]}
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def _get_level(finding: Finding) -> str:
    if finding.is_note:
        return "note"
    return "error" if finding.severity == "high" else "warning"


def _build_message(text: str) -> Json:
    """Escape `text`, in which SARIF would parse braces as placeholders and `[text](target)` as a link."""
    return {"text": escape_control_characters(text).replace("{", "{{").replace("}", "}}").replace("](", "] (")}


def _build_rule(example: Finding, label: str) -> Json:
    """Describe the rule of the finding `example`, which belongs to the pass `label`."""
    title = example.rule.partition("/")[2].replace("-", " ").capitalize() or example.rule
    rule: Json = {
        "id": escape_control_characters(example.rule),
        "shortDescription": _build_message(title),
        "defaultConfiguration": {"level": _get_level(example)},
        "properties": {"tags": [escape_control_characters(label.partition("-")[2] or label)]},
    }
    if example.verification_level == "checked":  # a model's text is specific to each finding
        rule["fullDescription"] = _build_message(example.why or title)
        rule["help"] = _build_message(f"{example.why} {example.remedy}".strip() or title)
    return rule


def _build_location(path: str, line: int = 1) -> Json:
    artifact = {"uri": quote(os.fsencode(unescape_path(path))), "uriBaseId": "%SRCROOT%"}
    return {"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": max(line, 1)}}}


def _build_result(finding: Finding, rule_index: int) -> Json:
    location = _build_location(finding.path, finding.line)
    if finding.symbol:
        location["logicalLocations"] = [{"fullyQualifiedName": escape_control_characters(finding.symbol)}]
    message = finding.message if finding.verification_level == "checked" else format_advice(finding)
    result: Json = {
        "ruleId": escape_control_characters(finding.rule),
        "ruleIndex": rule_index,
        "level": _get_level(finding),
        "message": _build_message(message),
        "locations": [location],
        "partialFingerprints": {"upkeep/v1": finding.id},
        "properties": {
            "severity": finding.severity,
            "class": finding.category,
            "state": finding.state,
            "proof": finding.verification_level,
        },
    }
    if finding.state in ("accepted", "dismissed"):
        kind = "inSource" if finding.is_suppressed_inline else "external"
        justification = escape_control_characters(finding.reason or finding.state)
        result["suppressions"] = [{"kind": kind, "status": "accepted", "justification": justification}]
    return result


def _build_invocation(overview: Overview) -> Json:
    """Report errors, skips, fixes, the scope and notices as tool notifications."""
    notifications: list[Json] = []
    for level, verdicts_by_reason in (
        ("error", overview.errors),
        ("error", overview.failures_without_findings),
        ("warning", overview.skips),
    ):
        for reason, verdicts in verdicts_by_reason.items():
            paths = sorted({verdict.path for verdict in verdicts} - {REPOSITORY})
            message = _build_message(f"{describe_items(verdicts)}: {reason}")
            notifications.append({"level": level, "message": message, "locations": [*map(_build_location, paths)]})
    fixes = [
        f"Fixed {finding.rule} [{finding.id}] at {format_location(finding)}: {format_single_line(finding.reason)}"
        for finding in overview.get_findings_with_status("fixed")
    ]
    notes = (*fixes, *overview.scope_sentences, *overview.run.notices)
    notifications += [{"level": "note", "message": _build_message(text)} for text in notes]
    return {
        "executionSuccessful": not overview.errors and not overview.is_interrupted,
        "toolExecutionNotifications": notifications,
    }
