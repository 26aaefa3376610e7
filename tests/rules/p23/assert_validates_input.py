def update(request, rows):
    action = request.form["action"]
    assert action in ("add", "remove")  #! assert-validates-input
    assert isinstance(action, str)
    assert rows
