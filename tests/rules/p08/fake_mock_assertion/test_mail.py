def test_send(server):
    assert server.send.called_once_with("hi")  #! fake-mock-assertion
    server.send.has_calls([])  #! fake-mock-assertion
    server.send.assert_called_once  #! fake-mock-assertion
    server.send.assert_called_twice()  #! fake-mock-assertion:hardening
    assert server.called_once  #! fake-mock-assertion:hardening
    server.send.assert_called_once_with("hi")
    assert server.send.called
