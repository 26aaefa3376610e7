"""A cached review is invalidated by a change to a dependency of the file, and by no other change."""

import pytest
from fakes.agents import read_transcripts
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_upkeep.airlock.review.dependencies import DependencyGraph
from pytest_upkeep.airlock.review.graph_digest import GraphDigest
from pytest_upkeep.audit.targets import discover_targets
from pytest_upkeep.host.git import Git
from pytest_upkeep.host.ledger.store import Ledger

RATE = "def get_rate():\n    return 5\n"
CALLER = "from rates import get_rate\n\nprint(100 / get_rate())\n"
FINDING = 'def review(): return results(finding("100 /"))'

# The first file is the reviewed one. Each `5` in the other files is then changed.
DEPENDENCIES = {
    "function": {"app.py": CALLER, "rates.py": RATE},
    "module attribute": {"app.py": "import rates as r\nr.get_rate()", "rates.py": RATE},
    "constant": {"app.py": "from rates import RATE", "rates.py": "RATE = 5"},
    "mutated constant": {"app.py": "from rates import ALL", "rates.py": "ALL = []\nALL.append(5)"},
    "global": {"app.py": "from rates import X", "rates.py": "X = 1\ndef set_x():\n global X\n X = 5"},
    "base class": {"app.py": "from b import B", "b.py": "import c\nclass B(c.C): ...", "c.py": "class C: x = 5"},
    "private helper": {"app.py": CALLER, "rates.py": "def _f(): return 5\ndef get_rate(): return _f()"},
    "re-export": {"app.py": CALLER, "rates/__init__.py": "from .core import get_rate", "rates/core.py": RATE},
    "star re-export": {"app.py": CALLER, "rates/__init__.py": "from .core import *", "rates/core.py": RATE},
    "cycle": {"app.py": CALLER, "rates.py": "import app\ndef get_rate(): return app.x + get_rate() + 5"},
    "relative": {"shop/web/app.py": "from .. import rates\nrates.get_rate()", "shop/rates.py": RATE},
    "src layout": {"tests/test_a.py": "import shop.rates\nshop.rates.get_rate()", "src/shop/rates.py": RATE},
    "sibling script": {"tools/app.py": CALLER, "tools/rates.py": RATE},
    "fallback import": {"app.py": "try: from a import f\nexcept ImportError: from b import f", "a.py": "f = 5"},
    "syntax error": {"app.py": CALLER, "rates.py": "def get_rate(: 5"},
    "data file": {"app.py": "open('rates.json')", "config/rates.json": "[5]"},
    "shell": {"bin/run.sh": '. "$(dirname "$0")/../lib/a.sh"', "lib/a.sh": "source $DIR/b", "lib/b": "X=5"},
    "typescript": {"a.ts": "import {x} from './lib'", "lib/index.ts": "export * from './x.js'", "lib/x.ts": "5"},
    "c": {"main.c": '#include "rate.h"', "rate.h": "int rate();", "rate.c": "int rate() { return 5; }"},
    "go": {"main.go": 'import (\n"example.com/shop/rates"\n)', "rates/a.go": "package rates", "rates/b.go": "5"},
    "rust": {"src/main.rs": "use crate::rates::get_rate;", "src/rates/mod.rs": "5"},
    "java": {"shop/App.java": "class App { Rates rates; }", "shop/Rates.java": "5"},
    "ruby": {"app.rb": "require_relative 'rates'", "rates.rb": "5"},
    "document": {"README.md": "See `rates.py`.", "rates.py": RATE},
}


@pytest.fixture
def get_digest(repo):
    ledger = Ledger()

    def compute_digest(path):
        targets = discover_targets(Git(repo.root), 10**6)
        return DependencyGraph(repo.root, targets, lambda path: False, ledger).get_digest(path)

    yield compute_digest
    ledger.close()


@pytest.mark.parametrize("files", DEPENDENCIES.values(), ids=DEPENDENCIES)
def test_digest_changes_when_a_dependency_is_created_or_edited(repo, get_digest, files):
    path, *others = files
    repo.write({path: files[path]})
    without_dependencies = get_digest(path)
    repo.write(files)
    original = get_digest(path)
    repo.write({"unrelated.py": RATE})
    assert get_digest(path) == original
    repo.write({other: files[other].replace("5", "0") for other in others})
    assert len({without_dependencies, original, get_digest(path)}) == 3


@pytest.mark.parametrize("addition", ["# A comment.", "def unused(): ...", "X = 1", "if __name__ == '__main__': f()"])
def test_digest_ignores_unused_parts_of_a_dependency(repo, get_digest, addition):
    repo.write({"app.py": "import rates\nrates.get_rate()", "rates.py": RATE})
    original = get_digest("app.py")
    repo.write({"rates.py": RATE + addition})
    assert get_digest("app.py") == original


def test_review_is_repeated_after_a_called_function_changes(repo, run_review):
    repo.commit({"app.py": CALLER, "rates.py": RATE})
    assert run_review("", include=["app.py"]).call_count == 1
    repo.commit({"rates.py": RATE.replace("5", "0")})
    assert [run_review("", include=["app.py"]).call_count for _ in range(2)] == [1, 0]


def test_unverified_reply_is_discarded_after_a_called_function_changes(repo, run_review):
    repo.commit({"app.py": CALLER, "rates.py": RATE})
    assert run_review(FINDING, include=["app.py"], max_tokens=10).outcomes == ["skipped"]
    repo.commit({"rates.py": RATE.replace("5", "0")})
    run_review(FINDING, include=["app.py"])
    assert len(read_transcripts(repo, "review")) == 2


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(0, 5), max_size=3), min_size=6, max_size=6), st.permutations(range(6)))
def test_graph_digest_covers_exactly_the_reachable_nodes_in_any_query_order(edges, order):
    original = GraphDigest(str, edges.__getitem__)
    changed = GraphDigest(lambda node: str(node or "changed"), edges.__getitem__)
    for node in order:
        changed.get_digest(node)
    for start in range(6):
        reachable = {start}
        for _ in edges:
            reachable |= {successor for node in reachable for successor in edges[node]}
        assert (original.get_digest(start) != changed.get_digest(start)) == (0 in reachable)
