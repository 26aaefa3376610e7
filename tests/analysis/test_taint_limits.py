"""Taint summaries of very long functions and expressions finish quickly, with no recursion error."""

import time

import pytest

from pytest_upkeep.analysis.taint.summaries import summarize_taint
from pytest_upkeep.records import Target
from pytest_upkeep.sources.load import parse_source

BODIES = {
    "reassignments": "    value = value + 'x'\n" * 1000,
    "operands": "    value = " + "value + " * 200 + "value\n",
    "methods": "    value = value" + ".strip()" * 150 + "\n",
    "guards": "    if check(value): value = convert(value)\n" * 300,
}


@pytest.mark.parametrize("name", BODIES)
def test_long_function_is_summarised_quickly(name):
    text = f"def view(request):\n    value = request.GET['q']\n{BODIES[name]}    eval(request.GET['q'] + value)\n"
    source = parse_source(Target("views.py"), text.encode())
    start_time = time.process_time()
    [sink] = summarize_taint.extract(source).sinks
    assert time.process_time() - start_time < 3
    assert "request" in {origin.kind for origin in sink.origins}
