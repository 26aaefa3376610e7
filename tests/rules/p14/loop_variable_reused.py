def ship_all(orders):
    for item in orders:
        for item in item.lines:  #! loop-variable-reused
            print(item)
        print(item)


def print_all(orders):
    for item in orders:
        for item in item.lines:
            print(item)
