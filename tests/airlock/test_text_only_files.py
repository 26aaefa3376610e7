"""What a backend adds for files that no rule parses, and what it is never given."""

from fakes.agents import build_agent_env, read_transcripts, write_agent_script

TOKEN = "ghp_" + "Zq8LmW3vTx5KbN7cRd2YhF9sJp4GeU6aBi1O"
GO_ITEM = "main.go::upkeep[p03-deep-dive]"


def test_item_without_a_rule_passes_only_by_review(repo, tmp_path):
    repo.commit({"main.go": "package main\n"})
    environment = build_agent_env(write_agent_script(tmp_path))
    assert repo.audit("-v", "--dry-run", env=environment).item_outcomes[GO_ITEM] == "skipped"
    assert repo.audit("-v", env=environment).item_outcomes[GO_ITEM] == "passed"
    assert GO_ITEM not in repo.audit("-v").item_outcomes
    assert repo.audit("-v", env=environment).item_outcomes[GO_ITEM] == "passed"
    assert len(read_transcripts(repo)) == 1
    assert repo.run_in_process("ledger", "report", tmp_path / "out").exit_code == 0
    assert "p03-deep-dive" in (tmp_path / "out/junit.xml").read_text()


def test_files_with_only_text_checks_are_neither_reviewed_nor_repaired(repo, tmp_path):
    content = f"# {TOKEN}\n"
    files = {"vendor/library.py": content, "uv.lock": content, "deploy.ps1": content.encode("utf-16")}
    result = repo.commit(files).audit("-v", "--fix", "--check=true", env=build_agent_env(write_agent_script(tmp_path)))
    assert {result.item_outcomes[f"{path}::upkeep[p04-security]"] for path in files} == {"failed"}
    assert "deploy.ps1 is not repaired: it is encoded in UTF-16" in result.text
    assert not read_transcripts(repo)
    assert not repo.git("status", "--porcelain")
