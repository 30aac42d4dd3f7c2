"""/openapi.json describes every RPC, and what the server really takes and answers."""

import json

import pytest
from google.protobuf.json_format import MessageToDict
from jsonschema import Draft202012Validator

from tests.operations.tenant import Tenant
from tests.support.api import METHODS
from tests.support.http import http_client, path_of


def closed(value):
    """With no other fields allowed, so that a field that the document lacks is noticed."""
    if isinstance(value, list):
        return [closed(item) for item in value]
    if not isinstance(value, dict):
        return value
    strict = {"additionalProperties": False} if value.get("type") == "object" else {}
    return strict | {key: closed(item) for key, item in value.items()}


@pytest.fixture(scope="module")
def document(server):
    with http_client(server.http_url) as client:
        return client.get("/openapi.json").json()


def test_everything_has_its_comment_as_a_description(document):
    assert set(document["paths"]) == {*map(path_of, METHODS), "/healthz", "/readyz"}
    schemas = dict(document["components"]["schemas"])
    del schemas["Error"]
    for name, schema in schemas.items():
        fields = schema.get("properties", {})
        missing = [field for field in fields if not fields[field]["description"]]
        assert schema["description"] and not missing, f"{name} {missing}: run `make generate`"
    assert schemas["Memory"]["properties"]["importance"]["description"] == "1 to 10. 0 means 5."
    assert "`MEMORY_KIND_PROCEDURE`: How to do something." in schemas["MemoryKind"]["description"]
    about = document["paths"][path_of("CountActive")]["post"]["description"]
    assert about.startswith("Counts the active") and "read role" in about


def test_real_requests_and_replies_fit_their_schemas(document, web, api, org):
    components, tenant = closed(document["components"]), Tenant.fill(api, org)

    def check(value, described):
        [(media_type, content)] = described["content"].items()
        Draft202012Validator(closed(content["schema"]) | {"components": components}).validate(value)
        return media_type

    statuses = set()
    # Reads first, while there is most to read.
    for name in sorted(METHODS, key=lambda name: name.startswith(("Forget", "Clear", "Erase"))):
        operation = document["paths"][path_of(name)]["post"]
        request = MessageToDict(tenant.request(name), preserving_proto_field_name=True)
        response = web.post(name, request, content_type=check(request, operation["requestBody"]))
        statuses.add(response.status_code)
        described = operation["responses"].get(str(response.status_code))
        for line in response.content.splitlines():
            media_type = check(json.loads(line), described or components["responses"]["Error"])
            assert response.headers["content-type"] == media_type
    assert {200, 400} <= statuses
