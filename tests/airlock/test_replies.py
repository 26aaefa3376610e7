"""The parsing of model replies, and the handling of malformed ones."""

import json

import pytest
from fakes.agents import read_transcripts
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CLEAN

from pytest_upkeep.airlock import replies

CLEAN_REPLY = '{"results": [{"pass": "p03", "outcome": "clean"}]}'


@pytest.mark.parametrize(
    "text", [CLEAN_REPLY, f"```json\n{CLEAN_REPLY}\n```\nI hope {{this}} helps.", f"Here: {CLEAN_REPLY}"]
)
def test_single_object_is_parsed_despite_surrounding_text(text):
    assert replies.parse_reply(text, replies.ReviewReply).results[0].outcome == "clean"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN_REPLY * 2,
        "All clean!",
        "",
        CLEAN_REPLY[:-2],
        '{"a":' * 100_000,
        CLEAN_REPLY.replace("clean", "fine"),
        CLEAN_REPLY + " " * 10**7,
    ],
    ids=["two", "none", "empty", "truncated", "deep", "wrong", "huge"],
)
def test_invalid_reply_is_malformed(text):
    with pytest.raises(replies.MalformedReplyError):
        replies.parse_reply(text, replies.ReviewReply)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(), st.text(st.characters(exclude_characters="{")))
def test_summary_round_trips_through_any_surrounding_prose(summary, prose):
    assert replies.parse_reply(prose + json.dumps({"summary": summary}) + prose, replies.EditReply).summary == summary


@pytest.mark.parametrize(
    "reply_type", [replies.ReviewReply, replies.VerifyReply, replies.EditReply, replies.JudgeReply]
)
def test_schemas_are_in_the_strict_dialect(reply_type):
    nodes = [replies.build_schema(reply_type)]
    assert nodes[0]["type"] == "object"
    for node in nodes:
        assert not {"$ref", "$schema", "default"} & node.keys()
        if node.get("type") == "object":
            assert node["additionalProperties"] is False and node["required"] == list(node["properties"])
        nodes += [*node.get("properties", {}).values(), *node.get("anyOf", []), *filter(None, [node.get("items")])]


def test_malformed_reply_is_retried_once(repo, run_review):
    repo.commit({"a.py": CLEAN})
    failed = run_review("def review(): return 'All clean!'")
    assert (failed.outcomes, failed.call_count) == (["error"], 2) and "no JSON object" in failed.reasons
    recovered = run_review(
        "def review(): return results() if 'An earlier attempt failed' in prompt else '{\"results\": ['"
    )
    assert (recovered.outcomes, recovered.call_count) == (["passed"], 2)


def test_pass_without_a_result_is_an_error_and_is_the_only_one_repeated(repo, run_review):
    repo.commit({"a.py": CLEAN})
    agent = f"def review(): return results() if len(passes) == 1 else {CLEAN_REPLY}"
    assert run_review(agent, ("p01", "p03")).outcomes == ["error", "passed"]
    assert run_review(agent, ("p01", "p03")).outcomes == ["passed", "passed"]
    assert "\np01 (" in read_transcripts(repo)[-1] and "\np03 (" not in read_transcripts(repo)[-1]


def test_valid_reply_with_nonzero_exit_status_is_an_error(repo, run_review):
    repo.commit({"a.py": CLEAN})
    run = run_review("def review(): print(json.dumps(results())); sys.exit(3)")
    assert run.outcomes == ["error"] and "exit status 3" in run.reasons
