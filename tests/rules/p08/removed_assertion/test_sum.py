import unittest


class Sums(unittest.TestCase):
    def test_total(self):
        self.assertEquals(total(), 3)  #! removed-assertion
        self.assertEqual(total(), 3)


class Rows(Base):
    def test_rows(self):
        self.failIf(rows())  #! removed-assertion:hardening
