import html as entities
import json
import os
import re
import shutil
import subprocess

import pytest

from pytest_upkeep.records import Verdict
from pytest_upkeep.report import html
from pytest_upkeep.report.overview import Overview

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")

# Shows the report in a frame 360 pixels wide, operates the filters, and prints the observed values.
DRIVER = """<iframe src="index.html#standing=note" width="360" height="700"></iframe><output></output><script>
onload = () => {
  const page = frames[0].document, select = (query) => page.querySelector(query), observed = {};
  const record = (name) =>
    observed[name] = [select("#count").textContent, page.querySelectorAll("#list .card").length];
  record("fragment");
  select("[type=reset]").click(); record("cleared");
  observed.firstMessage = select("#list .said").textContent;
  observed.overflow = page.documentElement.scrollWidth - page.documentElement.clientWidth;
  select("#more").click(); record("more");
  select("td [data-pass=p06-some-pass]").click(); record("cell");
  observed.hash = frames[0].location.hash;
  select("[type=reset]").click();
  select("[name=text]").value = "REPAIRED timeout";
  select("[name=text]").dispatchEvent(new Event("input", {bubbles: true})); record("search");
  observed.fixed = select("#list").textContent;
  Object.assign(observed, {title: page.title, images: page.images.length, bars: page.querySelectorAll("rect").length});
  observed.styled = frames[0].getComputedStyle(select("#filters")).display;
  document.querySelector("output").textContent = JSON.stringify(observed);
};</script>"""


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_page_filters_work_in_narrow_browser_viewport(mixed_run, factory, tmp_path):
    many_verdicts = [
        factory.create_verdict(factory.create_finding(path=f"{'long' * 40}/{index}.py")) for index in range(200)
    ]
    (tmp_path / "index.html").write_text(
        render_page(factory.create_run(*mixed_run.verdicts, *many_verdicts, trend=mixed_run.trend)), "utf-8"
    )
    (driver := tmp_path / "driver.html").write_text(DRIVER, "utf-8")
    flags = ["--headless", "--no-sandbox", "--allow-file-access-from-files", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [CHROMIUM, *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", driver.as_uri()]
    env = {name: os.environ[name] for name in ("HOME", "PATH")}
    dom = subprocess.run(command, env=env, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    observed = json.loads(entities.unescape(re.search("<output>(.*?)</output>", dom, re.DOTALL)[1]))
    assert observed.pop("firstMessage").startswith(factory.markup_text.partition("\x1b")[0])
    assert "How: Added a timeout" in observed.pop("fixed")
    assert observed == {
        "fragment": ["Showing 2 of 2", 2],
        "cleared": ["Showing 50 of 204", 50],
        "more": ["Showing 100 of 204", 100],
        "cell": ["Showing 1 of 1", 1],
        "hash": "#pass=p06-some-pass&folder=src%2F",
        "search": ["Showing 1 of 1", 1],
        "overflow": 0,
        "title": "Upkeep: shop",
        "images": 0,
        "bars": 7,
        "styled": "flex",
    }


def render_page(run):
    return html.render_html(Overview(run))


def test_page_is_self_contained_and_escapes_markup(factory):
    text = factory.markup_text
    error_verdict = Verdict(f"{text}/a.py", "p01-a", "error", reason=text)
    page = render_page(
        factory.create_run(
            error_verdict, factory.create_verdict(factory.create_finding(message=text, path=text)), notices=[text]
        )
    )
    assert "<img" not in page and page.count("</script>") == 2
    assert re.findall(r'(?:src|href)="(.*?)"', page) == ["data:,"]
    assert "Nothing to do" in render_page(factory.create_run())


def test_passing_items_do_not_increase_page_size(factory):
    items = [
        Verdict(f"pkg{index % 50}/{index}.py", f"p{pass_number:02}-a", "passed")
        for index in range(1200)
        for pass_number in range(30)
    ]
    assert len(render_page(factory.create_run(*items))) < 150_000
