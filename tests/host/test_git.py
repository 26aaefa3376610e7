"""Repositories in unusual states."""

from support import NO_TIMEOUT, P13, SCRIPTS_DIRECTORY, WITH_TIMEOUT, Repo


def test_audit_reads_index_version_4(repo):
    repo.commit({"app.py": NO_TIMEOUT}).git("update-index", "--index-version", "4")
    assert repo.record_audit()[f"app.py{P13}"].outcome == "failed"


def test_commands_work_without_commits_in_a_non_utf8_directory(tmp_path):
    repo = Repo(tmp_path / "caf\udce9 x").write({"app.py": NO_TIMEOUT})
    repo.git("init", "-q")
    assert repo.pytest("-v", "-k", "p13", "--upkeep-report=../out").item_outcomes == {f"app.py{P13}": "failed"}
    for command in ("status", "doctor --json", "accept"):
        assert repo.run_in_process(*command.split()).exit_code == 0, command


def test_audit_from_a_hook_in_a_linked_worktree_leaves_the_index_unchanged(repo, tmp_path):
    repo.commit({"app.py": WITH_TIMEOUT}).git("worktree", "add", "-q", tmp_path / "worktree")
    hook = repo.root / ".git/hooks/pre-commit"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(
        '#!/bin/sh\nset -u\ncp "$GIT_INDEX_FILE" ../before\n'
        f'"{SCRIPTS_DIRECTORY}/upkeep" audit -k p13 --upkeep-since=HEAD\n'
        'code=$?\ncp "$GIT_INDEX_FILE" ../after\nexit $code\n'
    )
    hook.chmod(0o755)
    worktree = Repo(tmp_path / "worktree").write({"app.py": NO_TIMEOUT, "unstaged.txt": "draft\n"})
    worktree.git("add", "app.py")
    result = worktree.run("git", "commit", "-m", "Drop the timeout")
    assert result.exit_code == 1
    assert "p13/no-timeout" in result.text
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()
    assert [finding.path for finding in repo.get_recorded_findings()] == ["app.py"]
