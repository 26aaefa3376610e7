def compute_total(prices):
    tax = 0.2  #! unused-variable
    rate: float = get_rate()  #! unused-variable:hardening
    last = prices[-1]  #! unused-variable
    loaded = prices.history  #! unused-variable:hardening
    _ignored = get_rate()
    try:
        first = prices[0]  #! unused-variable:hardening
    except IndexError as error:
        return 0
    return sum(prices)


def evaluate(expression):
    limit = 3
    return eval(expression)
