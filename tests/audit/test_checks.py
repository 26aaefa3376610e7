"""The scan cache, linter failures, and files that exceed the limits."""

import sysconfig

import pytest
from support import CLEAN, NO_TIMEOUT, P13, WITH_TIMEOUT

from pytest_upkeep.audit import checks, pass_registry

P03 = "::upkeep[p03-deep-dive]"


@pytest.fixture
def scanned_paths(monkeypatch):
    """The paths that were scanned_paths and not read from the cache."""
    paths, scan_batch = [], checks.scan_batch

    def record_scan_batch(root, targets, **options):
        paths.extend(target.path for target in targets)
        return scan_batch(root, targets, **options)

    monkeypatch.setattr(checks, "scan_batch", record_scan_batch)
    return paths


def test_only_a_changed_file_setting_or_tool_is_rescanned(repo, scanned_paths, monkeypatch):
    def audit_and_list_scanned(**flags):
        scanned_paths.clear()
        assert repo.record_audit(**flags)[f"b.py{P13}"].outcome == "passed"
        return sorted(scanned_paths)

    repo.write({"a.py": CLEAN, "b.py": WITH_TIMEOUT})
    assert audit_and_list_scanned() == ["a.py", "b.py"]
    assert audit_and_list_scanned() == []
    repo.write({"a.py": CLEAN.replace("2", "3")})
    assert audit_and_list_scanned() == ["a.py"]
    assert audit_and_list_scanned(disable=["p02"]) == ["a.py", "b.py"]
    monkeypatch.setattr(pass_registry, "version", lambda name: "99")
    assert audit_and_list_scanned(disable=["p02"]) == ["a.py", "b.py"]


def test_info_exclude_invalidates_cross_file_results(repo):
    repo.write({"README.md": "See [the page](built/page.md).\n", ".git/info/exclude": "built/\n"})
    assert not repo.compute_findings("p26/dead-link")
    assert repo.write({".git/info/exclude": ""}).compute_findings("p26/dead-link")


@pytest.mark.parametrize("script", ["echo oops >&2; exit 2", "echo not json", "echo '{}'", "exit 0"])
def test_linter_failure_is_an_error_and_is_not_cached(repo, tmp_path, monkeypatch, script):
    repo.write({"app.py": CLEAN})
    (tmp_path / "ruff").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "ruff").chmod(0o755)
    with monkeypatch.context() as patch:
        patch.setattr(sysconfig, "get_path", lambda name: str(tmp_path))
        verdict = repo.record_audit()[f"app.py{P03}"]
    assert verdict.outcome == "error" and "ruff" in verdict.reason
    assert repo.record_audit()[f"app.py{P03}"].outcome == "passed"


def test_linter_failure_is_an_error_of_a_rule_that_reads_it_through_a_fact(repo, tmp_path, monkeypatch):
    (tmp_path / "shellcheck").symlink_to("/bin/false")
    monkeypatch.setattr(sysconfig, "get_path", lambda name: str(tmp_path))
    verdicts = repo.write({"run.sh": "#!/bin/sh\nspare=1\n"}).record_audit()
    assert verdicts["run.sh::upkeep[p05-dead-code]"].outcome == "error"


def test_repository_linter_settings_are_ignored(repo, monkeypatch):
    monkeypatch.setenv("RUFF_OUTPUT_FILE", "elsewhere")
    monkeypatch.setenv("SHELLCHECK_OPTS", "--nonsense")
    invalid_configs = dict.fromkeys(
        ["ruff.toml", "pyproject.toml", "_typos.toml", ".shellcheckrc"], "[invalid_configs\n"
    )
    verdicts = repo.write(
        {**invalid_configs, "app.py": "def total(:\n", "run.sh": "#!/bin/sh\necho hi\n"}
    ).record_audit()
    assert verdicts[f"app.py{P03}"].outcome == "failed"
    assert [node_id for node_id, verdict in verdicts.items() if verdict.outcome == "error"] == []


def test_line_endings_and_encodings_do_not_change_findings(repo):
    text = f"# coding: utf-8\n# caf\xe9\n\n{NO_TIMEOUT}"
    files = {
        "plain.py": text.encode(),
        "crlf.py": text.replace("\n", "\r\n").encode(),
        "cr.py": text.replace("utf-8", "utf8").replace("\n", "\r").encode(),
        "bom.py": text.encode("utf-8-sig"),
        "latin.py": text.replace("utf-8", "latin-1").encode("latin-1"),
        "feed.py": text.replace("\xe9\n\n", "\xe9\u2028\n\f\n").encode(),
    }
    findings = repo.write(files).compute_findings("p13/no-timeout")
    assert {finding.path for finding in findings} == set(files)
    assert (
        len({(finding.line, finding.quote, finding.fingerprint) for finding in findings}) == 1 and findings[0].line == 8
    )


def test_oversized_or_deeply_nested_files_are_skipped_and_others_are_checked(repo):
    cases = {
        "large.py": ("x = 1\n" * 400_000, "larger than max-file-bytes"),
        "brackets.py": (f"x = {'(' * 5000}1{')' * 5000}\n", "nested too deeply"),
        "chain.py": (f"x = {'1 + ' * 20_000}1\n", "nested too deeply"),
        "long.sh": ("true\n" * 30_001, "more than 30,000 lines"),
        "nested.sh": (f"{'( ' * 5000}true{' )' * 5000}\n", "nested too deeply"),
        "zsh.sh": ("for plugin ($plugins); do\n  load\ndone\n", "shellcheck cannot parse"),
    }
    verdicts = repo.write({name: text for name, (text, _) in cases.items()} | {"app.py": NO_TIMEOUT}).record_audit()
    for name, (_, expected_reason) in cases.items():
        file_verdicts = [verdict for verdict in verdicts.values() if verdict.path == name]
        assert {verdict.outcome for verdict in file_verdicts} == {"skipped"}, name
        assert all(expected_reason in verdict.reason for verdict in file_verdicts), name
    assert verdicts[f"app.py{P13}"].outcome == "failed"


def test_deeply_nested_data_and_markdown_are_not_errors(repo):
    files = {
        "a.json": "[" * 50_000 + "]" * 50_000,
        "a.yml": "[" * 5000 + "]" * 5000,
        "a.toml": "a = " + "[" * 5000 + "]" * 5000,
        "a.md": "> " * 5000 + "text\n",
    }
    assert [verdict.reason for verdict in repo.write(files).record_audit().values() if verdict.outcome == "error"] == []


def test_secret_appears_in_no_report_baseline_or_ledger_row(repo, tmp_path):
    token = "ghp_" + "Zq8LmW3vTx5KbN7cRd2YhF9sJp4GeU6aBi1O"
    repo.write({"app.py": NO_TIMEOUT.replace("get(url)", f"get(url, auth=('me', '{token}'))")})
    result = repo.pytest("-v", f"--upkeep-report={tmp_path}/out", f"--junitxml={tmp_path}/out/file_verdicts.xml")
    assert result.item_outcomes[f"app.py{P13}"] == "failed"
    repo.run_in_process("accept")
    repo.run_in_process("dismiss", repo.get_recorded_findings()[0].id, "--reason", f"{token} is revoked")
    written_files = [
        *(tmp_path / "out").iterdir(),
        *(repo.root / ".git/upkeep").iterdir(),
        repo.root / ".upkeep/baseline.json",
    ]
    assert token[4:] not in result.text
    assert [file.name for file in written_files if file.is_file() and token[4:].encode() in file.read_bytes()] == []
