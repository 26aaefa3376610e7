"""The package, installed from a wheel and from a git URL. This test needs the package index."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import pytest
from fakes.agents import build_agent_env, write_agent_script
from support import CLEAN, NO_TIMEOUT, P13, PROJECT_ROOT, Repo

from pytest_upkeep.cli.main import COMMANDS

URL = "https://example.invalid/pytest-upkeep"
ORIGINAL_ENV = dict(os.environ)  # pip needs the real home directory for its settings and its cache
AGENT = """
def plan():
    return {"summary": "Count.", "steps": [{"title": "Count"}]}
def edit():
    with open("count.txt", "a") as file:
        file.write("x")
    return {"summary": "Added one."}
"""


def run_command(*argv, **variables):
    env = ORIGINAL_ENV | variables
    process = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=600, check=False)
    assert process.returncode == 0, process.stdout + process.stderr


def run_pip(bin_directory, *args, **variables):
    run_command(
        sys.executable,
        "-m",
        "pip",
        f"--python={bin_directory}/python",
        "--disable-pip-version-check",
        *args,
        **variables,
    )


def install_wheel(source, directory):
    """Build `source`, install it with the latest dependencies in a new environment, and return its `bin` directory."""
    bin_directory = directory / "venv/bin"
    run_command(sys.executable, "-m", "venv", "--without-pip", bin_directory.parent)
    run_pip(bin_directory, "wheel", "--no-deps", f"--wheel-dir={directory}", source.root)
    (wheel,) = directory.glob("*.whl")
    run_pip(bin_directory, "install", "--no-compile", f"{wheel}[notify,serve]")
    return bin_directory


@pytest.fixture
def source(tmp_path):
    """A git repository with a copy of the project's current source."""
    source_repo = Repo.create(tmp_path / "source")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(PROJECT_ROOT / name, source_repo.root)
    for name in ("pytest_upkeep", "passes", "conftest_templates"):
        shutil.copytree(PROJECT_ROOT / name, source_repo.root / name, ignore=shutil.ignore_patterns("__pycache__"))
    return source_repo.commit()


def check_plugin(repo, bin_directory, report_directory):
    result = repo.run(bin_directory / "pytest", "--upkeep", "-v", f"--upkeep-report={report_directory}")
    assert result.item_outcomes[f"app.py{P13}"] == "failed" and "error" not in result.outcomes.values()
    assert (report_directory / "index.html").is_file()


def check_package_contents(source, bin_directory):
    (installed,) = bin_directory.parent.glob("lib/*/site-packages/pytest_upkeep")
    source_files = source.git("ls-files", "pytest_upkeep", "passes", "conftest_templates").split()
    assert [name for name in source_files if not (installed / name.removeprefix("pytest_upkeep/")).is_file()] == []
    assert not (installed.parent / "passes").exists()
    (compiled,) = installed.glob("audit/__pycache__/runner.*")
    assert "pytest" not in compiled.name  # the outer pytest has not rewritten it


def check_server(repo, bin_directory):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    argv = [bin_directory / "upkeep", "serve", f"--port={port}"]
    with subprocess.Popen(argv, cwd=repo.root, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any(str(port) in line for line in server.stdout)
            with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/healthz", timeout=30) as response:
                assert response.read() == b"ok\n"
        finally:
            server.send_signal(signal.SIGTERM)


def check_commands(repo, github_server, bin_directory):
    executed = set()

    def run_upkeep(*args, exit_code=0, output=""):
        result = repo.run(bin_directory / "upkeep", *args)
        assert result.exit_code == exit_code and output in result.text, (args, result.text)
        executed.add(args[0])
        return result

    run_upkeep("audit", "--budget=0", exit_code=1, output="p13/no-timeout")
    run_upkeep("doctor", output="sandbox")
    run_upkeep("passes", "p13", output="no-timeout")
    run_upkeep("status", output="1 failed")
    run_upkeep("ledger", "findings", output="p13/no-timeout")
    run_upkeep("issues", "file", "--budget=0")
    assert github_server.writes
    run_upkeep("maintain", "--check=true", exit_code=1, output="model calls")
    run_upkeep("pr", "review", "1")
    run_upkeep("pr", "simplify", "1", exit_code=1, output="refused and undone")  # the agent edits an unrelated file
    assert github_server.comments[1]
    run_upkeep("run", "Count", "--check=true")
    run_upkeep("janitor", "--cycles=1", "--improvements=0", "--reviews=0", "--check=true")
    run_upkeep("build", "Count", "--check=true")
    assert len(repo.git("branch", "--list", "upkeep/*").splitlines()) >= 3
    run_upkeep("goals", "--draft", "Count")
    run_upkeep("ask", "What changed?")
    run_upkeep("tell", "Continue", exit_code=1, output="cannot receive a message")
    run_upkeep("next", output="No next objective")
    run_upkeep("stop", exit_code=1, output="Nothing is running")
    finding = run_upkeep("ledger", "findings", "--json").json()[0]
    run_upkeep("dismiss", finding["id"], "--reason=Intended")
    run_upkeep("accept")
    run_upkeep("restore")
    run_upkeep("secret", "list")
    run_upkeep("notify", "list")
    run_upkeep("schedule", "list")
    run_upkeep("completion", "bash", output="_upkeep_completion")
    run_upkeep("init", output="Wrote .upkeep/conftest.py")
    run_upkeep("trust", output="Trusted")
    check_server(repo, bin_directory)
    assert executed | {"serve"} == set(COMMANDS)


def test_every_command_runs_from_a_wheel_and_the_plugin_from_a_git_url(
    source, repo, github_server, tmp_path, monkeypatch
):
    bin_directory = install_wheel(source, tmp_path)
    monkeypatch.setenv("PATH", f"{bin_directory}:{os.path.dirname(shutil.which('git'))}")
    repo.commit({"app.py": NO_TIMEOUT, "run.sh": "#!/bin/sh\necho done\n"})
    check_plugin(repo, bin_directory, tmp_path / "wheel-report")
    check_package_contents(source, bin_directory)

    github_server.push()
    repo.git("switch", "-qc", "topic")
    repo.commit({"arithmetic.py": CLEAN})
    github_server.add_check(github_server.push("topic"))
    github_server.add_pull("topic")
    repo.git("switch", "-q", "main")
    with monkeypatch.context() as patch:
        for name, value in build_agent_env(write_agent_script(tmp_path, AGENT)).items():
            patch.setenv(name, value)
        check_commands(repo, github_server, bin_directory)

    # git rewrites the URL to the local directory, so nothing leaves this machine.
    url_rewrite = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{source.root}.insteadOf",
        "GIT_CONFIG_VALUE_0": URL,
    }
    run_pip(bin_directory, "install", "--force-reinstall", "--no-deps", "--no-cache-dir", f"git+{URL}", **url_rewrite)
    clone = Repo.create(tmp_path / "other").commit({"app.py": NO_TIMEOUT})
    check_plugin(clone, bin_directory, tmp_path / "git-report")
    assert clone.run(bin_directory / "upkeep", "init", "--ci=github").exit_code == 0
    assert f'"git+{URL}@{source.git("rev-parse", "HEAD").strip()}"' in clone.read(".github/workflows/upkeep.yml")
