"""--upkeep-fix: which repairs are made, where they are delivered, and what is recorded."""

import re
import stat

import pytest
from fakes.agents import build_agent_env, write_agent_script
from support import NO_TIMEOUT, P13, WITH_TIMEOUT

AUTOFIXED = "def is_word(text):\n    return text == 'word'\n"
AUTOFIXABLE = "import os\n" + AUTOFIXED.replace("==", "is")
TOKEN = "ghp_" + "k3Jd9Qm2Zx7Lp0Wv5Tn8" + "Rb4Yc6Hs1Gf3Ae9U"
FILE_ENCODERS = {
    "crlf.py": lambda text: text.replace("\n", "\r\n").encode(),
    "bom.py": lambda text: text.encode("utf-8-sig"),
    "latin.py": lambda text: f"# coding: latin-1\n# café\n{text}".encode("latin-1"),
    "mixed.py": lambda text: f"# one\r\n\f\n{text}# no end".encode(),
    "secret.py": lambda text: f"{text}\n\nKEY = '{TOKEN}'  # upkeep: ignore[p04]\n".encode(),
}


def parse_git_arguments(output):
    return re.search(r"git (apply|merge) \S+", output)[0].split()[1:]


def test_autofixes_need_no_model_and_preserve_the_index(repo):
    repo.commit({"app.py": AUTOFIXABLE + "\n\n" + NO_TIMEOUT, "notes.txt": "one\n"})
    repo.write({"notes.txt": "staged\n"}).git("add", "notes.txt")
    repo.write({"notes.txt": "mine\n"})
    index = (repo.root / ".git/index").read_bytes()
    result = repo.pytest("-v", "--upkeep-fix")
    assert (repo.root / ".git/index").read_bytes() == index and repo.read("notes.txt") == "mine\n"
    assert repo.read("app.py") == AUTOFIXED + "\n\n" + NO_TIMEOUT
    assert [node_id for node_id, outcome in result.outcomes.items() if outcome != "passed"] == [f"app.py{P13}"]
    assert "-import os" in result.out and "2 findings fixed" in result.out and "Add --upkeep-backend" in result.out
    assert "app.py:9  p13/no-timeout" in result.out, "the line number after the fix"


@pytest.mark.parametrize("uses_model", [False, True])
def test_repair_preserves_other_bytes_and_the_mode(repo, run_fix, timeout_agent, uses_model):
    before, after = (NO_TIMEOUT, WITH_TIMEOUT) if uses_model else (AUTOFIXABLE, AUTOFIXED)
    repo.commit({name: encode(before) for name, encode in FILE_ENCODERS.items()})
    (repo.root / "bom.py").chmod(0o440)
    (repo.root / "crlf.py").chmod(0o771)
    normalize_file = 'role == "edit" and Path(target).write_text(Path(target).read_text("utf-8-sig"))\n'
    result = run_fix(normalize_file + timeout_agent if uses_model else None, check=["true"])
    expected = {name: encode(after) for name, encode in FILE_ENCODERS.items()}
    assert {name: (repo.root / name).read_bytes() for name in FILE_ENCODERS} == expected
    assert [stat.S_IMODE((repo.root / name).stat().st_mode) for name in ("bom.py", "crlf.py")] == [0o440, 0o771]
    assert TOKEN not in result.diff


def test_autofix_uses_the_correct_column_in_a_multibyte_encoding(repo, run_fix):
    text = "# coding: shift_jis\ndef greets(text):\n    return '日本' and text is 'word'\n"
    repo.commit({"app.py": text.encode("shift_jis")})
    run_fix()
    assert (repo.root / "app.py").read_bytes() == text.replace(" is ", " == ").encode("shift_jis")


def test_a_secret_cannot_be_moved_to_another_file(repo, run_fix, timeout_agent):
    repo.commit({"app.py": FILE_ENCODERS["secret.py"](NO_TIMEOUT)})
    move_secret = """
if role == "edit":
    code, _, key = Path(target).read_text().partition("KEY")
    Path(target).write_text(code), Path("test_key.py").write_text("KEY" + key)
"""
    assert "masked secret" in run_fix(move_secret + timeout_agent, check=["true"]).output
    assert repo.git("status", "--porcelain") == ""


