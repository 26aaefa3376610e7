import pytest


def test_total():
    total() == 3  #! missing-assert
    isinstance(total(), int)  #! missing-assert
    pytest.raises(ValueError)  #! missing-assert
    total() < 4  #! missing-assert:hardening
    with pytest.raises(TypeError):
        total() < None

    def is_small(value):
        return value == 0

    return total() == 3  #! missing-assert
