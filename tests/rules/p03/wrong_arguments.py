import json
from collections import namedtuple

import pytest
from toolkit import define, inject

Point = namedtuple("Point", "x y", defaults=[0])


def send(text, retries=1):
    pass


@inject
def save(text, database):
    pass


@define
class Options:
    size: int


class Mailer:
    def __init__(self, host):
        self.host = host

    def connect(self, port):
        self.close(port)  #! wrong-arguments:hardening

    def close(self):
        self.connect()  #! wrong-arguments


class PooledMailer(Mailer):
    def close(self, port=0):
        pass


send()  #! wrong-arguments
send("hi", retry=2)  #! wrong-arguments
send("hi", 2, 3)  #! wrong-arguments
send("hi", text="hi")  #! wrong-arguments
Mailer()  #! wrong-arguments
json.dumps()  #! wrong-arguments
send()  # pyright: ignore[reportCallIssue]
send()  # ty: ignore[missing-argument]
send()  # noqa
send(  # type: ignore[call-arg]
    "hi",
    retry=2,
)
save("hi")
Options(size=1)
Point(1)
with pytest.raises(TypeError):
    send()


class Query:
    def create(cls):
        return cls()

    create = classmethod(create)


Query.create()


@pytest.mark.xfail(reason="There is no timeout yet")
def test_timeout():
    send("hi", timeout=2)
