import pytest

from pytest_upkeep.sources import file_types


@pytest.mark.parametrize(
    ("path", "role"),
    [
        ("src/shop/testsuite/helpers.py", "test"),
        ("t/unit/tasks.py", "test"),
        ("tests/examplefiles/python/odd.py", "fixture"),
        ("test cases/12 install/run.py", "fixture"),
        ("tests/profiles/helpers.py", "test"),
        ("shop/t/rows.py", "main"),
    ],
)
def test_role_follows_the_directories(path, role):
    assert file_types.detect_role(path, "python") == role


def test_nested_module_that_imports_no_test_library_is_a_fixture():
    assert file_types.detect_role("tests/typing/plain.py", "python", "import os\n") == "fixture"
    assert file_types.detect_role("tests/typing/helpers.py", "python", "import pytest\n") == "test"
    assert file_types.detect_role("tests/plain.py", "python", "import os\n") == "test"
