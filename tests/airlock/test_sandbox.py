"""The isolation of the sandbox, tested with canaries that each test creates."""

import json
import shutil
import sys

import pytest
from fakes.agents import FakeModelServer, build_agent_env, build_clean_reply, write_agent_script
from support import CLEAN

from pytest_upkeep.airlock.client import ModelRequest
from pytest_upkeep.airlock.replies import JudgeReply
from pytest_upkeep.airlock.sandbox import providers

TOKEN = "ghp_" + "k3Jq9ZpL0vB7" * 3
EVALUATING_AGENT = """
import http.client, urllib.request

def try_call(action):
    try:
        return action()
    except (OSError, http.client.HTTPException) as error:
        return getattr(error, "code", None)

def post(url, key=""):
    request = urllib.request.Request(url, b"{{}}", {{"authorization": "Bearer " + key}})
    return try_call(lambda: urllib.request.urlopen(request, timeout=5).status)

def judge(): return {{"verdict": "done", "reason": json.dumps({})}}
"""


@pytest.fixture(params=["bubblewrap", "srt"])
def evaluate_in_sandbox(request, ask_model):
    """A function that evaluates a Python expression as an agent in the sandbox."""
    if request.param == "srt" and not shutil.which("srt"):
        pytest.skip("srt is not on PATH")
    model_request = ModelRequest("judge", "Look around.", JudgeReply)
    return lambda code, **flags: json.loads(
        ask_model(EVALUATING_AGENT.format(code), model_request, sandbox=request.param, **flags).reason
    )


def test_agent_can_read_the_copy_and_no_private_data(repo, evaluate_in_sandbox, scratch_home, tmp_path, monkeypatch):
    monkeypatch.setenv("CANARY", "canary-variable")
    for directory in (scratch_home, tmp_path, repo.root / ".git"):
        (directory / "canary").write_text("canary")
    (repo.root / "link").symlink_to(tmp_path / "canary")
    names = ".env .env-prod deploy/id_rsa Site.PEM x.tfstate.backup .kube/config private/notes.txt ignored.txt"
    excluded_files = dict.fromkeys(names.split(), "canary")
    repo.commit({"a.py": f"KEY = '{TOKEN}'\n", ".gitignore": "ignored.txt\n", **excluded_files})
    outside_paths = [
        str(path)
        for path in (scratch_home / "canary", tmp_path / "canary", repo.root / ".git/canary", repo.root / "a.py")
    ]
    files, outside_contents, source, leaked_variable_count = evaluate_in_sandbox(
        f"""[sorted(str(path) for path in Path().rglob("*") if path.is_file()),
        [try_call(Path(path).read_text) for path in {outside_paths}], Path("a.py").read_text(),
        str([try_call(path.read_bytes) for path in Path("/proc").glob("*/environ")] + [os.environ])
        .count("canary-variable")]""",
        never_send=["private/"],
    )
    assert (files, outside_contents, leaked_variable_count) == ([".gitignore", "a.py"], [None] * 4, 0)
    assert source.startswith("KEY = 'X") and TOKEN not in source


def test_a_reviewer_cannot_change_the_shared_copy_or_the_checkout(repo, evaluate_in_sandbox):
    repo.commit({"a.py": CLEAN})
    paths = ["a.py", "new.py", f"{repo.root}/a.py"]
    evaluate_in_sandbox(f"""[try_call(lambda: Path(path).write_text("x")) for path in {paths}]
        + [try_call(Path("a.py").unlink)]""")
    (copy,) = repo.root.glob(".git/upkeep/copies/*/tree")
    assert [(path.name, path.read_text()) for path in copy.iterdir()] == [("a.py", CLEAN)]
    assert repo.git("status", "--porcelain") == ""


def test_only_the_model_endpoint_is_reachable_and_the_key_stays_on_the_host(evaluate_in_sandbox, set_env):
    with FakeModelServer(build_clean_reply("p03")) as model, FakeModelServer(build_clean_reply("p03")) as other_server:
        set_env(model.build_env("command"))
        key, allowed_status, *refused_statuses = evaluate_in_sandbox(
            f"""[(key := os.environ["OPENAI_API_KEY"])[:7],
            post((url := os.environ["OPENAI_BASE_URL"]) + "/chat/completions", key),
            post(url + "/files", key), post(url + "/chat/completions", "wrong"),
            post("{model.url}"), post("{other_server.url}")]"""
        )
    assert (key, allowed_status, refused_statuses[:2]) == ("upkeep-", 200, [404, 401])
    assert [request["headers"]["authorization"] for request in model.requests] == ["Bearer made-up-key"]
    assert other_server.requests == []


def test_a_reproducer_has_no_network(repo, run_review):
    repo.commit({"a.py": CLEAN})
    with FakeModelServer(build_clean_reply("p03")) as other_server:
        test = f"from urllib.request import urlopen\ndef test_it(): urlopen('{other_server.url}', b'{{}}')\n"
        run = run_review(f"def review(): return results(finding('2 *', test={test!r}, error='URLError'))")
    assert (run.findings[0].verification_level, other_server.requests) == ("reproduced", [])


def test_checkout_inside_a_system_directory_is_hidden(repo, evaluate_in_sandbox, tmp_path, monkeypatch):
    # Like /usr, for a checkout in /usr/src/app.
    monkeypatch.setattr(providers, "_SYSTEM_DIRECTORIES", (*providers._SYSTEM_DIRECTORIES, str(tmp_path)))
    repo.commit({".env": "canary"})
    assert evaluate_in_sandbox(f"try_call(Path('{repo.root}/.env').read_text)") is None


def test_agent_in_the_checkout_does_not_expose_sibling_directories(repo, ask_model):
    script = f"""#!{sys.executable} -IS
import json, os
print(json.dumps(dict(verdict="done", reason=str(os.path.exists("{repo.root}/lib/.env")))))
"""
    repo.commit({"bin/agent": script, "lib/.env": "canary"})
    (repo.root / "bin/agent").chmod(0o755)
    reply = ask_model(None, ModelRequest("judge", "", JudgeReply), backend="command", command=f"{repo.root}/bin/agent")
    assert reply.reason == "False"


@pytest.mark.skipif(not shutil.which("srt"), reason="srt is not on PATH")
def test_repair_in_srt_leaves_only_its_own_changes(repo, tmp_path):
    repo.commit({"a.py": CLEAN.replace("2 *", "3 *")})
    test = "from a import double\n\n\ndef test_it():\n    assert double(1) == 2\n"
    agent = f"""
        def review(): return results(finding("3 *", test={test!r})) if "3 *" in Path(target).read_text() else results()
        def edit(): return replace("3 *", "2 *") or {{"summary": "Double it."}}
    """
    env = build_agent_env(write_agent_script(tmp_path, agent)) | {"UPKEEP_SANDBOX": "srt"}
    result = repo.audit("-k", "p03", "--upkeep-fix", "--upkeep-check=python -m pytest -q", env=env)
    assert (result.exit_code, repo.read("a.py")) == (0, CLEAN), result.out
    assert repo.git("status", "--porcelain", "--ignored").split() == ["M", "a.py", "??", "tests/"]
