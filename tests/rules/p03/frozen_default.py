import time
from datetime import datetime


def stamp(when=datetime.now()):  #! frozen-default
    return when


def measure(clock=lambda: time.time()):
    return clock()
