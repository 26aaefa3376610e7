class Job:
    def __int__(self, name):  #! misnamed-hook
        self.name = name

    def _repr_(self):  #! misnamed-hook
        return self.name

    def __nonzero__(self):  #! misnamed-hook:hardening
        return True


class Count:
    def __int__(self):
        return 1

    def __nonzero__(self):
        return True

    __bool__ = __nonzero__
