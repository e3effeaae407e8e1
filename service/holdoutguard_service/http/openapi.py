"""Generates openapi.yaml from the routes. Run `make openapi` after changing one."""

import inspect
import json
import re
import warnings
from importlib.metadata import version
from typing import Any

from apispec import APISpec
from apispec.ext.marshmallow import MarshmallowPlugin
from apispec.yaml_utils import dict_to_yaml
from marshmallow import Schema, fields

from holdoutguard_core import errors, limits, wire
from holdoutguard_service.http import problems
from holdoutguard_service.http.api import IDEMPOTENCY_KEY_PATTERN, Endpoint
from holdoutguard_service.http.fields import documented
from holdoutguard_service.http.routes import APIS
from holdoutguard_service.http.routes.runs import Answer

_PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>")
_PATH_EXAMPLES = {"name": "churn", "run": "search", "token": "nightly"}
_FROM_A_REPLY = "The `id` in the reply that made it."
# Shown last, since one ends the examples' holdout and the other needs a fault.
_LAST_TAGS = {
    ("DELETE", "/v1/holdouts/<name>"): "Retiring",
    ("POST", "/v1/holdouts/<name>/recounts"): "After lost spending",
}
_INTRODUCTION = f"""Stops AutoML jobs from overfitting their holdout set.

**Get a token.** The first `holdoutguard serve` writes the admin token to the file `admin-token` in
its state folder, and prints where that is. Anyone else gets a token from a custodian, who issues it
under *Tokens* or with `holdoutguard token create`. Paste yours into **Authorize**.

**Call the routes in this order.** With the admin token, the examples run from top to bottom.

1. A custodian seals the labels (*Holdouts*), and issues each job a token (*Tokens*).
2. The job starts a run, and asks it about candidates (*Runs*). Answers are paid from a budget.
3. It certifies the winner (*Certificates*). That is the score to report.
4. An auditor reads who spent what (*Audit*).
5. When the holdout is no longer needed, a custodian erases its labels (*Retiring*).

The last route is for repairs: it is refused unless the service has reported lost spending.

Every body may also be sent as `{wire.MEDIA_TYPE}`, which docs/http.md describes.
"""
_PROBLEMS: dict[type[errors.HoldoutGuardError], str] = {
    errors.MalformedRequest: "The body cannot be parsed.",
    errors.Unauthorized: "The token is missing, unknown, expired or revoked.",
    errors.BudgetExhausted: "Too little budget is left. A batch has its paid `answers` here.",
    errors.Forbidden: "The token has another role, or is for another holdout.",
    errors.NotFound: "Something that the path names does not exist.",
    errors.Conflict: "A name or an Idempotency-Key is taken, or the state does not allow this.",
    errors.HoldoutRetired: "The holdout is retired, and its labels are erased.",
    errors.LimitExceeded: "The request is past a limit, which `detail` names.",
    errors.InvalidRequest: "The input is wrong, and `detail` says how. Nothing was charged.",
    errors.RateLimited: "The token sends too fast. Wait for `Retry-After` seconds.",
    errors.Unavailable: "Not available now. Retry under the same Idempotency-Key.",
}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": f"A retry with this key gets the stored reply, for {limits.REPLAY_HOURS} hours.",
    "schema": {"type": "string", "pattern": IDEMPOTENCY_KEY_PATTERN},
}
_FRAME = {"schema": {"type": "string", "contentMediaType": wire.MEDIA_TYPE}}


class Problem(Schema):
    type = documented("A URI for the code.", "urn:holdoutguard:problem:invalid_request")
    title = documented("The code in words.", "Invalid request")
    status = documented("The HTTP status.", 422)
    code = documented(
        "The kind of problem, for programs to test. docs/http.md lists them.", "invalid_request"
    )
    detail = documented(
        "What went wrong, and what to do about it.", "predictions, row 7: it is missing."
    )
    candidate = documented("The faulty candidate, from 0.", 3, required=False)
    row = documented("The faulty row, from 0.", 7, required=False)
    scope = documented("Which limit was reached, such as `token`.", "token", required=False)
    needed = documented("The most that the refused request could cost.", 12.4, required=False)
    remaining = documented("What is left under that limit.", 3.1, required=False)
    reachable = documented("A margin that could be met.", 0.02, required=False)
    answers = fields.List(
        fields.Nested(Answer),
        metadata={"description": "The answers that a batch got before the budget ran out."},
    )

    class Meta:
        unknown = "include"


