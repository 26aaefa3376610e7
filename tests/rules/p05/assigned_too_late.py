def greet(name):
    text = f"Hello {name}"
    name = name.title()  #! assigned-too-late
    return text


def walk(node):
    while node:
        node = node.parent


def defer(value):
    register(lambda: value)
    value = value.strip()


def update(step):
    global STATE
    print(STATE)
    STATE = step()
