import os

import pytest
from fakes.github import serve_github
from support import Repo, assert_no_crash

ISOLATED_PREFIXES = ("UPKEEP_", "GITHUB_", "GH_", "GIT_", "XDG_", "PYTEST_XDIST", "OPENAI_", "ANTHROPIC_", "CODEX_")


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    """Isolate each test from the developer's settings, git identity, keyring and CI variables."""
    home = tmp_path_factory.mktemp("home")
    for name in os.environ:
        if name.startswith(ISOLATED_PREFIXES):
            monkeypatch.delenv(name)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # otherwise every command recompiles the package
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.delenv("PRE_COMMIT", raising=False)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv(
        "UPKEEP_STRICT", "1"
    )  # the sample finding of most tests, `NO_TIMEOUT`, is of the hardening class
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    (home / ".gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
    )
    yield home
    assert_no_crash()  # also covers servers and other background processes


@pytest.fixture
def repo(tmp_path):
    return Repo.create(tmp_path / "repo")


@pytest.fixture
def github_server(repo, tmp_path, monkeypatch):
    """A fake GitHub on loopback, configured as the origin of `repo`."""
    with serve_github(repo, tmp_path / "origin.git") as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server
