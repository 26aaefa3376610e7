def test_total(self):
    assert (total() == 3, "wrong total")  #! assertion-always-holds
    assert total() == 3 or 4  #! assertion-always-holds
    assert len(rows()) >= 0  #! assertion-always-holds
    assert (row > 0 for row in rows())  #! assertion-always-holds
    self.assertTrue(total(), 3)  #! assertion-always-holds
    self.assertEqual(self.size, self.size)  #! assertion-always-holds:hardening
    self.assertTrue(total(), "total")
    assert total() == 3 or total() == 4
    assert next_id() == next_id()
