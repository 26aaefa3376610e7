"""Rules and facts accept any text, and report only lines that exist."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rule_cases import PASSES, RULES

from pytest_upkeep.audit.pass_registry import PassRegistry
from pytest_upkeep.errors import NotCheckedError
from pytest_upkeep.records import Target
from pytest_upkeep.settings import Settings
from pytest_upkeep.sources.load import parse_source

FACTS = PassRegistry(PASSES.values(), Settings()).facts.values()
MARKUP_TOKENS = [
    "\n",
    "\n\n",
    "  ",
    "# ",
    *["`", "``", "```", "[", "]", "(", ")", "a_b", "::", "===", "<!--", "-->", "é"],
    ".. ",
]
SHELL_TOKENS = (
    'if|then|else|elif|fi|case $1 in|*)|;;|esac|f()|{|}|(|)|!|&&|&|;|\n|\n|exit|exit 0|return|$?|$(|"|trap'
    '|echo "Error: x"|[ -n "$a" ]|>/dev/null 2>&1|shift 2|usage|set -e|while|do|done|./a.sh "$@"|a=|#!/bin/sh\n'
)


def parse_text(path, text):
    return parse_source(Target(path), text.encode())


def run_rules_and_facts(source):
    for rule in RULES.values():
        if isinstance(source, rule.on):
            assert all(0 < hit.line <= len(source.lines) for hit in rule.check(source)), rule.id
    for fact in FACTS:
        if isinstance(source, fact.on):
            fact.extract(source)


def test_deeply_nested_yaml_is_not_checked():
    with pytest.raises(NotCheckedError):
        list(RULES["p23/invalid-document"].check(parse_text("a.yml", "[" * 500_000)))


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from([*SHELL_TOKENS.split("|"), "|", "||"]), max_size=25).map(" ".join))
def test_malformed_shell_gives_hits_within_the_file(text):
    run_rules_and_facts(parse_text("a.sh", text))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(MARKUP_TOKENS), max_size=40).map("".join))
def test_malformed_markup_keeps_its_offsets(text):
    for path in ("a.md", "a.rst"):
        source = parse_text(path, text)
        run_rules_and_facts(source)
        assert list(map(len, source.plain_lines)) == list(map(len, source.lines))
    for path in ("setup.cfg", "pyproject.toml", "requirements.txt"):
        run_rules_and_facts(parse_text(path, text))


@pytest.mark.parametrize("path", ["a.md", "a.rst"])
def test_long_runs_of_markup_take_no_quadratic_time(path):
    started = time.process_time()
    for token in ("`a", "[a](", "a_", "a.py ", " ", ".. _", "A_", "a::\n", "<h1>"):
        run_rules_and_facts(parse_text(path, token * 10_000))
    assert time.process_time() - started < 10


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.md", "# One\n## Two\n```\n# not one\n```\nThree\n===\n"),
        ("a.rst", "One\n===\nTwo\n---\n\n\nThree\n=====\n"),
    ],
)
def test_section_ends_at_the_next_heading_of_its_level(path, text):
    first, second, third = parse_text(path, text).outline
    assert (first.name, second.name, third.name) == ("One", "Two", "Three")
    assert first.first_line < second.first_line <= second.last_line == first.last_line == third.first_line - 1
