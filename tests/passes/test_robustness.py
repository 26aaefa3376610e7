"""Variants and false alarms of the rules on errors, cleanup, outside calls, writes, races and resources."""

import pytest

from pytest_upkeep.audit.pass_registry import load_built_in_passes
from pytest_upkeep.records import Target
from pytest_upkeep.sources import load

PASSES = ("p06", "p13")
RULES = {rule.id: rule for one in load_built_in_passes() if one.id in PASSES for rule in one.rules}
IMPORTS = "import contextlib, json, os, requests, shutil, subprocess, sys, tempfile, yaml\n"
FAILS, NOTE, QUIET = "fails", "note", "quiet"


def outcome(rule_id, path, text):
    rule, source = RULES[rule_id], load.parse_source(Target(path), text.encode())
    assert not source.parse_error
    severities = {hit.severity or rule.severity for hit in rule.check(source)}
    return FAILS if severities - {"low"} else NOTE if severities else QUIET


# Each is the body of a function, with `;;` for a line break.
PYTHON = [
    ("p06/exit-status-ignored", FAILS, "return subprocess.run(['git', 'log'], capture_output=True).stdout"),
    ("p06/exit-status-ignored", QUIET, "done = subprocess.run(['git'], capture_output=True);;verify(done)"),
    ("p06/handler-never-runs", FAILS, "try:;;  requests.get(path);;except requests.HTTPError:;;  undo()"),
    ("p13/no-timeout", FAILS, "with requests.Session() as web:;;  web.post(path)"),
    ("p13/no-timeout", QUIET, "requests.get(path, **options)"),
    ("p13/no-timeout", QUIET, "web = requests.Session();;web.mount('', TimeoutAdapter());;web.get(path)"),
    ("p13/no-timeout", QUIET, "self.session.get(url);;self.session.get('user')"),
    ("p13/no-timeout", FAILS, "self.session.get(url);;self.session.post(url, timeout=5)"),
    ("p13/status-unchecked", QUIET, "return requests.get(path)"),
]
SHELL = [
    ("p06/status-test-unreachable", QUIET, "set -e;;set +e;;make;;if [ $? -ne 0 ]; then undo; fi"),
    ("p13/download-without-timeout", QUIET, "command -v curl;;curl --version;;timeout 30 curl $URL"),
    ("p13/download-without-timeout", QUIET, 'flags=(-s --max-time 5);;curl "${flags[@]}" "$URL"'),
    ("p13/download-without-timeout", FAILS, 'body=$(sudo -E curl -fsSL "$URL")'),
    ("p13/curl-accepts-errors", FAILS, 'curl -sL "$URL" | sudo bash'),
]


@pytest.mark.parametrize(("rule", "expected", "body"), PYTHON)
def test_python(rule, expected, body):
    text = IMPORTS + "def work(self, path):\n" + "".join(f"    {line}\n" for line in body.split(";;"))
    assert outcome(rule, "app.py", text) == expected


@pytest.mark.parametrize(("rule", "expected", "body"), SHELL)
def test_shell(rule, expected, body):
    assert outcome(rule, "run.sh", "#!/bin/bash\n" + body.replace(";;", "\n").replace("; ;", ";;") + "\n") == expected