def test_only_the_autofix_that_breaks_a_check_is_omitted(repo, run_fix):
    repo.commit(dict.fromkeys(["a.py", "b.py", "c.py"], "import os\n\nprint(1)\n"))
    assert "a check fails with and without the fixes" in run_fix(check=["false"]).output
    assert repo.git("status", "--porcelain") == ""
    result = run_fix(check=["grep os b.py"])
    assert result.fixed_paths == ["a.py", "c.py"] and "b.py is not repaired" in result.output
    assert repo.git("diff", "--name-only").split() == ["a.py", "c.py"]


def test_model_repairs_a_file_whose_autofix_fails(repo, run_fix):
    repo.commit({"a.py": "import os\n\nprint(1)\n"})
    result = run_fix('def edit(): return replace("(1)", "(os.name)") or {"summary": "Used."}', check=["grep os a.py"])
    assert result.fixed_paths == ["a.py"] and "not repaired" not in result.output


def test_incompatible_patches_are_not_both_applied(repo, run_fix, timeout_agent):
    repo.commit(dict.fromkeys(["a.py", "b.py", "c.py"], NO_TIMEOUT) | {"d.py": AUTOFIXABLE})
    result = run_fix(timeout_agent, check=["! grep -q timeout a.py || ! grep -q timeout b.py"])
    assert repo.git("diff", "--name-only").split() == sorted(set(result.fixed_paths)) == ["a.py", "c.py", "d.py"]
    assert "b.py is not repaired: along with the repair of a.py" in result.output


def test_two_patches_to_one_file_do_not_overwrite_each_other(repo, run_fix, timeout_agent):
    repo.commit(dict.fromkeys(["a.py", "b.py"], NO_TIMEOUT))
    result = run_fix(
        'role == "edit" and Path("test_it.py").write_text(f"# {target}")\n' + timeout_agent, check=["true"]
    )
    assert (result.fixed_paths, repo.read("test_it.py")) == (["a.py"], "# a.py") and "the same file" in result.output


def edit_concurrently(repo, path):
    def configure_context(context):
        def edit_file(task, patch):
            if task.paths == (path,):
                repo.write({path: NO_TIMEOUT + "\n\n# one\n# two\n# three\n# mine\n"})
            return ()

        context.get_vetoes = edit_file

    return configure_context


def test_concurrent_edit_is_preserved_and_the_patch_is_saved(repo, run_fix, timeout_agent):
    repo.commit(dict.fromkeys(["a.py", "b.py"], NO_TIMEOUT + "\n\n# one\n# two\n# three\n"))
    result = run_fix(timeout_agent, edit_concurrently(repo, "a.py"), check=["true"])
    assert result.fixed_paths == ["b.py"] and "a.py was edited concurrently" in result.output
    assert repo.read("a.py").startswith(NO_TIMEOUT) and repo.read("a.py").endswith("# mine\n")
    repo.git(*parse_git_arguments(result.output))
    assert repo.read("a.py").startswith(WITH_TIMEOUT) and repo.read("a.py").endswith("# mine\n")


def test_remaining_repairs_are_revalidated_after_a_concurrent_edit(repo, run_fix, timeout_agent):
    repo.commit({"a.py": NO_TIMEOUT, "b.py": AUTOFIXABLE})
    check_command = "grep -q timeout a.py || grep -q 'import os' b.py || ! grep -q mine a.py"
    assert run_fix(timeout_agent, edit_concurrently(repo, "a.py"), check=[check_command]).fixed_paths == []
    assert repo.read("b.py") == AUTOFIXABLE


def test_model_patch_is_only_saved_without_a_check(repo, run_fix, timeout_agent):
    repo.commit({"app.py": NO_TIMEOUT})
    result = run_fix(timeout_agent)
    assert (result.fixed_paths, repo.read("app.py")) == ([], NO_TIMEOUT)
    repo.git(*parse_git_arguments(result.output))
    assert repo.read("app.py") == WITH_TIMEOUT


