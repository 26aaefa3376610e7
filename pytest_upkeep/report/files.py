"""Writes the report files of `--upkeep-report`."""

from pathlib import Path

from ..errors import UpkeepError
from ..host.paths import write_atomically
from ..records import Run
from . import github, html, junit, markdown, sarif
from .disclosure import redact_run
from .overview import Overview


def write_reports(run: Run, output_directory: Path, *, compact: bool = False, security: bool = False) -> None:
    """Write the four reports of `run`, and append to the GitHub Actions job summary.

    `compact` merges the passing JUnit cases. `security` includes security findings even if the output may be public.
    """
    overview = Overview(redact_run(run, security=security))
    reports = {
        "junit.xml": junit.render_junit(overview, compact=compact),
        "upkeep.sarif": sarif.render_sarif(overview),
        "summary.md": markdown.render_markdown(overview).encode(),
        "index.html": html.render_html(overview).encode(),
    }
    try:
        for name, content in reports.items():
            write_atomically(output_directory.expanduser() / name, content)
    except OSError as error:
        remedy = "Pass a writable directory to --upkeep-report."
        raise UpkeepError(f"Cannot write reports in {output_directory}: {error.strerror}. {remedy}") from None
    github.add_to_job_summary(reports["summary.md"])
