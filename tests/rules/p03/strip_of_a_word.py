def get_stem(name):
    name = name.rstrip(".json")  #! strip-of-a-word
    return name.strip("/ ").lstrip("vV")
