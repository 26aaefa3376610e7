"""End-to-end runs of the four built-in recipes and of a custom recipe."""

import json
import tomllib
from xml.etree import ElementTree

import pytest
from fakes.agents import FakeModelServer, read_transcripts, write_agent_script
from hypothesis import given, settings
from hypothesis import strategies as st
from support import NO_TIMEOUT, WITH_TIMEOUT, Repo

from pytest_upkeep.workflows.supervised import goal_files
from pytest_upkeep.workflows.supervised.prompts import PlanReply, PlanStep

COUNTING_EDITOR = """
def edit():
    with open("count.txt", "a") as file:
        file.write("x")
    return {"summary": "Added one."}
"""
FILE_CREATING_EDITOR = """
def edit():
    name = prompt.partition("The task:\\nMake ")[2].split()[0]
    Path(name).write_text("made")
    return {"summary": f"Made {name}."}
"""


@pytest.fixture
def build_agent_flags(tmp_path):
    """Return a function that writes a scripted agent, and returns the flags that select it."""
    return lambda body: ("--backend=command", f"--command={write_agent_script(tmp_path, body)}")


def get_run_branch(repo):
    [branch] = repo.git("branch", "--list", "upkeep/*", "--format=%(refname:short)").split()
    return branch


def list_commit_subjects(repo):
    return repo.git("log", "--reverse", "--format=%s", f"main..{get_run_branch(repo)}").splitlines()


def read_stage_outcomes(report_directory):
    cases = ElementTree.parse(report_directory / "junit.xml").iter("testcase")
    outcomes = {}
    for case in cases:
        stage = case.get("name").removeprefix("upkeep[").removesuffix("]")
        if not stage.startswith("gate-"):
            tags = {child.tag for child in case} & {"failure", "error", "skipped"}
            outcomes[stage] = "".join(tags) or "passed"
    return outcomes


def get_run_status(repo):
    return repo.run_in_process("status", "--json").json()["supervised"]


def test_run_iterates_until_checks_and_judge_pass_without_changing_the_checkout(
    repo, build_agent_flags, get_new_event_kinds, tmp_path
):
    repo.commit({"count.txt": "", "aim.md": "# Count to four\n\nIn count.txt.\n"})
    repo.write({"count.txt": "mine", "staged.txt": "s"}).git("add", "staged.txt")
    status_before = repo.git("status", "--porcelain", "--branch")
    judge = 'def judge(): return {"verdict": "continue" if Path("count.txt").read_text() == "xxx" else "done"}'
    check = "--check=grep -q xxx count.txt"
    result = repo.run_in_process(
        "run", "aim.md", check, f"--report={tmp_path}/out", *build_agent_flags(COUNTING_EDITOR + judge)
    )
    assert result.exit_code == 0, result.text
    assert repo.git("show", f"{get_run_branch(repo)}:count.txt") == "xxxx"
    assert list_commit_subjects(repo) == ["Count to four"]
    assert (repo.git("status", "--porcelain", "--branch"), repo.read("count.txt")) == (status_before, "mine")
    assert read_stage_outcomes(tmp_path / "out") == {"objective-1": "passed"} and get_new_event_kinds() == [
        "finished",
        "progress",
    ]
    assert (tmp_path / "out/summary.md").read_text().startswith("## Upkeep: done")
    assert "without your uncommitted changes" in result.out and f"git merge {get_run_branch(repo)}" in result.out
    assert (
        get_run_status(repo)["state"],
        get_run_status(repo)["spend"]["calls"],
        get_run_status(repo)["review"]["verdict"],
    ) == ("done", 8, "done")


