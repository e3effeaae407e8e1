import re

import pytest
import yaml
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from holdoutguard_core import errors
from holdoutguard_service.http import openapi
from holdoutguard_service.http.routes import holdouts
from tests.support.helpers import ROOT


def test_openapi_yaml_is_current_and_valid():
    committed = yaml.safe_load((ROOT / "openapi.yaml").read_text(encoding="utf-8"))

    validate(committed)
    assert committed == yaml.safe_load(openapi.build().to_yaml()), "run `make openapi`"


def test_every_request_body_has_an_example_that_fits_its_schema():
    spec = openapi.build().to_dict()
    operations = [each for path in spec["paths"].values() for each in path.values()]
    bodies = [
        each["requestBody"]["content"]["application/json"]
        for each in operations
        if "requestBody" in each
    ]

    assert len(bodies) > 8
    for body in bodies:
        Draft202012Validator({**body["schema"], "components": spec["components"]}).validate(
            body["example"]
        )


def test_the_example_for_sealing_works(http, name):
    example = holdouts.api.endpoints[0].example | {"name": name, "override": ["duplicate"]}

    assert http("POST", "/v1/holdouts", example).status == 201


def test_the_docs_page_needs_nothing_from_elsewhere(http):
    page = http("GET", "/docs", token=None).data.decode()
    links = re.findall(r'(?:href=|src=|url: )"([^"]+)"', page)

    assert len(links) == 4
    assert [http("GET", f"/{link}", token=None).status for link in links] == [200] * 4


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
