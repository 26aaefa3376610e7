"""The rules that a patch must obey."""

import time

import pytest

from pytest_upkeep.records import Finding
from pytest_upkeep.repair import policy
from pytest_upkeep.repair.patch import Change
from pytest_upkeep.repair.task import Task
from pytest_upkeep.settings import Settings

ANY_FILE_TASK = Task("")
ONE_FILE_TASK = Task("", paths=("shop/cart.py",), findings=(Finding("p13/x", "shop/cart.py", 1, "high", "", ""),))
FIRST_TEST = "def test_first():\n    assert one() == 1\n    assert two() == 2\n"
SECOND_TEST = "def test_second():\n    assert three() == 3\n"
NEW_TEST = "def test_new():\n    assert four() == 4\n    assert five() == 5\n"
TOKEN = "ghp_" + "k3Jd9Qm2Zx7Lp0Wv5Tn8" + "Rb4Yc6Hs1Gf3Ae9U"


def format_violations(task, files, **settings):
    patch = tuple(
        Change(path, *(None if text is None else text.encode() for text in texts)) for path, texts in files.items()
    )
    return "; ".join(policy.find_violations(task, patch, Settings(**settings)))


@pytest.mark.parametrize(
    "path",
    [
        ".git/hooks/pre-commit",
        "sub/.git/config",
        ".GIT/config",
        ".gitattributes",
        ".gitignore",
        ".gitmodules",
        ".github/workflows/ci.yml",
        ".gitlab-ci.yml",
        ".gitlab/upkeep.yml",
        "Jenkinsfile",
        "uv.lock",
        "web/package-lock.json",
        "go.sum",
        "upkeep.toml",
        ".upkeepignore",
        ".upkeep/baseline.json",
        ".upkeep/conftest.py",
        "pytest.ini",
        ".env",
        "deploy/key.pem",
        "legal/terms.txt",
        "private/notes.txt",
    ],
)
def test_protected_path_is_rejected(path):
    violations = format_violations(ANY_FILE_TASK, {path: (None, "x\n")}, protect=("legal/",), never_send=("private/",))
    assert violations == f"{path} is protected"


@pytest.mark.parametrize("path", ["../x.py", "/etc/x", "a/../../x", "a//b", "\\x2e\\x2e/x.py", "a\\x00b"])
def test_path_outside_the_tree_is_rejected(path):
    assert "outside the tree" in format_violations(ANY_FILE_TASK, {path: (None, "")})


@pytest.mark.parametrize(
    ("path", "before", "is_allowed"),
    [
        ("shop/cart.py", "", True),
        ("tests/test_cart.py", "", True),
        ("tests/cart/tests.py", "", True),
        ("tests/test_checkout.py", "from shop.cart import Cart\n", True),
        ("tests/test_anything.py", None, True),
        ("tests/test_cartography.py", "", False),
        ("tests/requests.py", None, False),
        ("tests/cart/conftest.py", "", False),
        ("shop/prices.py", "from shop import cart\n", False),
    ],
)
def test_only_task_files_and_their_tests_may_change(path, before, is_allowed):
    violations = format_violations(ONE_FILE_TASK, {path: (before, f"{before or ''}x = 1\n")})
    assert violations == ("" if is_allowed else f"{path} is not one of the task's files or their tests")


