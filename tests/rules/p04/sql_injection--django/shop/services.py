from .queries import OrderRepository

repository = OrderRepository()


def search_orders(term):
    return repository.search(term=term)
