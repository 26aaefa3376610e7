import os
import re

import pytest
from support import CLEAN, NO_TIMEOUT, SCRIPTS_DIRECTORY

from pytest_upkeep.audit.workspace import open_workspace
from pytest_upkeep.records import Gate, Verdict
from pytest_upkeep.report import terminal


@pytest.fixture
def render_summary(repo, monkeypatch):
    monkeypatch.chdir(repo.root)

    def render(run, colour=False, width=100, **flags):
        with open_workspace(repo.root, flags) as workspace:
            return terminal.render_summary(
                run, workspace.root, workspace.run_state, workspace.configuration, width=width, colour=colour
            )

    return render


def test_summary_shows_every_outcome_in_order(render_summary, mixed_run, repo):
    repo.write({"src/app.py": NO_TIMEOUT})
    output = render_summary(mixed_run)
    expected = [
        "error  2 items in a.sh and 1 other file\n  shellcheck exited 2\n",
        "failed  .::upkeep[validate]",
        "fixed  src/repaired.py:5  p13/no-timeout  fixed1\n  No timeout\n  How  Added a timeout\n",
        "high  lib/caf\\xe9 [1].py:2  p04/injection  high1\n",
        "[bold]x[/]",
        "  Why  It can hang.\n  Fix  Pass `timeout=`.\n",
        "    4 │ def fetch(url):\n  > 5 │     return requests.get(url)\n  (from a model, confirmed",
        "3 findings in 2 files, 1 failed item, 2 errors, 1 finding fixed\n",
        "1 p04-some-pass",
        "Not shown: 2 notes (--upkeep-notes).\nSuppressed: 1 accepted, 1 dismissed.\n",
        "Skipped big.py::upkeep[p03-deep-dive]: Too large.\nThis run is not recorded.\n",
        "Spent: 3 model calls, 12,000 tokens, cost unknown.\n",
        "upkeep dismiss high1 --reason",
    ]
    assert re.search(".*".join(map(re.escape, expected)), output, re.DOTALL), output
    assert output.replace("\n", "").isprintable()
    assert "A low-severity note" not in output and "A low-severity note" in render_summary(mixed_run, notes=True)
    assert re.sub(r"\x1b\[[\d;]*m| +", "", styled := render_summary(mixed_run, colour=True)) == output.replace(" ", "")
    assert "\x1b[1;31mhigh" in styled


def test_show_limit_is_spread_across_rules(render_summary, factory):
    frequent_findings = [factory.create_finding("p04/frequent", line=line, severity="high") for line in range(1, 30)]
    output = render_summary(
        factory.create_run(
            factory.create_verdict(*frequent_findings), factory.create_verdict(factory.create_finding("p13/rare"))
        ),
        show=3,
    )
    assert re.findall(r"^(high|medium)  \S+  (\S+)", output, re.M) == [("high", "p04/frequent")] * 2 + [
        ("medium", "p13/rare")
    ]
    assert "Not shown: 27 findings" in output and "29 p04-some-pass" in output


def test_snippet_omits_stale_code_and_secrets(render_summary, factory, repo):
    token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"
    repo.write({"a.py": f"KEY = '{token}'\nget(url)\n", "b.py": "moved()\non()\n"})
    output = render_summary(
        factory.create_run(
            *(factory.create_verdict(factory.create_finding(path=path, line=2)) for path in ("a.py", "b.py"))
        )
    )
    assert "1 │ KEY = " in output and token not in output
    assert output.count("> 2 │ get(url)") == 2 and "moved" not in output


def test_closed_gate_is_listed_first_with_its_remedy(render_summary, factory):
    error_verdicts = [Verdict(f"{index}.py", "p01-a", "error", reason=f"reason {index}") for index in range(9)]
    output = render_summary(
        factory.create_run(
            *error_verdicts, Gate("disk", False, "The disk is full.", "Run `upkeep ledger prune`.").verdict
        )
    )
    assert output.startswith("closed  gate-disk\n  The disk is full. Run `upkeep ledger prune`.\n")
    assert "5 more items did not pass, for 5 other reasons." in output and "upkeep doctor" in output


def test_annotations_are_escaped_and_limited_and_other_output_has_no_commands(render_summary, factory, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    findings = [
        factory.create_finding(path="a,b:c.py", line=index, message="::stop 100%\n::error x", id=f"i{index}")
        for index in range(1, 30)
    ]
    output = render_summary(
        factory.create_run(factory.create_verdict(*findings), notices=["::add-mask::x", "see ##[error]y"])
    )
    commands = [line for line in output.splitlines() if line.lstrip().startswith("::") or "##[" in line]
    assert len(commands) == 10
    assert commands[0] == (
        "::warning file=a%2Cb%3Ac.py,line=1,title=p13/no-timeout [i1]"
        "::::stop 100%25%0A::error x%0AIt can hang.%0APass `timeout=`."
    )


@pytest.mark.parametrize(("name", "cwd"), [("app/[id]/it's caf\udce9.py", "app"), ("-x.py", "."), ("a.py", "..")])
def test_suggested_rerun_command_works_from_the_same_directory(repo, name, cwd):
    repo.commit({name: NO_TIMEOUT, "z.py": NO_TIMEOUT})
    output = repo.audit(str(repo.root), "-k", "p13", cwd=cwd).out
    steps = "\n".join(re.findall(r"^  (?:First|Check one again) +(.*)", output, re.MULTILINE))
    rerun_result = repo.run(
        "sh", "-c", steps, cwd=cwd, env={"PATH": f"{SCRIPTS_DIRECTORY}{os.pathsep}{os.environ['PATH']}"}
    )
    assert rerun_result.exit_code == 1 and " 1 failed" in rerun_result.out, (steps, rerun_result.text)


def test_snippet_is_readable_on_ascii_stream(repo):
    repo.commit({"é.py": NO_TIMEOUT})
    output = repo.audit("-k", "p13", env={"PYTHONIOENCODING": "ascii"}).out
    assert "\nmedium  \\xe9.py:5" in output and "\n  > 5 |     return requests.get(url)\n" in output


def test_passing_run_prints_no_next_steps_and_does_not_import_rich(repo):
    repo.commit({"clean.py": CLEAN})
    result = repo.audit("-k", "p13", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.exit_code == 0 and "pytest_upkeep.report.terminal" in result.err
    assert not re.search(r"\| +(rich|jinja2|junit_xml)\b", result.err)
    assert "Next:" not in result.out
