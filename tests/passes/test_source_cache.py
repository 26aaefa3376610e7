"""Per-file analysis results are cached on the source, and freed with it."""

import gc
import weakref

from support import NO_TIMEOUT

from pytest_upkeep.analysis.source_cache import cache_per_source
from pytest_upkeep.api import Python, Target
from pytest_upkeep.audit.pass_registry import load_built_in_passes


def parse_python(path):
    return Python(Target(path), NO_TIMEOUT + "\n\ndef read(path):\n    file = open(path)\n    file.read()\n", "python")


def test_interleaved_sources_are_each_analysed_once():
    analysed_paths = []

    @cache_per_source
    def record_path(source):
        analysed_paths.append(source.path)
        return [source.path]

    sources = [parse_python("a.py"), parse_python("b.py")]
    assert [record_path(source) for source in sources * 2] == [["a.py"], ["b.py"]] * 2
    assert analysed_paths == ["a.py", "b.py"]


def test_source_is_freed_without_the_cyclic_garbage_collector():
    rules = [rule for audit_pass in load_built_in_passes() for rule in audit_pass.rules if rule.on is Python]
    source = parse_python("app.py")
    source_reference = weakref.ref(source)
    gc.disable()
    try:
        hits = [hit for rule in rules for hit in rule.check(source)]
        del source
        assert hits
        assert source_reference() is None
    finally:
        gc.enable()
