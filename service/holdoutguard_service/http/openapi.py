"""Generates openapi.yaml from the routes. Run `make openapi` after changing one."""

import inspect
import re
import warnings
from importlib.metadata import version
from typing import Any

from apispec import APISpec
from apispec.ext.marshmallow import MarshmallowPlugin
from marshmallow import Schema, fields

from holdoutguard_core import limits, wire
from holdoutguard_service.http import problems
from holdoutguard_service.http.api import IDEMPOTENCY_KEY_PATTERN, Endpoint
from holdoutguard_service.http.routes import APIS
from holdoutguard_service.http.schemas.fields import documented
from holdoutguard_service.http.schemas.runs import Answer

_PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>")
_PATH_EXAMPLES = {"name": "churn", "run": "search", "token": "nightly"}
_PROBLEMS = {
    "4XX": "Refused. Nothing was charged, but for the `answers` of a batch that was cut short.",
    "503": "Not available now. Retry under the same Idempotency-Key.",
}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": f"A retry with this key gets the stored reply, for {limits.REPLAY_HOURS} hours.",
    "schema": {"type": "string", "pattern": IDEMPOTENCY_KEY_PATTERN},
}
_FRAME = {"schema": {"type": "string", "contentMediaType": wire.MEDIA_TYPE}}


class Problem(Schema):
    type = documented(
        fields.String, "A URI for the code.", "urn:holdoutguard:problem:invalid_request"
    )
    title = documented(fields.String, "The code in words.", "Invalid request")
    status = documented(fields.Integer, "The HTTP status.", 422)
    code = documented(fields.String, "Stable; docs/http.md lists them.", "invalid_request")
    detail = documented(fields.String, "Cause and remedy.", "predictions, row 7: it is missing.")
    candidate = documented(fields.Integer, "The faulty candidate, from 0.", 3, required=False)
    row = documented(fields.Integer, "The faulty row, from 0.", 7, required=False)
    answers = fields.List(fields.Nested(Answer), metadata={"description": "Paid before the cut."})

    class Meta:
        unknown = "include"


def build() -> APISpec:
    spec = APISpec(
        "holdoutguard",
        version("holdoutguard"),
        "3.1.0",
        [MarshmallowPlugin()],
        info={
            "description": "Stops AutoML jobs from overfitting their holdout set. Every body may "
            f"also be sent as `{wire.MEDIA_TYPE}`, which docs/http.md describes."
        },
        security=[{"token": []}],
    )
    spec.components.security_scheme("token", {"type": "http", "scheme": "bearer"})
    for status, description in _PROBLEMS.items():
        content = {problems.MEDIA_TYPE: {"schema": Problem}}
        spec.components.response(status, {"description": description, "content": content})
    for api in APIS:
        spec.tag({"name": api.tag})
        for endpoint in api.endpoints:
            operations = {endpoint.method.lower(): _operation(endpoint, api.tag)}
            with warnings.catch_warnings(action="error"):  # such as two schemas of one name
                spec.path(_PARAMETER.sub(r"{\1}", endpoint.path), operations=operations)
    return spec


def _operation(endpoint: Endpoint, tag: str) -> dict[str, Any]:
    summary, _, description = (inspect.getdoc(endpoint.view) or "").partition("\n\n")
    content: dict[str, Any] = {media_type: {} for media_type in endpoint.media_types}
    if endpoint.reply:
        content["application/json"] = {"schema": endpoint.reply}
    if endpoint.binary_reply:
        content[wire.MEDIA_TYPE] = _FRAME
    operation = {
        "operationId": endpoint.view.__name__,
        "tags": [tag],
        "summary": summary,
        "description": " ".join([*description.split(), f"Roles: {', '.join(endpoint.roles)}."]),
        "parameters": _parameters(endpoint),
        "responses": {
            str(endpoint.status): {"description": "Done.", "content": content},
            **{status: status for status in _PROBLEMS},
        },
    }
    if endpoint.body:
        as_json = {"schema": endpoint.body, "example": endpoint.example}
        operation["requestBody"] = {"required": True, "content": {"application/json": as_json}}
    return operation


def _parameters(endpoint: Endpoint) -> list[dict[str, Any]]:
    parameters: list[dict[str, Any]] = [
        {
            "name": name,
            "in": "path",
            "required": True,
            "schema": {"type": "string", "minLength": 1},
            "example": _PATH_EXAMPLES.get(name, name),
        }
        for name in _PARAMETER.findall(endpoint.path)
    ]
    if endpoint.query:
        parameters.append({"in": "query", "schema": endpoint.query})
    if endpoint.method != "GET":
        parameters.append(dict(_IDEMPOTENCY_KEY))
    return parameters


if __name__ == "__main__":
    print(build().to_yaml({"allow_unicode": True}), end="")
