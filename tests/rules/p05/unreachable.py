def save(file):
    return file.name
    file.close()  #! unreachable


def choose(flag):
    if flag:
        return 1
    else:
        raise ValueError(flag)
    print(flag)  #! unreachable


def disabled():
    raise NotImplementedError
    run()  #! unreachable:hardening


def generate_nothing(rows):
    for row in rows:
        raise ValueError(row)
        break
    return
    yield
