import threading


class Counter:
    def __init__(self):
        self.guard = threading.RLock()
        self.count = 0

    def increment(self):
        with self.guard:
            self.count += 1

    def decrement(self):
        self.count -= 1  #! changed-without-lock
