import re

import pytest
import yaml
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from holdoutguard_core import errors
from holdoutguard_service.http import openapi
from tests.support.helpers import ROOT
from tests.support.scene import ENDPOINTS, Scene, label_of, succeeded

OWN_WORKERS = 1  # the examples' names are fixed


def test_openapi_yaml_has_no_aliases_which_generators_refuse():
    assert not any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(openapi.as_yaml()))


def test_openapi_yaml_is_current_and_valid():
    committed = yaml.safe_load((ROOT / "openapi.yaml").read_text(encoding="utf-8"))

    validate(committed)
    assert committed == yaml.safe_load(openapi.as_yaml()), "run `make openapi`"


def shown_in_order(spec):
    """As /docs lists them: tag by tag."""
    for tag in spec["tags"]:
        for path, methods in spec["paths"].items():
            for method, operation in methods.items():
                if operation["tags"] == [tag["name"]]:
                    yield method.upper(), path, operation


def examples_of(operation):
    body = operation.get("requestBody", {}).get("content", {}).get("application/json")
    if body is None:
        return [None]
    return [each["value"] for each in body.get("examples", {}).values()] or [body["example"]]


def test_every_example_fits_its_schema_and_succeeds_in_the_order_shown(http):
    spec, ids, statuses = http("GET", "/openapi.json").json(), {}, {}

    for method, path, operation in shown_in_order(spec):
        parameters = [each for each in operation.get("parameters", ()) if each["in"] == "path"]
        parts = {each["name"]: each.get("example") or ids[each["name"]] for each in parameters}
        for example in examples_of(operation):
            if example:
                schema = operation["requestBody"]["content"]["application/json"]["schema"]
                Draft202012Validator({**schema, "components": spec["components"]}).validate(example)
            reply = http(method, path.format(**parts), example)
            assert succeeded(path, reply.status), (method, path, reply.data)
            statuses[method, path] = str(reply.status) in operation["responses"]
            if method == "POST":
                ids[path.rpartition("/")[2].removesuffix("s")] = reply.json().get("id")

    assert list(statuses.values()) == [True] * len(ENDPOINTS)


def test_each_route_documents_the_errors_that_it_gives(http):
    scene, spent, retired = Scene(http), Scene(http), Scene(http)
    for name in (spent.holdout, spent.table):
        budget = f"/v1/holdouts/{name}/budget"
        assert http("PUT", budget, {"total": http("GET", budget).json()["spent"]}).status == 200
    for name in (retired.holdout, retired.table):
        http("DELETE", f"/v1/holdouts/{name}")
    auditor, seen = scene.token(None, "auditor"), set()

    for endpoint in ENDPOINTS:
        path, method = scene.path_for(endpoint), endpoint.method
        replies = [
            *(scene.send(endpoint, token) for token in (None, auditor)),
            http(method, path.replace(scene.name_for(endpoint), "absent") + "?limit=x", body=b"{"),
            http(method, path + "?limit=x", {"unknown": 1} if endpoint.body else None),
            *(each.send(endpoint) for each in (spent, retired)),
        ]
        refused = {reply.status for reply in replies if reply.status >= 400}
        assert refused <= {kind.status for kind in openapi.refusals(endpoint)}, label_of(endpoint)
        seen |= refused

    assert seen >= {400, 401, 402, 403, 404, 410, 422}


def test_the_docs_page_needs_nothing_from_elsewhere(http):
    page = http("GET", "/docs", token=None).data.decode()
    links = re.findall(r'(?:href=|src=|url: )"([^"]+)"', page)

    assert len(links) == 5
    assert all(http("GET", f"/{link}", token=None).status < 400 for link in links)


@pytest.mark.parametrize(
    ("method", "path", "options", "status", "code"),
    [
        ("GET", "/v1/nothing", {}, 404, "not_found"),
        ("PATCH", "/v1/holdouts", {}, 405, "method_not_allowed"),
        ("GET", "/v1/holdouts", {"token": None}, 401, "unauthorized"),
        ("POST", "/v1/holdouts", {"body": b"{"}, 400, "malformed_request"),
        ("POST", "/v1/holdouts", {"body": b"[]"}, 422, "invalid_request"),
    ],
)
def test_every_failure_is_a_problem_document(http, method, path, options, status, code):
    response = http(method, path, **options)

    assert response.headers["Content-Type"] == "application/problem+json"
    assert (response.status, response.json()["code"]) == (status, code)
    assert {"type", "title", "status", "detail"} <= response.json().keys()
    assert ("Allow" in response.headers) == (status == 405)


def test_a_refusal_before_the_body_is_read_spoils_no_later_request(http):
    for _ in range(5):
        assert http("POST", "/v1/holdouts", body=b" " * 3_000_000, token="wrong").status == 401
        assert http("GET", "/readyz").status == 200


def test_the_manual_lists_every_problem_code():
    manual = (ROOT / "docs/http.md").read_text(encoding="utf-8")
    kinds = [errors.HoldoutGuardError, *errors.HoldoutGuardError._by_code.values()]

    assert [kind.code for kind in kinds if f"| {kind.status} | `{kind.code}` |" not in manual] == []
