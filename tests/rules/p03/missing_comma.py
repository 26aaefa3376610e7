# fmt: off
COLOURS = [
    "red",
    "green"  #! missing-comma
    "blue",
    "a long line that "
    "continues",
]
