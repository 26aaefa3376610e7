import logging


class Client:
    def __init__(self):
        self.logger = logging.getLogger("client")
        self.logger.addHandler(logging.StreamHandler())  #! handler-added-again


def configure_logging():
    logging.getLogger().addHandler(logging.StreamHandler())
