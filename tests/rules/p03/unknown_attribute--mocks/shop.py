class Gateway:
    def __init__(self):
        self.url = ""


class Checkout:
    def __init__(self, gateway: Gateway):
        self.gateway = gateway


class Refund:
    def __init__(self):
        self.processor: Gateway = Gateway()
        self.fallback: Gateway = Gateway()
        self.archive: Gateway = Gateway()