@pytest.mark.parametrize(
    ("body", "flag", "state", "reason"),
    [
        ("", "--check=false", "stalled", "No progress"),
        (
            COUNTING_EDITOR + "def judge(): return {'verdict': 'blocked', 'reason': 'Which?'}",
            "--rounds=5",
            "blocked",
            "Which?",
        ),
        (COUNTING_EDITOR + "def judge(): return {'verdict': 'continue'}", "--rounds=2", "out of budget", "in 2 rounds"),
        (COUNTING_EDITOR, "--max-tokens=1", "out of budget", "max-tokens"),
        ("def edit(): return Path('upkeep.toml').touch() or {'summary': ''}", "--rounds=5", "stalled", "protected"),
        ("def edit(): sys.exit('No disk.')", "--rounds=5", "failed", "No disk."),
    ],
)
def test_unfinished_work_exits_1_with_the_reason_and_commits_nothing(
    repo, build_agent_flags, get_new_event_kinds, body, flag, state, reason
):
    result = repo.run_in_process("run", "Count", "--check=true", flag, *build_agent_flags(body))
    assert (result.exit_code, get_run_status(repo)["state"]) == (1, state)
    assert (
        reason in result.text and reason in repo.run_in_process("status").out and "upkeep run --resume" in result.text
    )
    assert repo.git("branch", "--list", "upkeep/*") == ""
    assert get_new_event_kinds().count("blocker") == 1


def test_new_finding_is_fed_back_in_a_later_stage(repo, build_agent_flags):
    repo.commit({"goals.toml": '[[goals]]\ntitle = "Make a.py"\n[[goals]]\ntitle = "Make b.py"\n'})
    body = f"""
def edit():
    name = "b.py" if "Make b.py" in prompt else "a.py"
    Path(name).write_text({WITH_TIMEOUT!r} if "New finding: p13/no-timeout" in prompt else {NO_TIMEOUT!r})
    return {{"summary": "Made it."}}
"""
    repo.commit({"requirements.txt": "requests==2.32.3\n"})
    assert repo.run_in_process("goals", "goals.toml", "--check=true", *build_agent_flags(body)).exit_code == 0
    assert [repo.git("show", f"{get_run_branch(repo)}:{name}") for name in ("a.py", "b.py")] == [WITH_TIMEOUT] * 2


PLANNER = """
def plan():
    return {"summary": "Count.", "steps": [{"title": "Add one"}], "next_objective": "Count on"}
"""


def test_record_planner_starts_only_accepted_proposals(repo, build_agent_flags):
    assert (
        repo.run_in_process(
            "run", "Count", "--planner=record", "--check=true", *build_agent_flags(COUNTING_EDITOR + PLANNER)
        ).exit_code
        == 0
    )
    assert get_run_status(repo)["plan"] == {"summary": "Count.", "todo": ["Add one"]}
    assert "Count on" in repo.run_in_process("next").out
    assert repo.run_in_process("next", "--reject").exit_code == repo.run_in_process("run", "--resume").exit_code == 0
    assert (list_commit_subjects(repo), get_run_status(repo)["spend"]["calls"]) == (["Count"], 4)
    assert (
        repo.run_in_process("next", "--change", "Count further").exit_code
        == repo.run_in_process("run", "--resume").exit_code
        == 0
    )
    assert (list_commit_subjects(repo), get_run_status(repo)["proposal"]["state"]) == (
        ["Count", "Count further"],
        "pending",
    )


def test_auto_planner_respects_the_follow_up_limit(repo, build_agent_flags):
    result = repo.run_in_process(
        "run", "Count", "--planner=auto", "--follow-ups=1", "--no-check", *build_agent_flags(COUNTING_EDITOR + PLANNER)
    )
    assert (result.exit_code, list_commit_subjects(repo)) == (0, ["Count", "Count on"])
    assert "No command validated this work" in result.text