def build() -> APISpec:
    spec = APISpec(
        "holdoutguard",
        version("holdoutguard"),
        "3.1.0",
        [MarshmallowPlugin()],
        info={"description": _INTRODUCTION},
        servers=[{"url": "."}],  # beside this document, under whatever prefix a proxy adds
        security=[{"token": []}],
    )
    spec.components.security_scheme("token", {"type": "http", "scheme": "bearer"})
    for kind, description in _PROBLEMS.items():
        example = kind(description).to_problem()
        content = {problems.MEDIA_TYPE: {"schema": Problem, "example": example}}
        spec.components.response(kind.code, {"description": description, "content": content})
    for api in APIS:
        for endpoint in api.endpoints:
            tag = _LAST_TAGS.get((endpoint.method, endpoint.path), api.tag)
            operations = {endpoint.method.lower(): _operation(endpoint, tag)}
            with warnings.catch_warnings(action="error"):  # such as two schemas of one name
                spec.path(_PARAMETER.sub(r"{\1}", endpoint.path), operations=operations)
    for tag in dict.fromkeys([*(api.tag for api in APIS), *_LAST_TAGS.values()]):
        spec.tag({"name": tag})
    return spec


def as_yaml() -> str:
    """By way of JSON, so that no object is shared: YAML writes aliases, which generators refuse."""
    unshared = json.loads(json.dumps(build().to_dict()))
    return str(dict_to_yaml(unshared, {"allow_unicode": True}))


def refusals(endpoint: Endpoint) -> list[type[errors.HoldoutGuardError]]:
    """The errors that a route can answer with."""
    writes, has_parts = endpoint.method != "GET", "<" in endpoint.path
    reads_rows = endpoint.binary_reply or ("<name>" in endpoint.path and writes)
    is_free = endpoint.path.endswith(("/runs", "/calibrations"))
    applies = {
        errors.MalformedRequest: endpoint.body,
        errors.BudgetExhausted: writes and "analyst" in endpoint.roles and not is_free,
        errors.NotFound: has_parts,
        errors.Conflict: writes,
        errors.HoldoutRetired: reads_rows or endpoint.document,
        errors.LimitExceeded: writes,
        errors.InvalidRequest: writes or endpoint.query or reads_rows,
    }
    return [kind for kind in _PROBLEMS if applies.get(kind, True)]


def path_examples(endpoint: Endpoint) -> dict[str, str]:
    """The parts of the path that an earlier example named. The others are ids."""
    table = {"name": "survey"} if endpoint.path.startswith("/v1/tables") else {}
    return {**_PATH_EXAMPLES, **table, **endpoint.path_examples}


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
            **{str(kind.status): kind.code for kind in refusals(endpoint)},
        },
    }
    if endpoint.body:
        as_json: dict[str, Any] = {"schema": endpoint.body, "example": endpoint.example}
        if endpoint.second_example:
            both = as_json.pop("example"), endpoint.second_example
            as_json["examples"] = {each["name"]: {"value": each} for each in both}
        operation["requestBody"] = {"required": True, "content": {"application/json": as_json}}
    return operation


def _parameters(endpoint: Endpoint) -> list[dict[str, Any]]:
    examples = path_examples(endpoint)
    parameters: list[dict[str, Any]] = [
        {
            "name": name,
            "in": "path",
            "required": True,
            "schema": {"type": "string", "minLength": 1},
            **({"example": examples[name]} if name in examples else {"description": _FROM_A_REPLY}),
        }
        for name in _PARAMETER.findall(endpoint.path)
    ]
    if endpoint.query:
        parameters.append({"in": "query", "schema": endpoint.query})
    if endpoint.method != "GET":
        parameters.append(dict(_IDEMPOTENCY_KEY))
    return parameters


if __name__ == "__main__":
    print(as_yaml(), end="")
