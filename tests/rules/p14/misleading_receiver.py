class Job:
    @staticmethod
    def load(self):  #! misleading-receiver
        return self

    @classmethod
    def create(cls):
        return cls()