def test_janitor_uses_ledger_findings_fixes_review_feedback_and_stops_early(repo, build_agent_flags, tmp_path):
    repo.commit({"client.py": NO_TIMEOUT}).record_audit()
    body = """
def plan(): return {"summary": "Merge the helpers", "nothing_to_do": "Done already" in prompt}
def judge():
    is_review = "The material describes it.\\nThe maintainer asks: Be brief\\n\\nThese commands" in prompt
    is_incomplete = is_review and Path("count.txt").read_text() == "x"
    return {"verdict": "continue" if is_incomplete else "done", "reason": "One is left."}
"""
    flags = ("--cycles=3", "--improvements=2", "--reviews=2", "--check=true", f"--report={tmp_path}/out")
    result = repo.run_in_process("janitor", "Be brief", *flags, *build_agent_flags(COUNTING_EDITOR + body))
    assert result.exit_code == 0, result.text
    first_cycle = [
        "candidates",
        "choice",
        "plan",
        "improve-1",
        "improve-2",
        "implement",
        "review-1",
        "mend-1",
        "review-2",
    ]
    expected = [*(f"cycle-1-{name}" for name in first_cycle), "cycle-2-candidates"]
    assert (get_run_status(repo)["finished"], read_stage_outcomes(tmp_path / "out")) == (
        expected,
        dict.fromkeys(expected, "passed"),
    )
    assert list_commit_subjects(repo) == ["Merge the helpers", "After review: Merge the helpers"]
    assert (
        "Fragile: client.py" in read_transcripts(repo)[0] and "client.py:5: p13/no-timeout" in read_transcripts(repo)[0]
    )


def test_build_implements_each_slice_and_enforces_the_slice_limit(repo, build_agent_flags):
    body = 'def plan(): return {"summary": "Two files.", "steps": [{"title": "Make a"}, {"title": "Make b"}]}'
    over_limit = repo.run_in_process(
        "build", "Files", "--slices=1", "--check=true", *build_agent_flags(FILE_CREATING_EDITOR + body)
    )
    assert over_limit.exit_code == 1 and "the limit is 1" in over_limit.text
    result = repo.run_in_process(
        "build",
        "Files",
        "--slices=2",
        "--improvements=0",
        "--check=test -f a",
        *build_agent_flags(FILE_CREATING_EDITOR + body),
    )
    assert (result.exit_code, list_commit_subjects(repo)) == (0, ["Make a", "Make b"])
    assert get_run_status(repo)["finished"][:4] == [
        "parent-plan",
        "slice-1-plan",
        "slice-1-implement",
        "slice-1-review-1",
    ]


def test_build_runs_an_existing_plan_with_each_slices_checks(repo, build_agent_flags):
    repo.write({"plan.toml": '[[slices]]\ntitle = "Make a"\n[[slices]]\ntitle = "Make b"\nchecks = ["test -f c"]\n'})
    flags = ("--check=true", "--improvements=0", "--reviews=0")
    result = repo.run_in_process(
        "build",
        "--plan=plan.toml",
        *flags,
        *build_agent_flags(FILE_CREATING_EDITOR + 'def plan(): return {"summary": "Do."}'),
    )
    assert (result.exit_code, list_commit_subjects(repo), get_run_status(repo)["stage"]) == (
        1,
        ["Make a"],
        "slice-2-implement",
    )
    assert "`test -f c` exited 1" in result.text


def test_goals_are_drafted_then_run_in_order_with_stored_statuses(repo, build_agent_flags):
    steps = [{"title": "Make a", "checks": ["test -f a"]}, {"title": "Make b", "checks": ["test -f typo"]}]
    flags = build_agent_flags(f"{FILE_CREATING_EDITOR}def plan(): return {{'summary': 'Files.', 'steps': {steps}}}")
    assert repo.run_in_process("goals", "--draft=Two files", *flags).exit_code == 0
    assert not read_transcripts(repo, "edit") and repo.run_in_process("goals", "--draft=Again", *flags).exit_code == 4
    drafted = repo.read(".upkeep/goals.toml")
    assert repo.run_in_process("goals", *flags).exit_code == 1
    listing = repo.run_in_process("goals", "--list").text
    assert "Make a done" in listing and "Make b stalled" in listing
    assert repo.read(".upkeep/goals.toml") == drafted
    skipped = '[[goals]]\ntitle = "Make c"\nstatus = "skip"\n'
    repo.write({".upkeep/goals.toml": drafted.replace("typo", "b") + skipped})
    assert (repo.run_in_process("goals", *flags).exit_code, list_commit_subjects(repo)) == (0, ["Make a", "Make b"])
    repo.git("merge", get_run_branch(repo))
    call_count = len(read_transcripts(repo))
    assert (repo.run_in_process("goals", *flags).exit_code, len(read_transcripts(repo))) == (0, call_count)
    assert (repo.run_in_process("goals", "--fresh", *flags).exit_code, len(read_transcripts(repo))) == (
        0,
        call_count + 4,
    )


