import json
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support import CLEAN, NO_TIMEOUT

from pytest_upkeep.errors import UpkeepError
from pytest_upkeep.records import Verdict
from pytest_upkeep.report import junit, markdown, sarif
from pytest_upkeep.report.files import write_reports
from pytest_upkeep.report.overview import Overview

GFM = MarkdownIt().enable(["table", "strikethrough"])
TEXT_WITH_MARKUP = st.lists(
    st.characters() | st.sampled_from([*"`|\\<>[]()*_&!\n\r\x1b\x00\udc80\ufffe", "<b>", "](x)", "&amp;", "``"])
).map("".join)


def get_inline_token_types(document):
    return {child.type for token in GFM.parse(document) for child in token.children or () if child.content != "<br>"}


def test_audit_writes_four_consistent_reports_and_appends_to_job_summary(repo, tmp_path):
    repo.commit({"caf\udce9.py": NO_TIMEOUT, "clean.py": CLEAN})
    output_directory, job_summary = tmp_path / "out dir", tmp_path / "job.md"
    job_summary.write_text("Earlier\n")
    actions_env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(job_summary)}
    result = repo.audit("-k", "p13", f"--upkeep-report={output_directory}", env=actions_env)
    assert result.exit_code == 1
    assert "\n::warning file=caf\\xe9.py,line=5,title=p13/no-timeout" in result.out
    results = json.loads((output_directory / "upkeep.sarif").read_bytes())["runs"][0]["results"]
    [sarif_result] = [entry for entry in results if entry["ruleId"] == "p13/no-timeout"]
    assert sarif_result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "caf%E9.py"
    assert ElementTree.parse(output_directory / "junit.xml").getroot().get("failures") == "1"
    for name in ("junit.xml", "summary.md", "index.html"):
        assert sarif_result["partialFingerprints"]["upkeep/v1"] in (output_directory / name).read_text(encoding="utf-8")
    assert job_summary.read_bytes() == b"Earlier\n\n" + (output_directory / "summary.md").read_bytes()


def test_unwritable_output_directory_raises_error_with_remedy(mixed_run, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UpkeepError, match=r"Cannot write reports in .*file.*--upkeep-report"):
        write_reports(mixed_run, tmp_path / "file" / "out")


def test_job_summary_at_size_limit_is_unchanged(mixed_run, tmp_path, monkeypatch):
    (job_summary := tmp_path / "job.md").write_bytes(b"x" * (1024 * 1024 - 10))
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(job_summary))
    write_reports(mixed_run, tmp_path)
    assert job_summary.stat().st_size == 1024 * 1024 - 10


def test_markdown_shows_every_outcome(mixed_run):
    document = markdown.render_markdown(Overview(mixed_run))
    for text in ("3 findings in 2 files", "shellcheck exited 2", "Added a timeout", "Too large.", "cost unknown"):
        assert text in document
    assert "@bob" not in document and "http://" not in document
    assert get_inline_token_types(document) == {"text", "code_inline"}


def test_markdown_of_large_run_fits_comment_size_limit(factory):
    long_text = "<|>" * 400
    failing = [
        factory.create_finding(f"p{index:02}/r", f"{long_text}{index}", message=long_text, remedy=long_text)
        for index in range(300)
    ]
    fixed = [
        factory.create_finding(path=f"{long_text}{index}", state="fixed", reason=long_text) for index in range(300)
    ]
    other_verdicts = [
        Verdict(f"{index}", "p01-a", outcome, reason=f"{index}{long_text}")
        for index in range(300)
        for outcome in ("error", "skipped")
    ]
    document = markdown.render_markdown(
        Overview(
            factory.create_run(*map(factory.create_verdict, failing + fixed), *other_verdicts, notices=[long_text] * 99)
        )
    )
    assert len(document.encode()) < 65_536
    assert document.count("more rows in `index.html`") >= 5


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(text=TEXT_WITH_MARKUP)
def test_arbitrary_text_is_never_parsed_as_markup(factory, text):
    failed = factory.create_verdict(factory.create_finding(message=text, remedy=text, why=text, symbol=text))
    overview = Overview(factory.create_run(failed, Verdict("a", "p01-a", "error", reason=text), notices=[text]))
    root = ElementTree.fromstring(junit.render_junit(overview))
    assert (root.get("failures"), root.get("errors")) == ("1", "1")
    assert len(json.loads(sarif.render_sarif(overview))["runs"][0]["results"]) == 1
    assert get_inline_token_types(markdown.render_markdown(overview)) == {"text", "code_inline"}
