"""The backend for OpenAI-compatible chat completions endpoints. The model has no tools, so it needs no sandbox."""

import json
import re
import threading
from concurrent.futures import Future, wait
from typing import Any

from ...host import http, secret_detection
from ...host.processes import POLL_INTERVAL
from ..sandbox.credential_proxy import Upstream
from . import credentials, truncation
from .base import (
    BackendError,
    Call,
    Choice,
    ServiceResponse,
    build_timeout_error,
    classify_failure,
    get_nested_value,
    parse_json_object,
)

_CONTEXT_SIZE_HINT = (
    "Give the model a larger context (OLLAMA_CONTEXT_LENGTH, or llama.cpp's -c), or lower packet-bytes."
)


class OpenAIBackend:
    name = "openai"
    has_tools = False

    def __init__(self, choice: Choice) -> None:
        self._choice = choice
        self._supports_schema = True
        self._verified_sizes: dict[str, int] = {}  # by model: the largest prompt that a probe showed to fit

    def identity(self) -> str:
        return self._choice.endpoint

    def check(self, *, probe: bool) -> str:
        settings = self._choice.settings
        has_role_models = all(role in settings.roles and settings.roles[role].model for role in ("review", "verify"))
        if settings.backend == self.name and not (settings.model or has_role_models):
            raise BackendError("The openai backend has no default model. Name one with --upkeep-model.")
        if settings.fallback == self.name and not settings.fallback_model:
            raise BackendError("The openai backend has no default model. Name the fallback's in UPKEEP_FALLBACK_MODEL.")
        return secret_detection.mask_secrets(credentials.resolve_openai_upstream(self._choice, ()).url)

    def ask(self, call: Call) -> str:
        upstream = credentials.resolve_openai_upstream(self._choice, ())
        response = self._post_completion(upstream, call)
        if response.status in (400, 422) and self._supports_schema and "response_format" in response.body:
            self._supports_schema = False  # the prompt also describes the reply format
            response = self._post_completion(upstream, call)
        call.transcript = response.body
        if response.status == 400 and re.search("context[ _](size|length|window)", response.body):
            message = str(classify_failure(self.name, "", response)).rstrip(".")
            raise BackendError(f"{message}. {_CONTEXT_SIZE_HINT}")
        if not 200 <= response.status < 300:
            raise classify_failure(self.name, "", response)
        body = parse_json_object(response.body)
        usage = body.get("usage")
        prompt_tokens = truncation.get_prompt_tokens(usage)
        completion_tokens = get_nested_value(usage, "completion_tokens")
        if prompt_tokens and isinstance(completion_tokens, int):
            call.tokens = (prompt_tokens, completion_tokens)
        if self._is_truncated(upstream, call, usage):
            raise BackendError(
                f"The server truncated the {call.role} prompt: it read only {prompt_tokens:,} tokens. "
                f"{_CONTEXT_SIZE_HINT}"
            )
        choice = get_nested_value(body, "choices", 0)
        if refusal := get_nested_value(choice, "message", "refusal") or get_nested_value(body, "error", "message"):
            raise BackendError(f"The model refused: {refusal}")
        finish_reason = get_nested_value(choice, "finish_reason")
        if finish_reason in ("length", "content_filter"):
            raise BackendError(f"The reply was truncated ({finish_reason}). {_CONTEXT_SIZE_HINT}")
        # A server with no reasoning parser prepends the model's reasoning, which may contain drafts of the reply.
        return re.sub(r"(?s)\A\s*<think>.*?</think>", "", str(get_nested_value(choice, "message", "content") or ""))

    def _is_truncated(self, upstream: Upstream, call: Call, usage: Any) -> bool:
        if truncation.is_certainly_truncated(call.prompt, usage):
            return True
        token_count = truncation.get_prompt_tokens(usage)
        prompt_size = truncation.estimate_min_tokens(call.prompt)
        is_verified = prompt_size <= self._verified_sizes.get(call.model, 0)
        if is_verified or not truncation.is_possibly_truncated(call.prompt, token_count):
            return False
        response = self._post_completion(upstream, call, is_probe=True)
        # A server that rejects the longer prompt as invalid does not truncate.
        if not 200 <= response.status < 300 and response.status not in (400, 413, 422):
            raise classify_failure(self.name, "", response)
        padded_token_count = truncation.get_prompt_tokens(parse_json_object(response.body).get("usage"))
        if call.tokens:
            call.tokens = (call.tokens[0] + padded_token_count, call.tokens[1])
        if truncation.is_padding_ignored(token_count, padded_token_count):
            return True
        self._verified_sizes[call.model] = prompt_size
        return False

    def _post_completion(self, upstream: Upstream, call: Call, *, is_probe: bool = False) -> ServiceResponse:
        prompt = call.prompt + truncation.PADDING if is_probe else call.prompt
        request: dict[str, object] = {"model": call.model, "messages": [{"role": "user", "content": prompt}]}
        if is_probe:
            request["max_tokens"] = 1
        if self._supports_schema:
            json_schema = {"name": call.role, "strict": True, "schema": call.schema}
            request["response_format"] = {"type": "json_schema", "json_schema": json_schema}
        if call.effort:
            request["reasoning_effort"] = call.effort
        future: Future[ServiceResponse] = Future()

        def post_request() -> None:
            headers = upstream.headers | {"content-type": "application/json"}
            try:
                url = f"{upstream.url.rstrip('/')}/chat/completions"
                body = json.dumps(request).encode()
                response = http.send_request("POST", url, headers, body, timeout=call.process_limits.timeout + 1)
                text = response.text if response.is_success else upstream.redact_credential(response.text)
                future.set_result(ServiceResponse(response.status, response.headers, text))
            except Exception as error:  # reported to the waiting thread as a connection failure
                message = upstream.redact_credential(str(error) or type(error).__name__)
                future.set_result(ServiceResponse(0, {}, message))

        # With a thread, the timeout covers the whole call, and the call can be cancelled.
        threading.Thread(target=post_request, daemon=True).start()
        while not wait([future], POLL_INTERVAL).done:
            if call.process_limits.check_timeouts() == "timeout":
                raise build_timeout_error(self.name, call)
        return future.result()