@pytest.mark.parametrize("land", ["patch", "branch"])
def test_patch_and_branch_destinations_preserve_the_work_tree(repo, run_fix, land, scratch_home):
    repo.commit({"a.py": FILE_ENCODERS["crlf.py"](AUTOFIXABLE), "b c.py": AUTOFIXABLE})
    repo.git("config", "core.autocrlf", "input")
    index = (repo.root / ".git/index").read_bytes()
    result = run_fix(land=land)
    assert (repo.root / ".git/index").read_bytes() == index and not (scratch_home / ".local").exists()
    assert (result.fixed_paths, repo.git("status", "--porcelain")) == ([], "") and "-import os" in result.diff
    repo.git(*parse_git_arguments(result.output))
    assert ((repo.root / "a.py").read_bytes(), repo.read("b c.py")) == (FILE_ENCODERS["crlf.py"](AUTOFIXED), AUTOFIXED)
    if land == "branch":
        assert "upkeep/fix-" in result.output and repo.git("log", "--format=%s").count("Fix p03/") == 2


def test_branch_does_not_include_uncommitted_changes(repo):
    repo.commit({"a.py": AUTOFIXABLE}).write({"a.py": AUTOFIXABLE + "# mine\n"})
    result = repo.audit("--upkeep-fix", "--upkeep-land=branch")
    assert result.exit_code == 1 and "not committed" in result.text and "git apply" in result.text
    assert repo.git("branch", "--list", "upkeep/*") == ""


def test_budget_and_never_send_limit_the_repaired_files(repo, run_fix, timeout_agent):
    repo.commit(dict.fromkeys(["a.py", "b.py", "c.py"], NO_TIMEOUT))
    result = run_fix(timeout_agent, check=["true"], budget=1, **{"never-send": ["a.py"]})
    assert result.fixed_paths == ["b.py"] and "defers the repair of c.py" in result.output
    assert "a.py is not repaired: no model may see it" in result.output


def test_repair_is_suspended_after_three_failed_attempts(repo, run_fix, timeout_agent):
    repo.commit({"app.py": NO_TIMEOUT})
    blocking_judge = 'def judge(): return {"verdict": "blocked", "reason": "Which timeout?"}'
    assert "exit status 2" in run_fix("sys.exit(2)", check=["true"]).output, "an error does not count as an attempt"
    assert [run_fix(blocking_judge, check=["true"]).call_count for _ in range(3)] == [2, 2, 2]
    result = run_fix(timeout_agent, check=["true"])
    assert result.call_count == 0 and "suspended after 3" in result.output and "Which timeout?" in result.output
    repo.write({"app.py": NO_TIMEOUT + "# Five seconds.\n"})
    assert run_fix(timeout_agent, check=["true"]).fixed_paths == ["app.py"]


def test_dry_run_starts_no_agent_and_changes_nothing(repo, tmp_path, scratch_home):
    repo.commit({"a.py": AUTOFIXABLE, "b.py": NO_TIMEOUT})
    agent = build_agent_env(write_agent_script(tmp_path, "sys.exit(2)"))
    result = repo.audit("--upkeep-fix", "--upkeep-dry-run", "--upkeep-check=false", env=agent)
    assert "-import os" in result.out and "Would ask the model to repair b.py" in result.text
    assert "error" not in result.out.splitlines()[-1] and repo.git("status", "--porcelain") == ""
    assert not (repo.root / ".git/upkeep").exists() and [path.name for path in scratch_home.iterdir()] == [".gitconfig"]


@pytest.mark.parametrize("name", ["", "copies", "patches", "writer.lock"])
def test_state_behind_a_symbolic_link_closes_a_gate(repo, tmp_path, monkeypatch, name):
    repo.commit({"a.py": AUTOFIXABLE})
    link, link_target = repo.root / ".git/upkeep" / name, tmp_path / "elsewhere"
    link_target.mkdir()
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(link_target)
    result = repo.run_in_process("doctor", "--fix") if name else repo.audit("--upkeep-fix")
    assert result.exit_code == 1 and "symbolic link" in result.text
    assert repo.read("a.py") == AUTOFIXABLE and not list(link_target.iterdir())


