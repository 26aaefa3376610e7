def check_name(name):
    if not name:
        raise RuntimeError  #! empty-error
    if name.isdigit():
        raise Exception()  #! empty-error
    if name.isspace():
        raise RuntimeError("The name is blank")
    raise NotImplementedError
