"""The models against GitHub's OpenAPI description. The `github_server` fixture validates each request and response."""

import os

import openapi
import pytest
from fakes.github import ROUTES, FakeResponse, RecordedRequest
from msgspec import inspect

from pytest_upkeep.host.github import models

pytestmark = pytest.mark.skipif(
    not openapi.DESCRIPTION_PATH.exists() and not os.environ.get("CI"),
    reason="run `make .venv/share/github-openapi.json`",
)

SCHEMA_NAME_BY_MODEL = {
    models.GitHubRepository: "full-repository",
    models.Issue: "issue",
    models.GitHubComment: "pull-request-review-comment",
    models.GitHubPost: "issue-comment",
    models.PullRequest: "pull-request-simple",
    models.IssueEvent: "labeled-issue-event",
    models.CollaboratorPermission: "repository-collaborator-permission",
    models.CheckRun: "check-run",
    models.CommitStatus: "simple-commit-status",
    models.Webhook: "hook",
}
TYPE_BY_SCHEMA_TYPE = {
    "string": inspect.StrType,
    "integer": inspect.IntType,
    "boolean": inspect.BoolType,
    "array": inspect.ListType,
}


def find_mismatches(type_info, schema, field_path):
    """Yield each difference between the msgspec `type_info` and the OpenAPI `schema`."""
    schema = openapi.resolve_reference(schema)
    union_members = getattr(type_info, "types", (type_info,))
    member_types = set(map(type, union_members))
    if schema.get("nullable") and inspect.NoneType not in member_types:
        yield f"{field_path} may be null"
    if schema.get("type") in TYPE_BY_SCHEMA_TYPE and TYPE_BY_SCHEMA_TYPE[schema["type"]] not in member_types:
        yield f"{field_path} is {schema['type']}"
    for field in (field for member in union_members for field in getattr(member, "fields", ())):
        if field_schema := schema.get("properties", {}).get(field.name):
            yield from find_mismatches(field.type, field_schema, f"{field_path}.{field.name}")
        else:
            yield f"{field_path} has no {field.name}"


@pytest.mark.parametrize(("model", "name"), SCHEMA_NAME_BY_MODEL.items())
def test_model_fields_match_the_openapi_schema(model, name):
    schema = openapi.load_description()["components"]["schemas"][name]
    assert not list(find_mismatches(inspect.type_info(model), schema, name))


def test_each_fake_route_exists_in_the_openapi_description():
    paths = openapi.load_description()["paths"]
    assert not [template for method, template, _, _ in ROUTES if method.lower() not in paths.get(template, ())]


def test_invalid_request_and_response_are_detected():
    request = RecordedRequest("POST", "", {"colour": "red"}, {}, {"body": 1})
    violations = " ".join(
        openapi.find_violations("/repos/{owner}/{repo}/issues", request, FakeResponse(201, {"numero": 1}))
    )
    assert all(expected in violations for expected in ("colour", "'title' is a required", "$.body", "numero"))
