class TestSum:
    def test_total(self):
        assert one()

    def test_total(self):  #! shadowed-test
        assert two()


def test_total():
    assert three()
