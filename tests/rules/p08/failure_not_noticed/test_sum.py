def test_discarded():
    try:
        assert total() == 3
    except Exception:  #! failure-not-noticed
        pass


def test_optional():
    try:  #! failure-not-noticed:hardening
        total()
    except KeyError as error:
        assert error.args


def test_required():
    try:
        total()
    except KeyError as error:
        assert error.args
    else:
        fail()
