"""Validates requests and responses against GitHub's OpenAPI description, if `.ci/run` has installed it."""

import json
from functools import cache
from pathlib import Path

lazy from jsonschema import Draft202012Validator

DESCRIPTION_PATH = Path(__file__).parent.parent / ".venv/share/github-openapi.json"


@cache
def load_description():
    return json.loads(DESCRIPTION_PATH.read_bytes())


def resolve_reference(node):
    while "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        node = load_description()["components"][kind][name]
    return node


def _to_json_schema(node, *, is_partial):
    """Convert `node` to a JSON schema that rejects undeclared fields. With `is_partial`, every field is optional."""
    node = resolve_reference(node)
    schema = {key: node[key] for key in ("type", "enum", "maxLength") if key in node}
    if "properties" in node:
        properties = node["properties"]
        schema["properties"] = {name: _to_json_schema(properties[name], is_partial=is_partial) for name in properties}
        schema["additionalProperties"] = not properties or bool(node.get("additionalProperties"))
        schema["required"] = [] if is_partial else node.get("required", [])
    if "items" in node:
        schema["items"] = _to_json_schema(node["items"], is_partial=is_partial)
    if choices := node.get("oneOf") or node.get("anyOf"):
        schema["anyOf"] = [_to_json_schema(choice, is_partial=is_partial) for choice in choices]
    return {"anyOf": [schema, {"type": "null"}]} if node.get("nullable") else schema


@cache
def _get_validator(template, method, status):
    """Return the validator for the response with `status`, or for the request if it is empty; None without a body."""
    operation = load_description()["paths"][template][method]
    message = operation["responses"].get(status, {}) if status else operation.get("requestBody", {})
    schema = resolve_reference(message).get("content", {}).get("application/json", {}).get("schema")
    if not schema:
        return None
    return Draft202012Validator(_to_json_schema(schema, is_partial=bool(status)))


def find_violations(template, request, response):
    """Return a message for each way in which `request` and `response` differ from the operation at `template`."""
    if not DESCRIPTION_PATH.exists():
        return []
    method = request.method.lower()
    operation = load_description()["paths"].get(template, {}).get(method)
    if not operation:
        return [f"GitHub has no {request.method} {template}"]
    violations = []
    parameters = map(resolve_reference, operation.get("parameters", []))
    schemas = {parameter["name"]: parameter["schema"] for parameter in parameters}
    for name, value in request.query.items():
        if name not in schemas or value not in schemas[name].get("enum", [value]):
            violations.append(f"no parameter {name}={value}")
    if response.status < 400 and str(response.status) not in operation["responses"]:
        violations.append(f"no status {response.status}")
    for status, body in (("", request.body), (str(response.status), response.body)):
        if validator := _get_validator(template, method, status):
            for error in validator.iter_errors(body):
                violations.append(f"{status or 'request'} {error.json_path}: {error.message}")
    return [f"{request.method} {template}: {violation}" for violation in violations]
