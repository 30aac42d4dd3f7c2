"""Requests and replies as JSON, and that no malformed request is misread."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.api import refused
from tests.support.http import path_of, replies_in
from tests.support.servers import clean_environment

README = Path(__file__).parents[2] / "README.md"


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_readmes_curl_runs_as_pasted(server, org):
    [script] = re.findall(r"```sh\n(curl .*?)```", README.read_text(), re.DOTALL)
    script = script.replace("http://127.0.0.1:8051", server.http_url).replace("u1", org)
    output = subprocess.check_output(
        ["sh", "-ec", script], env=clean_environment(no_proxy="127.0.0.1"), text=True
    )
    remembered, recalled = map(json.loads, output.splitlines())
    assert [hit["memory"]["id"] for hit in recalled["hits"]] == [remembered["memory"]["id"]]


def test_a_reply_has_the_protos_names_and_can_be_passed_back(web, scope):
    memory = {"id": "m1", "content": "Bor i Tromsø\u2028\n", "memoryType": "MEMORY_TYPE_USER"}
    [reply] = replies_in(web.post("Remember", {"scope": scope, "memory": memory}))
    stored = reply["memory"]
    assert (stored["content"], stored["tags"], stored["revision"]) == (memory["content"], [], "1")
    changed = stored | {"memory_type": "MEMORY_TYPE_ENTITY", "importance": 9}
    request = {"scope": scope, "memory": changed, "update_mask": "memory_type,payloadJson"}
    [reply] = replies_in(web.post("UpdateMemory", request | {"expected_revision": 1}))
    assert reply["memory"]["memory_type"] == "MEMORY_TYPE_ENTITY"
    assert reply["memory"]["importance"] == 5


def test_an_error_has_a_status_and_a_readable_reason(web, scope):
    response = web.post("GetMemory", {"scope": scope, "id": "m9"})
    error = response.json()
    assert (response.status_code, error["code"]) == (404, "not_found")
    assert error["details"][0]["debug"]["reason"] == "ERROR_REASON_MEMORY_NOT_FOUND"
    assert error["details"][0]["debug"]["metadata"]["field"] == "id"


def test_a_request_id_holds_across_transports(web, api, scope):
    request = {"scope": scope, "memory": {"id": "m1", "content": "Once"}, "request_id": "r1"}
    assert web.Remember(**request).memory.revision == api.Remember(**request).memory.revision == 1


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ('"contnt": "a"', "memory has no field 'contnt'; its fields are: id, content,"),
        ('"parts": [{"txt": "a"}]', "memory.parts[0] has no field 'txt'"),
        ('"content": "b"', "has the key 'content' twice"),
        ('"payload_json": "1", "payloadJson": "2"', "memory.payload_json is given twice"),
        ('"parts": [""]', "memory.parts[0] must be a JSON object"),
        ('"tags": "food"', "memory.tags must be a list"),
        ('"kind": "fact"', "memory.kind must be one of MEMORY_KIND_UNSPECIFIED, MEMORY_KIND_FACT"),
        ('"kind": 2.5', "memory.kind must be one of"),
        ('"importance": 2.5', "importance"),
        ('"embedding": [true]', "memory.embedding[0] must not be true or false"),
        ('"pinned": "false"', "pinned"),
        ('"occurred_at": "2026-01-01"', "memory.occurred_at must be a time with a zone"),
        ('"occurred_at": "2026-01-01T10:00:00+25:99"', "memory.occurred_at must be a time"),
        ('"occurred_at": 5', "occurred_at"),
        ('"ttl": 60', 'memory.ttl must be seconds as text, such as "3600s"'),
        ('"metadata": {"id": [9007199254740993]}', "beyond 2**53"),
        ('"metadata": {"n": NaN}', "metadata"),
        ('"metadata": {"\\ud800": 1}', "the request is not valid"),
        ('"id": "\\ud800"', "surrogate"),
        ('"parts": [{"image": {"data": "data:image/png;base64,AAAA"}}]', "must be base64"),
        pytest.param('"metadata": ' + '{"a":' * 200 + "1" + "}" * 200, "", id="deep"),
        pytest.param('"metadata": ' + "[" * 100_000, "nested too deeply", id="deeper"),
        ('"id": "a",', "must be a JSON object"),
    ],
)
def test_a_malformed_field_is_refused_by_name(web, scope, fields, complaint):
    body = f'{{"scope": {json.dumps(scope)}, "memory": {{"content": "a", {fields}}}}}'
    with refused("INVALID_ARGUMENT", None, complaint):
        replies_in(web.post("Remember", body))
    assert web.CountActive(scope=scope).count == 0


@pytest.mark.parametrize("body", [b"", b"[]", b'""', b"null", b"\xff", b"{}{}", b'{"scope": ""}'])
@pytest.mark.parametrize("name", ["CountActive", "Recall"])
def test_a_body_that_is_not_a_request_is_refused(web, name, body):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD"):
        replies_in(web.post(name, body))


@pytest.mark.parametrize(("field", "item"), [("parts", "{}"), ("metadata", "0")])
def test_a_request_has_a_bounded_number_of_items(web, field, item):
    items = f"[{','.join([item] * 500_001)}]"
    value = f'{{"a": {items}}}' if field == "metadata" else items
    with refused("INVALID_ARGUMENT", "LIMIT_EXCEEDED", "500000 nested messages and list items"):
        replies_in(web.post("Remember", f'{{"memory": {{"{field}": {value}}}}}'))


def test_a_header_that_is_not_utf8_does_no_harm(web):
    assert web.post("GetServerInfo", {}, cookie=b"name=Bj\xf8rn").is_success


def test_what_is_not_served_says_so(web):
    form = web.post("GetServerInfo", "{}", content_type="application/x-www-form-urlencoded")
    assert form.status_code == 415 and "application/json" in form.json()["message"]
    unknown = web.http.post("/recalld.v1.AdminService/Nothing", json={})
    assert (unknown.status_code, unknown.json()["code"]) == (404, "unimplemented")
    wrong_verb = web.http.get(path_of("GetServerInfo"))
    assert (wrong_verb.status_code, wrong_verb.headers["allow"]) == (405, "POST")
    assert web.http.post(path_of("GetServerInfo") + "/", json={}).status_code == 404


def test_a_field_in_the_url_is_refused(web, org):
    request = {"scope": {"org_id": org}, "memory": {"content": "Private"}}
    response = web.http.post(path_of("Remember") + "?user_id=u1", json=request)
    assert response.status_code == 400 and "user_id=u1" in response.json()["message"]
    assert web.CountActive(scope=request["scope"]).count == 0