def test_goal_is_pending_after_its_branch_is_deleted(repo, build_agent_flags):
    repo.commit({".upkeep/goals.toml": '[[goals]]\ntitle = "Make a"\n'})
    assert repo.run_in_process("goals", "--check=true", *build_agent_flags(FILE_CREATING_EDITOR)).exit_code == 0
    repo.git("branch", "-D", get_run_branch(repo))
    assert "Make a pending" in repo.run_in_process("goals", "--list").text
    assert (
        repo.run_in_process("goals", "--check=true", *build_agent_flags(FILE_CREATING_EDITOR)).exit_code,
        list_commit_subjects(repo),
    ) == (0, ["Make a"])


@pytest.mark.parametrize(
    ("text", "location"),
    [
        ('[[KIND]]\ntitle = "a\n', "line 2"),
        ('[[KIND]]\ntitle = "a"\n[[KIND]]\ntitle = "b"\ncheck = ["true"]\n', "KIND[1]. Did you mean 'checks'?"),
        ('[[KIND]]\ntitle = " "\n', "KIND[0] in list.toml: its title is empty"),
        ('[[KIND]]\ntitle = "a"\nchecks = ["\\u0000"]\n', "KIND[0] in list.toml: one of its checks"),
        ('[[KIND]]\ntitle = "a"\nchecks = [1]\n', "KIND[0].checks[0]"),
        ('version = 2\n[[KIND]]\ntitle = "a"\n', "newer"),
        ("", "KIND"),
    ],
)
def test_malformed_file_error_names_the_location(repo, text, location):
    for kind, command in (("goals", ["goals"]), ("slices", ["build", "--plan"])):
        result = repo.write({"list.toml": text.replace("KIND", kind)}).run_in_process(*command, "list.toml")
        assert result.exit_code == 4 and "list.toml" in result.err and location.replace("KIND", kind) in result.err


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.text(), st.text(), st.lists(st.text(), max_size=2))
def test_draft_round_trips_any_model_output(tmp_path_factory, title, detail, checks):
    path = tmp_path_factory.mktemp("draft") / "goals.toml"
    goal_files.write_goals(path, PlanReply("", [PlanStep(title, detail, checks)]))
    assert tomllib.loads(path.read_bytes().decode())["goals"] == [{"title": title, "detail": detail, "checks": checks}]


def test_linked_repository_gets_its_own_commit_and_policy(repo, build_agent_flags, tmp_path):
    library = Repo.create(tmp_path / "library")
    library.commit({"name.txt": "old", "private.txt": "p", "upkeep.toml": 'never-send = ["/private.txt"]\n'})
    body = """
def edit():
    assert not Path(".linked/library/private.txt").exists()
    for path in ("name.txt", ".linked/library/name.txt"):
        Path(path).write_text("new")
    if "is protected" not in prompt:
        Path(".linked/library/upkeep.toml").write_text("")
    return {"summary": "Renamed."}
"""
    check = "--check=cmp name.txt .linked/library/name.txt"
    result = repo.run_in_process("run", "Rename", f"--linked-repo={library.root}", check, *build_agent_flags(body))
    assert result.exit_code == 0 and "upkeep.toml is protected" in result.text, result.text
    assert get_run_branch(repo) == get_run_branch(library)
    for repository in (repo, library):
        assert repository.git("diff", "--name-only", "main", get_run_branch(repository)) == "name.txt\n"
        assert repository.git("status", "--porcelain") == ""


