def main():
    return 0


def get_price():
    return 1
