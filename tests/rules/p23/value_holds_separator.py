def parse(text):
    first, second = text.split("=")  #! value-holds-separator
    first, second = text.split("=", 1)
    first, *rest = text.split(":")
