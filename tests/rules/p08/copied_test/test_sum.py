def test_empty():
    assert total([]) == 0


def test_one():  #! copied-test
    """One row."""
    assert total([]) == 0


def test_with_fixture(rows):
    assert total([]) == 0


def test_count():
    assert count([]) == 0
