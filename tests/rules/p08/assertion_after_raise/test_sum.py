def test_total():
    with raises(KeyError) as caught:
        total()
        assert "price" in str(caught.value)  #! assertion-after-raise
    with raises(KeyError):
        prepare()
        assert total() == 3
    with raises(KeyError):
        total()
        assert False


def test_removed_price(prices, expected):
    with raises(KeyError):
        prices.clear()
        assert prices["tea"]
    with raises(ClosedError):
        prices.close()
        assert prices.total
    with raises(KeyError):
        prices.remove("tea")
        assert prices == expected  #! assertion-after-raise
