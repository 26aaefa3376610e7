"""Name resolution and reaching definitions."""

import ast

import pytest

from pytest_upkeep.analysis.python.dataflow import resolve_values
from pytest_upkeep.records import Target
from pytest_upkeep.sources.python import Python


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("x = 1\nx = 2\nuse(x)\nx = 3", ["2"]),
        ("x = 1\nif c:\n    x = 2\nuse(x)", ["1", "2"]),
        ("x = 1\nx = use(x)", ["1"]),
        ("x = 1\nwhile c:\n    use(x)\n    x = 2", ["1", "2"]),
        ("while c:\n    x = 1\n    use(x)\n    x = 2", ["1"]),
        ("x = 1\ntry:\n    x = 2\nexcept E:\n    use(x)", ["1", "2"]),
        ("x = 1\ny = x if c else 2\nuse(y or 3)", ["1", "2", "3"]),
        ("x = 1\nx += 2\nuse(x)", ["1", "x"]),
        ("x = 1\ndef f(x):\n    use(x)", ["x"]),
        ("def f(x):\n    x = 2\n    use(x)", ["2"]),
        ("x = 1\ndef f():\n    use(x)\nx = 2", ["1", "2"]),
        ("x = 1\ndef f():\n    global x\n    x = 2\nuse(x)", ["1", "2"]),
        ("x = 1\ndef f():\n    x = 2\nuse(x)", ["1"]),
        ("x = 1\nclass C:\n    x = 2\n    def f(self):\n        use(x)", ["1"]),
        ("x = 1\n[use(x) for x in y]", ["x"]),
        ("x = 1\n[x for x in use(x)]", ["1"]),
        ("def f():\n    x = 1\n    def g():\n        nonlocal x\n        x = 2\n    use(x)", ["1", "2"]),
        ("class C:\n    def f(self):\n        use(self.x)\n    def g(self):\n        self.x = 1", ["1"]),
        ("with open(p) as x:\n    use(x)", ["open(p)"]),
        ("x = y\ny = x\nwhile c:\n    x = x\nuse(z)", ["z"]),
    ],
)
def test_resolve_values(code, expected):
    source = Python(Target("app.py"), code, "python")
    (call,) = source.calls("use")
    assert [ast.unparse(value) for value in resolve_values(source, call.args[0])] == expected
