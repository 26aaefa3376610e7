# fmt: off
def is_admin(role):
    first = role in ("admin")  #! string-for-tuple
    return first or role in ("admin",) or role in "rwx"
