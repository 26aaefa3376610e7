import app


def test_round_trip():
    assert app._parse(app._format("a")) == "a"
