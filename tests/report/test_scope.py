"""Every report states which files were checked."""

from support import CLEAN

REPORT_FILES = ("junit.xml", "upkeep.sarif", "summary.md", "index.html")


def test_each_report_names_excluded_files_and_text_only_languages(repo, tmp_path):
    files = {
        "app.py": CLEAN,
        "main.go": "package main\n",
        "logo.png": b"\0",
        "old/a.py": CLEAN,
        ".upkeepignore": "old/\n",
    }
    result = repo.commit(files).audit(f"--report={tmp_path / 'out'}")
    for text in (result.text, *((tmp_path / "out" / name).read_text() for name in REPORT_FILES)):
        assert "Checked 3 of 5 files." in text
        assert "Go (1)" in text
        assert "binary (1)" in text
        assert "matches .upkeepignore (1)" in text
        assert "nothing to do" not in text.lower()


def test_only_a_complete_audit_reports_nothing_to_do(repo, tmp_path):
    repo.commit({"app.py": CLEAN, "other.py": "print(1)\n"})
    summary = tmp_path / "summary.md"
    repo.audit(f"--report={tmp_path}", "other.py")
    assert summary.read_text().startswith("## Upkeep: no findings in the selection: 1 of 2 files")
    assert repo.run_in_process("ledger", "report", tmp_path).exit_code == 0
    assert "no verdict in the ledger (1)" in summary.read_text()
    assert "nothing to do" not in summary.read_text()
    repo.audit(f"--report={tmp_path}")
    assert summary.read_text().startswith("## Upkeep: nothing to do")


def test_audit_that_ignores_every_file_reports_empty_scope(repo):
    result = repo.commit({"app.py": "print(missing)\n", ".upkeepignore": "*\n"}).audit()
    assert "No file was checked, of 2. Excluded: matches .upkeepignore (2)." in result.text


def test_merged_report_fails_until_every_shard_of_the_commit_is_present(repo, tmp_path):
    repo.commit({f"module{index}.py": "print(1)\n" for index in range(6)})
    repo.audit()
    repo.commit()
    repo.audit("--shard=2/2")
    incomplete = repo.run_in_process("ledger", "report", tmp_path)
    assert incomplete.exit_code == 1
    assert "lacks 1 of the 2 shards" in incomplete.text
    assert ": 1/2." in (tmp_path / "summary.md").read_text()
    repo.audit("--shard=1/2")
    assert repo.run_in_process("ledger", "report", tmp_path).exit_code == 0
