def load():
    return 1


def save():
    return 1


SAVE = save


def load():  #! defined-twice
    return 2


def save():
    return 2
