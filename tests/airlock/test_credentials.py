"""Credential selection, login refresh, and the keyring."""

import base64
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from fakes.agents import FakeModelServer, build_clean_reply
from support import CLEAN, PROJECT_ROOT

from pytest_upkeep.errors import UpkeepError

ISOLATION_VARIABLE = "ONLY_LOOPBACK"  # set in the network namespace that a test runs itself in
FAKE_KEYRING_SOURCE = """
import json, os, time
from pathlib import Path
from keyring.backend import KeyringBackend

FILE = Path(__file__).with_suffix(".json")

class Working(KeyringBackend):
    priority = 1
    def _all(self): return json.loads(FILE.read_text()) if FILE.exists() else {}
    def get_password(self, service, name): return self._all().get(name)
    def set_password(self, service, name, value): FILE.write_text(json.dumps(self._all() | {name: value}))
    def delete_password(self, service, name): self.set_password(service, name, None)

class Raising(Working):
    def get_password(self, service, name): raise RuntimeError("locked")

class Blocking(Working):
    def get_password(self, service, name): time.sleep(1000)
"""


def build_jwt(lifetime):
    account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "account-1"}
    parts = [{"alg": "none"}, {"exp": int(time.time()) + lifetime, "https://api.openai.com/auth": account}, "unsigned"]
    return ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)


def write_codex_login(home, token):
    tokens = {"id_token": token, "access_token": token, "refresh_token": "first", "account_id": "account-1"}
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    (home / ".codex").mkdir()
    file = home / ".codex/auth.json"
    file.write_text(json.dumps({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": now}))
    return file


def test_chatgpt_login_is_used_but_never_enters_the_sandbox(ask_model, set_env, scratch_home):
    token = build_jwt(86400)
    file = write_codex_login(scratch_home, token)
    original_content = file.read_bytes()
    with FakeModelServer({"shell": f'env; cat "$HOME/auth.json" {file}'}, build_clean_reply("p03")) as model:
        set_env(model.build_env("codex"))
        with pytest.raises(UpkeepError, match="not sent to a custom endpoint without consent"):
            ask_model()
        assert model.requests == []
        ask_model(auth="subscription")
    last_request = model.requests[-1]
    assert (last_request["headers"]["authorization"], last_request["headers"]["chatgpt-account-id"]) == (
        f"Bearer {token}",
        "account-1",
    )
    assert (
        "PATH=" in last_request["text"] and token not in last_request["text"] and file.read_bytes() == original_content
    )


def test_concurrent_calls_refresh_an_expired_login_once(request, repo, ask_model, set_env, scratch_home):
    if not os.environ.get(
        ISOLATION_VARIABLE
    ):  # Codex refreshes outside our sandbox, so the whole test gets only loopback
        if not (shutil.which("unshare") and shutil.which("ip")):
            pytest.skip("unshare and ip are needed for a network namespace")
        namespace_command = [
            "unshare",
            "-rn",
            "sh",
            "-c",
            'ip link set lo up && exec "$@"',
            "sh",
            sys.executable,
            "-m",
            "pytest",
        ]
        env = {name: os.environ[name] for name in ("PATH", "HOME")} | {ISOLATION_VARIABLE: "1"}
        argv = [*namespace_command, f"--basetemp={scratch_home}/tmp", request.node.nodeid]
        process = subprocess.run(
            argv,
            cwd=PROJECT_ROOT,
            env=env,
            capture_output=True,
            text=True,
            check=False,
        )
        assert " 1 passed" in process.stdout, process.stdout + process.stderr
        return
    repo.commit({"a.py": CLEAN})
    file, new_token = write_codex_login(scratch_home, build_jwt(-60)), build_jwt(86400)
    token_response = {
        "status": 200,
        "body": {"id_token": new_token, "access_token": new_token, "refresh_token": "second"},
    }
    with (
        FakeModelServer(token_response, {"status": 401}) as issuer,
        FakeModelServer(build_clean_reply("p03")) as model,
        ThreadPoolExecutor() as pool,
    ):
        set_env(model.build_env("codex") | {"CODEX_REFRESH_TOKEN_URL_OVERRIDE": issuer.url})
        list(pool.map(lambda _: ask_model(auth="subscription"), range(3)))
    assert len(issuer.requests) == 1 and "first" in issuer.requests[0]["text"]
    assert json.loads(file.read_text())["tokens"]["refresh_token"] == "second"
    assert [entry["headers"]["authorization"] for entry in model.requests] == [f"Bearer {new_token}"] * 3


def test_subscription_never_falls_back_to_an_api_key(ask_model, set_env, scratch_home):
    file = scratch_home / ".claude/.credentials.json"
    file.parent.mkdir()
    with FakeModelServer(build_clean_reply("p03")) as model:
        set_env(model.build_env("claude") | {"UPKEEP_ENDPOINT": "", "ANTHROPIC_BASE_URL": model.url})
        with pytest.raises(UpkeepError, match="claude setup-token"):
            ask_model(auth="subscription")
        file.write_text(json.dumps({"claudeAiOauth": {"accessToken": "made-up-login", "expiresAt": 1}}))
        with pytest.raises(UpkeepError, match="claude setup-token"):
            ask_model()
        file.write_text(json.dumps({"claudeAiOauth": {"accessToken": "made-up-login", "expiresAt": 1e14}}))
        ask_model()
    (request,) = model.requests
    assert request["headers"]["authorization"] == "Bearer made-up-login" and "made-up-key" not in str(request)


@pytest.fixture
def build_keyring_env(tmp_path):
    (tmp_path / "fake_keyring.py").write_text(FAKE_KEYRING_SOURCE)
    return lambda backend_class: {
        "PYTHONPATH": str(tmp_path),
        "PYTHON_KEYRING_BACKEND": f"fake_keyring.{backend_class}",
    }


def test_stored_secret_is_used_listed_and_deleted_but_never_printed(repo, build_keyring_env):
    repo.commit({"a.py": CLEAN})
    env = build_keyring_env("Working")
    assert repo.upkeep("secret", "set", "openai", stdin="two words", env=env).exit_code == 4
    assert repo.upkeep("secret", "set", "openai", stdin="stored-key\r\n", env=env).exit_code == 0
    listing = repo.upkeep("secret", "list", env=env | {"ANTHROPIC_API_KEY": "other-key"}).text
    assert "openai in the keyring anthropic set in ANTHROPIC_API_KEY" in listing and "-key" not in listing
    with FakeModelServer(build_clean_reply("p03")) as model:
        repo.audit("-k", "p03", env=env | model.build_env("openai") | {"OPENAI_API_KEY": ""})
    assert model.requests[0]["headers"]["authorization"] == "Bearer stored-key"
    assert [repo.upkeep("secret", "delete", "openai", env=env).exit_code for _ in range(2)] == [0, 4]


@pytest.mark.parametrize(
    ("backend_class", "expected_message"), [("Missing", "raised"), ("Raising", "locked"), ("Blocking", "timed out")]
)
def test_broken_keyring_is_reported_and_environment_variables_still_work(
    repo, build_keyring_env, backend_class, expected_message
):
    result = repo.upkeep("secret", "list", env=build_keyring_env(backend_class) | {"OPENAI_API_KEY": "made-up-key"})
    assert "The keyring is unavailable" in result.err and expected_message in result.err
    assert "set in OPENAI_API_KEY" in result.out
