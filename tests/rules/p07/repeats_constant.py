STATE = "state.json"
MODE = "fast"


def reset():
    remove("state.json")  #! repeats-constant
    run("fast", STATE)
