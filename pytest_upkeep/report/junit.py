"""The JUnit XML report, with one test suite per pass."""

from collections import Counter
from datetime import UTC, datetime
from xml.etree.ElementTree import Element, SubElement, tostring

from junit_xml import TestCase, TestSuite

from ..records import REPOSITORY, Verdict
from ..text_formatting import format_count
from .overview import Overview, is_pass
from .text import (
    describe_verdict,
    escape_control_characters,
    format_advice,
    format_location,
    format_single_line,
    get_finding_status,
)

TOTAL_ATTRIBUTES = ("tests", "failures", "errors", "skipped")


def render_junit(overview: Overview, *, compact: bool = False) -> bytes:
    """With `compact`, the passing items of a pass are merged into one test case per kind of evidence."""
    summary = overview.run.summary
    timestamp = datetime.fromtimestamp(summary.started, UTC).strftime("%Y-%m-%dT%H:%M:%S")
    suites = [_build_suite(name, verdicts, timestamp, compact=compact) for name, verdicts in overview.groups.items()]
    totals = {name: str(sum(int(suite.attrib[name]) for suite in suites)) for name in TOTAL_ATTRIBUTES}
    root = Element("testsuites", {"name": "upkeep", "time": str(summary.seconds), **totals})
    root.extend(suites)
    if suites and overview.scope_sentences:  # the schemas allow properties on a suite, but not on the root
        _add_property(suites[0], "upkeep.scope", escape_control_characters(" ".join(overview.scope_sentences)))
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _add_property(element: Element, name: str, value: str) -> None:
    """Insert a `properties` child into `element`. junit-xml does not support properties on a test case."""
    properties = Element("properties")
    SubElement(properties, "property", name=name, value=value)
    element.insert(0, properties)


def _build_suite(name: str, verdicts: list[Verdict], timestamp: str, *, compact: bool) -> Element:
    cases: list[tuple[TestCase, str]] = []  # each with its evidence
    merged_counts: Counter[str] = Counter()
    for verdict in verdicts:
        is_repaired = any(finding.state == "fixed" for finding in verdict.findings)
        if compact and verdict.outcome == "passed" and is_pass(verdict) and not is_repaired:
            merged_counts[verdict.evidence] += 1
        else:
            cases.append((_build_case(verdict), verdict.evidence))
    for evidence, count in merged_counts.items():
        # The count is not part of the name, so that CI services can track the case across runs.
        case = TestCase(f"upkeep[{name}]", f"passed ({evidence})", stdout=f"{format_count(count, 'item')} passed")
        cases.append((case, evidence))
    suite = TestSuite(escape_control_characters(name), [case for case, _ in cases], timestamp=timestamp)
    suite_element: Element = suite.build_xml_doc()
    for case_element, (_, evidence) in zip(suite_element, cases, strict=True):
        _add_property(case_element, "upkeep.evidence", evidence)
        case_element.tail = "\n"
    return suite_element


def _build_case(verdict: Verdict) -> TestCase:
    path = escape_control_characters(verdict.path)
    name = escape_control_characters(f"upkeep[{verdict.label}]")
    case = TestCase(name, path, file=None if path == REPOSITORY else path)
    first_failure = next((finding for finding in verdict.findings if finding.fails), None)
    output_lines = [
        f"{format_location(finding)}: note {finding.rule} {format_advice(finding)}"
        for finding in verdict.findings
        if get_finding_status(finding) == "note"
    ]

    def format_message(text: str) -> str:
        return format_single_line(text) or verdict.outcome  # junit-xml counts a failure without a message as a pass

    match verdict.outcome:
        case "failed" if first_failure:
            case.line = first_failure.line
            rule = escape_control_characters(first_failure.rule)
            case.add_failure_info(format_message(first_failure.message), describe_verdict(verdict), rule)
        case "failed":
            case.add_failure_info(format_message(verdict.reason), describe_verdict(verdict))
        case "error":
            case.add_error_info(format_message(verdict.reason), describe_verdict(verdict))
        case "skipped":
            case.add_skipped_info(format_message(verdict.reason), describe_verdict(verdict))
        case "xfailed":
            case.add_skipped_info("only accepted findings", describe_verdict(verdict))
        case "passed" if verdict.findings or verdict.reason:
            output_lines.insert(0, describe_verdict(verdict))
    case.stdout = escape_control_characters("\n".join(output_lines).strip())
    return case