def test_invalid_recipient_prevents_model_calls(repo, tmp_path):
    repo.commit({"a.py": AUTOFIXABLE})
    result = repo.audit(
        "-v", "--upkeep-fix", env=build_agent_env(write_agent_script(tmp_path)) | {"UPKEEP_RECIPIENT": "nonsense"}
    )
    assert result.outcomes[".::upkeep[gate-backup]"] == "error" and "Spent" not in result.out
    assert repo.read("a.py") == AUTOFIXABLE


def test_summary_is_recorded_and_a_recurrence_raises_p30(repo, tmp_path, timeout_agent):
    repo.commit({"app.py": NO_TIMEOUT})
    recurrence, arguments = "app.py::upkeep[p30-recurrence]", ("-v", "--upkeep-fix", "--upkeep-check=true")
    assert repo.audit(*arguments, env=build_agent_env(write_agent_script(tmp_path, timeout_agent))).exit_code == 0
    assert [(finding.state, finding.reason) for finding in repo.get_recorded_findings()] == [
        ("fixed", "It could hang.")
    ]
    verdicts = repo.record_audit()
    assert not verdicts["app.py::upkeep[p27-debrief]"].findings and recurrence not in verdicts
    repo.write({"app.py": NO_TIMEOUT})
    assert repo.record_audit()[recurrence].outcome == "failed"
    no_summary_env = build_agent_env(write_agent_script(tmp_path, timeout_agent.replace("It could hang.", "")))
    result = repo.audit(*arguments, env=no_summary_env)
    assert (result.exit_code, result.outcomes[recurrence]) == (0, "passed")
    assert [finding.rule for finding in repo.compute_findings("p27")] == ["p27/no-debrief"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"tests/test_a.py": ""}, 'check = ["python -m pytest -q"]'),
        ({"manage.py": "", "shop/tests.py": ""}, 'check = ["python manage.py test"]'),
        ({"tests/runtests.py": "", "tests/test_a.py": ""}, 'check = ["python tests/runtests.py"]'),
        ({"package.json": '{"scripts": {"test": "jest"}}', "node_modules/a": ""}, 'check = ["npm test"]'),
        ({"Makefile": "test: all\n"}, 'check = ["make test"]'),
        ({"app.py": ""}, None),
    ],
)
def test_init_proposes_validation_commands(repo, files, expected):
    result = repo.write(files).run_in_process("init")
    assert re.findall("(?m)^check.*", repo.read("upkeep.toml")) == ([expected] if expected else [])
    assert (expected or "Found no tests") in result.text


def test_an_interrupted_repair_leaves_the_item_failed(repo):
    repo.commit(
        {"a.py": AUTOFIXABLE, ".upkeep/conftest.py": "def pytest_upkeep_veto():\n    raise KeyboardInterrupt\n"}
    )
    result = repo.audit("-v", "--upkeep-fix")
    assert (result.exit_code, result.outcomes["a.py::upkeep[p05-dead-code]"]) == (2, "failed")
    assert repo.read("a.py") == AUTOFIXABLE


def test_recurrence_is_fixed_only_with_its_own_origin_on_a_shared_line(repo, run_fix):
    defective = "import requests\n\n\ndef fetch(url):\n    return url is 'none' or requests.get(url)\n"
    repo.commit({"app.py": defective}).record_audit()
    repo.write({"app.py": WITH_TIMEOUT}).record_audit()
    repo.write({"app.py": defective})
    recurrences = [finding for finding in run_fix().findings if finding.pass_id == "p30"]
    assert {finding.line for finding in recurrences} == {5}
    assert {finding.message[:3]: finding.state for finding in recurrences} == {"p03": "fixed", "p13": "new"}
