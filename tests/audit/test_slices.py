"""Declared and derived slices."""

import pytest
from support import CLEAN, NO_TIMEOUT, P13

from pytest_upkeep.audit.slices import Slices
from pytest_upkeep.audit.workspace import open_workspace
from pytest_upkeep.errors import UsageError


def load_slices(repo):
    with open_workspace(repo.root) as workspace:
        slices = Slices(workspace.settings, workspace.git, workspace.run_state)
        return {name: slices.list_files(name) for name in slices.ids}, workspace.run_state.notices


def test_each_source_directory_is_a_slice_with_the_tests_named_after_its_modules(repo):
    names = "setup.py shop/cart.py shop/util.py shop/pay/__init__.py shop/pay/util.py docs/conf.py README.md"
    tests = "tests/test_cart.py tests/test_pay.py tests/test_util.py tests/conftest.py"
    repo.commit(dict.fromkeys([*names.split(), *tests.split()], CLEAN))
    assert load_slices(repo)[0] == {
        ".": ["setup.py"],
        "shop": ["shop/cart.py", "shop/util.py", "tests/test_cart.py"],
        "shop/pay": ["shop/pay/__init__.py", "shop/pay/util.py", "tests/test_pay.py"],
    }
    with open_workspace(repo.root) as workspace:
        slices = Slices(workspace.settings, workspace.git, workspace.run_state)
    assert [slices.get_next_id(name) for name in (".", "shop/gone", "shop/pay")] == ["shop", "shop/pay", None]


def test_slice_option_limits_the_audit(repo):
    settings = '[slices]\nweb = ["web/", "!old.py"]\njobs = ["jobs.py"]\n'
    repo.commit({"upkeep.toml": settings, "web/a.py": NO_TIMEOUT, "web/old.py": NO_TIMEOUT, "jobs.py": NO_TIMEOUT})
    result = repo.pytest("-v", "--upkeep-slice=web")
    assert result.item_outcomes[f"web/a.py{P13}"] == "failed"
    assert {node_id.partition("::")[0] for node_id in result.item_outcomes} == {"web/a.py"}
    misspelt_result = repo.audit("--upkeep-slice", "job")
    assert misspelt_result.exit_code == 4 and "Did you mean 'jobs'?" in misspelt_result.text


def test_stale_selector_follows_committed_and_staged_renames(repo):
    repo.commit({"upkeep.toml": '[slices]\nweb = ["web/", "!old.py"]\n', "web/a b.py": NO_TIMEOUT, "web/old.py": CLEAN})
    repo.git("mv", "web", "site")
    repo.commit({"site/new.py": "print(1)\n"})
    repo.git("mv", "site/a b.py", "site/c.py")
    repo.commit().git("mv", "site/c.py", "d.py")
    files, notices = load_slices(repo)
    assert files == {"web": ["d.py"]}
    assert "from web/ to d.py" in notices[0]


@pytest.mark.parametrize(
    ("selectors", "expected_message"),
    [('["a.py", "gone.py"]', "'gone.py', which matches no file"), ("[]", "selects nothing"), ('"a.py"', "Bad value")],
)
def test_invalid_selectors_are_a_usage_error(repo, selectors, expected_message):
    repo.commit({"upkeep.toml": f"[slices]\nweb = {selectors}\n", "a.py": CLEAN, "gone.py": NO_TIMEOUT})
    (repo.root / "gone.py").unlink()
    with pytest.raises(UsageError, match=expected_message):
        load_slices(repo)