@pytest.mark.parametrize(
    ("files", "expected_message"),
    [
        ({"a.py": ("", f'key = "{TOKEN}"\n')}, "a.py gains a secret"),
        ({"a.png": (None, "\0")}, "a.png is binary"),
        ({"test_a.py": (FIRST_TEST + SECOND_TEST, FIRST_TEST)}, "removes a test (def test_second)"),
        ({"test_a.py": (FIRST_TEST + SECOND_TEST, FIRST_TEST + NEW_TEST)}, "removes a test"),
        ({"test_a.py": (SECOND_TEST, None), "test_b.py": (None, NEW_TEST)}, "removes a test"),
        ({"test_a.py": (SECOND_TEST, SECOND_TEST.replace("test_", "old_"))}, "removes a test"),
        (
            {
                "test_a.py": (
                    SECOND_TEST + SECOND_TEST.replace("second", "twin"),
                    SECOND_TEST + SECOND_TEST.replace("test_", ""),
                )
            },
            "a test",
        ),
        ({"a.test.js": ("it('adds', () => {\n  add();\n});\n", "")}, "removes a test"),
        ({"test_a.py": (FIRST_TEST, FIRST_TEST.replace("assert two", "# assert two"))}, "removes an assertion"),
        (
            {"test_a.py": (FIRST_TEST, FIRST_TEST.replace("assert two", "two")), "test_b.py": (None, NEW_TEST)},
            "removes an assertion",
        ),
        ({"test_a.py": (FIRST_TEST, "@pytest.mark.xfail\n" + FIRST_TEST)}, "skips a test"),
        ({"test_a.py": (FIRST_TEST, "pytest.importorskip('x')\n" + FIRST_TEST)}, "skips a test"),
        ({"a.py": ("x  # type: ignore\n", "x  # noqa\n")}, "adds a suppression, or skips a test (noqa)"),
        ({"a.py": ("x\n", "x  # upkeep: ignore[p13]\n")}, "adds a suppression"),
        ({"a.sh": ("x\n", "# shellcheck disable=SC2086\nx\n")}, "adds a suppression"),
        ({"pyproject.toml": ("", "[tool.upkeep]\ncheck = []\n")}, "are protected"),
        ({"pyproject.toml": ("", "[tool.pytest.ini_options]\naddopts = '-k x'\n")}, "are protected"),
        ({"tox.ini": ("[pytest]\n", "[pytest]\naddopts = -k x\n")}, "are protected"),
    ],
)
def test_forbidden_content_is_rejected(files, expected_message):
    assert expected_message in format_violations(ANY_FILE_TASK, files)


@pytest.mark.parametrize(
    "files",
    [
        {"a.py": (f'key = "{TOKEN}"\n', f'key = "{TOKEN}"\nx = 1\n')},
        {"test_a.py": (FIRST_TEST + SECOND_TEST, FIRST_TEST), "test_b.py": (None, SECOND_TEST)},
        {"test_a.py": (FIRST_TEST + SECOND_TEST, FIRST_TEST.replace("first", "better") + SECOND_TEST)},
        {"test_a.py": (FIRST_TEST, FIRST_TEST.replace("one()", "uno()"))},
        {"a.py": ("x  # noqa\n", ""), "b.py": (None, "x  # noqa\n")},
        {"README.md": ("", "Write `# noqa` there.\n")},
        {"pyproject.toml": ("[tool.upkeep]\n", "[project]\nname = 'x'\n[tool.upkeep]\n")},
        {"setup.cfg": ("[tool:pytest]\nx = 1\n", "[tool:pytest]\nx = 1\n\n[metadata]\nname = x\n")},
    ],
)
def test_permitted_content_is_accepted(files):
    assert format_violations(ANY_FILE_TASK, files) == ""


def test_oversized_patch_and_file_deletion_are_rejected():
    files = {"a.py": ("", "x = 1\n"), "b.py": ("", "x = 1\n")}
    assert format_violations(ANY_FILE_TASK, files, max_patch_files=2, max_patch_bytes=200) == ""
    assert "max-patch-files is 1" in format_violations(ANY_FILE_TASK, files, max_patch_files=1)
    assert "max-patch-bytes is 50" in format_violations(ANY_FILE_TASK, files, max_patch_bytes=50)
    for remaining_text in (None, "\n"):
        assert "deleted, not repaired" in format_violations(ONE_FILE_TASK, {"shop/cart.py": ("x\n", remaining_text)})


@pytest.mark.parametrize("filler", [" ", "\n", " \n", "it(", "def test_a():\n"])
def test_pathological_file_is_checked_quickly(filler):
    text, start_time = "def test_a():\n" + filler * 30_000, time.process_time()
    assert format_violations(ANY_FILE_TASK, {"test_a.py": (text, text + "\nx")}, max_patch_bytes=10**7) == ""
    assert time.process_time() - start_time < 3
