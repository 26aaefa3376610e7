import unittest


class Sums(unittest.TestCase):
    def setup(self):  #! never-run
        self.rows = []

    def tset_total(self):  #! never-run:hardening
        self.assertEqual(total(), 3)

    def check_rows(self):
        self.assertTrue(self.rows)

    async def test_async(self):  #! never-run
        self.check_rows()

    def test_outer(self):
        def test_inner():  #! never-run
            assert total()


class TestRows:
    def __init__(self):  #! never-run
        self.rows = []

    def test_empty(self):
        assert not self.rows
