import pytest

from pytest_upkeep.airlock.sandbox import masked_files


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_password_is_masked_in_a_wide_encoding(encoding):
    data = '\ufeffpassword = "correcthorse"\n'.encode(encoding) + b"\xff"
    text = masked_files.mask_content(data, "app.py")[:-1].decode(encoding)
    assert text.startswith('\ufeffpassword = "')
    assert "correcthorse" not in text
