from xml.etree import ElementTree

from pytest_upkeep.report import junit
from pytest_upkeep.report.overview import Overview


def test_junit_has_a_suite_for_each_pass_and_evidence_on_each_case(mixed_run):
    root = ElementTree.fromstring(junit.render_junit(Overview(mixed_run)))
    names = ["gates", "p03-deep-dive", "p04-some-pass", "p06-some-pass", "p13-some-pass", "workflow"]
    assert [suite.get("name") for suite in root] == names
    assert [root.get(total) for total in ("tests", "failures", "errors", "skipped")] == ["14", "4", "2", "2"]
    assert [len(root.findall(f".//{tag}")) for tag in ("testcase", "failure", "error", "skipped")] == [14, 4, 2, 2]
    evidence = [
        case.find("properties/property[@name='upkeep.evidence']").get("value") for case in root.iter("testcase")
    ]
    assert (evidence.count("checks"), evidence.count("review")) == (12, 2)
    assert "[31m" not in root.find("testsuite[@name='p04-some-pass']//failure").text
    assert "Added a timeout" in root.find(".//testcase[@classname='src/repaired.py']/system-out").text


def test_compact_junit_merges_only_passed_items_without_repairs(mixed_run):
    root = ElementTree.fromstring(junit.render_junit(Overview(mixed_run), compact=True))
    cases = {case.get("classname"): case for case in root.find("testsuite[@name='p13-some-pass']")}
    assert list(cases) == ["src/app.py", "src/old.py", "src/repaired.py", "passed (checks)"]
    assert cases["passed (checks)"].findtext("system-out") == "3 items passed"
    assert root.get("failures") == "4"
