"""The example repositories, and the pre-commit hook's definition."""

import shlex
import shutil

import yaml
from support import NO_TIMEOUT, PROJECT_ROOT, WITH_TIMEOUT


def copy_example(name, repo):
    shutil.copytree(PROJECT_ROOT / "examples" / name, repo.root, dirs_exist_ok=True)
    return repo.commit()


def get_failing_findings(repo):
    findings = repo.run_in_process("ledger", "findings", "--json").json()
    return {(finding["path"], finding["rule"]) for finding in findings}


def test_untidy_example_fails_until_its_findings_are_accepted(repo):
    assert copy_example("untidy", repo).pytest().exit_code == 1
    findings = get_failing_findings(repo)
    assert ("shop/prices.py", "p13/no-timeout") in findings
    assert {path for path, _ in findings} >= {"README.md", "scripts/backup.sh", "shop/orders.py"}
    repo.run_in_process("accept")
    assert repo.pytest().exit_code == 0


def test_custom_pass_detects_a_change_in_another_file(repo):
    def get_outcome():
        return repo.pytest("-v", "billing/invoices.py::upkeep[p31]").item_outcomes.popitem()[1]

    assert copy_example("custom_pass", repo).pytest("-k", "p31").exit_code == 1
    assert get_failing_findings(repo) == {
        ("billing/invoices.py", "p31/float-amount"),
        ("billing/invoices.py", "p31/unsubscribed-event"),
    }
    fixed_source = repo.read("billing/invoices.py").replace("0.35", "'0.35'").replace("refunded", "paid")
    repo.write({"billing/invoices.py": fixed_source})
    assert get_outcome() == "passed"
    repo.write({"billing/receipts.py": ""})
    assert get_outcome() == "failed"


def test_pre_commit_hook_audits_only_its_arguments(repo):
    (hook,) = yaml.safe_load((PROJECT_ROOT / ".pre-commit-hooks.yaml").read_bytes())
    assert hook["require_serial"]
    repo.write({"bad.py": NO_TIMEOUT, "good.py": WITH_TIMEOUT})
    arguments = [*shlex.split(hook["entry"])[1:], "-k", "p13", *hook["args"]]
    assert [repo.upkeep(*arguments, name).exit_code for name in ("good.py", "bad.py")] == [0, 1]
