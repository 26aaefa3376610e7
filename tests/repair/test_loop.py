"""The final statuses of the repair loop, and the state that passes between rounds."""

import pytest
from fakes.agents import read_transcripts
from support import CLEAN

from pytest_upkeep.host.git import Git
from pytest_upkeep.repair.loop import run_repair
from pytest_upkeep.repair.patch import Change
from pytest_upkeep.repair.task import Task

TASK = Task("Triple it.", paths=("app.py",))
TRIPLE_PATCH = (Change("app.py", CLEAN.encode(), CLEAN.replace("2 *", "3 *").encode()),)
TRIPLE_AGENT = 'def edit(): return replace("2 *", "3 *") or {"summary": "Tripled."}\n'
INCREMENT_AGENT = 'def edit(): return replace("* number", "* number + 1") or {"summary": "More."}\n'


def build_judge(verdict):
    return f'def judge(): return {{"verdict": "{verdict}", "reason": "Verdict reason."}}\n'


@pytest.fixture(autouse=True)
def unmodified_checkout(repo):
    repo.commit({"app.py": CLEAN})
    yield
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("agent", "flags", "status", "rounds", "reason"),
    [
        (TRIPLE_AGENT, {}, "done", 1, "It does what was asked."),
        (TRIPLE_AGENT, {"check": [" "]}, "unvalidated", 1, ""),
        (TRIPLE_AGENT + build_judge("blocked"), {}, "blocked", 1, "Verdict reason."),
        (TRIPLE_AGENT + build_judge("continue"), {}, "stalled", 2, "No progress. The judge: Verdict reason."),
        (INCREMENT_AGENT, {"check": ["echo no good; exit 3"], "rounds": 2}, "exhausted", 2, "exited 3:\nno good"),
        (INCREMENT_AGENT, {"check": ["sleep 30"], "check-timeout": 0.3}, "error", 0, "(timeout)"),
        (TRIPLE_AGENT, {"max-tokens": 1}, "deferred", None, "budget"),
        (TRIPLE_AGENT + 'def judge(): return "Looks fine to me."', {}, "error", 1, "JSON"),
        ("def edit(): sys.exit(2)", {}, "error", 0, "exit status 2"),
    ],
    ids=["done", "no check", "blocked", "no progress", "round limit", "check hangs", "spend", "bad judge", "crash"],
)
def test_final_status(open_context, agent, flags, status, rounds, reason):
    with open_context(agent, **{"check": ["true"]} | flags) as (_, context):
        result = run_repair(context, TASK)
    assert result.status == status and reason in result.reason, result
    assert rounds in (None, result.rounds)
    assert status not in ("done", "unvalidated", "blocked") or result.patch == TRIPLE_PATCH


def test_failure_is_passed_to_the_next_round_and_overrides_the_judge(open_context, repo):
    agent = """
        def edit():
            replace(*(("4 *", "3 *") if "expected three" in prompt and "Be exact" in prompt else ("2 *", "4 *")))
            return {"summary": "Changed."}
    """
    rounds = []
    with open_context(agent, check=["grep -q '3 [*]' app.py || { echo expected th''ree; exit 1; }"]) as (_, context):
        result = run_repair(context, TASK, lambda: "Be exact." * len(rounds), rounds.append)
    assert (result.status, result.rounds, result.patch) == ("done", 2, TRIPLE_PATCH)
    assert [(state.status, state.rounds) for state in rounds] == [("exhausted", 1)]
    assert "expected three" in read_transcripts(repo, "judge")[0]


def test_task_resumes_from_its_patch_and_feedback(open_context):
    agent = 'def edit(): return {"summary": str("3 *" in Path(target).read_text() and "Nearly." in prompt)}'
    with open_context(agent, check=["true"]) as (_, context):
        result = run_repair(context, Task("Triple it.", paths=("app.py",), start=TRIPLE_PATCH, feedback="Nearly."))
    assert (result.status, result.patch, result.summary) == ("done", TRIPLE_PATCH, "True")


@pytest.mark.parametrize(
    ("forbidden_edit", "expected_message"),
    [
        ('Path("other.py").write_text("x = 1")', "other.py is not one of the task's files"),
        ('os.symlink("app.py", "test_app.py")', "test_app.py is a symbolic link"),
        ('os.mkfifo("test_app.py")', "not a regular file"),
        ('os.mkdir(".git"); Path(".git/config").write_text("")', ".git/config is protected"),
        ('Path(target).write_bytes(b"# caf\\xe9")', "another encoding"),
    ],
)
def test_rejected_change_is_reverted_and_explained(open_context, forbidden_edit, expected_message):
    agent = f"""
        def edit():
            if {expected_message!r} in prompt.partition("still wrong")[2]:
                replace("2 *", "3 *")
            else:
                {forbidden_edit}
            return {{"summary": "Changed."}}
    """
    with open_context(agent, check=["true"]) as (_, context):
        result = run_repair(context, TASK)
    assert (result.status, result.rounds, result.patch) == ("done", 2, TRIPLE_PATCH), result


def test_veto_hook_rejects_a_patch(open_context, repo):
    hook = 'def pytest_upkeep_veto(task, patch):\n    return b"3 *" in patch[0].after and f"No: {task.objective}"\n'
    repo.commit({".upkeep/conftest.py": hook})
    with open_context(TRIPLE_AGENT, check=["true"]) as (_, context):
        result = run_repair(context, TASK)
    assert (result.status, result.patch) == ("stalled", ()) and "No: Triple it." in result.reason


def test_ignored_files_and_tool_artifacts_are_not_in_the_patch(open_context, repo):
    repo.commit({".gitignore": "*.log\n"})
    create_artifacts = (
        'role == "edit" and (os.mkdir("__pycache__"), open("__pycache__/a.pyc", "w"), open("run.log", "w"))\n'
    )
    with open_context(create_artifacts + TRIPLE_AGENT, check=["test ! -e run.log -a ! -e __pycache__"]) as (_, context):
        result = run_repair(context, TASK)
    assert (result.status, result.patch) == ("done", TRIPLE_PATCH)


def test_replacement_must_match_one_location_inside_the_tree(open_context, repo):
    agent = """
        def edit():
            path = "app.py" if "outside the tree" in prompt or "exactly one" in prompt else "../app.py"
            old = "2 *" if "exactly one" in prompt else "n"
            return {"summary": "Changed.", "replacements": [{"path": path, "old": old, "new": "3 *"}]}
    """
    with open_context(agent, check=["true"]) as (_, context):
        result = run_repair(context, TASK)
    assert (result.status, result.rounds, result.patch) == ("done", 3, TRIPLE_PATCH)


def test_another_clone_is_checked_at_the_path_of_the_checkout(open_context, repo, tmp_path):
    repo.git("clone", "-q", ".", str(tmp_path / "clone"))
    (tmp_path / "clone/only-here.txt").write_text("")
    with open_context(TRIPLE_AGENT, check=[f"cd {repo.root} && test -e only-here.txt && grep '3 [*]' app.py"]) as (
        _,
        context,
    ):
        context.git = Git(tmp_path / "clone")
        result = run_repair(context, TASK)
    assert (result.status, result.patch) == ("done", TRIPLE_PATCH)
