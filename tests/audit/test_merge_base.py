"""`--since` and the pre-commit hook report what a change introduces in files that it does not touch."""

import shlex

import pytest
import yaml
from support import PROJECT_ROOT

CALLER = "from shop.totals import get_total\n\nprint(get_total([1]))\n"
CALLEE = "def get_total(prices):\n    return sum(prices)\n"
CALLEE_WITH_TAX = "def get_total(prices, tax):\n    return sum(prices) + tax\n"
CALLER_ITEM = "app/main.py::upkeep[p03-deep-dive]"


@pytest.fixture
def branch(repo):
    repo.commit({"shop/__init__.py": "", "shop/totals.py": CALLEE, "app/main.py": CALLER})
    repo.commit(
        {"legacy/old.py": "print(undefined)\n", "docs/guide.md": "# Guide\n", "README.md": "[a](docs/guide.md)\n"}
    )
    repo.git("switch", "-qc", "topic")
    return repo


def get_failed_items(result):
    return [item for item, outcome in result.item_outcomes.items() if outcome == "failed"]


def run_hook(repo, *paths, env=None):
    (hook,) = yaml.safe_load((PROJECT_ROOT / ".pre-commit-hooks.yaml").read_bytes())
    assert hook["always_run"]
    return repo.upkeep(*shlex.split(hook["entry"])[1:], "-vv", *hook["args"], *paths, env=env)


def test_changed_signature_fails_the_untouched_caller_cold_and_warm(branch):
    branch.commit({"shop/totals.py": CALLEE_WITH_TAX})
    for _ in range(2):
        assert get_failed_items(branch.audit("-v", "--since=main")) == [CALLER_ITEM]
    branch.write({"shop/totals.py": CALLEE})
    assert branch.audit("--since=main").exit_code == 0


def test_older_finding_of_the_same_item_is_neither_reported_nor_closed(branch):
    branch.commit({"app/main.py": CALLER + "print(missing)\n"})
    branch.record_audit()
    branch.write({"shop/totals.py": CALLEE_WITH_TAX})
    result = branch.audit("--since=HEAD")
    assert "p03/wrong-arguments" in result.text
    assert "undefined-name" not in result.text
    assert "fixed" not in {finding.state for finding in branch.get_recorded_findings("p03/undefined-name")}


def test_excluded_caller_is_not_reported(branch):
    branch.commit({"shop/totals.py": CALLEE_WITH_TAX})
    assert branch.audit("--since=main", "--exclude=app/").exit_code == 0
    assert branch.audit("--since=main", "shop").exit_code == 0


def test_file_replaced_by_directory_leaves_the_work_tree_unchanged(branch):
    branch.git("rm", "-rq", "docs")
    branch.commit({"docs": "Now a file.\n", "shop/totals.py": CALLEE_WITH_TAX})
    assert CALLER_ITEM in get_failed_items(branch.audit("-v", "--since=main"))
    branch.git("rm", "-q", "docs")
    branch.write({"docs/other.md": "# Other\n"})
    assert CALLER_ITEM not in branch.audit("-v", "--since=HEAD").item_outcomes
    assert branch.read("docs/other.md") == "# Other\n"


def test_hook_reports_the_caller_of_a_staged_file_but_no_untracked_file(branch):
    branch.write({"shop/totals.py": CALLEE_WITH_TAX, "scratch.py": "print(undefined)\n"})
    branch.git("add", "shop")
    assert get_failed_items(run_hook(branch, "shop/totals.py")) == [CALLER_ITEM]


def test_hook_reports_a_commit_that_only_deletes(branch):
    branch.git("rm", "-q", "docs/guide.md")
    assert get_failed_items(run_hook(branch)) == ["README.md::upkeep[p26-public-docs]"]


def test_hook_compares_a_push_with_its_base(branch):
    branch.commit({"shop/totals.py": CALLEE_WITH_TAX})
    assert run_hook(branch, "shop/totals.py").exit_code == 0
    assert get_failed_items(run_hook(branch, "shop/totals.py", env={"PRE_COMMIT_FROM_REF": "main"})) == [CALLER_ITEM]


def test_ref_that_reads_as_an_option_is_a_usage_error(branch):
    result = branch.audit("--since=--output=stolen")
    assert result.exit_code == 4
    assert "Cannot find a merge base" in result.text


def test_programs_in_the_repository_config_do_not_run(branch, tmp_path):
    marker = tmp_path / "executed"
    branch.commit({".gitattributes": "*.py filter=custom\n"})
    branch.write({"shop/totals.py": CALLEE})  # the new mtime makes git compare the content
    branch.git("config", "filter.custom.clean", f"touch {marker}; cat")
    branch.git("config", "filter.custom.required", "true")
    branch.git("config", "core.fsmonitor", f"touch {marker}")
    assert branch.audit("--since=main").exit_code == 0
    assert not marker.exists()
