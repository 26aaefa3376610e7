"""A custom gate and a custom report. Try `upkeep doctor`."""

from collections.abc import Iterator
from pathlib import Path

from pytest_upkeep.api import Gate, Run, Workspace


def pytest_upkeep_gates(workspace: Workspace) -> Iterator[Gate]:
    if workspace.git.text("ls-files", "--unmerged"):
        yield Gate("merge", False, "A merge has unresolved conflicts.", "Resolve them, or run `git merge --abort`.")
    else:
        yield Gate("merge", True, "No unresolved conflicts.")


def pytest_upkeep_report(run: Run, workspace: Workspace) -> None:
    if workspace.settings.report:
        report_directory = Path(workspace.settings.report)
        report_directory.mkdir(parents=True, exist_ok=True)
        metric = f"upkeep_open_findings {run.summary.open_findings}\n"
        (report_directory / "upkeep.prom").write_text(metric, encoding="utf-8")
