import pytest
from support import database, server
from support import client  #! unused-import


@pytest.mark.usefixtures("server")
def test_rows(database):
    assert database
