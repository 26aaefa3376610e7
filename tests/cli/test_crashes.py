"""An unexpected exception produces one line of output and a private log."""

import threading
from types import SimpleNamespace

import pytest
from fakes.agents import build_agent_env, write_agent_script
from support import CLEAN, SCRIPTS_DIRECTORY, find_crash_logs
from werkzeug.test import EnvironBuilder

from pytest_upkeep.cli.main import run_with_error_handling
from pytest_upkeep.host.crashes import report_background_crashes, report_crash
from pytest_upkeep.workflows.serve.web import WebApplication

TOKEN = "ghp_" + "k3Jq9ZpL0vB7" * 3
# A plugin that makes one function of the product raise.
FAULT_PLUGIN = """
import pkgutil

def raise_error(*args, **kwargs):
    raise ZeroDivisionError("injected")

setattr(pkgutil.resolve_name({owner!r}), {name!r}, raise_error)
"""


def pop_crash_log(output):
    """Check that `output` names a private log, delete every log, and return the text of the named log."""
    logs = find_crash_logs()
    named_log = next(path for path in logs if str(path) in output)
    assert named_log.stat().st_mode & 0o077 == named_log.parent.stat().st_mode & 0o077 == 0
    text = named_log.read_text()
    for path in logs:
        path.unlink()
    assert "Traceback" in text
    return text


def test_command_prints_one_line_and_masks_secrets(capsys, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "plainlettersonly")

    def raise_error():
        raise ValueError(f"{TOKEN}\nplainlettersonly")

    assert run_with_error_handling(raise_error) == 3
    (line,) = capsys.readouterr().err.splitlines()
    text = line + pop_crash_log(line)
    assert "raise_error" in text and TOKEN not in text and "plainlettersonly" not in text


@pytest.mark.parametrize(
    ("function", "options"),
    [
        ("plugin.audit_run:AuditRun.split_items", []),
        ("plugin.controller:Controller._replay", []),
        ("plugin.audit_run:AuditRun.finish_run", []),
        ("report.terminal.render_summary", []),
        ("plugin.review_recorder:ReviewRecorder.begin_review", []),
        ("plugin.items.create_target_file", ["-n1"]),
        ("plugin.distributed.worker._prepare_worker", ["-n1"]),
    ],
)
def test_pytest_session_reports_crash(repo, tmp_path, function, options):
    owner, _, name = f"pytest_upkeep.{function}".rpartition(".")
    (tmp_path / "fault.py").write_text(FAULT_PLUGIN.format(owner=owner, name=name))
    env = build_agent_env(write_agent_script(tmp_path)) | {"PYTHONPATH": str(tmp_path), "COLUMNS": "1000"}
    repo.commit({"a.py": CLEAN})
    result = repo.upkeep("audit", "-pfault", "-k", "p03", *options, env=env, expect_crash=True)
    assert result.exit_code in (1, 3) and "injected" in pop_crash_log(result.text), result.text


def test_pytest_command_reports_crash(repo, tmp_path):
    (tmp_path / "fault.py").write_text(
        FAULT_PLUGIN.format(owner="pytest_upkeep.plugin.audit_run:AuditRun", name="split_items")
    )
    result = repo.pytest("-pfault", env={"PYTHONPATH": str(tmp_path)}, expect_crash=True)
    assert result.exit_code == 3 and "injected" in pop_crash_log(result.text)


def test_thread_reports_crash(capsys):
    with report_background_crashes():
        thread = threading.Thread(target=divmod, args=(1, 0))
        thread.start()
        thread.join()
    (line,) = capsys.readouterr().err.splitlines()
    assert "ZeroDivisionError" in pop_crash_log(line)


def test_server_logs_crash_and_responds_without_details():
    lines = []
    application = WebApplication(
        SimpleNamespace(log_message=lines.append), dashboard=None, page_token="token", webhook_secret="secret"
    )
    response = application.handle_request(EnvironBuilder("/").get_request())
    assert response.status_code == 500 and b"crashes" not in response.data
    assert "AttributeError" in pop_crash_log(lines[0])


def test_crash_is_reported_when_log_is_unwritable(scratch_home):
    (scratch_home / ".local").touch()
    assert "could not be written" in report_crash(ValueError())


def test_unsupported_pytest_reports_minimum_version(repo, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import pytest\npytest.version_tuple = (8, 3, 5)\n")
    env = {"PYTHONPATH": str(tmp_path)}
    repo.commit({"test_plain.py": "def test_plain():\n    pass\n"})
    for result in (repo.pytest(env=env), repo.audit(env=env), repo.upkeep("passes", env=env)):
        assert result.exit_code == 4 and "requires pytest 8.4 or later" in result.text
    assert repo.run(SCRIPTS_DIRECTORY / "pytest", env=env).exit_code == 0
