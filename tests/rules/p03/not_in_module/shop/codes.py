globals().update(OK=200)
