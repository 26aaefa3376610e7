import storage


class PrefixMixin:
    def get_address(self):
        return self.host


class PrefixedClient(PrefixMixin, storage.Client):
    pass


class Bucket:
    def __init__(self):
        self.name = ""

    def get_label(self):
        return self.label  #! unknown-attribute
