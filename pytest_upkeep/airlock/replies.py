"""The types of a model's replies, their JSON schemas, and their parser."""

import json
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from ..errors import UpkeepError
from ..records import Severity

MAX_REPLY_LENGTH = 2_000_000


class MalformedReplyError(UpkeepError):
    """The reply is not exactly one JSON object that matches the schema."""


class ClaimedFinding(Struct, frozen=True):
    line: int
    quote: str
    severity: Severity
    message: str
    remediation: str | None = field(name="remedy", default=None)
    test: str | None = None
    error: str | None = None


class PassResult(Struct, frozen=True):
    pass_id: str = field(name="pass")
    outcome: Literal["clean", "findings", "not_applicable"]
    findings: list[ClaimedFinding] = []


class ReviewReply(Struct, frozen=True):
    results: list[PassResult]


class VerificationResult(Struct, frozen=True):
    claim_index: int = field(name="finding")
    verdict: Literal["confirmed", "rejected"]
    reason: str = ""


class VerifyReply(Struct, frozen=True):
    results: list[VerificationResult]


class Replacement(Struct, frozen=True):
    """An edit by a backend that has no tools. An empty `old` creates the file."""

    path: str
    old: str
    new: str


class EditReply(Struct, frozen=True):
    summary: str
    replacements: list[Replacement] = []


class JudgeReply(Struct, frozen=True):
    verdict: Literal["done", "continue", "blocked"]
    reason: str = ""


def build_schema(reply_type: type) -> dict[str, Any]:
    """Return the JSON schema in the services' strict dialect: no references, and exactly the listed properties."""
    schema = msgspec.json.schema(reply_type)

    def make_strict(node: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in node:
            return make_strict(schema["$defs"][node["$ref"].rpartition("/")[2]])
        result = {key: value for key, value in node.items() if key in ("type", "enum")}
        if "enum" in node:
            result["type"] = "string"
        if "anyOf" in node:
            result["anyOf"] = [make_strict(option) for option in node["anyOf"]]
        if "items" in node:
            result["items"] = make_strict(node["items"])
        if "properties" in node:
            result["properties"] = {name: make_strict(value) for name, value in node["properties"].items()}
            result |= {"required": list(node["properties"]), "additionalProperties": False}
        return result

    return make_strict(schema)


def extract_json_object(text: str) -> dict[str, Any]:
    """Return the only JSON object in `text`, which may be in a code fence or surrounded by prose."""
    if len(text) > MAX_REPLY_LENGTH:
        raise MalformedReplyError(f"the reply is longer than {MAX_REPLY_LENGTH:,} characters")
    objects: list[object] = []
    start = text.find("{")
    while start >= 0 and len(objects) < 2:
        end = start + 1
        if text[end : end + 200].lstrip().startswith('"'):  # other braces are prose
            try:
                value, end = json.JSONDecoder().raw_decode(text, start)
            except ValueError, RecursionError:
                raise MalformedReplyError("the reply's JSON is invalid or truncated") from None
            objects.append(value)
        start = text.find("{", end)
    if len(objects) != 1:
        quantity = "more than one" if objects else "no"
        raise MalformedReplyError(f"the reply contains {quantity} JSON object: {text.strip()[:200]!r}")
    # The round trip replaces lone surrogates, which reports and the ledger cannot encode.
    sanitized: dict[str, Any] = json.loads(json.dumps(objects[0], ensure_ascii=False).encode(errors="replace"))
    return sanitized


def parse_reply[T](text: str, reply_type: type[T]) -> T:
    try:
        return msgspec.convert(extract_json_object(text), reply_type)
    except msgspec.ValidationError as error:
        raise MalformedReplyError(f"the reply does not match the schema: {error}") from None
