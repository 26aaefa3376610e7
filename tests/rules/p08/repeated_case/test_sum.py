import pytest


@pytest.mark.parametrize("size", [1, 2, 1])  #! repeated-case
def test_total(size):
    assert size
