#! depends-on-names
def count_rows(rows):
    len = 0  #! hidden-then-called
    return len(rows)


def add_rows(rows):
    sum = sum(rows)  #! hidden-then-called
    return sum


def convert(value, converter):
    type = converter
    return type(value)
