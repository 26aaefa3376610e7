"""A temporary git repository, and helpers that run the real commands in it."""

import io
import json
import os
import re
import subprocess
import sys
import textwrap
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from pytest_upkeep.audit.pass_registry import PassRegistry, load_built_in_passes
from pytest_upkeep.audit.run_record import record_run
from pytest_upkeep.audit.runner import Audit
from pytest_upkeep.audit.workspace import open_workspace
from pytest_upkeep.cli.main import main
from pytest_upkeep.directories import get_user_state_directory
from pytest_upkeep.host.git import Git
from pytest_upkeep.host.trust import grant_trust

SCRIPTS_DIRECTORY = Path(sys.executable).parent
PROJECT_ROOT = Path(__file__).parent.parent

CLEAN = '"""Arithmetic."""\n\n\ndef double(number):\n    return 2 * number\n'
NO_TIMEOUT = "import requests\n\n\ndef fetch(url):\n    return requests.get(url)\n"
INJECTION = "import os\n\n\ndef list_files(directory):\n    return os.system(f'ls {directory}')\n"
P13 = "::upkeep[p13-external-calls]"
WITH_TIMEOUT = NO_TIMEOUT.replace("get(url)", "get(url, timeout=5)")


@dataclass
class CommandResult:
    exit_code: int
    out: str
    err: str

    @property
    def text(self):
        """Standard output and standard error, with all whitespace collapsed."""
        return " ".join(f"{self.out} {self.err}".split())

    @property
    def outcomes(self):
        """Each item's outcome by node id, parsed from the output of a run with -v."""
        outcome_pattern = "PASSED|FAILED|ERROR|SKIPPED|XFAIL"
        node_id_pattern = r"\S.*::upkeep\[[\w-]+\]"
        serial_matches = re.findall(rf"^({node_id_pattern}) ({outcome_pattern})", self.out, re.MULTILINE)
        xdist_matches = re.findall(rf"^\[gw\d+\] ({outcome_pattern}) ({node_id_pattern})", self.out, re.MULTILINE)
        serial_outcomes = {node_id: outcome.lower() for node_id, outcome in serial_matches}
        return serial_outcomes | {node_id: outcome.lower() for outcome, node_id in xdist_matches}

    @property
    def item_outcomes(self):
        """`outcomes` without the gate items."""
        return {node_id: outcome for node_id, outcome in self.outcomes.items() if "::upkeep[gate-" not in node_id}

    def json(self):
        return json.loads(self.out)


def find_crash_logs():
    return sorted((get_user_state_directory() / "crashes").glob("*.log"))


def assert_no_crash(result=None):
    """Fail, showing the logged tracebacks, if the product caught an unexpected exception."""
    tracebacks = "\n".join(path.read_text() for path in find_crash_logs())
    assert not tracebacks, tracebacks
    assert not result or "Unexpected internal error" not in result.text, result.text


@dataclass
class Repo:
    root: Path

    @classmethod
    def create(cls, root):
        root.mkdir(parents=True)
        repo = cls(root)
        repo.git("init", "-q")
        repo.git("commit", "-q", "--allow-empty", "-m", "Start")
        return repo

    def write(self, files):
        """Write `files`, which maps paths to bytes or to text. Text is dedented."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            data = content if isinstance(content, bytes) else textwrap.dedent(content).encode()
            path.write_bytes(data)
        if ".upkeep/conftest.py" in files:  # the test wrote it, so it is trusted
            grant_trust(Git(self.root))
        return self

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def commit(self, files=None, message="Change"):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self

    def git(self, *args):
        return subprocess.run(["git", *args], cwd=self.root, check=True, capture_output=True, text=True).stdout

    def run(self, *argv, env=None, cwd=".", stdin="", expect_crash=False):
        """Run `argv` in the repository. Fail on a traceback, and on a crash log unless `expect_crash` is set."""
        process = subprocess.run(
            argv,
            cwd=self.root / cwd,
            env=os.environ | (env or {}),
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=120,
            check=False,
        )
        result = CommandResult(process.returncode, process.stdout, process.stderr)
        output = process.stdout + process.stderr
        assert "Traceback (most recent" not in result.text, output
        assert "INTERNALERROR" not in result.text, output
        if not expect_crash:
            assert_no_crash(result)
        return result

    def pytest(self, *args, **options):
        return self.run(SCRIPTS_DIRECTORY / "pytest", "--upkeep", *args, **options)

    def upkeep(self, *args, **options):
        return self.run(SCRIPTS_DIRECTORY / "upkeep", *args, **options)

    def audit(self, *args, **options):
        return self.upkeep("audit", *args, **options)

    def run_in_process(self, *args, cwd="."):
        """Run `upkeep ARGS` in this process, which is much faster than a subprocess. Does not support `audit`."""
        out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
        with chdir(self.root / cwd), redirect_stdout(out), redirect_stderr(err):
            exit_code = main([str(arg) for arg in args])
        result = CommandResult(exit_code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
        assert_no_crash(result)
        return result

    def record_audit(self, **flags):
        """Run the static checks in this process, record them in the ledger, and return the verdicts by node id."""
        with open_workspace(self.root, flags) as workspace:
            audit = Audit(workspace, PassRegistry(load_built_in_passes(), workspace.settings))
            verdicts = audit.select_items()
            record_run(
                workspace.git,
                workspace.run_state,
                verdicts,
                idle=not audit.record_verdicts(verdicts) | audit.close_obsolete_findings(),
            )
        return {verdict.node_id: verdict for verdict in verdicts}

    def get_recorded_findings(self, rule="p13/no-timeout"):
        """Return the ledger's findings for `rule`, including fixed ones."""
        with open_workspace(self.root) as workspace:
            return [finding for finding in workspace.run_state.ledger.list_findings() if finding.rule == rule]

    def compute_verdicts(self):
        """Return the verdicts of the static checks, computed in this process."""
        with open_workspace(self.root) as workspace:
            return Audit(workspace, PassRegistry(load_built_in_passes(), workspace.settings)).select_items()

    def compute_findings(self, rule=""):
        """Return the findings whose rule id starts with `rule`. Fail if any item is an error."""
        verdicts = self.compute_verdicts()
        assert not [verdict.reason for verdict in verdicts if verdict.outcome == "error"]
        return [finding for verdict in verdicts for finding in verdict.findings if finding.rule.startswith(rule)]
