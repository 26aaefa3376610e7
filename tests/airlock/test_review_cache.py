"""The review of an unchanged file is cached, and that of a changed file is repeated."""

import pytest
from fakes.agents import build_agent_env, read_transcripts, write_agent_script
from msgspec import structs
from support import CLEAN

from pytest_upkeep.audit.workspace import open_workspace
from pytest_upkeep.host.ledger.store import CACHE_ENTRY_KIND

CALLER_SOURCE = "from b import double\n\n\ndef quadruple(number):\n    return double(double(number))\n"
REPORTING_AGENT = "def review(): return results(finding('2 *')) if '2 *' in Path(target).read_text() else results()"


def test_cached_review_survives_a_rename_and_restored_content(repo, run_review):
    repo.commit({"a.py": CLEAN})
    first = run_review(REPORTING_AGENT)
    assert (first.outcomes, first.call_count, run_review(REPORTING_AGENT).call_count) == (["failed"], 2, 0)
    assert "still open: 1 of" in run_review().notices and "still open" not in first.notices
    repo.commit({"a.py": CLEAN.replace("2 *", "number +")})
    assert run_review(REPORTING_AGENT).outcomes == ["passed"]
    repo.commit({"a.py": CLEAN})
    restored = run_review(REPORTING_AGENT)
    assert (restored.outcomes, restored.call_count) == (["failed"], 0)
    assert [finding.state for finding in repo.get_recorded_findings("p03/review")] == ["returned"]
    repo.git("mv", "a.py", "moved.py")
    moved = run_review(REPORTING_AGENT)
    assert (moved.call_count, [(finding.path, finding.id) for finding in moved.findings]) == (
        0,
        [("moved.py", first.findings[0].id)],
    )


def test_cache_key_covers_imported_functions_prompt_and_model(repo, run_review):
    repo.commit({"a.py": CALLER_SOURCE, "b.py": CLEAN})

    def count_calls(**flags):
        return run_review("", include=["a.py"], **flags).call_count

    assert count_calls() == 1
    repo.commit({"b.py": CLEAN + "\n\ndef unused():\n    pass\n", "test_a.py": ""})
    assert count_calls() == 0
    repo.commit({"b.py": CLEAN.replace("(number)", "(number, exact)")})
    assert [
        count_calls(),
        count_calls(prompt="Be strict."),
        count_calls(model="large"),
        count_calls(model="large"),
    ] == [1, 1, 1, 0]


def test_reply_is_cached_until_its_verification(repo, run_review):
    repo.commit({"a.py": CLEAN})
    assert run_review(REPORTING_AGENT, max_tokens=10).outcomes == ["skipped"]
    assert run_review(REPORTING_AGENT).outcomes == ["failed"]
    assert (len(read_transcripts(repo, "review")), len(read_transcripts(repo, "verify"))) == (1, 1)


def test_budget_applies_after_k_and_due_omits_reviewed_items(repo, tmp_path):
    repo.commit({"a.py": CLEAN, "z.py": CLEAN.replace("double", "twice")})
    env = build_agent_env(write_agent_script(tmp_path)) | {"UPKEEP_BUDGET": "1"}
    assert repo.audit("-v", "-k", "p03 and z.py", env=env).item_outcomes == {"z.py::upkeep[p03-deep-dive]": "passed"}
    due = repo.audit("-v", "-k", "p01 or p03", "--upkeep-due", "--upkeep-budget=all", env=env)
    assert sorted(node_id[:16] for node_id in due.item_outcomes) == [
        "a.py::upkeep[p01",
        "a.py::upkeep[p03",
        "z.py::upkeep[p01",
    ]
    assert sorted(text.count("\np03 (") for text in read_transcripts(repo)) == [0, 1, 1]
    idle = repo.audit("-v", "-k", "p01 or p03", "--upkeep-due", env=env)
    assert (idle.exit_code, idle.item_outcomes, len(read_transcripts(repo))) == (0, {}, 3)


def test_each_run_reviews_further_files_with_code_first(repo, run_review):
    repo.commit({"README.md": "# Shop\n", "a/test_a.py": "def test_it():\n    assert 1\n", "z.py": CLEAN})
    for expected in (["z.py"], ["a/test_a.py", "z.py"], ["README.md", "a/test_a.py", "z.py"]):
        run = run_review("", ("p04",), budget=1)
        assert sorted(verdict.path for verdict in run.verdicts if verdict.evidence == "review") == expected
        assert all("--upkeep-budget" in verdict.reason for verdict in run.verdicts if verdict.outcome == "skipped")


@pytest.mark.parametrize("is_pruned", [False, True])
def test_finding_returns_when_its_repair_is_reverted(repo, run_review, is_pruned):
    repo.commit({"a.py": CLEAN})
    (finding,) = run_review(REPORTING_AGENT).findings
    with open_workspace(repo.root) as workspace:  # records a repair without changing the file
        workspace.run_state.ledger.save_findings("repair", [structs.replace(finding, state="fixed")])
        workspace.run_state.ledger.execute_sql("DELETE FROM entries WHERE kind = ? AND ?", CACHE_ENTRY_KIND, is_pruned)
    run = run_review(REPORTING_AGENT)
    assert (run.outcomes, run.call_count) == (["failed"], 2 * is_pruned)
