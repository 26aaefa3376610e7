"""A complete repair with each backend: review, verify, reproduce, edit, validate, review again, judge, apply, undo."""

import pytest
from fakes.agents import FakeModelServer, build_agent_env, write_agent_script

BUGGY = '"""Statistics."""\n\n\ndef mean(values):\n    return sum(values) // len(values)\n'
FIXED = BUGGY.replace("//", "/")
REPRODUCER = "from stats import mean\n\n\ndef test_mean_keeps_the_fraction():\n    assert mean([1, 2]) == 1.5\n"
CLAIM = {
    "line": 5,
    "quote": "sum(values) //",
    "severity": "high",
    "message": "The mean is floored.",
    "test": REPRODUCER,
}
FIX_ARGUMENTS = ("-v", "-k", "p03", "stats.py", "--upkeep-fix", "--upkeep-check=python -m pytest -q")
NODE_ID = "stats.py::upkeep[p03-deep-dive]"

EDITS = {
    "codex": [
        {
            "patch": "*** Begin Patch\n*** Update File: stats.py\n@@\n-    return sum(values) // len(values)\n"
            "+    return sum(values) / len(values)\n*** End Patch\n"
        }
    ],
    "claude": [
        {"tool": "Read", "input": {"file_path": "/ws/stats.py"}},
        {"tool": "Edit", "input": {"file_path": "/ws/stats.py", "old_string": "//", "new_string": "/"}},
    ],
    "openai": [],
}


def assert_repaired_and_undoable(repo, result):
    assert (result.exit_code, result.outcomes[NODE_ID]) == (0, "passed"), result.out
    assert repo.read("stats.py") == FIXED
    assert "+    return sum(values) / len(values)" in result.out
    assert [test.read_text() for test in repo.root.glob("tests/test_stats_*.py")] == [REPRODUCER]
    assert repo.git("diff", "--cached") == ""
    assert not repo.record_audit()["stats.py::upkeep[p28-test-harvest]"].findings
    next(repo.root.glob("tests/test_stats_*.py")).unlink()
    assert [finding.rule for finding in repo.compute_findings("p28")] == ["p28/lost-reproducer"]
    assert repo.run_in_process("restore", "--last").exit_code == 0
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize("backend", EDITS)
def test_repair_with_an_agent_program_or_an_endpoint(repo, backend):
    repo.commit({"stats.py": BUGGY})
    replacements = [] if EDITS[backend] else [{"path": "stats.py", "old": "//", "new": "/"}]
    claim = CLAIM | {"remedy": None, "error": None}
    with FakeModelServer(
        {"json": {"results": [{"pass": "p03", "outcome": "findings", "findings": [claim]}]}},
        {"json": {"results": [{"finding": 0, "verdict": "confirmed", "reason": "mean([1, 2]) is 1."}]}},
        *EDITS[backend],
        {"json": {"summary": "Use true division.", "replacements": replacements}},
        {"json": {"results": [{"pass": "p03", "outcome": "clean", "findings": []}]}},
        {"json": {"verdict": "done", "reason": "The fraction is kept."}},
    ) as model:
        result = repo.pytest(*FIX_ARGUMENTS, env=model.build_env(backend))
    assert_repaired_and_undoable(repo, result)
    assert len(model.requests) == 5 + len(EDITS[backend])


def test_repair_with_a_command_on_a_worker(repo, tmp_path):
    repo.commit({"stats.py": BUGGY})
    agent = f"""
        def review(): return results({CLAIM!r}) if "//" in Path(target).read_text() else results()
        def edit(): return replace("//", "/") or {{"summary": "Use true division."}}
    """
    result = repo.pytest(*FIX_ARGUMENTS, "-n1", env=build_agent_env(write_agent_script(tmp_path, agent)))
    assert_repaired_and_undoable(repo, result)
