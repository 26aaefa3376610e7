"""Rule ids are hashed into finding ids and appear in baselines and suppression comments, so they must be stable."""

import ast

from support import PROJECT_ROOT

from pytest_upkeep.api import Pass, Python


def find_rule_calls():
    """Yield the path and the node of each `PASS.rule(...)` call in the built-in passes."""
    for path in sorted((PROJECT_ROOT / "passes").rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "rule":
                yield path, node


def test_every_built_in_rule_passes_an_explicit_name():
    rule_calls = list(find_rule_calls())
    unnamed_locations = [
        f"{path}:{call.lineno}" for path, call in rule_calls if "name" not in {keyword.arg for keyword in call.keywords}
    ]
    assert rule_calls
    assert unnamed_locations == []


def test_rule_id_defaults_to_the_function_name():
    custom_pass = Pass("p31", "custom")

    def local_time(source):
        return ()

    custom_pass.rule(Python)(local_time)
    custom_pass.rule(Python, name="naive-clock")(local_time)
    assert [rule.id for rule in custom_pass.rules] == ["p31/local-time", "p31/naive-clock"]
