KINDS = {"a", "b", "a"}  #! repeated-entry
STEPS = ["up", "down", "up"]