def test_custom_recipe_veto_and_event_hooks(repo, build_agent_flags, tmp_path):
    conftest = f"""
        def twice(session, text):
            for name in "ab":
                session.work("make", f"Make {{name}} {{text}}")

        def pytest_upkeep_recipes():
            return {{"twice": twice, "ask me": lambda session, text: session.block(1 / int(text) and "Which?")}}

        def pytest_upkeep_veto(patch):
            return patch[0].path == "b" and "b is taken"

        def pytest_upkeep_event(event):
            with open({str(tmp_path / "events")!r}, "a") as file:
                print(event.kind, event.stage, file=file)
            raise ValueError("hook failure")
    """
    repo.commit({".upkeep/conftest.py": conftest})
    assert (
        "Did you mean 'twice'?"
        in repo.run_in_process("run", "--recipe=twise", *build_agent_flags(FILE_CREATING_EDITOR)).err
    )
    result = repo.run_in_process(
        "run", "--recipe=twice", "now", "--check=true", *build_agent_flags(FILE_CREATING_EDITOR)
    )
    assert (result.exit_code, list_commit_subjects(repo)) == (1, ["Make a now"])
    assert "b is taken" in get_run_status(repo)["reason"] and result.out.count("An event was not delivered") == 1
    events = (tmp_path / "events").read_text().splitlines()
    assert (events[0], events[-1]) == ("progress make", "blocker make.2")
    for text, expected_text in (("0", "conftest.py, line 7, raised ZeroDivisionError"), ("1", "Blocked: Which?")):
        result = repo.run_in_process("run", "--recipe=ask me", text, "--no-check", *build_agent_flags(""))
        assert result.exit_code == 1 and expected_text in result.text


def test_usage_errors_and_dry_run_start_nothing(repo, build_agent_flags):
    for arguments in (["run"], ["run", " "], ["run", "lost.md"], ["run", "--resume"], ["build"], ["goals"]):
        assert repo.run_in_process(*arguments, *build_agent_flags("")).exit_code == 4, arguments
    for linked in (".", "nowhere"):
        assert repo.run_in_process("run", "Count", f"--linked-repo={linked}", *build_agent_flags("")).exit_code == 4
    assert "needs a model" in repo.run_in_process("janitor").err
    dry_run = repo.run_in_process("janitor", "--dry-run", "--check=true", *build_agent_flags(""))
    assert dry_run.exit_code == 0 and "Would start" in dry_run.out
    assert not read_transcripts(repo) and get_run_status(repo) is None
    assert [
        repo.run_in_process(*arguments).exit_code
        for arguments in (["stop"], ["tell", "a"], ["ask", "a"], ["next", "--accept"])
    ] == [1] * 4


EDITS_BY_BACKEND = {
    "codex": [{"patch": "*** Begin Patch\n*** Add File: a\n+made\n*** End Patch\n"}],
    "claude": [{"tool": "Write", "input": {"file_path": "/ws/a", "content": "made\n"}}, {"text": "Nearly."}],
    "openai": [],
}


@pytest.mark.parametrize("backend", EDITS_BY_BACKEND)
def test_planned_run_with_a_real_agent_binary_or_an_endpoint(repo, backend):
    repo.commit({"notes.txt": "n"})
    plan = {"json": {"summary": "One file.", "steps": [], "next_objective": "", "nothing_to_do": False}}
    replacements = [] if EDITS_BY_BACKEND[backend] else [{"path": "a", "old": "", "new": "made\n"}]
    edit = [*EDITS_BY_BACKEND[backend], {"json": {"summary": "Made it.", "replacements": replacements}}]
    with FakeModelServer(plan, *edit, {"json": {"verdict": "done", "reason": "It is there."}}, plan) as model:
        result = repo.upkeep("run", "Make a", "--planner=record", "--check=grep made a", env=model.build_env(backend))
    assert result.exit_code == 0, result.text
    assert repo.git("show", f"{get_run_branch(repo)}:a") == "made\n"
    assert ("[objective-1] Nearly." in result.out) == (backend == "claude")
    assert len(model.requests) == 3 + len(edit) and "Make a" in json.dumps(model.requests[0])
