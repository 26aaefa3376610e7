import json
import os
from urllib.parse import unquote_to_bytes

import pytest
from jsonschema.validators import validator_for
from support import NO_TIMEOUT, PROJECT_ROOT

from pytest_upkeep.report import sarif
from pytest_upkeep.report.overview import Overview

SCHEMA = PROJECT_ROOT / ".venv/share/sarif-schema.json"


def test_sarif_has_levels_suppressions_and_notifications(mixed_run):
    [run] = json.loads(sarif.render_sarif(Overview(mixed_run)))["runs"]
    results = {result["partialFingerprints"]["upkeep/v1"]: result for result in run["results"]}
    assert {
        name: (entry["level"], [suppression["kind"] for suppression in entry.get("suppressions", [])])
        for name, entry in results.items()
    } == {
        "high1": ("error", []),
        "medium1": ("warning", []),
        "model1": ("warning", []),
        "note1": ("note", []),
        "quoted1": ("note", []),
        "accepted1": ("warning", ["external"]),
        "dismissed1": ("warning", ["inSource"]),
    }
    assert all(
        run["tool"]["driver"]["rules"][entry["ruleIndex"]]["id"] == entry["ruleId"] for entry in results.values()
    )
    uri = results["high1"]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert (uri, unquote_to_bytes(uri)) == ("lib/caf%E9%20%5B1%5D.py", b"lib/caf\xe9 [1].py")
    assert "{{0}}" in results["high1"]["message"]["text"]
    [invocation] = run["invocations"]
    notifications = [(entry["level"], entry["message"]["text"]) for entry in invocation["toolExecutionNotifications"]]
    assert ("error", "2 items in a.sh and 1 other file: shellcheck exited 2") in notifications
    assert ("note", "Fixed p13/no-timeout [fixed1] at src/repaired.py:5: Added a timeout") in notifications
    assert not invocation["executionSuccessful"]


@pytest.mark.skipif(not SCHEMA.exists() and not os.environ.get("CI"), reason="run `make .venv/share/sarif-schema.json`")
def test_sarif_validates_against_schema(mixed_run, factory, repo):
    schema = json.loads(SCHEMA.read_bytes())
    validator = validator_for(schema)(schema)
    audit_verdicts = (
        repo.write({"caf\udce9.py": NO_TIMEOUT, "run.sh": "#!/bin/sh\ncd $1\nrm -r $2/*\n"}).record_audit().values()
    )
    repository_verdict = factory.create_verdict(factory.create_finding("p02/stale", ".", 0, why="", remedy=""))
    for run in (
        mixed_run,
        factory.create_run(*audit_verdicts),
        factory.create_run(repository_verdict),
        factory.create_run(),
    ):
        log = json.loads(sarif.render_sarif(Overview(run)))
        validator.validate(log)
    log["runs"][0]["results"].append({"message": {"text": "Not valid"}, "level": "high"})
    assert not validator.is_valid(log)
