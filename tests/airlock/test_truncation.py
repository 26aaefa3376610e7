"""A prompt that the server truncates is an error, whatever the tokenizer."""

import json

import pytest
from fakes.agents import FakeModelServer

from pytest_upkeep.airlock.backends.base import BackendError
from pytest_upkeep.airlock.client import ModelRequest
from pytest_upkeep.airlock.replies import ReviewReply

PROMPT = "".join(f"{index}| total = sum(prices[{index}:])\n" for index in range(500))  # about 16,000 characters


@pytest.fixture
def ask_server(ask_model, set_env):
    """Return a function that asks a server with the given usage accounting, and returns the request count."""

    def send_prompt(get_usage, role="review"):
        def build_response(request):
            prompt = json.loads(request["text"])["messages"][0]["content"]
            choice = {"message": {"content": '{"results": []}'}, "finish_reason": "stop"}
            return {"status": 200, "body": {"choices": [choice], "usage": get_usage(len(prompt))}}

        with FakeModelServer(build_response) as model:
            set_env(model.build_env("openai"))
            ask_model(request=ModelRequest(role, PROMPT, ReviewReply))
        return len(model.requests)

    return send_prompt


@pytest.mark.parametrize(
    ("role", "limit"), [("review", 4096), ("verify", 4098), ("judge", 3000), ("edit", 6144), ("plan", 500)]
)
def test_truncated_prompt_is_an_error(ask_server, role, limit):
    with pytest.raises(BackendError, match=f"truncated the {role} prompt.*{limit:,} tokens.*OLLAMA_CONTEXT_LENGTH"):
        ask_server(lambda size: {"prompt_tokens": min(size // 2, limit)}, role)


@pytest.mark.parametrize("characters_per_token", [1.5, 3, 4, 5])
def test_complete_prompt_is_accepted_at_any_token_ratio(ask_server, characters_per_token):
    assert ask_server(lambda size: {"prompt_tokens": int(size / characters_per_token)}) <= 2


@pytest.mark.parametrize(
    "get_usage",
    [
        lambda size: None,
        lambda size: {"prompt_tokens": 0, "completion_tokens": 0},
        lambda size: {"prompt_tokens": size // 2, "prompt_tokens_details": {"cached_tokens": size // 3}},
        lambda size: {"prompt_tokens": 12, "prompt_tokens_details": {"cached_tokens": size // 2}},
        lambda size: {"prompt_tokens": 12, "cache_read_input_tokens": size // 2},
    ],
)
def test_cached_or_missing_usage_needs_no_probe(ask_server, get_usage):
    assert ask_server(get_usage) == 1
