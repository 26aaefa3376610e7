RATE = 2


def load_table():
    global TABLE
    TABLE = {}


def run_code(code, namespace):
    exec(code, namespace)

HAS_RATE = "RATE" in globals()
